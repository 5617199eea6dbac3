"""Informed weights: what is seldom included is seldom tried, but nothing is never tried.

An empty block is tried in a sweep when its coin says so. Drawing the wait for each coin's next
success, in place of tossing them all, keeps a sweep from costing a draw per block.
"""

import math

import numpy as np

from neurolocus.inference.compiling import helper
from neurolocus.inference.joint.kernel.arrays import (
    SWEEPS_PER_BATCH,
    Chain,
    Fit,
    Prior,
    Record,
    Scratch,
)
from neurolocus.inference.joint.kernel.maths import permute

TRIES_PER_INCLUSION = 6.0


@helper
def visit_chance(rate: float, items: int, batches: int) -> float:
    """Among many items the floor falls as the rates become known."""
    floor = max(8.0 / items, 1.0 / min(16.0 * (1 + batches), 1024.0))
    return min(1.0, TRIES_PER_INCLUSION * rate + min(floor, 1.0 / 24.0))


@helper
def block_chance(chain: Chain, block: int) -> float:
    return visit_chance(chain.block_rate[block], len(chain.block_rate), chain.batches[0])


@helper
def wait(rng: np.random.Generator, chance: float) -> int:
    """Sweeps until a coin next succeeds. All waits that outlast a batch are alike."""
    if chance == 1.0:
        return 1
    lot = rng.random()
    if lot >= SWEEPS_PER_BATCH * chance:
        return SWEEPS_PER_BATCH + 1
    return 1 + int(min(math.log1p(-lot) / math.log1p(-chance), SWEEPS_PER_BATCH))


@helper
def plan_batch(chain: Chain, scratch: Scratch, rng: np.random.Generator, together: int) -> None:
    # The default model has no joint density, so a fixed order would show in its answer.
    permute(rng, scratch.region_order)
    permute(rng, scratch.block_order)
    for place in range(len(scratch.block_order)):
        block = scratch.block_order[place]
        scratch.block_place[block] = place
        for first in range(0, len(chain.tau), together):
            scratch.lucky[first, place] = wait(rng, block_chance(chain, block))
            scratch.due[first, place] = scratch.lucky[first, place]


@helper
def call_included(
    prior: Prior, fit: Fit, scratch: Scratch, first: int, end: int, sweep: int
) -> None:
    """A block that holds a SNP is due whatever its coin says."""
    for k in range(first, end):
        for i in range(fit.snps.size[k]):
            block = prior.block_of[fit.snps.members[k, i]]
            scratch.due[first, scratch.block_place[block]] = sweep


@helper
def learn_rates(chain: Chain, record: Record, batch: int) -> None:
    """Turn the batch's sums into means, and fold them into the rates ever more gently."""
    chain.batches[0] += 1
    step = 2.0 / (1.0 + chain.batches[0])
    for j in range(len(chain.gamma)):
        record.regions[batch, j] /= SWEEPS_PER_BATCH
        chain.region_rate[j] += step * (record.regions[batch, j] - chain.region_rate[j])
    for block in range(len(chain.block_rate)):
        rate = 0.0
        for k in range(len(chain.tau)):
            record.blocks[batch, k, block] /= SWEEPS_PER_BATCH
            rate = max(rate, record.blocks[batch, k, block])
        chain.block_rate[block] += step * (rate - chain.block_rate[block])
    for k in range(len(chain.tau)):
        sums = record.snps[batch, k]
        for r in range(len(sums)):
            sums[r] /= SWEEPS_PER_BATCH
