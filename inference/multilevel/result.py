"""A multilevel analysis, as maps and tables."""

import copy
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from neurolocus.inference.atlas import Atlas, Volume
from neurolocus.inference.errors import InputError, counted, listing
from neurolocus.inference.io.images import Space
from neurolocus.inference.join_report import study_facts
from neurolocus.inference.multilevel import tables
from neurolocus.inference.multilevel.calls import Evidence
from neurolocus.inference.multilevel.group import GroupModel
from neurolocus.inference.multilevel.group_design import GroupDesign
from neurolocus.inference.multilevel.settings import CLAIMS, SHRINKAGE_CLAIM, MultilevelSettings
from neurolocus.inference.settings import QualitySettings, StudyFiles
from neurolocus.inference.study import Study
from neurolocus.inference.tasks import run_id

MAP_KINDS = ("mean", "sd", "lower", "upper", "tau", "ppm", "q", "called")
NO_JOINT = "The joint model needs two groups and an atlas. Give --group and --atlas."
_REFITTING, _CALLING = {"term", "estimator", "shrink", "gamma"}, {"probability", "fdr", "direction"}
_UNLIKE_SCALES = 10.0


@dataclass(frozen=True, eq=False, repr=False)
class MultilevelResult:
    """In `arrays` the analysed voxels come last, and any subjects first."""

    method: ClassVar[str] = "multilevel"
    converged: ClassVar[bool] = True  # nothing is sampled
    settings: MultilevelSettings
    space: Space
    design: GroupDesign
    arrays: dict[str, np.ndarray]
    about: dict[str, Any]  # subjects, groups, regions, the join report and other plain data
    atlas: Atlas | None
    files: StudyFiles | None
    quality: QualitySettings
    hashes: dict[str, str]
    by_region: Study | None = None  # for the joint model
    prior_variance: float | None = None
    seconds: float = 0.0

    @classmethod
    def of(
        cls, study: Study, design: GroupDesign, space: Space, settings: MultilevelSettings,
        arrays: dict[str, np.ndarray], facts: dict[str, Any],
    ) -> "MultilevelResult":  # fmt: skip
        counted_study = copy.copy(study)
        if study.groups is None:
            counted_study.groups, counted_study.levels = (
                pd.Series("all", study.features.index),
                ("all",),
            )
        present = np.unique(arrays["region_of"])
        sizes = {"regions": int(np.sum(present < len(facts["regions"])))}
        about = facts | study_facts(counted_study, **sizes)
        about |= {"subjects": list(study.ids), "groups": counted_study.group_names}
        origin = (study.atlas, study.files, study.quality, study.hashes)
        result = cls(settings, space, design, arrays, about, *origin)
        if study.groups is not None and study.atlas:
            result = replace(result, by_region=result._summarised(study))
        return result

    def _summarised(self, study: Study) -> Study:
        medians = pd.DataFrame(
            tables.by_region(self, "median"), study.features.index, self.about["regions"]
        )
        study = study.with_quality(study.quality)
        if study.covariates is not None:
            study.confounds = pd.concat([study.confounds, study.covariates], axis=1)
        study.features = medians.dropna(axis=1, how="all")
        study.images = study.covariates = study.mask = study.files = None
        study.notes = ["Each region is the median of the subject's contrast map."]
        return study

    def fitted(
        self, executor: Executor | None = None, intervals: bool = True
    ) -> "MultilevelResult":
        """With the group level fitted to the subjects' estimates."""
        flat = replace(self.model, prior_variance=None, executor=executor)
        model = flat.with_shrinkage() if self.settings.shrink else flat
        arrays = self.arrays | model.summary(self.settings.gamma, intervals)
        return replace(self, arrays=arrays, prior_variance=model.prior_variance)

    def select(self, **changes: Any) -> "MultilevelResult":
        """The same subjects' estimates under other thresholds, or another term or estimator."""
        if others := changes.keys() - _REFITTING - _CALLING:
            raise InputError(f"Only a new fit can change {listing(sorted(others))}.")
        changed = {name for name, new in changes.items() if new != getattr(self.settings, name)}
        settings = self.settings.replace(**changes)
        result = replace(self, settings=settings, design=self.design.mapping(settings.term))
        if "estimator" in changed and "variances" not in self.arrays:
            raise InputError(
                f"The {changes['estimator']} estimator needs runs, or maps with variances."
            )
        if "estimator" in changed and not result.model.analysable().all():
            raise InputError("Some voxels have too few subjects for this estimator. Fit again.")
        return result.fitted() if changed & _REFITTING else result

    @property
    def model(self) -> GroupModel:
        return GroupModel(
            self.arrays["effects"], self.arrays.get("variances"), self.design,
            self.settings.estimator, self.prior_variance,
        )  # fmt: skip

    @property
    def run_id(self) -> str:
        return run_id(self.arrays["not_above"])

    @property
    def direction(self) -> str:
        return self.settings.signs(self.design.columns[-1])

    @property
    def unit(self) -> str:
        """Empty for ready maps, whose scaling is unknown."""
        return "%" * ("contrast" in self.about)

    @cached_property
    def evidence(self) -> Evidence:
        return Evidence.of(self.arrays["not_above"], self.arrays["not_below"], self.direction)

    @cached_property
    def called(self) -> np.ndarray:
        """Per analysed voxel: 1, -1 or 0."""
        return self.evidence.calls(self.settings.probability, self.settings.fdr)

    def volume(self, values: np.ndarray, outside: float = 0.0) -> Volume:
        """From a value per analysed voxel; a first axis becomes the volume's fourth."""
        grid = np.full((*self.space.shape, *values.shape[:-1]), outside, np.float32, order="F")
        places = np.unravel_index(self.arrays["voxels"], self.space.shape)
        grid[places] = np.where(np.isnan(values), outside, values).T
        return Volume(grid, self.space.affine)

    def positions(self, voxels: np.ndarray) -> np.ndarray:
        """Of analysed voxels, in mm."""
        places = np.column_stack(np.unravel_index(self.arrays["voxels"][voxels], self.space.shape))
        return places @ self.space.affine[:3, :3].T + self.space.affine[:3, 3]

    def map(self, kind: str = "mean") -> Volume:
        """Outside the analysed voxels q is 1, and the rest are 0. Two groups have a tau each."""
        if kind not in MAP_KINDS:
            raise InputError(f"There is no map '{kind}'. Choose from {listing(MAP_KINDS, 9)}.")
        if kind == "q":
            return self.volume(self.evidence.q, outside=1.0)
        if kind == "ppm":
            return self.volume(1 - self.arrays["not_above"])
        values = (
            self.called * np.abs(self.arrays["mean"]) if kind == "called" else self.arrays[kind]
        )
        return self.volume(values[0] if kind == "tau" and len(values) == 1 else values)

    @cached_property
    def regions(self) -> pd.DataFrame:
        return tables.region_table(self)

    @cached_property
    def peaks(self) -> pd.DataFrame:
        return tables.peak_table(self)

    @cached_property
    def responses(self) -> pd.DataFrame:
        """Empty for ready maps."""
        return tables.response_table(self)

    @cached_property
    def subjects(self) -> pd.DataFrame:
        """`order` adds them one by one, from the subject with the most typical variance."""
        effects, codes, ids = (
            self.arrays["effects"],
            self.design.codes,
            np.array(self.about["subjects"], object),
        )
        size, variance = np.nanmedian(np.abs(effects), axis=1), np.full(len(ids), np.nan)
        if "variances" in self.arrays:
            variance = np.nanmedian(self.arrays["variances"], axis=1).astype(float)
        order = np.argsort(ids, kind="stable")
        if "variances" in self.arrays:
            first = np.abs(np.log(variance[order]) - np.median(np.log(variance))).argmin()
            order = np.r_[order[first], np.delete(order, first)]
        # Groups take turns, so that each step has both.
        turn = (
            pd.Series(codes[order]).groupby(codes[order]).cumcount()
            / np.bincount(codes)[codes[order]]
        )
        order = order[np.argsort(turn.to_numpy(), kind="stable")]
        return pd.DataFrame({
            "subject": ids, "group": np.array(self.about["groups"], object)[codes],
            "runs": self.about["runs"], "median_size": size, "median_variance": variance,
            "order": np.argsort(order) + 1,
        })  # fmt: skip

    def joint_study(self) -> Study:
        """The subjects' contrast maps summarised by region, for `fit_joint`."""
        if self.by_region is None:
            raise InputError(NO_JOINT)
        return self.by_region.with_quality(self.by_region.quality)

    def summary(self) -> str:
        return describe_calls(self, self.called, self.settings)

    @property
    def notes(self) -> list[str]:
        settings, sizes = self.settings, self.subjects["median_size"]
        notes = [CLAIMS[settings.estimator], *[SHRINKAGE_CLAIM] * settings.shrink]
        if "variances" not in self.arrays:
            notes.append("The maps have no variances, so a group's subjects weigh the same.")
        if settings.fdr == 1:
            notes.append("Without false discovery control, many called voxels may be false.")
        if sizes.max() > _UNLIKE_SCALES * sizes.min():
            notes.append(
                f"One subject's map is {sizes.max() / sizes.min():.0f} times another's in size. "
                "Check that all are in the same units."
            )
        return notes


def describe_calls(
    result: MultilevelResult, called: np.ndarray, settings: MultilevelSettings
) -> str:
    gamma = f"{settings.gamma:.3g}{result.unit * bool(settings.gamma)}"
    above = f"{counted(int(np.sum(called > 0)), 'voxel')} above {gamma}"
    below = f"{counted(int(np.sum(called < 0)), 'voxel')} below {'−' * bool(settings.gamma)}{gamma}"
    found = {"positive": above, "negative": below, "both": f"{above} and {below}"}[
        settings.signs(result.design.columns[-1])
    ]
    control = (
        f"a false discovery rate of {100 * settings.fdr:.2g}%"
        if settings.fdr < 1
        else "no correction"
    )
    return (
        f"For {result.design.effect}: {found}, with a probability of at least "
        f"{settings.probability:g} and {control}."
    )
