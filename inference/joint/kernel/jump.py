"""A Metropolis jump that proposes every region anew, from a mean-field fit.

Single flips cannot move a cluster of regions that stands or falls together: under a strong
network prior, or with one SNP in the published model, where the jump flips that SNP too.
"""

import math

import numpy as np

from neurolocus.inference.compiling import helper
from neurolocus.inference.joint.kernel.arrays import Chain, Fit, Grams, Prior, Scratch
from neurolocus.inference.joint.kernel.maths import log_add, logistic, neighbour_sum, pick
from neurolocus.inference.joint.kernel.region_step import (
    borrow_mu,
    inverse_gamma_log_density,
    mu_conditional,
    region_log_factor,
)
from neurolocus.inference.joint.kernel.regression import flip_snp

MEAN_FIELD_PASSES = 3


@helper
def _mean_field(grams: Grams, prior: Prior, fit: Fit, scratch: Scratch, start: float) -> float:
    """Fit each region's lean from a common start. Returns the shape of tau's proposal."""
    groups, regions = fit.centre.shape
    for j in range(regions):
        scratch.lean[j] = start
    for k in range(groups):
        scratch.tau[k] = 1.0
    shape = prior.tau_shape
    for step in range(MEAN_FIELD_PASSES + 1):
        for k in range(groups):
            shape, scale = prior.tau_shape, prior.tau_scale
            for j in range(regions):
                mean, variance = mu_conditional(grams.people[k], prior, fit, k, j, scratch.tau[k])
                scratch.mu[k, j] = mean
                shape += 0.5 * scratch.lean[j]
                scale += 0.5 * scratch.lean[j] * (mean**2 + variance)
            scratch.tau[k] = scale / shape
        if step < MEAN_FIELD_PASSES:
            for j in range(regions):
                evidence = region_log_factor(grams, prior, fit, j, scratch.mu, scratch.tau)
                pull = prior.f * neighbour_sum(prior.network, j, scratch.lean)
                scratch.lean[j] = logistic(prior.e + pull + evidence)
    # Wider than the fit, which ignores the doubt about gamma.
    shape = 0.5 * (shape + prior.tau_shape)
    for k in range(groups):
        scratch.tau_scale[k] = shape * scratch.tau[k]
    return shape


@helper
def _log_weight(
    grams: Grams, prior: Prior, fit: Fit, scratch: Scratch, rng: np.random.Generator,
    gamma: np.ndarray, mu: np.ndarray, tau: np.ndarray, fresh: bool,
) -> float:  # fmt: skip
    """Log of target over proposal at (gamma, mu, tau), which are drawn here when `fresh`."""
    shape = _mean_field(grams, prior, fit, scratch, min(max(2.0 * rng.random() - 0.5, 0.0), 1.0))
    total = 0.0
    for k in range(len(tau)):
        if fresh:
            tau[k] = scratch.tau_scale[k] / rng.standard_gamma(shape)
        total += inverse_gamma_log_density(tau[k], prior.tau_shape, prior.tau_scale)
        total -= inverse_gamma_log_density(tau[k], shape, scratch.tau_scale[k])
    for j in range(len(gamma)):
        if fresh or not gamma[j]:
            borrow_mu(grams, prior, fit, rng, j, mu, tau)
        alone = prior.e + region_log_factor(grams, prior, fit, j, mu, tau)
        log_odds = alone + prior.f * neighbour_sum(prior.network, j, scratch.lean)
        if fresh:
            gamma[j] = rng.random() < logistic(log_odds)
        scratch.lean[j] = 1.0 if gamma[j] else 0.0
        total += log_add(0.0, log_odds) + scratch.lean[j] * (alone - log_odds)
    for j in range(len(gamma)):
        if gamma[j]:
            total += 0.5 * prior.f * neighbour_sum(prior.network, j, scratch.lean)
    return total


@helper
def _flip(
    grams: Grams, prior: Prior, chain: Chain, fit: Fit, r: int, first: int, end: int
) -> float:
    """Flip SNP r in groups first to end, and return the change in its log prior."""
    change = 0.0
    for k in range(first, end):
        flip_snp(grams, prior, chain, fit, k, r)
        change += (1.0 if chain.delta[k, r] else -1.0) * math.log(chain.w[r] / (1.0 - chain.w[r]))
    return change


@helper
def jump(
    grams: Grams, prior: Prior, chain: Chain, fit: Fit, scratch: Scratch, rng: np.random.Generator
) -> None:
    groups = len(chain.tau)
    r = first = end = 0
    if len(prior.jump_cdf) > 0 and rng.random() < 0.9:
        target = rng.random()
        last = len(chain.w) - 1
        while r < last:
            middle = (r + last) // 2
            r, last = (middle + 1, last) if prior.jump_cdf[middle] < target else (r, middle)
        end = groups
        if rng.random() < 0.5:
            first = pick(rng, groups)
            end = first + 1
    for k in range(first, end):
        if fit.snps.size[k] == fit.slopes.shape[1] and not chain.delta[k, r]:
            return

    gain = 0.0
    for side in range(2):
        fresh = side == 1
        if fresh:
            gain = _flip(grams, prior, chain, fit, r, first, end) - gain
        gamma = scratch.gamma if fresh else chain.gamma
        mu = scratch.mu if fresh else chain.mu
        tau = scratch.tau if fresh else chain.tau
        gain += _log_weight(grams, prior, fit, scratch, rng, gamma, mu, tau, fresh)
    if not math.log(rng.random()) < gain:
        _flip(grams, prior, chain, fit, r, first, end)
        return
    for k in range(groups):
        chain.tau[k] = scratch.tau[k]
        for j in range(len(chain.gamma)):
            chain.gamma[j] = scratch.gamma[j]
            chain.mu[k, j] = scratch.mu[k, j]
