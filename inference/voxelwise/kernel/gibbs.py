"""Sample models for one response at a time, with the sweep operator.

`table` is [X'X r; r' 1] with r = X'z / sqrt(1 + g), swept on the model's covariates. Its last
corner is then Q, the share of z'z that the model leaves.
"""

import math

import numpy as np

from neurolocus.inference.compiling import helper, kernel

SWEEPS_PER_BATCH, LEAST_BATCHES, MOST_BATCHES = 32, 8, 2000
ALIASED = 1e-8
# Rows of a response's output.
PIP, FIRST, SECOND, SQUARES, BATCH = range(5)


@helper
def _sweep(table: np.ndarray, inside: np.ndarray, j: int) -> None:
    """Put covariate j into the model, or take it out."""
    inverse, row = 1.0 / table[j, j], table[j]
    for i in range(len(table)):
        if i != j:
            other, factor = table[i], table[i, j] * inverse
            for column in range(len(table)):
                other[column] -= factor * row[column]
    sign = -inverse if inside[j] else inverse
    for i in range(len(table)):
        table[i, j] = row[i] = row[i] * sign
    row[j] = -inverse
    inside[j] = not inside[j]


@helper
def _refresh(table: np.ndarray, inside: np.ndarray, xx: np.ndarray, r: np.ndarray) -> None:
    m = len(r)
    for i in range(m):
        for j in range(m):
            table[i, j] = xx[i, j]
        table[i, m] = table[m, i] = r[i]
    table[m, m] = 1.0
    for j in range(m):
        if inside[j]:
            inside[j] = False
            _sweep(table, inside, j)


@helper
def _swap(
    table: np.ndarray,
    inside: np.ndarray,
    rng: np.random.Generator,
    old: int,
    new: int,
    power: float,
) -> None:
    m = len(inside)
    # The new covariate's pivot and product as they would be with the old one out.
    share = table[new, old] / table[old, old]
    pivot, product = (
        table[new, new] - share * table[new, old],
        table[new, m] - share * table[old, m],
    )
    if pivot > ALIASED:
        left = table[m, m] - table[old, m] ** 2 / table[old, old] - product**2 / pivot
        if math.log(rng.random()) < -power * math.log(left / table[m, m]):
            _sweep(table, inside, old)
            _sweep(table, inside, new)


@kernel
def sample(
    xx: np.ndarray, r: np.ndarray, pairs: np.ndarray, freedom: float, log_penalty: float,
    most: int, precision: float, rng: np.random.Generator, table: np.ndarray, inside: np.ndarray,
    out: np.ndarray, log_q: np.ndarray,
) -> None:  # fmt: skip
    """Fill `out` (responses by rows by covariates) with means of conditional moments.

    `freedom` is n - 1, and a model has at most `most` covariates. SQUARES ends as the error.
    """
    m, power = len(xx), 0.5 * freedom
    for response in range(len(r)):
        sums, size, batches = out[response], 0, -1
        for j in range(m):
            inside[j] = False
        worst = math.inf
        while batches < LEAST_BATCHES or (worst > precision and batches < MOST_BATCHES):
            _refresh(table, inside, xx, r[response])
            counts = 0.0 if batches < 0 else 1.0 / SWEEPS_PER_BATCH  # the first batch warms up
            for _ in range(SWEEPS_PER_BATCH):
                for j in range(m):
                    pivot, q = table[j, j], table[m, m]
                    if not inside[j] and (pivot < ALIASED or size >= most):
                        continue
                    flipped = q - table[j, m] ** 2 / pivot
                    gain = power * math.log(q / flipped)
                    if inside[j]:
                        gain, slope, variance = -gain, table[j, m], -pivot * q
                    else:
                        slope, variance = table[j, m] / pivot, flipped / pivot
                    chance = 1.0 / (1.0 + math.exp(-log_penalty - gain))
                    sums[BATCH, j] += counts * chance
                    sums[FIRST, j] += counts * chance * slope
                    sums[SECOND, j] += counts * chance * (slope**2 + variance / (freedom - 2.0))
                    if (rng.random() < chance) != inside[j]:
                        _sweep(table, inside, j)
                        size += 1 if inside[j] else -1
                for pair in range(len(pairs)):
                    one, other = pairs[pair, 0], pairs[pair, 1]
                    if inside[one] != inside[other]:
                        old, new = (one, other) if inside[one] else (other, one)
                        _swap(table, inside, rng, old, new, power)
                log_q[response] += counts * math.log(table[m, m])
            batches, worst = batches + 1, 0.0
            for j in range(m):
                sums[PIP, j] += sums[BATCH, j]
                sums[SQUARES, j] += sums[BATCH, j] ** 2
                sums[BATCH, j] = 0.0
                if batches > 1:
                    spread = (sums[SQUARES, j] - sums[PIP, j] ** 2 / batches) / (batches - 1)
                    worst = max(worst, math.sqrt(max(spread, 0.0) / batches))
        log_q[response] /= batches
        for j in range(m):
            for row in (PIP, FIRST, SECOND):
                sums[row, j] /= batches
            sums[SQUARES, j] = worst
