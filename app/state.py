"""What one browser tab is working on. It has no widgets, and only the page's thread touches it."""

import logging
from collections.abc import Callable, Generator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import param

from neurolocus.app.history import History, Tried
from neurolocus.inference.errors import InputError, describe
from neurolocus.inference.joint.fit import joint_data, sample_joint
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.prior import PriorCurve, prior_curve
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.settings import REPORTING, JointSettings
from neurolocus.inference.performance import Classification
from neurolocus.inference.running import Progress, Run, answered, once, threads
from neurolocus.inference.study import Study
from neurolocus.inference.validation.crossvalidation import classify
from neurolocus.inference.validation.folds import splits
from neurolocus.inference.validation.quick import Steps, fit_steps
from neurolocus.inference.validation.settings import ValidationSettings

PAGE_OF_METHOD = {"joint": "study", "voxelwise": "voxels", "multilevel": "activation"}
METHOD_OF_PAGE = {page: method for method, page in PAGE_OF_METHOD.items()}
METHOD_OF_PAGE |= {"model": "joint", "validate": "joint"}


class Opened(NamedTuple):
    """A study that has passed quality control, and any result that came with it."""

    name: str
    study: Study  # before quality control, where that is known
    data: JointData
    settings: JointSettings
    result: JointResult | None = None
    folder: Path | None = None
    uploaded: bool = False
    validation: ValidationSettings = ValidationSettings()

    @property
    def home(self) -> Path | None:
        """Its folder, unless that goes when the tab closes."""
        return None if self.uploaded else self.folder


@dataclass(frozen=True, eq=False)
class Shown:
    """What the Voxel maps or the Activation page shows."""

    name: str
    load: Callable[[], Study]  # for another fit
    folder: Path | None = None
    fitted: Any = None
    choices: dict[str, Any] = field(default_factory=dict)  # of thresholds and the like

    @cached_property
    def result(self) -> Any:
        return self.fitted.select(**self.choices) if self.choices else self.fitted


class Kept(NamedTuple):
    """A workspace's finished work, which no later change to it reaches."""

    opened: Opened
    settings: JointSettings
    data: JointData
    result: JointResult | None
    history: History
    checks: dict[str, dict[str, pd.DataFrame]]
    requests: dict[str, Path]
    looking_at: dict[str, Any]


def as_thresholds(result: JointResult) -> JointSettings:
    """The page selects by thresholds, so it starts from those that an FDR led to."""
    cuts = {"threshold": result.region_cutoff, "snp_threshold": result.snp_cutoff}
    return result.settings.replace(fdr=None, **cuts)


def explained(error: Exception) -> str:
    if isinstance(error, InputError | OSError | MemoryError):
        return describe(error)
    logging.getLogger(__name__).error("Unexpected failure", exc_info=error)
    return f"Something unexpected went wrong ({error!r}). The terminal has the details."


class Workspace(param.Parameterized):
    """`result` and `held_out` are of the current settings, or None."""

    opened: Opened = param.ClassSelector(class_=Opened)
    settings: JointSettings = param.ClassSelector(class_=JointSettings)
    result = param.ClassSelector(class_=JointResult)
    held_out = param.ClassSelector(class_=(Classification, str), doc="Or why there is none.")
    pinned = param.ClassSelector(class_=Tried, doc="The run that others are compared with.")
    curve = param.ClassSelector(class_=PriorCurve)
    problem = param.String("", doc="Why the current settings cannot be fitted.")
    page = param.String("model")
    others = param.Dict({}, doc="A `Shown` for each method besides the joint model.")
    wording = param.Dict({}, doc="By method, its report's study name and measure.")
    last_method = param.String("joint", doc="The analysis that was last looked at.")
    on_screen = param.Boolean(True, doc="False until a browser has drawn its first screen.")

    def __init__(self, opened: Opened, kept: Kept | None = None) -> None:
        super().__init__()
        self.history = History()
        self.requests: dict[str, Path] = {}  # by method: a path for its page to open when shown
        self._runs: dict[str, Run[Any]] = {}
        self._checks: dict[str, dict[str, pd.DataFrame]] = {}
        if kept is None:
            self.open(opened)
            return
        self._adopt(opened)
        self.data, self.history = kept.data, kept.history.copy()
        self._checks, self.requests = dict(kept.checks), dict(kept.requests)
        self.param.update(opened=opened, settings=kept.settings, **kept.looking_at)
        self._start_curve()
        self._start(kept.result)

    def kept(self) -> Kept:
        finished = None if "result" in self._runs else self.result
        shown = ("page", "pinned", "others", "wording", "last_method")
        looking_at = {name: getattr(self, name) for name in shown}
        return Kept(
            self.opened, self.settings, self.data, finished, self.history.copy(),
            dict(self._checks), dict(self.requests), looking_at,
        )  # fmt: skip

    def shows_demo(self, method: str) -> bool:
        if method == "joint":
            return self.opened.study.simulated and not self.opened.folder
        return self.others[method].fitted.about["simulated"] and not self.others[method].folder

    def request(self, method: str, path: Path) -> None:
        self.requests[method] = path
        self.page = PAGE_OF_METHOD[method]

    @param.depends("page", watch=True)
    def _note_method(self) -> None:
        self.last_method = METHOD_OF_PAGE.get(self.page, self.last_method)

    @property
    def busy(self) -> bool:
        return bool(self._runs)

    @property
    def progress(self) -> Progress | None:
        """Of the fit, while it runs."""
        return self._runs["result"].progress if "result" in self._runs else None

    @property
    def checks_key(self) -> str:
        return repr([self.settings.fitting(), *(getattr(self.settings, n) for n in REPORTING)])

    @property
    def checks(self) -> dict[str, pd.DataFrame]:
        """Validation's tables for the current settings."""
        return self._checks.get(self.checks_key, {})

    def keep_checks(self, tables: dict[str, pd.DataFrame]) -> None:
        self._checks[self.checks_key] = self.checks | tables

    def open(self, opened: Opened, page: str | None = None) -> None:
        self.close()
        settings, stored, self.data = opened.settings, opened.result, opened.data
        settings = as_thresholds(stored) if stored and settings.fdr else settings
        snps = settings.threshold if settings.snp_threshold is None else settings.snp_threshold
        earlier = stored.settings_tried - 1 if stored else 0
        # Reloading a study with other confounds or limits is one more thing tried on it.
        if (
            self.opened
            and not stored
            and (self.opened.name, self.opened.folder) == (opened.name, opened.folder)
        ):
            earlier = self.history.count
        self.history = History(earlier)
        self._adopt(opened)
        with param.parameterized.batch_call_watchers(self):
            self.settings = settings.replace(fdr=None, snp_threshold=snps)
            self.param.update(opened=opened, page=page or self.page, pinned=None)
            self.wording = self.wording | {"joint": ("", "")}
            if stored:
                self.keep_checks(stored.checks)
            self._start_curve()
            self._start(stored)

    def _adopt(self, opened: Opened) -> None:
        options, seed = ValidationSettings(), opened.settings.seed
        self._checks = {}
        self._folds = cache(lambda transform: splits(opened.study, options, seed, transform)[0])

    def tune(self, **changes: Any) -> None:
        """Thresholds reselect from the same draws. Anything else starts a new fit."""
        changes = {
            name: new for name, new in changes.items() if new != getattr(self.settings, name)
        }
        if not changes:
            return
        with param.parameterized.batch_call_watchers(self):
            self.settings = self.settings.replace(**changes)
            if "transform" in changes:
                self.data = joint_data(self.data.study, self.settings)
            if changes.keys() - REPORTING:
                earlier = self.history.find(self.settings)
                self._start(earlier.result if earlier and earlier.ending != "stopped" else None)
            elif self.result:
                self._take(self.result)
            if "e" in changes:
                self._start_curve()

    def restore(self, run: Tried) -> None:
        """Its model and priors. The thresholds stay as they are."""
        self.tune(**run.settings.fitting())

    def pin(self, run: Tried | None) -> None:
        if run is None or run.result:
            self.pinned = run and replace(run)
            return

        def refit() -> Steps[Tried]:
            data = joint_data(self.data.study, run.settings)
            return replace(run, result=(yield from fit_steps(data, run.settings, threads(), False)))

        self._run("pinned", answered(refit()))
        self.param.trigger("pinned")

    def stop(self) -> None:
        """Keep what was drawn."""
        if fit := self._runs.get("result"):
            fit.stop()

    def close(self) -> None:
        while self._runs:
            self._runs.popitem()[1].cancel()

    def poll(self, unfinished: bool) -> None:
        """Take up what has finished, and with `unfinished` the fit so far."""
        with param.parameterized.batch_call_watchers(self):
            for name, run in list(self._runs.items()):
                done, latest = run.done, run.latest
                if done:
                    del self._runs[name]
                if done and run.error:
                    setattr(
                        self, "held_out" if name == "held_out" else "problem", explained(run.error)
                    )
                elif name == "result" and latest and (done or unfinished):
                    self._take(latest)
                    if done:
                        self._start_held_out()
                elif done:
                    setattr(self, name, latest)
                    if name == "held_out" and (tried := self.history.find(self.settings)):
                        tried.held_out = latest

    def strongest(self) -> tuple[int, int]:
        """The region and SNP to show until the user picks one."""
        pip = np.nan_to_num(self.result.snp_pip).max(axis=0)
        return int(self.result.ranked_regions[0]), int(pip.argmax()) if len(pip) else -1

    def _take(self, result: JointResult) -> None:
        self.result = result.select(**{name: getattr(self.settings, name) for name in REPORTING})
        self.history.record(self.result)

    def _run(self, name: str, steps: Generator[Any, None, None] | None) -> None:
        if name in self._runs:
            self._runs.pop(name).cancel()
        if steps:
            self._runs[name] = Run(steps)

    def _start(self, stored: JointResult | None) -> None:
        self._run("held_out", None)
        self._run("result", None if stored else sample_joint(self.data, self.settings))
        self.param.update(result=None, held_out=None, problem="")
        if stored:
            self._take(stored)
            self._start_held_out()

    @param.depends("on_screen", watch=True)
    def _start_held_out(self) -> None:
        """After the fit and the first screen, so that it never competes with them."""
        if not (self.on_screen and self.result) or self.progress or "held_out" in self._runs:
            return
        settings, folds, tried = self.settings, self._folds, self.history.find(self.settings)

        def steps() -> Steps[Classification]:
            return (yield from classify(folds(settings.transform), settings))

        if tried and tried.held_out:
            self.held_out = tried.held_out
        elif self.result.ending == "stopped":
            self.held_out = "The fit was stopped, so it was not cross-validated."
        else:
            self._run("held_out", answered(steps()))

    def _start_curve(self) -> None:
        self._run("curve", once(partial(prior_curve, self.data.sparse_network, self.settings.e)))
        self.curve = None
