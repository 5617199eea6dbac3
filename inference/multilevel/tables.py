"""A multilevel result's tables: regions, peaks and event-related responses."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import ndimage
from scipy.special import ndtri

from neurolocus.inference.multilevel.calls import Evidence
from neurolocus.inference.multilevel.group import FINE, GroupModel
from neurolocus.inference.multilevel.group_design import GroupDesign

if TYPE_CHECKING:
    from neurolocus.inference.multilevel.result import MultilevelResult

MOST_PEAKS = 200
RESPONSE_COLUMNS = [
    "region",
    "group",
    "condition",
    "seconds",
    "fitted",
    "lower",
    "upper",
    "measured",
]


def _statistics(model: GroupModel) -> dict[str, np.ndarray]:
    exact = model.variances is None and len(model.design.members) == 1
    found = (model if exact else replace(model, grid=FINE)).filled_summary(0.0)
    smaller = np.maximum(np.minimum(found["not_above"], found["not_below"]), 1e-300)
    z = ndtri(smaller) * np.sign(found["not_above"] - found["not_below"])
    columns = {name: found[name] for name in ("mean", "sd")} | {
        "t": found["mean"] / found["sd"],
        "Z": z,
    }
    return columns | {name: found[name] for name in ("lower", "upper")}


def by_region(result: "MultilevelResult", summary: str) -> np.ndarray:
    """Subjects by regions: the "mean" or "median" of each subject's map."""
    effects, count = result.arrays["effects"], len(result.about["regions"])
    table = pd.DataFrame(effects.T, dtype=float).groupby(result.arrays["region_of"]).agg(summary)
    return table.reindex(range(count)).to_numpy().T


def region_table(result: "MultilevelResult") -> pd.DataFrame:
    """Regions have a fit of their own, as their voxels' variances cannot be pooled."""
    arrays, settings, names = result.arrays, result.settings, result.about["regions"]
    if "region_effects" in arrays:
        model = GroupModel(
            arrays["region_effects"], arrays["region_variances"], result.design, settings.estimator
        )
    else:
        model = GroupModel(by_region(result, "mean"), None, result.design)
    found = model.filled_summary(settings.gamma, intervals=False)
    evidence = Evidence.of(found["not_above"], found["not_below"], result.direction)
    size, called = (
        np.bincount(arrays["region_of"], w, len(names) + 1)[:-1] for w in (None, result.called != 0)
    )
    table = pd.DataFrame({"region": names, **_statistics(model)}).assign(
        ppm=1 - found["not_above"], q=evidence.q,
        selected=evidence.calls(settings.probability, settings.fdr) != 0,
        voxels=size, voxels_called=called.astype(int),
    )  # fmt: skip
    return table[size > 0].reset_index(drop=True)


def peak_voxels(result: "MultilevelResult", called: np.ndarray) -> pd.DataFrame:
    """Each cluster's highest local maximum of |mean / sd| in each region, strongest first."""
    where = np.flatnonzero(called)
    places = np.unravel_index(result.arrays["voxels"][where], result.space.shape)
    inside = tuple(axis - axis.min(initial=max(result.space.shape)) for axis in places)
    height = np.abs(result.arrays["mean"][where] / result.arrays["sd"][where])
    cluster, highest = np.zeros(len(where), int), np.zeros(len(where), bool)
    for sign in np.unique(called[where]):
        own, field = (
            called[where] == sign,
            np.zeros([axis.max() + 1 for axis in inside], height.dtype),
        )
        field[inside] = height * own
        numbers = ndimage.label(field > 0, np.ones((3, 3, 3)))[0]
        cluster[own] = numbers[inside][own] + cluster.max()
        highest |= own & (ndimage.maximum_filter(field, 3, mode="constant")[inside] == height)
    table = pd.DataFrame(
        {"voxel": where, "cluster": cluster, "region": result.arrays["region_of"][where]}
    )
    table["voxels"] = np.bincount(cluster)[cluster]
    table = table.iloc[np.flatnonzero(highest)[np.argsort(-height[highest], kind="stable")]]
    table = table.drop_duplicates(["cluster", "region"]).head(MOST_PEAKS).reset_index(drop=True)
    names = np.array([*result.about["regions"], ""] if result.atlas else ["", ""], object)
    return table.assign(
        cluster=pd.factorize(table["cluster"])[0] + 1, region=names[table["region"]]
    )


def peak_table(result: "MultilevelResult") -> pd.DataFrame:
    table = peak_voxels(result, result.called)
    voxels = table.pop("voxel").to_numpy()
    table[["x", "y", "z"]] = result.positions(voxels).round(1)
    table = table.assign(**_statistics(result.model.voxels(voxels)))
    return table.assign(ppm=1 - result.arrays["not_above"][voxels], q=result.evidence.q[voxels])


def response_table(result: "MultilevelResult") -> pd.DataFrame:
    """Each group's mean response at each lag, with the Student t interval of the fitted one."""
    if "responses" not in result.arrays:
        return pd.DataFrame(columns=RESPONSE_COLUMNS)
    about, parts = result.about, []
    index = pd.MultiIndex.from_product(
        [list(about["contrast"]), about["lags"], about["regions"]],
        names=["condition", "seconds", "region"],
    )
    for group, rows in zip(about["groups"], result.design.members, strict=True):
        curves = result.arrays["responses"][rows].reshape(-1, 2, len(index))
        fitted, measured = (
            pd.DataFrame(curves[:, k], dtype=float).mean().to_numpy() for k in range(2)
        )
        band = GroupModel(curves[:, 0], None, GroupDesign.one_sample(len(curves))).filled_summary(
            0.0
        )
        # Before the response starts, every subject's fit is 0.
        ends = {n: np.where(np.isnan(band[n]), fitted, band[n]) for n in ("lower", "upper")}
        parts.append(
            pd.DataFrame({"group": group, "fitted": fitted, **ends, "measured": measured}, index)
        )
    table = pd.concat(parts).dropna(subset="fitted").reset_index()[RESPONSE_COLUMNS]
    return table.sort_values(["region", "group", "condition", "seconds"], ignore_index=True)
