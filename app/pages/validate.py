"""The Validate page: is the result on the Model page real?"""

from collections.abc import Generator
from concurrent.futures import Executor
from typing import Any

import pandas as pd
import panel as pn
import param

from neurolocus.app.components import (
    PLAIN,
    Checkbox,
    Status,
    Table,
    Text,
    column,
    prevalence_field,
    row,
    time_left,
    typed_prevalence,
)
from neurolocus.app.pages.frame import Frame
from neurolocus.app.pages.validate_views import CheckViews, history_rows
from neurolocus.app.saving import save_current, with_test_set
from neurolocus.app.state import explained
from neurolocus.inference.errors import InputError, counted
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.running import Progress, Run
from neurolocus.inference.study import Study
from neurolocus.inference.tasks import Checkpoint
from neurolocus.inference.validation.checks import Tables, open_test_set, validation_steps
from neurolocus.inference.validation.folds import site_column
from neurolocus.inference.validation.sensitivity import sensitivity_steps
from neurolocus.inference.validation.settings import ValidationSettings
from neurolocus.inference.validation.wording import check_lines

POLL_MS = 100
USUAL_PERMUTATIONS = 99


def _all_checks(
    study: Study, result: JointResult, options: ValidationSettings, executor: Executor,
    done: Checkpoint,
) -> Generator[tuple[Tables | None, Progress], None, None]:  # fmt: skip
    """The quickest first. Later stages find the earlier ones' tasks done."""
    plain = options.replace(permutations=0, suggest=False)
    try:
        tables = yield from validation_steps(study, result, plain, executor, done)
    except InputError:
        # A study that cannot be split still has priors to vary.
        yield (yield from sensitivity_steps(result, executor, done)), Progress(1.0, 0.0)
        raise
    yield tables, Progress(0.0, float("nan"))
    tables = tables | (yield from sensitivity_steps(result, executor, done))
    yield tables, Progress(0.0, float("nan"))
    if options.values() != plain.values():
        tables = tables | (yield from validation_steps(study, result, options, executor, done))
    yield tables, Progress(1.0, 0.0)


class ValidatePage:
    """Built for one study. When shown, it checks the current settings unless that is done."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.workspace = frame, frame.workspace
        self.status, self.views = Status(), CheckViews(frame)
        self._done: Checkpoint = {}
        self._run: Run[Tables] | None = None
        self._taken: Tables | None = None
        self._key, self._wanted, self._polling, self._closed = "", False, False, False

        opened = self.workspace.opened
        options = opened.validation
        for used in self.workspace.checks.get("validation", pd.DataFrame()).to_dict("records"):
            options = options.replace(**{name: used[name] for name in options.declared()})
        options = options.replace(permutations=options.permutations or USUAL_PERMUTATIONS)
        self.options = {name: _widget(options, name) for name in options.declared()}
        self.options["leave_site_out"].disabled = site_column(opened.study) is None
        self.prevalence = prevalence_field(
            self.workspace.settings.prevalence, placeholder="As in the study",
            disabled=opened.study.case is None,
        )  # fmt: skip
        self.advice, self.lock_note, self.count = (
            Text(css_classes=["hint"]),
            Text(css_classes=["hint"]),
            Text(),
        )
        self.apply = self.status.button("Use the suggestion", self._apply)
        self.lock = self.status.button(
            "Open the test set" if opened.study.lock else "Lock a fifth away", self._use_lock
        )
        self.lock.disabled = opened.result is not None
        self.history = Table(picks="run", css_classes=["history"])
        self.status.param.watch(lambda _: self._stop(), "stops")
        run, save = (
            self.status.button("Run checks", self._ask, primary=True),
            self.status.button("Save result", self._save),
        )
        inputs = [*self.options.values(), self.prevalence, row(run, save), self.advice, self.apply]
        restore, pin = (
            self.status.button("Restore", self._restore),
            self.status.button("Pin", self._pin),
        )
        frame.fill({
            "check_status": self.status,
            "check_options": column(*inputs),
            "test_set": column(self.lock_note, self.lock),
            "history": self.history,
            "history_caption": self.count,
            "history_actions": row(restore, pin),
        })  # fmt: skip

    def close(self) -> None:
        self._closed = True
        self._cancel()

    def show(self) -> None:
        if self._key != self.workspace.checks_key:
            self._cancel()
        self._wanted = not self._run and not self.workspace.checks.keys() & {"metrics", "findings"}
        if not (self._wanted or self._run):
            self._say_checked()
        self._draw()
        self._poll_soon()

    def _say_checked(self) -> None:
        checks, result = self.workspace.checks, self.workspace.result
        needed = [
            "metrics",
            "findings",
            *["permutations"] * bool(self.options["permutations"].value),
        ]
        if not checks.keys() >= set(needed):
            self.status.say("", "Partly checked.", "Run checks does the rest.")
        elif result and not result.converged:
            self.status.say(
                "warn", "Checked, but the fit is rough.", f"It has not converged. {self._about()}"
            )
        else:
            self.status.say("good", "Checked.", self._about())

    def _about(self) -> str:
        tried = self.workspace.history.count
        if tried == 1:
            return "These are the only settings tried on this study."
        return (
            f"{tried} settings have been tried. If you chose by these figures they flatter the "
            "model; Suggest settings, or a test set locked beforehand, allows for that."
        )

    def _ask(self) -> None:
        prevalence = typed_prevalence(self.prevalence)
        self._cancel()
        self.workspace.tune(prevalence=prevalence)
        self._wanted = True
        self._poll_soon()

    def _cancel(self) -> None:
        if self._run:
            self._run.cancel()
        self._run, self._wanted = None, False

    def _stop(self) -> None:
        self._cancel()
        self.status.say("warn", "Stopped.", "Run checks goes on from the fits that have finished.")

    def _poll_soon(self) -> None:
        if not self._polling:
            self._polling = True
            self.frame.after(POLL_MS, self._poll)

    def _poll(self) -> None:
        self._polling, workspace = False, self.workspace
        if self._closed:
            return
        workspace.poll(unfinished=False)
        if self._wanted and workspace.problem:
            self._wanted = False
            self.status.say("warn", "Cannot fit.", workspace.problem)
        elif self._wanted and workspace.progress:
            self.status.say("", "Waiting for the fit…", "", done=round(workspace.progress.done, 2))
        elif self._wanted:
            self._start()
        if self._run:
            self._follow(self._run)
        if workspace.page == "validate":
            self._draw()
        if self._run or self._wanted or workspace.busy:
            self._poll_soon()

    def _start(self) -> None:
        workspace, self._wanted = self.workspace, False
        options = ValidationSettings(**{name: w.value for name, w in self.options.items()})
        self._key, self._taken = workspace.checks_key, None
        steps = _all_checks(
            workspace.opened.study, workspace.result, options, self.frame.executor, self._done
        )
        self._run = Run(steps)

    def _follow(self, run: Run[Tables]) -> None:
        done, latest = run.done, run.latest
        if self._key != self.workspace.checks_key:
            self._cancel()
            return
        if latest and latest is not self._taken:
            self._taken = latest
            self.workspace.keep_checks(latest)
        if not done:
            stage = "Cross-validating" if not latest else "Varying the priors"
            stage = "Shuffling and tuning" if latest and "findings" in latest else stage
            self.status.say(
                "", f"{stage}…", time_left(run.progress), done=round(run.progress.done, 2)
            )
            return
        self._run = None
        if run.error:
            self.status.say("warn", "Cannot validate.", explained(run.error))
        else:
            self._say_checked()

    def _draw(self) -> None:
        workspace, checks = self.workspace, self.workspace.checks
        study, settings = workspace.opened.study, workspace.settings
        lines = check_lines(checks, study.times_opened)
        self.views.show(checks, {"region": settings.threshold, "snp": settings.snp_threshold})
        self.advice.say(lines.get("suggestion", ""))
        self.apply.visible = "suggestion" in checks and bool(
            checks["suggestion"]["changed"].iloc[0]
        )
        self.history.content = history_rows(workspace)
        self.count.say(f"{counted(workspace.history.count, 'setting')} tried. Click a run.")
        note = "Best done before tuning: no fit will see them, and each look is counted."
        if study.times_opened is not None:
            note = f"Kept from every fit. Opened {counted(study.times_opened, 'time')}."
        why_not = "A result folder cannot do this; open the study's own." * self.lock.disabled
        self.lock_note.say(lines.get("test_set", note), why_not)

    def _chosen(self) -> Any:
        runs = [run for run in self.workspace.history.runs if run.number == self.frame.link.run]
        if not runs:
            raise InputError("Click a run in the history first.")
        return runs[0]

    def _restore(self) -> None:
        self.workspace.restore(self._chosen())
        self.workspace.page = "model"

    def _pin(self) -> None:
        self.workspace.pin(self._chosen())
        self.workspace.page = "model"

    def _apply(self) -> None:
        (best,) = self.workspace.checks["suggestion"].to_dict("records")
        self.workspace.tune(**{name: best[name] for name in "efhw"}, w_beta=None)
        self.workspace.page = "model"

    def _save(self) -> None:
        self.status.say(
            "good", "Saved.", f"The result and its checks are in {save_current(self.workspace)}"
        )

    def _use_lock(self) -> None:
        workspace = self.workspace
        if not workspace.opened.study.lock:
            workspace.open(with_test_set(workspace))
        elif workspace.result is None or workspace.progress:
            raise InputError("Wait for the fit to finish.")
        else:
            workspace.keep_checks({"test_set": open_test_set(workspace.result)})
            self._draw()


def _widget(options: ValidationSettings, name: str) -> Any:
    setting, value = options.param[name], getattr(options, name)
    if isinstance(setting, param.Boolean):
        return Checkbox(title=setting.label, value=value)
    start, end = setting.bounds
    return pn.widgets.IntInput(label=setting.label, value=value, start=start, end=end, **PLAIN)
