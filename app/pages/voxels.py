"""The Voxel maps page: which covariates act on which voxels."""

from typing import Any

import numpy as np
import panel as pn

from neurolocus.app.components import PLAIN, Checkbox, Slider, column, row, select, typed_number
from neurolocus.app.pages.analysis import AnalysisPage, Steps
from neurolocus.app.pages.frame import Frame
from neurolocus.app.pages.voxels_views import VoxelViews
from neurolocus.app.state import Shown
from neurolocus.inference.study import Study
from neurolocus.inference.voxelwise.fit import voxelwise_steps
from neurolocus.inference.voxelwise.settings import VoxelwiseSettings
from neurolocus.inference.voxelwise.simulate import simulate_maps
from neurolocus.viewers.voxels import cell_strength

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


class VoxelsPage(AnalysisPage):
    method = "voxelwise"
    demo = (Shown("Demo maps", lambda: simulate_maps().study), VoxelwiseSettings())
    followed = ("cell", "fdr")

    def __init__(self, frame: Frame) -> None:
        super().__init__(frame)
        self.views: VoxelViews | None = None
        declared = VoxelwiseSettings.param
        self.operator = select(declared.operator.label, OPERATORS)
        self.numbers = {
            name: pn.widgets.TextInput(label=declared[name].label, placeholder="Not set", **PLAIN)
            for name in ("variance", "mask_threshold")
        }
        self.exact = Checkbox(title=declared.exact.label)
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
        actions = (
            self.status.button("Run", self._rerun, primary=True),
            self.status.button("Save result", self.save),
        )
        borrow = self.status.button("Use the Study page’s regions", self._use_study)
        options = (self.operator, *self.numbers.values(), self.exact)
        frame.fill({
            "voxel_status": self.status,
            "voxel_sources": column(*self.sources, borrow),
            "voxel_options": column(*options, row(*actions)),
            "voxel_thresholds": column(self.fdr, size),
        })  # fmt: skip

    def steps(self, study: Study, settings: VoxelwiseSettings) -> Steps:
        return voxelwise_steps(study, settings, self.frame.executor)

    def _use_study(self) -> None:
        opened = self.workspace.opened
        source = Shown(opened.name, lambda: _as_covariates(opened.study), opened.home)
        self.fit(source, VoxelwiseSettings())

    def _rerun(self) -> None:
        published = self.operator.value == "published"
        changes = {name: typed_number(field) for name, field in self.numbers.items()}
        if changes["variance"] is None:
            changes["variance"] = VoxelwiseSettings.variance
        before = self.shown.fitted.settings if self.shown.fitted else VoxelwiseSettings()
        settings = before.replace(
            model="published" if published else "robust", exact=self.exact.value,
            operator="auto" if published else self.operator.value, fdr=self.link.fdr, **changes,
        )  # fmt: skip
        self.fit(self.shown, settings)

    def take(self, new: bool) -> None:
        if new:
            self.views, result = None, self.shown.fitted
            self._show_settings(result.settings)
            self.link.cell = int(np.argmin(cell_strength(result)))
            self.views = VoxelViews(self.link, result)
            self.views.colour.param.watch(lambda _: self._draw(), "value")
            self.frame.fill(self.views.parts)
        self._draw()

    def _show_settings(self, settings: VoxelwiseSettings) -> None:
        self.operator.value = (
            "published" if settings.model == "published" else settings.operator_used
        )
        for name, widget in self.numbers.items():
            widget.value = "" if (value := getattr(settings, name)) is None else f"{value:g}"
        self.exact.value = settings.exact
        self.fdr.value = self.link.fdr = settings.fdr

    def on_link(self, attr: str, old: Any, new: Any) -> None:
        with pn.io.hold(self.frame.document):
            self._draw()
            if attr == "fdr" and self.views and not self.run:
                self.describe()

    def _draw(self) -> None:
        if self.views:
            self.views.show(self.shown.fitted, running=bool(self.run))
            self.keep(choices={"fdr": self.link.fdr})

    def describe(self) -> None:
        result, whole = self.shown.fitted, self.shown.fitted.finished.all()
        how = "Every model was enumerated." if result.exact else "Models were sampled."
        text = f"{result.summary(self.link.fdr)} {how if whole else result.notes[0]}"
        self.status.say(
            "good" if result.converged else "warn", "Done." if whole else "Stopped early.", text
        )
