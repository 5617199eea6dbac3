"""Quick answers for someone who moves thresholds, adds subjects and points at voxels."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurolocus.inference.multilevel.calls import Evidence
from neurolocus.inference.multilevel.group import GroupModel
from neurolocus.inference.multilevel.group_design import SMALLEST_GROUP, SPARE
from neurolocus.inference.multilevel.result import MultilevelResult
from neurolocus.inference.multilevel.settings import MultilevelSettings

_BY_VOXEL = ("voxels", "region_of", "effects", "variances")
_BY_SUBJECT = ("effects", "variances", "region_effects", "region_variances", "responses")
_MOST_STEPS = 60


class Look(NamedTuple):
    """A result at gamma = 0, and its calls under `settings`."""

    result: MultilevelResult
    settings: MultilevelSettings
    called: np.ndarray
    doubt: np.ndarray  # exact where a voxel is called


def look(result: MultilevelResult, settings: MultilevelSettings) -> Look:
    """A voxel that fails at gamma = 0 fails at any gamma, so only the others are refitted."""
    not_above, not_below = result.arrays["not_above"], result.arrays["not_below"]
    if settings.gamma:
        most = max(1 - settings.probability, settings.fdr * (settings.fdr < 1))
        open_ones = np.flatnonzero(np.minimum(not_above, not_below) <= most)
        found = result.model.voxels(open_ones).summary(settings.gamma, intervals=False)
        not_above, not_below = np.ones((2, len(not_above)))
        not_above[open_ones], not_below[open_ones] = found["not_above"], found["not_below"]
    evidence = Evidence.of(not_above, not_below, settings.signs(result.design.columns[-1]))
    return Look(
        result, settings, evidence.calls(settings.probability, settings.fdr), evidence.doubt
    )


def fewest_subjects(result: MultilevelResult) -> int:
    """With which the posterior exists, when they are added in their `order`."""
    design, order = result.design, np.argsort(result.subjects["order"].to_numpy())
    columns = design.matrix.shape[1]
    for count in range(columns + SPARE, len(order)):
        rows = order[:count]
        sizes = np.bincount(design.codes[rows], minlength=len(design.members))
        if sizes.min() >= SMALLEST_GROUP and np.linalg.matrix_rank(design.matrix[rows]) == columns:
            return count
    return len(order)


def first_subjects(result: MultilevelResult, count: int) -> MultilevelResult:
    """The analysis when only so many have been added, without its maps of intervals."""
    rows = np.flatnonzero(result.subjects["order"] <= count)
    if len(rows) == len(result.subjects):
        return result
    usable = result.model.subjects(rows).analysable()
    arrays = {
        name: result.arrays[name] for name in result.arrays.keys() & {*_BY_VOXEL, *_BY_SUBJECT}
    }
    arrays |= {name: arrays[name][rows] for name in arrays.keys() & _BY_SUBJECT}
    arrays |= {name: arrays[name].compress(usable, -1) for name in arrays.keys() & _BY_VOXEL}
    about = result.about | {n: [result.about[n][row] for row in rows] for n in ("subjects", "runs")}
    part = replace(result, arrays=arrays, about=about, design=result.design.subset(rows))
    return part.fitted(intervals=False)


def strongest_point(result: MultilevelResult) -> list[float]:
    height = result.arrays["mean"] / result.arrays["sd"]
    height = {"positive": height, "negative": -height, "both": np.abs(height)}[result.direction]
    return result.positions(np.array([height.argmax()]))[0].tolist()


def voxel_at(result: MultilevelResult, point: list[float]) -> int:
    """The analysed voxel at a point in mm, or -1."""
    place = np.rint(np.linalg.solve(result.space.affine, [*point, 1])[:3] + 2e-4).astype(int)
    if (place < 0).any() or (place >= result.space.shape).any():
        return -1
    found = np.flatnonzero(
        result.arrays["voxels"] == np.ravel_multi_index(tuple(place), result.space.shape)
    )
    return int(found[0]) if len(found) else -1


def _growing(result: MultilevelResult, voxel: int, counts: np.ndarray) -> GroupModel:
    """The voxel once per count, each time with only so many subjects."""
    model = result.model.voxels(np.full(len(counts), voxel))
    added = result.subjects["order"].to_numpy()[:, None] <= counts
    return replace(model, effects=np.where(added, model.effects, np.nan))


def tightening(result: MultilevelResult, voxel: int) -> pd.DataFrame:
    """The voxel's posterior mean and 95% interval, by the number of subjects."""
    steps = np.linspace(fewest_subjects(result), len(result.subjects), _MOST_STEPS)
    counts = np.unique(steps.round().astype(int))
    found = _growing(result, voxel, counts).filled_summary(0.0)
    return pd.DataFrame({name: found[name] for name in ("mean", "lower", "upper")}, counts).dropna()


def distribution(
    result: MultilevelResult, voxel: int, count: int, at: np.ndarray
) -> np.ndarray | None:
    """The posterior probability below each of `at`, given the first subjects; None if too few."""
    model = _growing(result, voxel, np.full(len(at), count))
    return model.posterior().tails(at)[0] if model.voxels([0]).analysable()[0] else None
