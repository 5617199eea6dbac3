"""The Bayes factor for adding one SNP to one group, given the other included SNPs."""

import math

from neurolocus.inference.compiling import helper
from neurolocus.inference.elementary import exp, log
from neurolocus.inference.joint.kernel.arrays import Chain, Fit, Grams, Prior
from neurolocus.inference.joint.kernel.maths import solve
from neurolocus.inference.joint.kernel.regression import project


@helper
def _log_left(share_explained: float) -> float:
    return math.log(max(1.0 - share_explained, 1e-300))


@helper
def _robust(count: float, prior: Prior, fit: Fit, k: int, pivot: float) -> float:
    """The average of: acts on the regions' mean, on just one, on all in any pattern."""
    q = fit.selected[-1]
    penalty = 0.5 * math.log(prior.h * pivot)
    power = prior.a + 0.5 * (count - 1.0)

    on_all = -math.inf
    if fit.scatter.size[k] > 0:
        for i in range(q):
            fit.cross[i] = fit.covariance[fit.scatter.members[k, i]]
        explained = solve(fit.scatter, k, fit.cross, fit.solved) / pivot
        on_all = -(q - 1) * penalty - (power + 0.5 * (q - 1)) * _log_left(explained)

    mean = most = 0.0
    shares, spread = fit.cross[:q], fit.spread[k]
    for i in range(q):
        j = fit.selected[i]
        mean += fit.covariance[j]
        shares[i] = fit.covariance[j] ** 2 / (pivot * (2.0 * prior.b + spread[j]))
        most = max(most, shares[i])
    on_mean = -power * _log_left((mean / q) ** 2 / (pivot * fit.mean_scatter[k]))
    top = max(on_all, on_mean, -power * _log_left(most))
    on_one = 0.0
    for i in range(q):
        on_one += exp(-power * log(max(1.0 - shares[i], 1e-300)) - top)
    total = math.exp(on_mean - top) + math.exp(on_all - top) + on_one / q
    return top - penalty + math.log(total / (3.0 if fit.scatter.size[k] > 0 else 2.0))


@helper
def _published(
    count: float, prior: Prior, chain: Chain, fit: Fit, k: int, pivot: float, offset: float
) -> float:
    q = fit.selected[-1]
    before = fit.centre_variance[k]
    after = before + offset**2 / pivot
    total, product = 0.0, 1.0
    for i in range(q):
        j = fit.selected[i]
        slope = fit.covariance[j] / pivot
        gap = fit.centre[k, j] - chain.mu[k, j]
        base = 2.0 * prior.b + fit.spread[k, j]
        with_snp = base - slope**2 * pivot + (gap - offset * slope) ** 2 / after
        product *= with_snp / (base + gap**2 / before)
        if i == q - 1 or not 1e-100 < product < 1e100:
            total, product = total + math.log(product), 1.0
    return -0.5 * q * math.log(prior.h * pivot * after / before) - (prior.a + 0.5 * count) * total


@helper
def snp_log_factor(grams: Grams, prior: Prior, chain: Chain, fit: Fit, k: int, r: int) -> float:
    q = fit.selected[-1]
    if q == 0:
        return 0.0
    pivot, offset = project(grams, prior.h, fit, k, r)
    for i in range(q):
        j = fit.selected[i]
        covariance = grams.zx[k, r, j]
        for place in range(fit.snps.size[k]):
            covariance -= fit.cross[place] * fit.slopes[k, place, j]
        fit.covariance[j] = covariance
    if prior.robust:
        return _robust(grams.people[k], prior, fit, k, pivot)
    return _published(grams.people[k], prior, chain, fit, k, pivot, offset)
