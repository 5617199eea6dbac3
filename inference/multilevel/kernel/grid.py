"""Weighted least squares at given between-subject variances, and a mixture's tails."""

import math

import numpy as np

from neurolocus.inference.compiling import inlined, kernel
from neurolocus.inference.elementary import exp, log
from neurolocus.inference.multilevel.kernel.maths import mills

LANES = 128  # voxels at a time, so that their sums stay in the cache
_FACTORS = 8  # multiplied before a logarithm is taken
_SINGULAR = 1e-11


@inlined
def _entry(row: int, column: int) -> int:
    return row * (row + 1) // 2 + column


@inlined
def _add_scaled(target: np.ndarray, weight: float, source: np.ndarray) -> None:
    if weight != 0:
        for lane in range(len(target)):
            target[lane] += weight * source[lane]


@kernel
def weighted_sums(
    y: np.ndarray, v: np.ndarray, design: np.ndarray, tau2: np.ndarray, sums: np.ndarray,
    work: np.ndarray,
) -> None:  # fmt: skip
    """Per node, add the lower triangle of [G y]'W[G y] and then the sum of log w to `sums`.

    `tau2` is nodes by voxels. A subject is absent where v is infinite.
    """
    (subjects, p), voxels = design.shape, y.shape[1]
    for start in range(0, voxels, LANES):
        stop = min(start + LANES, voxels)
        w, wy, product = work[0, : stop - start], work[1, : stop - start], work[2, : stop - start]
        for node in range(len(tau2)):
            between, logs = tau2[node, start:stop], sums[node, -1, start:stop]
            squares = sums[node, -2, start:stop]
            product[:] = 1.0
            for i in range(subjects):
                values, within = y[i, start:stop], v[i, start:stop]
                for lane in range(len(w)):
                    weight = 1 / (within[lane] + between[lane])
                    w[lane], wy[lane] = weight, weight * values[lane]
                    product[lane] *= weight if weight > 0 else 1.0
                for lane in range(len(w)):
                    squares[lane] += wy[lane] * values[lane]
                for a in range(p):
                    _add_scaled(sums[node, _entry(p, a), start:stop], design[i, a], wy)
                    for b in range(a + 1):
                        both = design[i, a] * design[i, b]
                        _add_scaled(sums[node, _entry(a, b), start:stop], both, w)
                if i % _FACTORS == _FACTORS - 1 or i == subjects - 1:
                    for lane in range(len(w)):
                        logs[lane] += log(product[lane])
                        product[lane] = 1.0


@kernel
def solve(
    first: np.ndarray, second: np.ndarray, p: int, fits: np.ndarray, work: np.ndarray
) -> None:
    """Fit each pair of two groups' nodes, from their `weighted_sums`.

    `fits` gets the restricted log likelihood, the last coefficient, its SD and the residual sum
    of squares. The SD is NaN where the design is singular.
    """
    entries, voxels = first.shape[1:]
    for start in range(0, voxels, LANES):
        stop = min(start + LANES, voxels)
        lanes = stop - start
        inverse, determinant = work[entries, :lanes], work[entries + 1, :lanes]
        for node in range(len(first) * len(second)):
            one, other = first[node // len(second)], second[node % len(second)]
            for entry in range(entries):
                total, a, b = work[entry, :lanes], one[entry, start:stop], other[entry, start:stop]
                for lane in range(lanes):
                    total[lane] = a[lane] + b[lane]
            determinant[:] = 1.0
            for k in range(p):
                pivot = work[_entry(k, k), :lanes]
                a, b = one[_entry(k, k), start:stop], other[_entry(k, k), start:stop]
                for lane in range(lanes):
                    size = a[lane] + b[lane]
                    inverse[lane] = 1 / pivot[lane] if pivot[lane] > _SINGULAR * size else math.nan
                    determinant[lane] *= pivot[lane]
                for row in range(k + 1, p + 1):
                    for column in range(k + 1, row + 1):
                        target = work[_entry(row, column), :lanes]
                        a, b = work[_entry(row, k), :lanes], work[_entry(column, k), :lanes]
                        for lane in range(lanes):
                            target[lane] -= a[lane] * b[lane] * inverse[lane]
                if k % _FACTORS == _FACTORS - 1 or k == p - 1:
                    logs = work[entries - 1, :lanes]
                    for lane in range(lanes):
                        logs[lane] -= log(determinant[lane])
                        determinant[lane] = 1.0
            logs, squares = work[entries - 1, :lanes], work[entries - 2, :lanes]
            likelihood, residual = fits[0, node, start:stop], fits[3, node, start:stop]
            for lane in range(lanes):
                likelihood[lane], residual[lane] = (logs[lane] - squares[lane]) / 2, squares[lane]
            mean, sd, last = fits[1, node, start:stop], fits[2, node, start:stop], work[entries - 3]
            for lane in range(lanes):
                mean[lane], sd[lane] = last[lane] * inverse[lane], math.sqrt(inverse[lane])


@kernel
def mixture_tails(
    weights: np.ndarray, means: np.ndarray, sds: np.ndarray, at: np.ndarray, tails: np.ndarray
) -> None:
    """Add the probability below `at`, that above it and the density there to `tails`."""
    below, above, density = tails[0], tails[1], tails[2]
    for node in range(len(weights)):
        weight, mean, sd = weights[node], means[node], sds[node]
        for voxel in range(len(at)):
            precision = 1 / sd[voxel]
            z = (at[voxel] - mean[voxel]) * precision
            height = weight[voxel] * exp(max(-z * z / 2, -600.0))
            small = height * mills(abs(z))
            large = weight[voxel] - small
            below[voxel] += small if z < 0 else large
            above[voxel] += large if z < 0 else small
            density[voxel] += height * precision * 0.3989422804014327
