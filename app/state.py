"""What one browser tab is working on. It has no widgets, and only the page's thread touches it."""

import logging
from collections.abc import Generator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import param

from neurolocus.inference.errors import InputError, describe
from neurolocus.inference.joint.fit import joint_data, sample_joint
from neurolocus.inference.joint.holdout import Holdout
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.prior import PriorCurve, prior_curve
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.settings import REPORTING, JointSettings
from neurolocus.inference.performance import Classification
from neurolocus.inference.running import Progress, Run, once
from neurolocus.inference.study import Study


class Opened(NamedTuple):
    """A study that has passed quality control, and any result that came with it."""

    name: str
    study: Study  # before quality control, where that is known
    data: JointData
    settings: JointSettings
    result: JointResult | None = None
    folder: Path | None = None


def explained(error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        return describe(error)
    logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
    return f"Something unexpected went wrong ({error!r}). The terminal has the details."


class Workspace(param.Parameterized):
    """`result` and `held_out` are of the current settings, or None."""

    opened: Opened = param.ClassSelector(class_=Opened)
    settings: JointSettings = param.ClassSelector(class_=JointSettings)
    result = param.ClassSelector(class_=JointResult)
    held_out = param.ClassSelector(class_=(Classification, str), doc="Or why there is none.")
    curve = param.ClassSelector(class_=PriorCurve)
    problem = param.String("", doc="Why the current settings cannot be fitted.")
    page = param.String("model")
    on_screen = param.Boolean(False, doc="Whether the browser has drawn its first screen.")

    def __init__(self, opened: Opened, unconfirmed: Path | None = None) -> None:
        """`unconfirmed` is a folder whose set-up the Study page should propose."""
        super().__init__()
        self.unconfirmed = unconfirmed
        self._runs: dict[str, Run[Any]] = {}
        self.open(opened, "study" if unconfirmed else "model")

    @property
    def busy(self) -> bool:
        return bool(self._runs)

    @property
    def progress(self) -> Progress | None:
        """Of the fit, while it runs."""
        return self._runs["result"].progress if "result" in self._runs else None

    def open(self, opened: Opened, page: str | None = None) -> None:
        self.close()
        settings, self.data = opened.settings, opened.data
        if opened.result and settings.fdr:
            # The page selects by thresholds, so it starts from those that the FDR led to.
            cuts = {
                "threshold": opened.result.region_cutoff,
                "snp_threshold": opened.result.snp_cutoff,
            }
            settings = settings.replace(**cuts)
        snps = settings.threshold if settings.snp_threshold is None else settings.snp_threshold
        self._holdout = Holdout(opened.study, settings)
        with param.parameterized.batch_call_watchers(self):
            self.param.update(
                opened=opened,
                page=page or self.page,
                settings=settings.replace(fdr=None, snp_threshold=snps),
            )
            self._start_curve()
            self._start(opened.result and self._selected(opened.result))

    def tune(self, **changes: Any) -> None:
        """Thresholds reselect from the same draws. Anything else starts a new fit."""
        changes = {
            name: new for name, new in changes.items() if new != getattr(self.settings, name)
        }
        with param.parameterized.batch_call_watchers(self):
            if changes:
                self.settings = self.settings.replace(**changes)
            if "transform" in changes:
                self.data = joint_data(self.data.study, self.settings)
                self._holdout = Holdout(self.opened.study, self.settings)
            if changes.keys() - REPORTING:
                self._start()
            elif changes and self.result:
                self.result = self._selected(self.result)
            if "e" in changes:
                self._start_curve()

    def stop(self) -> None:
        """Keep what was drawn."""
        if fit := self._runs.get("result"):
            fit.stop()
        if held_out := self._runs.pop("held_out", None):
            held_out.cancel()
            self.held_out = held_out.latest or "Stopped before the separate fit had finished."

    def close(self) -> None:
        while self._runs:
            self._runs.popitem()[1].cancel()

    def poll(self, unfinished: bool) -> None:
        """Take up what has finished, and with `unfinished` the fit so far."""
        updates: dict[str, Any] = {}
        for name, run in list(self._runs.items()):
            done, latest = run.done, run.latest
            if done:
                del self._runs[name]
            if done and run.error:
                updates["held_out" if name == "held_out" else "problem"] = explained(run.error)
            elif latest is not None and (done or (unfinished and name == "result")):
                updates[name] = self._selected(latest) if name == "result" else latest
        self.param.update(**updates)

    def strongest(self) -> tuple[int, int]:
        """The region and SNP to show until the user picks one."""
        pip = np.nan_to_num(self.result.snp_pip).max(axis=0)
        return int(self.result.ranked_regions[0]), int(pip.argmax()) if len(pip) else -1

    def _selected(self, result: JointResult) -> JointResult:
        return result.select(**{name: getattr(self.settings, name) for name in REPORTING})

    def _run(self, name: str, steps: Generator[Any, None, None]) -> None:
        if name in self._runs:
            self._runs[name].cancel()
        self._runs[name] = Run(steps)

    def _start(self, stored: JointResult | None = None) -> None:
        if not stored:
            self._run("result", sample_joint(self.data, self.settings))
        self._run("held_out", self._holdout.classify(self.settings))
        self.param.update(result=stored, held_out=None, problem="")

    def _start_curve(self) -> None:
        self._run("curve", once(partial(prior_curve, self.data.sparse_network, self.settings.e)))
        self.curve = None
