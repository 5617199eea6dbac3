"""A voxel-wise analysis, as tables and maps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from neurolocus.inference.atlas import Atlas, Volume
from neurolocus.inference.errors import InputError, counted, listing
from neurolocus.inference.join_report import study_facts
from neurolocus.inference.settings import QualitySettings, StudyFiles
from neurolocus.inference.study import Study
from neurolocus.inference.tasks import run_id
from neurolocus.inference.voxelwise.design import Design
from neurolocus.inference.voxelwise.settings import VoxelwiseSettings
from neurolocus.inference.voxelwise.voxels import Layout

PROJECTED = ("projected_lower", "projected_upper")


@dataclass(frozen=True, eq=False, repr=False)
class VoxelwiseResult:
    """`arrays` are covariates by voxels, or start with the region. Unfinished regions hold NaN."""

    method: ClassVar[str] = "voxelwise"
    settings: VoxelwiseSettings
    layout: Layout
    covariates: pd.DataFrame  # subjects by covariates, as measured
    arrays: dict[str, np.ndarray]
    about: dict[str, Any]  # the join report and other plain data
    atlas: Atlas | None
    files: StudyFiles | None
    quality: QualitySettings
    hashes: dict[str, str]
    g: float = np.nan
    exact: bool = False
    seconds: float = 0.0

    @classmethod
    def of(
        cls, study: Study, design: Design, layout: Layout, settings: VoxelwiseSettings,
        arrays: dict[str, np.ndarray],
    ) -> "VoxelwiseResult":  # fmt: skip
        alleles = {} if study.alleles is None else study.alleles["counted"].to_dict()
        sizes = {
            "regions": len(layout.regions),
            "snps": int(study.snp_names.isin(design.values).sum()),
        }
        about = study_facts(study, **sizes) | {
            "residual_df": design.residual_df,
            "alleles": {name: alleles[name] for name in design.values if alleles.get(name)},
        }
        origin = (study.atlas, study.files, study.quality, study.hashes)
        return cls(settings, layout, design.values.set_axis(study.ids), arrays, about, *origin)

    def select(self, fdr: float) -> "VoxelwiseResult":
        """The same analysis, called at another false discovery rate."""
        return replace(self, settings=self.settings.replace(fdr=fdr))

    @property
    def run_id(self) -> str:
        return run_id(self.arrays["pip"])

    @property
    def has_maps(self) -> bool:
        return self.layout.affine is not None

    @property
    def finished(self) -> np.ndarray:
        """Per region, whether its averaging is done."""
        return ~np.isnan(self.arrays["pip"][:, 0])

    @property
    def converged(self) -> bool:
        return bool(self.finished.all() and self.arrays["mcse"].max() <= self.settings.precision)

    def _by_region(self, reduce: np.ufunc, values: np.ndarray) -> np.ndarray:
        return reduce.reduceat(values, self.layout.bounds[:-1], axis=1).T

    def peak_point(self, region: int, covariate: int) -> np.ndarray:
        """A covariate's strongest voxel in a region, in mm."""
        layout = self.layout
        voxel = layout.voxels[layout.part(region)][self.arrays["peak"][region, covariate]]
        return (layout.affine @ np.append(np.unravel_index(voxel, layout.shape), 1))[:3]

    def voxels_called(self, fdr: float) -> np.ndarray:
        """Regions by covariates."""
        return self._by_region(np.add, (self.arrays["voxel_q"] <= fdr).astype(np.int32))

    @cached_property
    def regions(self) -> pd.DataFrame:
        """A row per region and covariate. `pip` is the largest over the region's components."""
        arrays, names = self.arrays, self.covariates.columns
        effect, sizes = arrays["effect"], np.diff(self.layout.bounds)[:, None]
        columns = {
            "pip": arrays["pip"],
            "q": arrays["q"],
            "p": arrays["p"],
            "selected": arrays["q"] <= self.settings.fdr,
            "effect": self._by_region(np.add, effect) / sizes,
        }
        if not self.has_maps:
            columns["sd"] = arrays["sd"].T
        else:
            for name, side in (("mean_positive", effect > 0), ("mean_negative", effect < 0)):
                count = np.maximum(self._by_region(np.add, side.astype(np.int32)), 1)
                columns[name] = self._by_region(np.add, effect * side) / count
            columns["voxels_called"] = self.voxels_called(self.settings.fdr)
            columns["best_voxel_q"] = self._by_region(np.fmin, arrays["voxel_q"])
        labels = {
            "region": np.repeat(self.layout.regions, len(names)),
            "covariate": np.tile(names, len(sizes)),
        }
        table = pd.DataFrame(labels | {name: values.ravel() for name, values in columns.items()})
        return table.assign(allele=[self.about["alleles"].get(n, "") for n in table["covariate"]])

    @cached_property
    def components(self) -> pd.DataFrame:
        """A row per region: what its components keep, and averaging beside the full model."""
        kept = {
            n: self.arrays[n] for n in ("components", "operator_share", "variance_kept", "mcse")
        }
        criteria = zip(
            ("adic", "bic", "adic_full", "bic_full"), self.arrays["criteria"].T, strict=True
        )
        sizes = {"region": self.layout.regions, "voxels": np.diff(self.layout.bounds)}
        return pd.DataFrame(sizes | kept | dict(criteria))

    @property
    def map_kinds(self) -> tuple[str, ...]:
        tested = ("estimate", "lower", "upper") if self.about["residual_df"] > 0 else ()
        projected = PROJECTED if self.settings.model == "published" else ()
        return ("effect", "q", *tested, *projected) if self.has_maps else ()

    def map(self, covariate: str, kind: str = "effect") -> Volume:
        """Values and affine. Outside the analysed voxels q is 1, and the rest are 0."""
        if covariate not in self.covariates or (self.has_maps and kind not in self.map_kinds):
            raise InputError(
                f"No map '{kind}' of '{covariate}'. There are {listing(self.map_kinds, 8)} "
                f"of {listing(self.covariates.columns)}."
            )
        j, arrays = self.covariates.columns.get_loc(covariate), self.arrays
        if kind == "q":
            return self.layout.volume(arrays["voxel_q"][j], outside=1.0)
        if kind in ("effect", "estimate"):
            return self.layout.volume(arrays[kind][j])
        if kind in PROJECTED:
            centre, half = arrays["effect"][j], 1.96 * arrays["sd"][j]
        else:
            centre = arrays["estimate"][j]
            half = stdtrit(self.about["residual_df"], 0.975) * arrays["error"][j]
        return self.layout.volume(centre + (half if kind.endswith("upper") else -half))

    def summary(self, fdr: float | None = None) -> str:
        fdr = fdr or self.settings.fdr
        if self.about["residual_df"] < 1:
            return "No calls are made, as there are too many covariates for the subjects."
        text = counted(int(np.sum(self.arrays["q"] <= fdr)), "region call")
        if self.has_maps:
            text += f" and {counted(int(self.voxels_called(fdr).sum()), 'voxel call')}"
        rate = (
            "a false discovery rate" if self.settings.correction == "fdr" else "a Bonferroni level"
        )
        return f"{text}, at {rate} of {100 * fdr:.2g}%."

    @property
    def notes(self) -> list[str]:
        notes, rare = [], self.covariates.columns[self.arrays["rare"]]
        if not self.finished.all():
            notes.append(
                f"Stopped with {self.finished.sum()} of {len(self.finished)} regions averaged."
            )
        elif not self.converged:
            notes.append(
                f"Some probabilities have a Monte Carlo error of {self.arrays['mcse'].max():.2g}."
            )
        if self.about["residual_df"] < 1:
            notes.append(
                "With no fewer covariates than subjects there is no full model to test. Averaging "
                "is over models of up to half as many covariates as subjects."
            )
        elif len(rare) and self.has_maps:
            notes.append(f"Too few carriers for voxel calls; regions only: {listing(rare)}.")
        if self.settings.model == "published" and self.has_maps:
            notes.append("The projected intervals are uncalibrated: they flag far too many voxels.")
        return notes
