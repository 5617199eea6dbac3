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
from neurolocus.inference.joint.kernel.jump import jumps
from neurolocus.inference.joint.kernel.region_step import (
    move_region,
    regions_log_density,
    update_tau,
)
from neurolocus.inference.joint.kernel.regression import follow_regions, rebuild
from neurolocus.inference.joint.kernel.snp_prior import delta_log_prior, update_w
from neurolocus.inference.joint.kernel.snp_step import move_block
from neurolocus.inference.joint.kernel.visits import (
    block_chance,
    call_included,
    learn_rates,
    plan_batch,
    visit_chance,
    wait,
)


@helper
def _keep_draw(chain: Chain, fit: Fit, record: Record, draw: int) -> None:
    for j in range(len(chain.gamma)):
        record.gamma[draw, j] = chain.gamma[j]
    for k in range(len(chain.tau)):
        record.tau[draw, k] = chain.tau[k]
        for i in range(fit.snps.size[k]):
            record.included[draw, k, i] = fit.snps.members[k, i]


@kernel
def run_batches(
    arrays: tuple[Grams, Prior, Chain, Fit, Scratch, Record], rng: np.random.Generator
) -> None:
    grams, prior, chain = by_reference(arrays[0]), by_reference(arrays[1]), by_reference(arrays[2])
    fit, scratch, record = by_reference(arrays[3]), by_reference(arrays[4]), by_reference(arrays[5])
    groups, regions, blocks = len(chain.tau), len(chain.gamma), len(chain.block_rate)
    # The default model's groups share evidence, so their indicators move together.
    together = groups if prior.robust else 1
    for batch in range(len(record.regions)):
        rebuild(grams, prior, chain, fit)
        plan_batch(chain, scratch, rng, together)
        for sweep in range(1, SWEEPS_PER_BATCH + 1):
            for j in scratch.region_order:
                visit = visit_chance(chain.region_rate[j], regions, chain.batches[0])
                if chain.gamma[j] or rng.random() < visit:
                    record.regions[batch, j] += move_region(grams, prior, chain, fit, rng, j, visit)
            update_tau(prior, chain, rng)
            jumps(grams, prior, chain, fit, scratch, rng, sweep)

            if blocks > 0:
                follow_regions(grams, prior, chain, fit)
                if prior.w_alpha > 0.0:
                    update_w(prior, chain, fit, rng)
            for first in range(0, groups, together):
                call_included(prior, fit, scratch, first, first + together, sweep)
                due = scratch.due[first]
                for place in range(blocks):
                    if due[place] != sweep:
                        continue
                    block = scratch.block_order[place]
                    visit, lucky = block_chance(chain, block), scratch.lucky[first, place] == sweep
                    if lucky:
                        scratch.lucky[first, place] += wait(rng, visit)
                    due[place] = scratch.lucky[first, place]
                    linked = prior.block_start[block + 1] - prior.block_start[block] > 1
                    # The first move is the one averaged; the second lets a block hold more SNPs.
                    for move in range(1 + linked):
                        active = 0
                        for k in range(first, first + together):
                            active += fit.active[k, block]
                        if active == 0 and (move == 1 or not lucky):
                            break
                        move_block(
                            grams, prior, chain, fit, scratch, rng, block, first, first + together,
                            visit * (1 - move), 0.5 * move, record.snps[batch], record.blocks[batch]
                        )  # fmt: skip

            if sweep % SWEEPS_PER_DRAW == 0:
                draw = batch * DRAWS_PER_BATCH + sweep // SWEEPS_PER_DRAW - 1
                _keep_draw(chain, fit, record, draw)
                record.log_density[draw] = regions_log_density(grams, prior, chain, fit)
                record.log_density[draw] += delta_log_prior(prior, chain, fit, 0.0)
        learn_rates(chain, record, batch)
