"""The Voxel maps page: which covariates act on which voxels."""

from collections.abc import Callable, Generator
from pathlib import Path
from typing import Any

import numpy as np
import panel as pn

from neurolocus.app.components import (
    PLAIN,
    Slider,
    Status,
    column,
    row,
    select,
    time_left,
    typed_number,
    typed_path,
)
from neurolocus.app.pages.frame import Frame
from neurolocus.app.pages.voxels_views import VoxelViews
from neurolocus.app.state import Shown, explained
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import RESULT_NAME, read_config
from neurolocus.inference.io.folders import is_result, unused_folder
from neurolocus.inference.io.results import load_result, save_result
from neurolocus.inference.io.studies import load_study
from neurolocus.inference.running import Progress, Run
from neurolocus.inference.study import Study
from neurolocus.inference.voxelwise.fit import voxelwise_steps
from neurolocus.inference.voxelwise.result import VoxelwiseResult
from neurolocus.inference.voxelwise.settings import VoxelwiseSettings
from neurolocus.inference.voxelwise.simulate import simulate_maps
from neurolocus.viewers.voxels import cell_strength

Steps = Generator[tuple[VoxelwiseResult | None, Progress], None, None]
Source = tuple[str, Path | None, Callable[[], Study]]  # its name, its folder, and how to load it
POLL_MS = 200
OPERATORS = {
    "Balanced": "balanced",
    "Laplacian": "laplacian",
    "Smoother": "smoother",
    "Identity": "identity",
    "The paper's recipe": "published",
}


def _as_covariates(study: Study) -> Study:
    """The joint model's study, with the diagnosis held fixed like a confound."""
    study = study.with_quality(study.quality)
    diagnosis = study.groups.astype(str).to_frame("diagnosis")  # type: ignore[union-attr]
    if study.genotypes is None:
        study.covariates = diagnosis
    else:
        study.confounds = (
            diagnosis if study.confounds is None else study.confounds.assign(diagnosis=diagnosis)
        )
    study.files = None
    return study


class VoxelsPage:
    """It has a study of its own, as a voxel-wise study needs no diagnosis."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.link, self.status = frame, frame.link, Status()
        self.result: VoxelwiseResult | None = None
        self.views: VoxelViews | None = None
        self._run: Run[VoxelwiseResult] | None = None
        self._settings, self._closed = VoxelwiseSettings(), False
        self._source: Source = ("Demo maps", None, lambda: simulate_maps().study)
        self._starting: tuple[Source, VoxelwiseSettings] | None = None

        declared = VoxelwiseSettings.param
        self.path = pn.widgets.TextInput(placeholder="Study or result folder", **PLAIN)
        self.path.param.watch(lambda _: self.status.attempt(self._open_typed), "enter_pressed")
        self.operator = select(declared.operator.label, OPERATORS)
        self.numbers = {
            name: pn.widgets.TextInput(label=declared[name].label, placeholder="Not set", **PLAIN)
            for name in ("variance", "mask_threshold")
        }
        self.exact = pn.widgets.Checkbox(label=declared.exact.label, **PLAIN)
        start, end = declared.fdr.softbounds
        self.fdr = Slider(
            title=declared.fdr.label,
            start=start,
            end=end,
            log=True,
            follows="fdr",
            css_classes=["compact"],
            hint="Over all regions, and over all voxels.",
        )
        size = Slider(
            title="Hide effects under",
            start=0,
            end=1,
            value=0,
            follows="least_effect",
            css_classes=["compact"],
            hint="As a share of the map’s largest.",
        )
        demo = self._source
        sources = (
            self.status.button("Open", self._open_typed),
            self.status.button("Demo", lambda: self._start(demo, VoxelwiseSettings())),
        )
        actions = (
            self.status.button("Run", self._rerun, primary=True),
            self.status.button("Save result", self._save),
        )
        borrow = self.status.button("Use the Study page’s regions", self._use_study)
        options = (self.operator, *self.numbers.values(), self.exact)
        frame.fill({
            "voxel_status": self.status,
            "voxel_sources": column(self.path, row(*sources), borrow),
            "voxel_options": column(*options, row(*actions)),
            "voxel_thresholds": column(self.fdr, size),
        })  # fmt: skip
        self.status.param.watch(lambda _: self._stop(), "stops")
        for field in ("cell", "fdr"):
            self.link.on_change(field, self._on_link)
        launched = frame.workspace.voxel_path
        self.status.attempt(
            lambda: self._open(launched) if launched else self._start(demo, self._settings)
        )

    def show(self) -> None:
        """Nothing to do: the page follows its own study only."""

    def close(self) -> None:
        self._closed = True
        if self._run:
            self._run.cancel()
        for field in ("cell", "fdr"):
            self.link.remove_on_change(field, self._on_link)

    def _open_typed(self) -> None:
        self._open(typed_path(self.path))

    def _open(self, path: Path) -> None:
        path = path.parent if path.name == RESULT_NAME else path
        config, folder = read_config(path), path if path.is_dir() else path.parent
        if config.method != "voxelwise":
            raise InputError(f"{folder} is for the joint model. Open it on the Study page.")
        source = (folder.name, folder, lambda: load_study(path))

        def stored() -> Steps:
            yield load_result(folder), Progress(1.0, 0.0)

        self._start(source, config.voxelwise, stored() if is_result(path) else None)

    def _use_study(self) -> None:
        opened = self.frame.workspace.opened
        self._start(
            (opened.name, opened.home, lambda: _as_covariates(opened.study)), VoxelwiseSettings()
        )

    def _rerun(self) -> None:
        published = self.operator.value == "published"
        changes = {name: typed_number(field) for name, field in self.numbers.items()}
        if changes["variance"] is None:
            changes["variance"] = VoxelwiseSettings.variance
        settings = self._settings.replace(
            model="published" if published else "robust", exact=self.exact.value,
            operator="auto" if published else self.operator.value, fdr=self.link.fdr, **changes,
        )  # fmt: skip
        self._start(self._source, settings)

    def _start(
        self, source: Source, settings: VoxelwiseSettings, steps: Steps | None = None
    ) -> None:
        """The result that is shown stays until the new one has numbers."""

        def fitted() -> Steps:
            yield from voxelwise_steps(source[2](), settings, self.frame.executor)

        if self._run:
            self._run.cancel()
        self._run, self._starting = Run(steps or fitted()), (source, settings)
        self._poll(self._run)

    def _stop(self) -> None:
        if self._run:
            self._run.cancel()

    def _poll(self, run: Run[VoxelwiseResult]) -> None:
        if run is not self._run or self._closed:
            return
        done, latest = run.done, run.latest
        if done:
            self._run = None
        with self.frame.building():
            if latest:
                self._take(latest)
            if not done:
                text = (
                    "Regions fill in as they finish."
                    if latest
                    else "Reading and testing; the first run also compiles."
                )
                self.status.say(
                    "", "Working…", time_left(run.progress) + text, done=round(run.progress.done, 2)
                )
                self.frame.document.add_timeout_callback(lambda: self._poll(run), POLL_MS)
            elif run.error:
                self.status.say("warn", "Cannot analyse.", explained(run.error))
            elif not latest:
                self.status.say("warn", "Stopped", "before there was anything to show.")
            else:
                self._describe()

    def _take(self, result: VoxelwiseResult) -> None:
        self.result = result
        if self._starting:
            (self._source, settings), self._starting = self._starting, None
            self._show_settings(settings)
            self.link.cell = int(np.argmin(cell_strength(result)))
            self.views = VoxelViews(self.link, result)
            self.views.colour.param.watch(lambda _: self._draw(), "value")
            self.frame.fill(self.views.parts)
            sizes = (len(result.covariates), len(result.layout.regions))
            self.frame.workspace.voxel_title = (self._source[0], *sizes, result.about["simulated"])
        self._draw()

    def _show_settings(self, settings: VoxelwiseSettings) -> None:
        self._settings, self.views = settings, None
        self.operator.value = (
            "published" if settings.model == "published" else settings.operator_used
        )
        for name, widget in self.numbers.items():
            widget.value = "" if (value := getattr(settings, name)) is None else f"{value:g}"
        self.exact.value = settings.exact
        self.fdr.value = self.link.fdr = settings.fdr

    def _on_link(self, attr: str, old: Any, new: Any) -> None:
        with self.frame.building():
            self._draw()
            if attr == "fdr" and self.views and not self._run:
                self._describe()

    def _draw(self) -> None:
        if self.views and self.result:
            self.views.show(self.result, running=bool(self._run))
            shown = Shown(self._source[0], self.result.select(self.link.fdr))
            self.frame.workspace.others = self.frame.workspace.others | {"voxelwise": shown}

    def _describe(self) -> None:
        assert self.result
        result, whole = self.result, self.result.finished.all()
        how = "Every model was enumerated." if result.exact else "Models were sampled."
        text = f"{result.summary(self.link.fdr)} {how if whole else result.notes[0]}"
        self.status.say(
            "good" if result.converged else "warn", "Done." if whole else "Stopped early.", text
        )

    def _save(self) -> None:
        if not self.result or self._run:
            raise InputError("Wait for the analysis to finish, or stop it.")
        folder = unused_folder(self._source[1] or Path.cwd())
        save_result(self.result.select(self.link.fdr), folder)
        self.status.say("good", "Saved.", f"The tables and maps are in {folder}")
