"""Keep a `Fit` in step with the indicators, by rank-one updates."""

import math

import numpy as np

from neurolocus.inference.bits import filled_product
from neurolocus.inference.compiling import helper
from neurolocus.inference.joint.kernel.arrays import Chain, Fit, Grams, PackedSnps, Prior
from neurolocus.inference.joint.kernel.maths import (
    add_outer,
    add_scaled,
    copy_scaled,
    dot,
    grow,
    shrink,
    solve,
)


@helper
def _packed_product(snps: PackedSnps, k: int, first: int, second: int) -> float:
    one, other = snps.words[snps.row[first]], snps.words[snps.row[second]]
    raw = filled_product(one, other, snps.masks[k], snps.fill[first], snps.fill[second])
    removed, restored, axes = snps.removed[k], snps.restored[k], snps.removed.shape[2]
    change = dot(restored[first], restored[second], axes) - dot(
        removed[first], removed[second], axes
    )
    return snps.share * raw + change


@helper
def snp_product(grams: Grams, fit: Fit, k: int, first: int, second: int) -> float:
    """One entry of group k's Z'Z, remembered so that a step's cost does not depend on n."""
    snps = grams.zx.shape[1]
    column = k * snps + first
    key = 1 + column * snps + second
    entry = fit.memo[(column * 1000003 + second) & (len(fit.memo) - 1)]
    # The key is stored mixed with the value, so that half of another thread's write is a miss.
    bits = entry[1]
    if entry[0] ^ bits != key:
        low, high = min(first, second), max(first, second)
        if len(grams.packed.row):
            value = _packed_product(grams.packed, k, low, high)
        else:
            start, end = grams.group_start[k], grams.group_start[k + 1]
            value = dot(grams.z[low][start:], grams.z[high][start:], end - start)
        bits = np.float64(value).view(np.int64)
        entry[0], entry[1] = key ^ bits, bits
    return float(np.int64(bits).view(np.float64))


@helper
def _unexplained_mean(grams: Grams, fit: Fit, k: int, r: int) -> float:
    offset = grams.z_mean[k, r]
    for i in range(fit.snps.size[k]):
        offset -= fit.solved[i] * grams.z_mean[k, fit.snps.members[k, i]]
    return offset


@helper
def project(grams: Grams, h: float, fit: Fit, k: int, r: int) -> tuple[float, float]:
    """The ridge sum of squares and the mean of SNP r that the included SNPs leave."""
    for i in range(fit.snps.size[k]):
        fit.cross[i] = snp_product(grams, fit, k, fit.snps.members[k, i], r)
    pivot = grams.z_spread[k, r] + 1.0 / h - solve(fit.snps, k, fit.cross, fit.solved)
    return pivot, _unexplained_mean(grams, fit, k, r)


@helper
def flip_snp(grams: Grams, prior: Prior, chain: Chain, fit: Fit, k: int, r: int) -> None:
    regions = len(chain.gamma)
    slope, slopes = fit.covariance, fit.slopes[k]
    size = fit.snps.size[k]
    if chain.delta[k, r]:
        sign = -1.0
        size -= 1
        place = 0
        while fit.snps.members[k, place] != r:
            place += 1
        pivot = shrink(fit.snps, k, place, fit.solved)
        offset = _unexplained_mean(grams, fit, k, r)
        copy_scaled(slope, 1.0, slopes[place])
        copy_scaled(slopes[place], 1.0, slopes[size])
    else:
        sign = 1.0
        pivot, offset = project(grams, prior.h, fit, k, r)
        copy_scaled(slope, 1.0 / pivot, grams.zx[k, r])
        for i in range(size):
            add_scaled(slope, -fit.cross[i] / pivot, slopes[i], regions)
        copy_scaled(slopes[size], 1.0, slope)
        grow(fit.snps, k, r, fit.solved, pivot)
    chain.delta[k, r] = sign > 0
    fit.active[k, prior.block_of[r]] += int(sign)

    for i in range(size):
        add_scaled(slopes[i], -sign * fit.solved[i], slope, regions)
    add_scaled(fit.centre[k], -sign * offset, slope, regions)
    spread = fit.spread[k]
    for j in range(regions):
        spread[j] -= sign * pivot * slope[j] * slope[j]
    growth = 1.0 + sign * offset**2 / (pivot * fit.centre_variance[k])
    fit.centre_variance[k] *= growth
    fit.log_det[k] += sign * math.log(prior.h * pivot) + math.log(growth)

    q = fit.selected[-1]
    mean_slope = 0.0
    for i in range(q):
        mean_slope += slope[fit.selected[i]] / q
    fit.mean_scatter[k] -= sign * pivot * mean_slope**2
    for i in range(fit.scatter.size[k]):
        fit.cross[i] = slope[fit.scatter.members[k, i]]
    form = solve(fit.scatter, k, fit.cross, fit.solved)
    add_outer(fit.scatter, k, fit.solved, 1.0 / (sign / pivot - form))


@helper
def rebuild(grams: Grams, prior: Prior, chain: Chain, fit: Fit) -> None:
    """Start again from the Gram matrices, so that rounding cannot build up."""
    fit.selected[-1] = 0
    for k in range(len(grams.people)):
        fit.snps.size[k] = fit.scatter.size[k] = 0
        fit.centre_variance[k] = 1.0 / grams.people[k]
        fit.log_det[k] = 0.0
        copy_scaled(fit.centre[k], 1.0, grams.x_mean[k])
        copy_scaled(fit.spread[k], 1.0, grams.x_spread[k])
        for block in range(fit.active.shape[1]):
            fit.active[k, block] = 0
        for r in range(len(chain.w)):
            if chain.delta[k, r]:
                chain.delta[k, r] = False
                flip_snp(grams, prior, chain, fit, k, r)


@helper
def _follow_mean(grams: Grams, b: float, fit: Fit, k: int) -> None:
    q = fit.selected[-1]
    total = explained = 0.0
    for i in range(q):
        for other in range(q):
            total += grams.xx[k, fit.selected[i], fit.selected[other]]
    for place in range(fit.snps.size[k]):
        product = slope = 0.0
        for i in range(q):
            product += grams.zx[k, fit.snps.members[k, place], fit.selected[i]]
            slope += fit.slopes[k, place, fit.selected[i]]
        explained += product * slope
    # The floor serves regions that cancel exactly, whose mean has no variance.
    variance = max(total / (grams.people[k] - 1.0), 1e-9)
    fit.mean_scatter[k] = (2.0 * b * variance + max(total - explained, 0.0)) / q**2


@helper
def _follow_scatter(grams: Grams, b: float, chain: Chain, fit: Fit, k: int) -> None:
    scatter = fit.scatter
    for place in range(scatter.size[k] - 1, -1, -1):
        if not chain.gamma[scatter.members[k, place]]:
            shrink(scatter, k, place, fit.solved)
    for i in range(fit.selected[-1]):
        if scatter.size[k] == fit.selected[-1]:
            break
        j = fit.selected[i]
        held = False
        for place in range(scatter.size[k]):
            held |= scatter.members[k, place] == j
        if held:
            continue
        for place in range(scatter.size[k]):
            other = scatter.members[k, place]
            product = grams.xx[k, j, other]
            for s in range(fit.snps.size[k]):
                product -= grams.zx[k, fit.snps.members[k, s], j] * fit.slopes[k, s, other]
            fit.cross[place] = product
        pivot = 2.0 * b + fit.spread[k, j] - solve(scatter, k, fit.cross, fit.solved)
        grow(scatter, k, j, fit.solved, max(pivot, 2.0 * b))


@helper
def follow_regions(grams: Grams, prior: Prior, chain: Chain, fit: Fit) -> None:
    """Bring what the SNP factors need up to date with gamma."""
    q = 0
    for j in range(len(chain.gamma)):
        if chain.gamma[j]:
            fit.selected[q] = j
            q += 1
    fit.selected[-1] = q
    if not prior.robust:
        return
    for k in range(len(grams.people)):
        if q > 0:
            _follow_mean(grams, prior.b, fit, k)
        # With more regions than this, the any-pattern factor gives false SNPs.
        if q > grams.people[k] / 4:
            fit.scatter.size[k] = 0
        else:
            _follow_scatter(grams, prior.b, chain, fit, k)
