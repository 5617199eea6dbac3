"""Update gamma, mu and tau.

An unselected region borrows a mu from a normal fit to its conditional. The odds of gamma given
that mu divide the fit out again, so the step is exact however good the fit is.
"""

import math

import numpy as np

from neurolocus.inference.compiling import helper
from neurolocus.inference.joint.kernel.arrays import Chain, Fit, Grams, Prior
from neurolocus.inference.joint.kernel.maths import logistic, neighbour_sum


@helper
def _scatter(b: float, fit: Fit, k: int, j: int, mu: float) -> float:
    return 2.0 * b + fit.spread[k, j] + (fit.centre[k, j] - mu) ** 2 / fit.centre_variance[k]


@helper
def _mu_given_variance(fit: Fit, k: int, j: int, tau: float, s2: float) -> tuple[float, float]:
    noise = s2 * fit.centre_variance[k]
    kept = tau / (tau + noise)
    return kept * fit.centre[k, j], kept * noise


@helper
def mu_conditional(
    count: float, prior: Prior, fit: Fit, k: int, j: int, tau: float
) -> tuple[float, float]:
    """Mean and variance of the normal fit."""
    freedom = 2.0 * prior.a + count - 2.0
    mean, variance = fit.centre[k, j], 0.0
    for _ in range(2):
        s2 = _scatter(prior.b, fit, k, j, mean) / freedom
        mean, variance = _mu_given_variance(fit, k, j, tau, s2)
    return mean, variance


@helper
def null_log_likelihood(grams: Grams, prior: Prior, fit: Fit, j: int) -> float:
    scatter, count, log_det = 2.0 * prior.b, 0.0, 0.0
    for k in range(len(grams.people)):
        count += grams.people[k]
        if prior.robust:
            scatter += _scatter(0.0, fit, k, j, 0.0)
            log_det += fit.log_det[k]
        else:
            scatter += grams.x_spread[k, j] + grams.people[k] * grams.x_mean[k, j] ** 2
    return -0.5 * log_det - (prior.a + 0.5 * count) * math.log(0.5 * scatter)


@helper
def group_log_likelihood(count: float, prior: Prior, fit: Fit, k: int, j: int, mu: float) -> float:
    scatter = _scatter(prior.b, fit, k, j, mu)
    return -0.5 * fit.log_det[k] - (prior.a + 0.5 * count) * math.log(0.5 * scatter)


@helper
def region_log_factor(
    grams: Grams, prior: Prior, fit: Fit, j: int, mu: np.ndarray, tau: np.ndarray
) -> float:
    """Evidence that the groups differ in region j; its mean over borrowed mu is exact."""
    total = prior.gamma_constant - null_log_likelihood(grams, prior, fit, j)
    width = 1.0
    for k in range(len(tau)):
        mean, variance = mu_conditional(grams.people[k], prior, fit, k, j, tau[k])
        total += group_log_likelihood(grams.people[k], prior, fit, k, j, mu[k, j])
        total += 0.5 * ((mu[k, j] - mean) ** 2 / variance - mu[k, j] ** 2 / tau[k])
        width *= variance / tau[k]
    return total + 0.5 * math.log(width)


@helper
def borrow_mu(
    grams: Grams, prior: Prior, fit: Fit, rng: np.random.Generator,
    j: int, mu: np.ndarray, tau: np.ndarray,
) -> None:  # fmt: skip
    for k in range(len(tau)):
        mean, variance = mu_conditional(grams.people[k], prior, fit, k, j, tau[k])
        mu[k, j] = mean + math.sqrt(variance) * rng.standard_normal()


@helper
def move_region(
    grams: Grams, prior: Prior, chain: Chain, fit: Fit, rng: np.random.Generator,
    j: int, visit: float,
) -> float:  # fmt: skip
    """Redraw region j and return its chance of ending up selected.

    `visit` is the chance that this is called while it is unselected, and tilts the odds to match.
    """
    if chain.gamma[j]:
        for k in range(len(chain.tau)):
            scatter = _scatter(prior.b, fit, k, j, chain.mu[k, j])
            s2 = 0.5 * scatter / rng.standard_gamma(prior.a + 0.5 * grams.people[k])
            mean, variance = _mu_given_variance(fit, k, j, chain.tau[k], s2)
            chain.mu[k, j] = mean + math.sqrt(variance) * rng.standard_normal()
    else:
        borrow_mu(grams, prior, fit, rng, j, chain.mu, chain.tau)
    log_odds = prior.e + prior.f * neighbour_sum(prior.network, j, chain.gamma)
    log_odds += region_log_factor(grams, prior, fit, j, chain.mu, chain.tau)
    chance = logistic(log_odds - math.log(visit))
    chain.gamma[j] = rng.random() < chance
    return chance


@helper
def update_tau(prior: Prior, chain: Chain, rng: np.random.Generator) -> None:
    for k in range(len(chain.tau)):
        shape, scale = prior.tau_shape, prior.tau_scale
        for j in range(len(chain.gamma)):
            if chain.gamma[j]:
                shape += 0.5
                scale += 0.5 * chain.mu[k, j] ** 2
        chain.tau[k] = scale / rng.standard_gamma(shape)


@helper
def inverse_gamma_log_density(value: float, shape: float, scale: float) -> float:
    constant = shape * math.log(scale) - math.lgamma(shape)
    return constant - (shape + 1.0) * math.log(value) - scale / value


@helper
def regions_log_density(grams: Grams, prior: Prior, chain: Chain, fit: Fit) -> float:
    """log p(X, gamma, mu, tau | delta), up to a constant."""
    total = 0.0
    for tau in chain.tau:
        total += inverse_gamma_log_density(tau, prior.tau_shape, prior.tau_scale)
    for j in range(len(chain.gamma)):
        if not chain.gamma[j]:
            total += null_log_likelihood(grams, prior, fit, j)
            continue
        total += prior.gamma_constant + prior.e
        total += 0.5 * prior.f * neighbour_sum(prior.network, j, chain.gamma)
        for k in range(len(chain.tau)):
            mu, tau = chain.mu[k, j], chain.tau[k]
            total += group_log_likelihood(grams.people[k], prior, fit, k, j, mu)
            total -= 0.5 * (math.log(2.0 * math.pi * tau) + mu**2 / tau)
    return total
