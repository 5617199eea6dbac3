"""What the Voxel maps and Activation pages share: a study of their own, its fit and its saving."""

from abc import ABC, abstractmethod
from collections.abc import Generator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar

import panel as pn

from neurolocus.app.components import PLAIN, Status, row, time_left, typed_path
from neurolocus.app.opening import method_of
from neurolocus.app.pages.frame import Frame
from neurolocus.app.state import Shown, explained
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import RESULT_NAME, read_config
from neurolocus.inference.io.folders import is_result, unused_folder
from neurolocus.inference.io.results import load_result, save_result
from neurolocus.inference.io.studies import load_study
from neurolocus.inference.running import Progress, Run, once
from neurolocus.inference.study import Study

Steps = Generator[tuple[Any, Progress], None, None]
POLL_MS = 100


class AnalysisPage(ABC):
    """The result that is shown stays until a new one has numbers."""

    method: ClassVar[str]
    demo: ClassVar[tuple[Shown, Any]]  # without a result, and its settings
    followed: ClassVar[tuple[str, ...]]  # fields of the link

    def __init__(self, frame: Frame) -> None:
        self.frame, self.workspace, self.link = frame, frame.workspace, frame.link
        self.status, self.shown = Status(), self.demo[0]
        self.run: Run[Any] | None = None
        self.closed = self._begun = False
        self._arriving: Shown | None = None
        self.path = pn.widgets.TextInput(
            label="Study or result folder", placeholder="~/my-study", **PLAIN
        )
        self.path.param.watch(lambda _: self.status.attempt(self._open_typed), "enter_pressed")
        opening = self.status.button("Open folder", self._open_typed)
        self.sources = (self.path, row(opening, self.status.button("Open demo", self._open_demo)))
        self.status.param.watch(lambda _: self.run and self.run.cancel(), "stops")
        for field in self.followed:
            self.link.on_change(field, self.on_link)

    @abstractmethod
    def steps(self, study: Study, settings: Any) -> Steps: ...

    @abstractmethod
    def take(self, new: bool) -> None:
        """Show `shown.fitted`, which is `new` or has come further."""

    @abstractmethod
    def describe(self) -> None:
        """Say in the status what was found."""

    @abstractmethod
    def on_link(self, attr: str, old: Any, new: Any) -> None: ...

    def show(self) -> None:
        begun, self._begun = self._begun, True
        kept = self.workspace.others.get(self.method)
        if path := self.workspace.requests.pop(self.method, None):
            self.status.attempt(lambda: self._open(path))
        elif not begun and kept:
            self.start(kept, once(lambda: kept.result))
        elif not begun:
            self._open_demo()

    def close(self) -> None:
        self.closed = True
        if self.run:
            self.run.cancel()
        for field in self.followed:
            self.link.remove_on_change(field, self.on_link)

    def keep(self, **changes: Any) -> None:
        """For saving, for the Present page and for a reload."""
        self.shown = replace(self.shown, **changes)
        self.workspace.others = self.workspace.others | {self.method: self.shown}

    def fit(self, source: Shown, settings: Any) -> None:
        def fitted() -> Steps:
            yield from self.steps(source.load(), settings)

        self.start(source, fitted())

    def start(self, source: Shown, steps: Steps) -> None:
        if self.run:
            self.run.cancel()
        self.run, self._arriving = Run(steps), source
        self._poll(self.run)

    def save(self) -> None:
        if not self.shown.fitted or self.run:
            raise InputError("Wait for the analysis to finish, or stop it.")
        folder = unused_folder(self.shown.folder or Path.cwd())
        save_result(self.shown.result, folder)
        self.status.say("good", "Saved.", f"The tables and maps are in {folder}")

    def _open_demo(self) -> None:
        self.fit(*self.demo)

    def _open_typed(self) -> None:
        if (method := method_of(path := typed_path(self.path))) == self.method:
            self._open(path)
        else:
            self.workspace.request(method, path)

    def _open(self, path: Path) -> None:
        path = path.parent if path.name == RESULT_NAME else path
        folder = path if path.is_dir() else path.parent
        source = Shown(folder.name, lambda: load_study(path), folder)
        if is_result(path):
            self.start(source, once(lambda: load_result(folder)))
        else:
            self.fit(source, getattr(read_config(path), self.method))

    def _poll(self, run: Run[Any]) -> None:
        if run is not self.run or self.closed:
            return
        done, latest = run.done, run.latest
        if done:
            self.run = None
        with pn.io.hold(self.frame.document):
            if latest:
                source, self._arriving = self._arriving, None
                self.shown = source or self.shown
                self.keep(fitted=latest, choices={})
                with self.frame.building() if source else nullcontext():
                    self.take(new=source is not None)
            if not done:
                text = "The views fill in." if latest else "The first run also compiles."
                share = round(run.progress.done, 2)
                self.status.say("", "Working…", time_left(run.progress) + text, done=share)
                self.frame.after(POLL_MS, lambda: self._poll(run))
            elif run.error:
                self.status.say("warn", "Cannot analyse.", explained(run.error))
            elif not latest:
                self.status.say("warn", "Stopped", "before there was anything to show.")
            else:
                self.describe()
