"""Metropolis jumps that propose many regions anew, from a mean-field fit.

Single flips cannot move a cluster of regions that stands or falls together: under a strong
network prior, or with SNPs in the published model. There a jump flips SNPs too: one that is
related to many regions, or all that set the state apart from another that chains have visited.
"""

import math

import numpy as np

from neurolocus.inference.compiling import helper
from neurolocus.inference.joint.kernel.arrays import (
    SWEEPS_PER_BATCH,
    Chain,
    Fit,
    Grams,
    Modes,
    Prior,
    Scratch,
)
from neurolocus.inference.joint.kernel.maths import log_add, logistic, neighbour_sum, pick
from neurolocus.inference.joint.kernel.region_step import (
    borrow_mu,
    inverse_gamma_log_density,
    mu_conditional,
    region_log_factor,
)
from neurolocus.inference.joint.kernel.regression import flip_snp

MEAN_FIELD_PASSES = 2
RELATED = 2.5  # chi-squared per group, above which a region moves with a SNP
SWEEPS_PER_FLIP = 4


@helper
def _mean_field(
    grams: Grams, prior: Prior, fit: Fit, scratch: Scratch, scope: np.ndarray, refine: bool
) -> float:
    """Fit tau's proposal, whose shape is returned, and if `refine` each free region's lean."""
    groups = len(scratch.tau)
    for k in range(groups):
        scratch.tau[k] = 1.0
    shape = prior.tau_shape
    for step in range(MEAN_FIELD_PASSES + refine):
        for k in range(groups):
            shape, scale = prior.tau_shape, prior.tau_scale
            for j in scope:
                mean, variance = mu_conditional(grams.people[k], prior, fit, k, j, scratch.tau[k])
                scratch.mu[k, j] = mean
                shape += 0.5 * scratch.lean[j]
                scale += 0.5 * scratch.lean[j] * (mean**2 + variance)
            scratch.tau[k] = scale / shape
        for j in scope:
            if refine and step < MEAN_FIELD_PASSES and scratch.free[j]:
                evidence = region_log_factor(grams, prior, fit, j, scratch.mu, scratch.tau)
                pull = prior.f * neighbour_sum(prior.network, j, scratch.lean)
                scratch.lean[j] = logistic(prior.e + pull + evidence)
    # Wider than the fit, which ignores the doubt about gamma.
    shape = 0.8 * shape + 0.2 * prior.tau_shape
    for k in range(groups):
        scratch.tau_scale[k] = shape * scratch.tau[k]
    return shape


@helper
def _log_weight(
    grams: Grams, prior: Prior, fit: Fit, scratch: Scratch, rng: np.random.Generator,
    scope: np.ndarray, shape: float,
    gamma: np.ndarray, mu: np.ndarray, tau: np.ndarray, fresh: bool,
) -> float:  # fmt: skip
    """Log of target over proposal at (gamma, mu, tau), which are drawn here when `fresh`."""
    total = 0.0
    for k in range(len(tau)):
        if fresh:
            tau[k] = scratch.tau_scale[k] / rng.standard_gamma(shape)
        total += inverse_gamma_log_density(tau[k], prior.tau_shape, prior.tau_scale)
        total -= inverse_gamma_log_density(tau[k], shape, scratch.tau_scale[k])
    for j in scope:
        if fresh or not gamma[j]:
            borrow_mu(grams, prior, fit, rng, j, mu, tau)
        alone = prior.e + region_log_factor(grams, prior, fit, j, mu, tau)
        if not scratch.free[j]:
            total += alone
            continue
        log_odds = alone + prior.f * neighbour_sum(prior.network, j, scratch.lean)
        if fresh:
            gamma[j] = rng.random() < logistic(log_odds)
        scratch.lean[j] = 1.0 if gamma[j] else 0.0
        total += log_add(0.0, log_odds) + scratch.lean[j] * (alone - log_odds)
    for j in scope:
        if gamma[j]:
            total += 0.5 * prior.f * neighbour_sum(prior.network, j, scratch.lean)
    return total


@helper
def _flip(grams: Grams, prior: Prior, chain: Chain, fit: Fit, flips: np.ndarray) -> float:
    """Flip each (group, SNP), and return the change in the log prior."""
    change = 0.0
    for i in range(len(flips)):
        k, r = flips[i, 0], flips[i, 1]
        flip_snp(grams, prior, chain, fit, k, r)
        change += (1.0 if chain.delta[k, r] else -1.0) * math.log(chain.w[r] / (1.0 - chain.w[r]))
    return change


@helper
def _jump(
    grams: Grams, prior: Prior, chain: Chain, fit: Fit, scratch: Scratch,
    rng: np.random.Generator, count: int, refine: bool, log_odds_back: float,
) -> None:  # fmt: skip
    """Make `count` of scratch.flips and redraw the free regions, from each side's scratch.start."""
    capacity, size = fit.slopes.shape[1], 0
    for k in range(len(chain.tau)):
        if capacity < len(chain.w) and fit.snps.size[k] + count > capacity:
            return
    for j in range(len(chain.gamma)):
        scratch.gamma[j] = chain.gamma[j]
        scratch.scope[size] = j
        size += scratch.free[j] or chain.gamma[j]
    scope, flips, gain = scratch.scope[:size], scratch.flips[:count], 0.0
    for side in range(2):
        fresh = side == 1
        if fresh:
            gain = _flip(grams, prior, chain, fit, flips) - gain
        for j in range(len(chain.gamma)):
            scratch.lean[j] = scratch.start[side, j] if scratch.free[j] else 1.0 * chain.gamma[j]
        shape = _mean_field(grams, prior, fit, scratch, scope, refine)
        gamma = scratch.gamma if fresh else chain.gamma
        mu = scratch.mu if fresh else chain.mu
        tau = scratch.tau if fresh else chain.tau
        gain += _log_weight(grams, prior, fit, scratch, rng, scope, shape, gamma, mu, tau, fresh)
    if not math.log(rng.random()) < gain + log_odds_back:
        _flip(grams, prior, chain, fit, flips)
        return
    for k in range(len(chain.tau)):
        chain.tau[k] = scratch.tau[k]
        for j in scope:
            chain.gamma[j] = scratch.gamma[j]
            chain.mu[k, j] = scratch.mu[k, j]


@helper
def _plan_all_regions(scratch: Scratch, rng: np.random.Generator) -> None:
    for side in range(2):
        start = min(max(2.0 * rng.random() - 0.5, 0.0), 1.0)
        for j in range(len(scratch.free)):
            scratch.free[j], scratch.start[side, j] = True, start


@helper
def _plan_one_snp(
    grams: Grams, prior: Prior, chain: Chain, scratch: Scratch, rng: np.random.Generator
) -> int:
    """In one group or in all. The regions related to it start selected where it is included."""
    groups, lot, r, last = len(chain.tau), rng.random(), 0, len(chain.w) - 1
    while r < last:
        middle = (r + last) // 2
        r, last = (middle + 1, last) if prior.jump_cdf[middle] < lot else (r, middle)
    only, count, before, after = pick(rng, 2 * groups), 0, False, False
    for k in range(groups):
        flips = k == only or only >= groups
        before, after = before or chain.delta[k, r], after or chain.delta[k, r] != flips
        scratch.flips[count, 0], scratch.flips[count, 1] = k, r
        count += flips
    for j in range(len(chain.gamma)):
        strength = 0.0
        for k in range(groups):
            by_chance = grams.z_spread[k, r] * grams.x_spread[k, j] / grams.people[k]
            strength += grams.zx[k, r, j] ** 2 / max(by_chance, 1e-300)
        scratch.free[j] = strength > RELATED * groups
        scratch.start[0, j], scratch.start[1, j] = before, after
    return count


@helper
def _plan_other_mode(
    modes: Modes, chain: Chain, scratch: Scratch, rng: np.random.Generator
) -> tuple[int, float]:
    """The number of flips (0 from a state that is no known mode), and the proposal's log ratio."""
    pattern, old, new, count = 0, -1, 0, 0
    for bit in range(len(modes.indicators)):
        pattern |= int(chain.delta[modes.indicators[bit, 0], modes.indicators[bit, 1]]) << bit
    for mode in range(len(modes.patterns)):
        old = mode if modes.patterns[mode] == pattern else old
    if old < 0:
        return 0, 0.0
    left = rng.random() * (1.0 - modes.share[old])
    for mode in range(len(modes.patterns)):
        if mode != old and left >= 0.0:
            new, left = mode, left - modes.share[mode]
    for bit in range(len(modes.indicators)):
        for part in range(2):
            scratch.flips[count, part] = modes.indicators[bit, part]
        count += (pattern ^ modes.patterns[new]) >> bit & 1
    for j in range(len(chain.gamma)):
        scratch.free[j] = modes.free[j]
        scratch.start[0, j], scratch.start[1, j] = modes.lean[old, j], modes.lean[new, j]
    here, there = modes.share[old], modes.share[new]
    return count, math.log(here * (1.0 - here) / (there * (1.0 - there)))


@helper
def jumps(
    grams: Grams, prior: Prior, chain: Chain, fit: Fit, scratch: Scratch,
    rng: np.random.Generator, sweep: int,
) -> None:  # fmt: skip
    for kind in range(3):
        count, log_odds_back = 0, 0.0
        if kind == 0 and sweep == SWEEPS_PER_BATCH:
            _plan_all_regions(scratch, rng)
        elif kind == 1 and len(prior.jump_cdf) > 0 and sweep % SWEEPS_PER_FLIP == 0:
            count = _plan_one_snp(grams, prior, chain, scratch, rng)
        elif kind == 2:
            count, log_odds_back = _plan_other_mode(prior.modes, chain, scratch, rng)
            if count == 0:
                continue
        else:
            continue
        _jump(grams, prior, chain, fit, scratch, rng, count, kind < 2, log_odds_back)
