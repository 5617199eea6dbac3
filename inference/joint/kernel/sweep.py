"""Run the moves in batches. A batch depends only on the chain and its generator."""

import numpy as np

from neurolocus.inference.by_reference import by_reference
from neurolocus.inference.compiling import helper, kernel
from neurolocus.inference.joint.kernel.arrays import (
    DRAWS_PER_BATCH,
    SWEEPS_PER_BATCH,
    SWEEPS_PER_DRAW,
    Chain,
    Fit,
    Grams,
    Prior,
    Record,
    Scratch,
)
from neurolocus.inference.joint.kernel.jump import jump
from neurolocus.inference.joint.kernel.maths import permute
from neurolocus.inference.joint.kernel.region_step import (
    move_region,
    regions_log_density,
    update_tau,
)
from neurolocus.inference.joint.kernel.regression import follow_regions, rebuild
from neurolocus.inference.joint.kernel.snp_prior import delta_log_prior, update_w
from neurolocus.inference.joint.kernel.snp_step import move_block


@helper
def _visit_chance(rate: float, items: int) -> float:
    """Informed weights: what is seldom included is seldom tried, but nothing is never tried."""
    return min(1.0, 6.0 * rate + max(1.0 / 128.0, min(1.0 / 24.0, 32.0 / items)))


@helper
def _learn_rates(chain: Chain, record: Record, batch: int) -> None:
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
        for r in range(len(chain.w)):
            record.snps[batch, k, r] /= SWEEPS_PER_BATCH


@helper
def _keep_draw(chain: Chain, record: Record, draw: int) -> None:
    for j in range(len(chain.gamma)):
        record.gamma[draw, j] = chain.gamma[j]
    for k in range(len(chain.tau)):
        record.tau[draw, k] = chain.tau[k]
        for r in range(len(chain.w)):
            record.delta[draw, k, r] = chain.delta[k, r]


@kernel
def run_batches(
    arrays: tuple[Grams, Prior, Chain, Fit, Scratch, Record], rng: np.random.Generator
) -> None:
    grams, prior, chain = by_reference(arrays[0]), by_reference(arrays[1]), by_reference(arrays[2])
    fit, scratch, record = by_reference(arrays[3]), by_reference(arrays[4]), by_reference(arrays[5])
    groups, regions, blocks = len(chain.tau), len(chain.gamma), len(chain.block_rate)
    # The default model's groups share evidence, so their indicators move together.
    together = groups if prior.robust else 1
    sweeps_per_jump = 4 if len(prior.jump_cdf) > 0 else SWEEPS_PER_BATCH
    for batch in range(len(record.regions)):
        rebuild(grams, prior, chain, fit)
        # The default model has no joint density, so a fixed order would show in its answer.
        permute(rng, scratch.region_order)
        permute(rng, scratch.block_order)
        for sweep in range(1, SWEEPS_PER_BATCH + 1):
            for j in scratch.region_order:
                visit = _visit_chance(chain.region_rate[j], regions)
                if chain.gamma[j] or rng.random() < visit:
                    record.regions[batch, j] += move_region(grams, prior, chain, fit, rng, j, visit)
            update_tau(prior, chain, rng)
            if sweep % sweeps_per_jump == 0:
                jump(grams, prior, chain, fit, scratch, rng)

            if blocks > 0:
                follow_regions(grams, prior, chain, fit)
                if prior.w_alpha > 0.0:
                    update_w(prior, chain, rng)
            for first in range(0, groups, together):
                for block in scratch.block_order:
                    visit = _visit_chance(chain.block_rate[block], blocks)
                    linked = prior.block_start[block + 1] - prior.block_start[block] > 1
                    # The first move is the one averaged; the second lets a block hold more SNPs.
                    for move in range(1 + linked):
                        active = 0
                        for k in range(first, first + together):
                            active += fit.active[k, block]
                        if active == 0 and (move == 1 or rng.random() >= visit):
                            break
                        move_block(
                            grams, prior, chain, fit, scratch, rng, block, first, first + together,
                            visit * (1 - move), 0.5 * move, record.snps[batch], record.blocks[batch]
                        )  # fmt: skip

            if sweep % SWEEPS_PER_DRAW == 0:
                draw = batch * DRAWS_PER_BATCH + sweep // SWEEPS_PER_DRAW - 1
                _keep_draw(chain, record, draw)
                record.log_density[draw] = regions_log_density(grams, prior, chain, fit)
                record.log_density[draw] += delta_log_prior(prior, chain, 0.0)
        _learn_rates(chain, record, batch)
