"""The prior on delta, and the update of w when it has a Beta prior."""

import math

import numpy as np

from neurolocus.inference.compiling import helper
from neurolocus.inference.joint.kernel.arrays import Chain, Prior
from neurolocus.inference.joint.kernel.maths import logistic


@helper
def _pattern_log_prior(robust: bool, w: float, assessed: int, included: int) -> float:
    chance = w**included * (1.0 - w) ** (assessed - included)
    if robust and assessed > 1:
        chance = 0.5 * (chance + w * (included == assessed) + (1.0 - w) * (included == 0))
    return math.log(chance)


@helper
def delta_log_prior(prior: Prior, chain: Chain, common_w: float) -> float:
    """log p(delta | w), at the chain's own w unless `common_w` is positive."""
    total = value = 0.0
    known = (0.0, -1, -1)
    for r in range(len(chain.w)):
        assessed = included = 0
        for k in range(len(chain.tau)):
            assessed += prior.assessed[k, r]
            included += chain.delta[k, r]
        w = common_w if common_w > 0.0 else chain.w[r]
        # Most SNPs repeat the one before.
        if w != known[0] or assessed != known[1] or included != known[2]:
            known = (w, assessed, included)
            value = _pattern_log_prior(prior.robust, w, assessed, included)
        total += value
    return total


@helper
def _logit_w_density(prior: Prior, chain: Chain, w: float) -> float:
    beta = prior.w_alpha * math.log(w) + prior.w_beta * math.log1p(-w)
    return beta + delta_log_prior(prior, chain, w)


@helper
def update_w(prior: Prior, chain: Chain, rng: np.random.Generator) -> None:
    """A random walk on logit w: sharing between groups makes the Beta prior non-conjugate."""
    old = chain.w[0]
    step = 2.0 / math.sqrt(1.0 + prior.w_alpha + old * len(chain.w))
    new = logistic(math.log(old / (1.0 - old)) + step * rng.standard_normal())
    gain = _logit_w_density(prior, chain, new) - _logit_w_density(prior, chain, old)
    if math.log(rng.random()) < gain:
        for r in range(len(chain.w)):
            chain.w[r] = new
