"""The prior on delta, and the update of w when it has a Beta prior."""

import math

import numpy as np

from neurolocus.inference.compiling import helper
from neurolocus.inference.joint.kernel.arrays import Chain, Fit, Prior
from neurolocus.inference.joint.kernel.maths import logistic


@helper
def _pattern_log_prior(robust: bool, w: float, assessed: int, included: int) -> float:
    chance = w**included * (1.0 - w) ** (assessed - included)
    if robust and assessed > 1:
        chance = 0.5 * (chance + w * (included == assessed) + (1.0 - w) * (included == 0))
    return math.log(chance)


@helper
def delta_log_prior(prior: Prior, chain: Chain, fit: Fit, common_w: float) -> float:
    """log p(delta | w) up to a constant, at the chain's own w unless `common_w` is positive."""
    groups, total = len(chain.tau), 0.0
    # From the state with no SNP, whose prior is a constant unless w is learned.
    if prior.w_alpha > 0.0 and len(chain.w) > 0:
        w = common_w if common_w > 0.0 else chain.w[0]
        for assessed in range(groups + 1):
            total += prior.assessed_in[assessed] * _pattern_log_prior(prior.robust, w, assessed, 0)
    for k in range(groups):
        for i in range(fit.snps.size[k]):
            r, assessed, included = fit.snps.members[k, i], 0, 0
            for group in range(groups):
                assessed += prior.assessed[group, r]
                included += chain.delta[group, r]
            w = common_w if common_w > 0.0 else chain.w[r]
            gain = _pattern_log_prior(prior.robust, w, assessed, included)
            # Each group that holds the SNP counts its share.
            total += (gain - _pattern_log_prior(prior.robust, w, assessed, 0)) / included
    return total


@helper
def _logit_w_density(prior: Prior, chain: Chain, fit: Fit, w: float) -> float:
    beta = prior.w_alpha * math.log(w) + prior.w_beta * math.log1p(-w)
    return beta + delta_log_prior(prior, chain, fit, w)


@helper
def update_w(prior: Prior, chain: Chain, fit: Fit, rng: np.random.Generator) -> None:
    """A random walk on logit w: sharing between groups makes the Beta prior non-conjugate."""
    old, included = chain.w[0], 0
    for k in range(len(chain.tau)):
        included += fit.snps.size[k]
    # A step that followed w itself would not be symmetric.
    step = 2.0 / math.sqrt(1.0 + prior.w_alpha + included / len(chain.tau))
    new = logistic(math.log(old / (1.0 - old)) + step * rng.standard_normal())
    gain = _logit_w_density(prior, chain, fit, new) - _logit_w_density(prior, chain, fit, old)
    if math.log(rng.random()) < gain:
        for r in range(len(chain.w)):
            chain.w[r] = new
