"""The Present page: the clinician's view of a result, and its exports."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import panel as pn

from neurolocus.app.components import (
    PLAIN,
    Checkbox,
    Status,
    Text,
    Upload,
    column,
    prevalence_field,
    row,
    select,
    typed_path,
    typed_prevalence,
)
from neurolocus.app.pages.frame import Frame
from neurolocus.app.pages.present_parts import File, FullScreen, ReportView, exported, sheet_content
from neurolocus.app.publishing import account_of
from neurolocus.app.state import explained
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.new_subjects import recognise_new
from neurolocus.inference.io.studies import load_new_subjects
from neurolocus.inference.joint.person import one_subject
from neurolocus.inference.performance import Classification
from neurolocus.inference.running import Run, once
from neurolocus.inference.study import Study
from neurolocus.inference.validation.accuracy import HeldOut
from neurolocus.viewers.report.account import Account
from neurolocus.viewers.report.settings import ReportSettings

POLL_MS = 100
METHODS = {"joint": "Model", "voxelwise": "Voxel maps", "multilevel": "Activation"}
EXPORTS = {
    "report": "Report, HTML",
    "print": "Print",
    "tables": "Tables, CSV",
    "maps": "Maps, NIfTI",
    "figures": "Figures",
    "result": "Result folder",
}


class Written(NamedTuple):
    account: Account
    result: Any


def _uploaded(files: dict[str, bytes], read: Callable[[Path], Study]) -> Study:
    with tempfile.TemporaryDirectory(prefix="neurolocus-") as home:
        for name, content in files.items():
            (Path(home) / name).write_bytes(content)
        return read(Path(home))


class PresentPage:
    """While it is shown, it rewrites the sheet whenever what the sheet is made from changes."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.workspace = frame, frame.workspace
        self.status, self.sheet = Status(), ReportView()
        self._jobs: dict[str, tuple[Run[Any], Callable[[Any], None]]] = {}
        self._written: Written | None = None
        self._made_from: list[Any] = []
        self._typed: list[Any] = []
        self._new: Study | None = None
        self._polling = self._closed = False

        declared = ReportSettings.param
        self.method = select("From the page", {})
        self.title, self.measure = (
            pn.widgets.TextInput(label=declared[name].label, placeholder=hint, **PLAIN)
            for name, hint in (("title", "Optional"), ("measure", "Such as cortical thickness"))
        )
        self.method.param.watch(self._swap_wording, "value")
        self.prevalence = prevalence_field(placeholder="As in the result")
        self.subject_ids = Checkbox(title=declared.subject_ids.label)
        self.check = self.status.button("Run checks", self._go_to_checks)
        self.path = pn.widgets.TextInput(label="New subject’s table or folder", **PLAIN)
        self.path.param.watch(lambda _: self.status.attempt(self._open_typed), "enter_pressed")
        self.person = select("Person", [])
        self.chosen = column(self.person, self.status.button("Remove this person", self._remove))
        upload = Upload(self._receive, self.status.refuse)
        self.loading = column(self.path, row(self.status.button("Place", self._open_typed), upload))
        self.joint_only = Text(lines=["Needs the Model page’s result."], css_classes=["hint"])
        buttons = [
            self.status.button(label, partial(self._export, kind), primary=kind == "report")
            for kind, label in EXPORTS.items()
        ]
        options = (self.method, self.title, self.measure, self.prevalence, self.subject_ids)
        frame.fill({
            "present_status": self.status,
            "present_sheet": self.sheet,
            "present_options": column(*options, row(FullScreen(), self.check)),
            "present_exports": column(*(row(*buttons[at : at + 2]) for at in (0, 2, 4))),
            "present_person": column(self.loading, self.chosen, self.joint_only),
        })  # fmt: skip

    def show(self) -> None:
        workspace = self.workspace
        names = {"joint": workspace.opened.name} | {m: s.name for m, s in workspace.others.items()}
        options = {f"{METHODS[method]}: {name}": method for method, name in names.items()}
        # Looking at another page runs its demo, which must not take the place of the user's result.
        wanted = [m for m in (workspace.last_method, self.method.value, *names) if m in names]
        first = min(wanted, key=workspace.shows_demo)
        self.method.param.update(options=options, value=first)
        if not self._polling:
            self._poll()

    def close(self) -> None:
        self._closed = True

    @property
    def _joint(self) -> bool:
        return bool(self.method.value == "joint")

    def _swap_wording(self, event: Any) -> None:
        """Each analysis may be of another study, and of another measure."""
        self.title.value, self.measure.value = self.workspace.wording.get(event.new, ("", ""))

    def _poll(self) -> None:
        self._polling = not self._closed and (self.workspace.page == "present" or bool(self._jobs))
        if not self._polling:
            return
        self.frame.after(POLL_MS, self._poll)
        if self.workspace.busy:
            self.workspace.poll(unfinished=False)
        self.status.attempt(self._follow)
        for name, (run, take) in list(self._jobs.items()):
            if run.done:
                del self._jobs[name]
                if run.error:
                    self.sheet.content = {} if name == "sheet" else self.sheet.content
                    self.status.say("warn", "Not done.", explained(run.error))
                else:
                    take(run.latest)

    def _start(self, name: str, work: Callable[[], Any], take: Callable[[Any], None]) -> None:
        """It takes the place of an unfinished job of the same name."""
        self._jobs[name] = (Run(once(work)), take)

    def _sources(self) -> list[Any]:
        """The result, then what else its sheet rests on. Empty while that is being worked out."""
        workspace = self.workspace
        if not self._joint:
            return [workspace.others[self.method.value].result]
        tested = workspace.held_out or "predictions" in workspace.checks
        if workspace.progress or not (workspace.result and tested):
            return []
        return [workspace.result, workspace.held_out, self._new, *workspace.checks.values()]

    def _follow(self) -> None:
        fields = (self.title, self.measure, self.prevalence, self.subject_ids, self.person)
        sources, typed = self._sources(), [field.value for field in fields]
        typed += [self.workspace.problem, self.workspace.history.count]
        if [*map(id, sources), *typed] == [*map(id, self._made_from), *self._typed]:
            return
        # Another result's sheet must not stand in for this one's.
        if not (sources and self._made_from and sources[0] is self._made_from[0]):
            self.sheet.content = {}
        self._made_from, self._typed, self._written = sources, typed, None
        self._jobs.pop("sheet", None)
        self.workspace.wording = self.workspace.wording | {self.method.value: tuple(typed[:2])}
        self.prevalence.disabled = not self._joint or self.workspace.data.study.case is None
        self.check.disabled, self.joint_only.visible = not self._joint, not self._joint
        self.loading.visible = self._joint and not self._new
        self.chosen.visible = self._joint and bool(self._new)
        if sources:
            self._write(sources[0])
        elif self.workspace.problem:
            self.status.say("warn", "There is no result.", self.workspace.problem)
        else:
            self.status.say("", "Waiting", "for the fit and its test on held-out subjects.")

    def _settings(self) -> ReportSettings:
        return ReportSettings(
            title=self.title.value.strip(), measure=self.measure.value.strip(),
            prevalence=typed_prevalence(self.prevalence), subject_ids=self.subject_ids.value,
        )  # fmt: skip

    def _write(self, result: Any) -> None:
        workspace, settings, held_out, person = self.workspace, self._settings(), None, None
        if self._joint:
            result = replace(
                result, checks=workspace.checks, settings_tried=workspace.history.count
            )
            person = one_subject(self._new, self.person.value) if self._new else None
            if isinstance(workspace.held_out, Classification):
                held_out = HeldOut.of(workspace.held_out, workspace.opened.study)

        def work() -> tuple[Account, dict[str, str]]:
            account = account_of(result, settings, person, held_out)
            return account, sheet_content(account)

        def take(made: tuple[Account, dict[str, str]]) -> None:
            self._written, self.sheet.content = Written(made[0], result), made[1]
            holds = "The report holds no subject IDs, genotypes or paths."
            if made[0].personal:
                holds = " ".join(
                    ["The report holds personal data.", *(person.notes if person else ())]
                )
            self.status.say("good", "Ready.", holds)

        self.status.say("", "Writing…")
        self._start("sheet", work, take)

    def _export(self, kind: str) -> None:
        if not self._written:
            raise InputError("There is no report for these choices yet.")

        def take(file: File) -> None:
            self.sheet.hand_over(file)
            personal = " It holds the subjects’ data." * (kind == "result")
            sent = "Choose a printer or PDF." if file.to_print else f"{file.name}.{personal}"
            self.status.say("good", "Sent to the browser.", sent)

        self.status.say("", "Packing…")
        self._start(kind, partial(exported, kind, *self._written), take)

    def _go_to_checks(self) -> None:
        self.workspace.page = "validate"

    def _read_new(self, path: Path) -> Study:
        data = self.workspace.data
        return load_new_subjects(recognise_new(path, data.study), data.study)

    def _open_typed(self) -> None:
        self._load(partial(self._read_new, typed_path(self.path)))

    def _receive(self, files: dict[str, bytes]) -> None:
        self._load(partial(_uploaded, files, self._read_new))

    def _load(self, read: Callable[[], Study]) -> None:
        def take(new: Study) -> None:
            self._new = new
            self.person.param.update(options=list(new.ids), value=new.ids[0])

        self.status.say("", "Reading…")
        self._start("person", read, take)

    def _remove(self) -> None:
        self._new = None
        self.person.options = []
