"""The Study page: open files, confirm what they are, and look at the data."""

import io
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import panel as pn

from neurolocus.app.components import (
    PLAIN,
    Status,
    Upload,
    button,
    column,
    row,
    typed_path,
)
from neurolocus.app.data_folders import permitted
from neurolocus.app.opening import Watch, is_set_up, method_of, open_config, open_demo, open_path
from neurolocus.app.pages.frame import Frame
from neurolocus.app.pages.study_form import StudyForm
from neurolocus.app.pages.study_views import StudyViews
from neurolocus.app.state import Opened, explained
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import (
    CONFIG_NAME,
    Config,
    config_text,
    named_paths,
    read_config,
    save_config,
)
from neurolocus.inference.io.recognise import Folder, recognise, scan
from neurolocus.inference.io.results import is_result
from neurolocus.inference.io.studies import image_paths
from neurolocus.inference.joint.fit import joint_data
from neurolocus.inference.running import Run, once
from neurolocus.inference.settings import StudyFiles
from neurolocus.inference.validation.locking import Lock

POLL_MS = 50


def _as_upload(opened: Opened) -> Opened:
    return opened._replace(name="Uploaded study", uploaded=True)


def _check_paths(files: StudyFiles, also: list[Path], uploaded: bool) -> None:
    for path in named_paths(files):
        # The form offers the folder's own files, which may be links to anywhere.
        if uploaded or ".." in path.parts or not path.is_relative_to(also[0]):
            permitted(path, also)
    for path in image_paths(files) if uploaded else ():
        permitted(path, also)


def _locked(opened: Opened, lock: Lock) -> Opened:
    """An upload's test set is in no file, so reading the files again would let it back in."""
    if not opened.study.ids.isin(lock.ids).any():
        return opened
    study = lock.apply(opened.study)
    return opened._replace(study=study, data=joint_data(study, opened.settings))


class StudyPage:
    """Reading happens off the page's thread, and the open study changes only when it succeeds."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.workspace = frame, frame.workspace
        self.form, self.status = StudyForm(), Status()
        self.views: StudyViews | None = None
        self._uploads: tempfile.TemporaryDirectory[str] | None = None
        self._job: object = None
        self._shown: Opened | None = None
        self._loaded_files: dict[str, Any] = {}

        self.path = pn.widgets.TextInput(
            label="Folder on this computer", placeholder="~/my-study", **PLAIN
        )
        self.path.param.watch(lambda _: self.status.attempt(self._open_typed), "enter_pressed")
        sources = [
            self.path,
            self.status.button("Open folder", self._open_typed),
            Upload(on_files=self._receive, on_problem=self.status.refuse),
            button(
                "Open demo",
                on_click=lambda _: self._work(lambda _: open_demo(), self.workspace.open),
            ),
        ]
        self.save = self.status.button("Save study.toml", self._save)
        self.download = pn.widgets.FileDownload(
            label="Download study.toml", filename=CONFIG_NAME, callback=self._config_file, **PLAIN
        )
        actions = [
            self.save,
            self.download,
            self.status.button("Load study", self._load, primary=True),
            self.status.button("Go to Model", self._go_on),
        ]
        self.status.param.watch(lambda _: self._abandon(), "stops")
        frame.fill({
            "sources": column(*sources),
            "actions": row(*actions),
            "quality": self.form.quality,
            "setup": self.form.setup,
            "study_status": self.status,
        })  # fmt: skip
        for field in ("region", "snp"):
            frame.link.on_change(field, lambda attr, old, new: self._follow_selection())

    def close(self) -> None:
        self._job = None
        if self._uploads:
            self._uploads.cleanup()

    def show(self) -> None:
        self._show_study()
        if path := self.workspace.requests.pop("joint", None):
            self._open(path)

    def _show_study(self) -> None:
        """Unless it is the one already shown."""
        opened = self.workspace.opened
        if opened is self._shown:
            self._follow_selection()
            return
        self._shown, study = opened, opened.data.study
        self.views = StudyViews(self.frame.link, opened.data)
        self.frame.fill(self.views.parts)
        folder = self.form.folder
        if not folder or folder.path != opened.folder:
            folder = scan(opened.folder) if opened.folder and opened.folder.is_dir() else None
        self._propose(study.files or StudyFiles(), folder)
        self.form.show_quality(study.quality)
        self._loaded_files = self.form.files().values()
        text = "Look it over below, or go to the Model page."
        text = text if study.files else "It has no files to set up. Open a folder to use your own."
        self.status.say("good", f"{opened.name} is open.", text)

    def _follow_selection(self) -> None:
        if self.views and self._shown is self.workspace.opened and self.workspace.page == "study":
            with pn.io.hold(self.frame.document):
                self.views.show()

    def _work(self, work: Callable[[Watch], Any], then: Callable[[Any], None]) -> None:
        """Newer work, or Stop, ends this work at its next image."""
        self._job = job = {"done": 0.0}

        def watch(done: float) -> None:
            if job is not self._job:
                raise InputError("Reading was stopped.")
            job["done"] = done

        run = Run(once(lambda: work(watch)))

        def check() -> None:
            if job is not self._job:
                return
            if not run.done:
                self.status.say("", "Reading…", done=round(job["done"], 2))
                self.frame.after(POLL_MS, check)
            elif run.error:
                self.status.refuse(explained(run.error))
            else:
                self.status.attempt(lambda: then(run.latest))

        check()

    def _abandon(self) -> None:
        self._job = None
        self.status.refuse("Reading was stopped.")

    def _open_typed(self) -> None:
        if (method := method_of(path := typed_path(self.path))) == "joint":
            self._open(path)
        else:
            self.workspace.request(method, path)

    def _open(self, path: Path, uploaded: bool = False) -> None:
        def look(watch: Watch) -> Opened | tuple[StudyFiles, Folder]:
            if is_set_up(path):
                if uploaded and not is_result(path):
                    _check_paths(read_config(path).study, [path], uploaded)
                opened = open_path(path, watch)
                return _as_upload(opened) if uploaded else opened
            folder = scan(path.parent if path.is_file() else path)
            return recognise(folder), folder

        self._work(look, self._take)

    def _take(self, found: Opened | tuple[StudyFiles, Folder]) -> None:
        if isinstance(found, Opened):
            self.workspace.open(found)
            return
        files, folder = found
        if not folder.tables:
            raise InputError(" ".join(folder.unreadable[:1]) or f"{folder.path} holds no tables.")
        self._propose(files, folder)
        todo = (
            "Choose the value that means patient, then"
            if files.group and not files.case
            else "Then"
        )
        text = f"{todo} press Load study. {self.workspace.opened.name} stays open until you do."
        self.status.say(
            "warn" * bool(folder.unreadable),
            "Check the set-up.",
            " ".join([text, *folder.unreadable[:1]]),
        )

    def _propose(self, files: StudyFiles, folder: Folder | None) -> None:
        with pn.io.hold(self.frame.document):
            self.form.show(files, folder)
            loaded = (folder and folder.path) == self.workspace.opened.folder
            self.status.flags = {"setup": "loaded" if loaded or not folder else "proposed"}
            lasting = folder is not None and not self._uploaded and not is_result(folder.path)
            self.save.param.update(visible=lasting or not folder, disabled=not folder)
            self.download.visible = not self.save.visible

    @property
    def _uploaded(self) -> bool:
        folder = self.form.folder
        return bool(folder and self._uploads and folder.path == Path(self._uploads.name).resolve())

    def _receive(self, files: dict[str, bytes]) -> None:
        self._uploads = self._uploads or tempfile.TemporaryDirectory(prefix="neurolocus-")
        folder = Path(self._uploads.name).resolve()

        def keep() -> None:
            for name, content in files.items():
                (folder / name).write_bytes(content)
            self._open(folder, uploaded=True)

        self.status.attempt(keep)

    def _config(self) -> Config:
        files, opened = self.form.files(), self.workspace.opened
        # Tuned priors stay with their study, and another study starts from the defaults.
        same = (self.form.folder and self.form.folder.path) == opened.folder
        tuned = (self.workspace.settings, opened.validation) if same else ()
        return Config(files, self.form.quality_settings(), *tuned)

    def _check(self, config: Config) -> None:
        """A study.toml in a data folder may name files anywhere. A form or an upload may not."""
        assert self.form.folder
        opened = self.workspace.opened
        own = [] if opened.uploaded else named_paths(opened.study.files or StudyFiles())
        _check_paths(config.study, [self.form.folder.path, *own], self._uploaded)

    def _load(self, then: str = "study") -> None:
        config, opened = self._config(), self.workspace.opened
        folder, uploaded = self.form.folder, self._uploaded

        def load(watch: Watch) -> Opened:
            if folder:
                self._check(config)
                loaded = open_config(folder.path.name, config, folder.path, watch)
                if folder.path == opened.folder and opened.uploaded and opened.study.lock:
                    loaded = _locked(loaded, opened.study.lock)
                return _as_upload(loaded) if uploaded else loaded
            study = opened.study.with_quality(config.quality)
            return Opened(opened.name, study, joint_data(study, config.joint), config.joint)

        self._work(load, lambda loaded: self.workspace.open(loaded, then))

    def _go_on(self) -> None:
        config, study = self._config(), self.workspace.data.study
        if (config.study.values(), config.quality.values()) == (
            self._loaded_files,
            study.quality.values(),
        ):
            self.workspace.page = "model"
        else:
            self._load(then="model")

    def _save(self) -> None:
        assert self.form.folder
        self._check(config := self._config())
        path = save_config(config, self.form.folder.path)
        self.status.say(
            "good", "Saved.", f"Repeat it with: neurolocus joint --config {path} --out RESULT"
        )

    def _config_file(self) -> io.StringIO:
        assert self.form.folder
        return io.StringIO(config_text(self._config(), self.form.folder.path))
