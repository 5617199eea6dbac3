"""The group level: from subjects' estimates and variances to the effect's posterior."""

from functools import cache
from typing import NamedTuple

import numpy as np

from neurolocus.inference.multilevel.group_design import SMALLEST_GROUP, SPARE, GroupDesign
from neurolocus.inference.multilevel.kernel.grid import LANES, solve, weighted_sums
from neurolocus.inference.multilevel.kernel.reml import restricted_maximum
from neurolocus.inference.multilevel.mixture import Mixture, normalised

_SEARCH_POINTS, _MOST_ZOOMS = 12, 6
_FURTHEST = 80.0  # of log(1 + tau²), beyond which products of weights underflow
_NEGLIGIBLE = 1e-7  # stands in for unknown variances, as a share of the least group's variance


class Grid(NamedTuple):
    nodes: tuple[int, int] = (32, 20)  # per group, where there is one and where there are two
    depth: float = 18.0  # tails under about exp(-depth) come out too small


class _Block(NamedTuple):
    """Voxels about their least-squares fit, in units of `scale`. Absent subjects have v = inf."""

    y: np.ndarray
    v: np.ndarray
    shift: np.ndarray
    scale: np.ndarray
    variance: np.ndarray  # groups by voxels, of the least-squares residuals
    freedom: np.ndarray  # groups by voxels


def _fits(y: np.ndarray, v: np.ndarray, design: GroupDesign, tau2: np.ndarray) -> np.ndarray:
    """`tau2` is groups by nodes by voxels. Every pair of two groups' nodes is fitted."""
    p, (nodes, voxels) = design.matrix.shape[1], tau2.shape[1:]
    entries = (p + 1) * (p + 2) // 2 + 1
    work = np.empty((entries + 2, LANES))
    sums = [np.zeros((nodes if k < len(tau2) else 1, entries, voxels)) for k in range(2)]
    for rows, between, total in zip(design.members, tau2, sums, strict=False):
        weighted_sums(y[rows], v[rows], design.matrix[rows], between, total, work)
    fits = np.empty((4, len(sums[0]) * len(sums[1]), voxels))
    solve(sums[0], sums[1], p, fits, work)
    return fits


def _grid_fits(y: np.ndarray, v: np.ndarray, design: GroupDesign, tau2: np.ndarray) -> np.ndarray:
    """Far out on the grid, one group's weight vanishes beside the other's. Such nodes are void."""
    fits = _fits(y, v, design, tau2)
    if (singular := np.isnan(fits[2])).any():
        fits[:3, singular] = [[-1e300], [0], [1]]
    return fits


def _unweighted(y: np.ndarray, present: np.ndarray, design: GroupDesign) -> np.ndarray:
    nothing = np.zeros((len(design.members), 1, y.shape[1]))
    return _fits(y, np.where(present, 1.0, np.inf), design, nothing)[:, 0]


def _centred(y: np.ndarray, design: GroupDesign) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Any fit may be taken out, and one that is close keeps the sums of squares accurate."""
    present = ~np.isnan(y)
    y = np.array(y, float, order="C")
    if not present.all():
        np.copyto(y, np.nansum(y, axis=0) / np.maximum(present.sum(axis=0), 1), where=~present)
    coefficients = design.inverse @ y
    y -= design.matrix @ coefficients
    return y * present, present, coefficients[-1]


def analysable(y: np.ndarray, v: np.ndarray | None, design: GroupDesign, name: str) -> np.ndarray:
    """The voxels with enough subjects, who differ and who determine the effect."""
    residuals, present, _ = _centred(y, design)
    count, fixed = present.sum(axis=0), name == "sequential"
    enough = count >= design.matrix.shape[1] + SPARE * (not fixed)
    enough &= np.isfinite(_unweighted(residuals, present, design)[2])
    for rows in design.members:
        enough &= present[rows].sum(axis=0) >= (1 if fixed else SMALLEST_GROUP)
        if v is None:
            enough &= np.fmax.reduce(y[rows], initial=-np.inf) > np.fmin.reduce(
                y[rows], initial=np.inf
            )
    return enough & ((v is not None) | residuals.any(axis=0))


def _block(y: np.ndarray, v: np.ndarray | None, design: GroupDesign) -> _Block:
    y, present, shift = _centred(y, design)
    others = design.matrix.shape[1] - len(design.members)
    counts = np.array([present[rows].sum(axis=0) for rows in design.members])
    freedom = np.maximum(counts - 1 - others, 2)
    variance = np.array([np.einsum("iv,iv->v", y[r], y[r]) for r in design.members]) / freedom
    within = np.where(present, _NEGLIGIBLE * variance.min(axis=0) if v is None else v, np.inf)
    within = np.ascontiguousarray(within, float)
    # The harmonic mean: in its units the prior is flat in log(1 + tau²).
    typical = counts.sum(axis=0) / (1 / within).sum(axis=0)
    scale = np.sqrt(typical)
    return _Block(y / scale, within / typical, shift, scale, variance / typical, freedom)


def _bracket(block: _Block, design: GroupDesign, depth: float) -> tuple[np.ndarray, np.ndarray]:
    """Per group and voxel, the range of log(1 + tau²) that holds the posterior."""
    largest = np.max(block.v, axis=0, where=block.v < np.inf, initial=0)
    margin = 2 * depth / block.freedom + (2 * depth / block.freedom) ** 0.5
    high = np.minimum(np.log1p(block.variance + largest) + margin, _FURTHEST)
    low, groups = np.zeros_like(high), len(high)
    steps, y, v, todo = (
        np.arange(_SEARCH_POINTS)[:, None],
        block.y,
        block.v,
        np.arange(len(largest)),
    )
    for _ in range(_MOST_ZOOMS):
        start, step = low[:, todo], (high - low)[:, todo] / (_SEARCH_POINTS - 1)
        points = np.ascontiguousarray(start[:, None] + steps * step[:, None])
        likelihood = _grid_fits(y, v, design, np.expm1(points))[0]
        near = likelihood > likelihood.max(axis=0) - depth
        near = near.reshape((_SEARCH_POINTS,) * groups + (-1,))
        near = near[None] if groups == 1 else np.array([near.any(axis=1), near.any(axis=0)])
        before = np.maximum(near.argmax(axis=1) - 1, 0)
        after = np.minimum(_SEARCH_POINTS - near[:, ::-1].argmax(axis=1), _SEARCH_POINTS - 1)
        low[:, todo], high[:, todo] = start + before * step, start + after * step
        # A peak far narrower than its bracket would fall between the nodes.
        if not len(todo := todo[(after - before < 7).any(axis=0)]):
            break
        y, v = block.y.take(todo, axis=1), block.v.take(todo, axis=1)
    return low, high


_legendre = cache(np.polynomial.legendre.leggauss)


def _full(block: _Block, design: GroupDesign, grid: Grid) -> Mixture:
    low, high = _bracket(block, design, grid.depth)
    points, widths = _legendre(grid.nodes[len(low) - 1])
    tau2 = np.expm1(low[:, None] + (points[:, None] + 1) / 2 * (high - low)[:, None])
    likelihood, means, sds, _ = _grid_fits(block.y, block.v, design, tau2)
    likelihood += np.log(widths if len(tau2) == 1 else np.outer(widths, widths)).reshape(-1, 1)
    weights = normalised(likelihood)
    margins = weights[None]
    if len(tau2) == 2:
        pairs = weights.reshape(len(points), len(points), -1)
        margins = np.array([pairs.sum(axis=1), pairs.sum(axis=0)])
    return Mixture(weights, means, sds, np.einsum("gkv,gkv->gv", margins, np.sqrt(tau2)))


def _at(block: _Block, design: GroupDesign, tau2: np.ndarray, df: np.ndarray | None) -> Mixture:
    _, means, sds, _ = _fits(block.y, block.v, design, np.ascontiguousarray(tau2[:, None]))
    return Mixture(np.ones_like(means), means, sds, np.sqrt(tau2), df)


def _em(block: _Block, design: GroupDesign) -> Mixture:
    (subjects, p), groups = design.matrix.shape, len(design.members)
    y, v, tau2 = (np.ascontiguousarray(part.T) for part in (block.y, block.v, block.variance))
    df = np.empty(len(y))
    work = (np.empty(subjects), np.empty((p + 1, p)), np.empty((4, groups)), np.empty((2, groups)))
    restricted_maximum(y, v, design.matrix, design.codes, tau2, df, *work)
    return _at(block, design, tau2.T, df)


def _student(block: _Block, design: GroupDesign) -> Mixture:
    present = block.v < np.inf
    _, mean, sd, squares = _unweighted(block.y, present, design)
    df = present.sum(axis=0) - float(design.matrix.shape[1])
    tau = np.sqrt(squares / df)[None]
    return Mixture(np.ones_like(tau), mean[None], sd * tau, tau, df, df / (df - 2))


def posterior(
    y: np.ndarray, v: np.ndarray | None, design: GroupDesign, name: str, grid: Grid | None = None,
) -> Mixture:  # fmt: skip
    """For `analysable` voxels. `y` is subjects by voxels, with NaN where a subject has no value.

    Giving a `grid` makes `full` a mixture of normals even where it is a Student t.
    """
    block = _block(y, v, design)
    if name == "sequential":
        found = _at(block, design, np.zeros_like(block.variance), None)
    elif name == "em":
        found = _em(block, design)
    elif v is None and len(design.members) == 1 and not grid:
        found = _student(block, design)
    else:
        found = _full(block, design, grid or Grid())
    for part in (found.means, found.sds, found.tau):
        part *= block.scale
    found.means[:] += block.shift
    return found
