"""The Activation page: a group's fMRI effect, voxel by voxel."""

import time
from functools import partial
from typing import Any

import numpy as np
import panel as pn

from neurolocus.app.components import column
from neurolocus.app.pages.activation_controls import ActivationControls
from neurolocus.app.pages.activation_views import ActivationViews
from neurolocus.app.pages.analysis import AnalysisPage, Steps
from neurolocus.app.pages.frame import Frame
from neurolocus.app.state import Opened, Shown, explained
from neurolocus.inference.errors import InputError
from neurolocus.inference.joint.fit import joint_data
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.multilevel.exploring import (
    Look,
    first_subjects,
    look,
    strongest_point,
    voxel_at,
)
from neurolocus.inference.multilevel.fit import multilevel_steps
from neurolocus.inference.multilevel.result import MultilevelResult, describe_calls
from neurolocus.inference.multilevel.settings import CLAIMS, SHRINKAGE_CLAIM, MultilevelSettings
from neurolocus.inference.multilevel.simulate import SETTINGS, simulate_runs
from neurolocus.inference.running import Run, once
from neurolocus.inference.study import Study

POLL_MS = 8
PATIENCE_SECONDS = 0.5
Looked = tuple[MultilevelResult, Look]  # with every subject, and with those added


def _looked(
    whole: MultilevelResult, before: Look | None, settings: MultilevelSettings, count: int
) -> Looked:
    """Off the page's thread. Only what changed is refitted."""
    fitting = {name: getattr(settings, name) for name in ("term", "estimator", "shrink")}
    if not before or any(getattr(before.settings, name) != new for name, new in fitting.items()):
        whole, before = whole.select(gamma=0.0, **fitting), None
    same = before and len(before.result.about["subjects"]) == count
    part = before.result if before and same else first_subjects(whole, count)
    _ = part.regions, part.responses, whole.subjects
    return whole, look(part, settings)


class ActivationPage(AnalysisPage):
    method = "multilevel"
    demo = (Shown("Demo runs", lambda: simulate_runs().study), SETTINGS)
    followed = ("point", "voxel", "gamma", "probability", "subjects")

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.controls = ActivationControls(self.link, self._wake)
        self.views: ActivationViews | None = None
        self._looked: Looked | None = None
        self._looking: Run[Looked] | None = None
        self._asked: object = None
        self._asked_at = 0.0
        self._waking = self._pointing = False
        self.controls.contrast.param.watch(
            lambda _: self.status.attempt(self._refit), "enter_pressed"
        )
        self.onward = self.status.button(
            "Send regions to the joint model", self._hand_over, primary=True
        )
        frame.fill({
            "activation_status": self.status,
            "activation_sources": column(*self.sources),
            "activation_options": column(*self.controls.analysis),
            "activation_thresholds": column(*self.controls.thresholds),
            "activation_actions": column(self.status.button("Save result", self.save), self.onward),
            "adding": self.controls.subjects,
        })  # fmt: skip

    def steps(self, study: Study, settings: MultilevelSettings) -> Steps:
        return multilevel_steps(study, settings, self.frame.executor)

    def _refit(self) -> None:
        field, settings = self.controls.contrast, self.controls.settings(self.shown.fitted.settings)
        self.fit(self.shown, settings.replace(contrast=field.value_input or field.value))

    def _hand_over(self) -> None:
        if not self.shown.fitted:
            raise InputError("Wait for the analysis to finish.")
        study, settings = self.shown.fitted.joint_study(), JointSettings()
        name = f"{self.shown.name}, by region"
        self.workspace.open(Opened(name, study, joint_data(study, settings), settings), "model")

    def take(self, new: bool) -> None:
        result = self.shown.fitted
        self.views = self._looked = self._looking = self._asked = None
        self.controls.show(result)
        self.link.point = strongest_point(result)
        self.views = ActivationViews(self.link, result)
        for choice in (self.views.colour, self.views.kind, self.views.page):
            choice.param.watch(lambda _: self._wake(), "value")
        self.frame.fill(self.views.parts)
        self._wake()

    def on_link(self, attr: str, old: Any, new: Any) -> None:
        if attr == "voxel" and self._looked and not self._pointing and new >= 0:
            result = self._looked[1].result
            self.link.point = result.positions(np.array([min(new, len(result.called) - 1)]))[
                0
            ].tolist()
        self._wake()

    def _wake(self) -> None:
        if not self._waking:
            self._waking = True
            self.frame.after(POLL_MS, self._tick)

    def _tick(self) -> None:
        """One look is worked out at a time, so a drag skips the settings that it has passed."""
        self._waking = False
        if self.closed or not self.views:
            return
        with pn.io.hold(self.frame.document):
            if self._looking and self._looking.done:
                run, self._looking = self._looking, None
                if run.error:
                    self.status.say("warn", "Cannot show this.", explained(run.error))
                else:
                    self._take_look(run.wait())
            if self._looked:
                self.views.show(*self._looked)
                self._pointing = True
                self.link.voxel = voxel_at(self._looked[1].result, self.link.point)
                self._pointing = False
        whole, before = self._looked or (self.shown.fitted, None)
        settings, count = self.controls.settings(whole.settings), int(self.link.subjects)
        if not self._looking and self._asked != (wanted := (settings.values(), count)):
            self._asked, self._asked_at = wanted, time.monotonic()
            self._looking = Run(once(partial(_looked, whole, before, settings, count)))
        if self._looking:
            if time.monotonic() - self._asked_at > PATIENCE_SECONDS and not self.run:
                self.status.say("", "Refitting the maps…", "They still show the last setting.")
            self._wake()

    def _take_look(self, looked: Looked) -> None:
        if not self._looked or looked[0] is not self._looked[0]:
            self.controls.show_scale(looked[0])
        self._looked, chosen = looked, (*self.controls.choices, "gamma", "probability")
        self.keep(fitted=looked[0], choices={n: getattr(looked[1].settings, n) for n in chosen})
        if not self.run:
            self.describe()

    def describe(self) -> None:
        if not self._looked:
            return
        whole, (result, settings, called, _) = self._looked
        count, total = len(result.about["subjects"]), len(whole.about["subjects"])
        doubts = [CLAIMS["sequential"]] * (settings.estimator == "sequential") + [
            SHRINKAGE_CLAIM
        ] * settings.shrink
        title = "Done." if count == total else f"First {count} of {total} subjects."
        text = " ".join([describe_calls(result, called, settings), *doubts])
        self.status.say(
            "warn" if doubts or count < total or settings.fdr == 1 else "good", title, text
        )
