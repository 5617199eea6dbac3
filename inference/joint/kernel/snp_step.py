"""Update delta, a block of linked SNPs at a time.

One move adds, drops and swaps. It takes at most one SNP out of the block, then draws which SNP
to put in, and in which groups, or none. Each outcome is weighted by the chance that it would
have led to the same base set, which makes the move a Gibbs step.
"""

import math

import numpy as np

from neurolocus.inference.compiling import helper
from neurolocus.inference.joint.kernel.arrays import Chain, Fit, Grams, Prior, Scratch
from neurolocus.inference.joint.kernel.maths import log_add, logistic, pick
from neurolocus.inference.joint.kernel.regression import flip_snp
from neurolocus.inference.joint.kernel.snp_factors import snp_log_factor

# Columns of Scratch.log_odds.
ANY, SHARED, SEPARATE = 0, 1, 2


@helper
def _included(chain: Chain, r: int, first: int, end: int) -> bool:
    found = False
    for k in range(first, end):
        found |= chain.delta[k, r]
    return found


@helper
def _weigh(
    grams: Grams, prior: Prior, chain: Chain, fit: Fit, scratch: Scratch,
    r: int, i: int, first: int, end: int,
) -> None:  # fmt: skip
    """Fill row i with SNP r's odds of acting in any group, and how those odds split.

    Half of the prior is one indicator for all the groups, and half is one indicator each.
    """
    w = chain.w[r]
    prior_odds = math.log(w / (1.0 - w))
    shared = separate = 0.0
    assessed = 0
    for k in range(first, end):
        scratch.log_factor[i, k] = -math.inf
        if prior.assessed[k, r] and fit.snps.size[k] < fit.slopes.shape[1]:
            factor = snp_log_factor(grams, prior, chain, fit, k, r)
            scratch.log_factor[i, k] = prior_odds + factor
            shared += factor
            separate += log_add(0.0, prior_odds + factor)
            assessed += 1
    if assessed == 0:
        scratch.log_odds[i, ANY] = -math.inf
        return
    shared_none = (1.0 - w) ** (1 - assessed)
    shared += prior_odds + math.log(shared_none)
    either = log_add(shared, separate + math.log(-math.expm1(-separate)))
    scratch.log_odds[i, ANY] = either - math.log1p(shared_none)
    scratch.log_odds[i, SHARED] = shared - either
    scratch.log_odds[i, SEPARATE] = separate - either


@helper
def _alike(prior: Prior, chain: Chain, r: int, other: int, first: int, end: int) -> bool:
    same = chain.w[r] == chain.w[other]
    for k in range(first, end):
        same &= prior.assessed[k, r] == prior.assessed[k, other]
    return same


@helper
def _weigh_block(
    grams: Grams, prior: Prior, chain: Chain, fit: Fit, scratch: Scratch,
    snps: np.ndarray, first: int, end: int,
) -> None:  # fmt: skip
    last = -1
    for i in range(len(snps)):
        if _included(chain, snps[i], first, end):
            scratch.log_odds[i, ANY] = -math.inf
        # With no region selected, SNPs differ only in their priors.
        elif (
            fit.selected[-1] == 0
            and last >= 0
            and _alike(prior, chain, snps[i], snps[last], first, end)
        ):
            for column in range(3):
                scratch.log_odds[i, column] = scratch.log_odds[last, column]
            for k in range(first, end):
                scratch.log_factor[i, k] = scratch.log_factor[last, k]
        else:
            _weigh(grams, prior, chain, fit, scratch, snps[i], i, first, end)
            last = i


@helper
def _put_in(
    grams: Grams, prior: Prior, chain: Chain, fit: Fit, scratch: Scratch,
    rng: np.random.Generator, r: int, i: int, first: int, end: int,
) -> None:  # fmt: skip
    """Draw the groups that SNP r acts in, given that there is at least one."""
    shared = rng.random() < math.exp(scratch.log_odds[i, SHARED])
    placed = False
    for k in range(first, end):
        if scratch.log_factor[i, k] == -math.inf:
            continue
        chance = logistic(scratch.log_factor[i, k])
        if not (shared or placed):
            log_none = 0.0
            for later in range(k, end):
                log_none -= log_add(0.0, scratch.log_factor[i, later])
            chance /= -math.expm1(log_none)
        if shared or rng.random() < chance:
            flip_snp(grams, prior, chain, fit, k, r)
            placed = True


@helper
def move_block(
    grams: Grams, prior: Prior, chain: Chain, fit: Fit, scratch: Scratch,
    rng: np.random.Generator, block: int, first: int, end: int, visit: float, keep: float,
    snp_sums: np.ndarray, block_sums: np.ndarray,
) -> None:  # fmt: skip
    """Move one block in groups first to end.

    `visit` is the chance that this is called on an empty block, and `keep` the chance of taking
    nothing out of one that is not. With keep = 0, the expected new state is added to the sums.
    """
    snps = prior.block_snps[prior.block_start[block] : prior.block_start[block + 1]]
    size = 0
    for r in snps:
        size += _included(chain, r, first, end)
    if size > 0 and rng.random() >= keep:
        if size == 1 and visit == 0.0:
            return
        skip = pick(rng, size)
        for r in snps:
            skip -= _included(chain, r, first, end)
            if skip < 0:
                for k in range(first, end):
                    if chain.delta[k, r]:
                        flip_snp(grams, prior, chain, fit, k, r)
                break
        size -= 1

    stay = math.log((keep if size > 0 else visit) * (size + 1) / (1.0 - keep))
    _weigh_block(grams, prior, chain, fit, scratch, snps, first, end)
    top = stay
    for i in range(len(snps)):
        top = max(top, scratch.log_odds[i, ANY])
    total = math.exp(stay - top)
    for i in range(len(snps)):
        scratch.log_odds[i, ANY] = math.exp(scratch.log_odds[i, ANY] - top)
        total += scratch.log_odds[i, ANY]

    if keep == 0.0:
        for k in range(first, end):
            in_block, in_group, known = 0.0, 0.0, (math.nan, math.nan, math.nan)
            for i in range(len(snps)):
                chance = 1.0 if chain.delta[k, snps[i]] else 0.0
                if scratch.log_odds[i, ANY] > 0.0 and scratch.log_factor[i, k] > -math.inf:
                    row = (
                        scratch.log_odds[i, SHARED],
                        scratch.log_odds[i, SEPARATE],
                        scratch.log_factor[i, k],
                    )
                    if row != known:
                        known = shared, separate, factor = row
                        in_group = math.exp(shared) + math.exp(separate - log_add(0.0, -factor))
                    chance = in_group * scratch.log_odds[i, ANY] / total
                snp_sums[k, snps[i]] += chance
                in_block += chance
                reported = prior.reported_block[snps[i]]
                if i == len(snps) - 1 or prior.reported_block[snps[i + 1]] != reported:
                    block_sums[k, reported] += min(in_block, 1.0)
                    in_block = 0.0

    left = rng.random() * total
    for i in range(len(snps)):
        left -= scratch.log_odds[i, ANY]
        if left < 0.0:
            _put_in(grams, prior, chain, fit, scratch, rng, snps[i], i, first, end)
            break
