"""Start chains, and advance one by a task that any executor can run."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurolocus.inference.compiling import generator_at
from neurolocus.inference.joint.kernel.arrays import (
    Chain,
    Grams,
    Prior,
    Record,
    new_fit,
    new_record,
    new_scratch,
)
from neurolocus.inference.joint.kernel.sweep import run_batches

Walker = tuple[Chain, Mapping[str, Any]]  # with its generator's state

# Share of regions and number of SNPs that each chain starts with: nothing to everything.
STARTS = ((0.0, 0), (0.05, 2), (0.3, 5), (1.0, 10))


def start_chains(grams: Grams, prior: Prior, w: np.ndarray, seed: int) -> list[Walker]:
    _, snps, regions = grams.zx.shape
    blocks, walkers = len(prior.block_start) - 1, []
    # The first batch tries every block, but of thousands each only a few times.
    first_rate = max(0.025, 32 / max(blocks, 1))
    generators = np.random.default_rng(seed).spawn(len(STARTS))
    for (share, included), rng in zip(STARTS, generators, strict=True):
        chain = Chain(
            gamma=np.less(rng.random(regions), share),
            delta=prior.assessed & (rng.permutation(snps) < included),
            mu=grams.x_mean.copy(),
            tau=prior.tau_scale + (grams.x_mean**2).mean(axis=1),
            w=w.copy(),
            region_rate=np.ones(regions),
            block_rate=np.full(blocks, first_rate),
            batches=np.zeros(1, np.int64),
        )
        walkers.append((chain, rng.bit_generator.state))
    # A cluster that needs a SNP is found only from a state that has it, so two chains start so.
    likeliest = np.argsort(-np.diff(prior.jump_cdf, prepend=0), kind="stable")
    for (chain, _), snp in zip(walkers[:1:-1], likeliest, strict=False):
        chain.gamma[:], chain.delta[:] = True, np.arange(snps) == snp
    return walkers


def advance(
    grams: Grams, prior: Prior, walker: Walker, batches: int, capacity: int,
    memo: np.ndarray | None = None,
) -> tuple[Walker, Record, float]:  # fmt: skip
    """Run `batches` with room for `capacity` SNPs per group. Also returns the seconds taken."""
    started = time.perf_counter()
    # A cluster may run a task twice, so its arguments must stay as they were.
    chain = Chain(*(array.copy() for array in walker[0]))
    record = new_record(grams, prior, batches, capacity)
    fit, scratch = new_fit(grams, prior, capacity, memo), new_scratch(grams, prior)
    with generator_at(walker[1]) as rng:
        run_batches((grams, prior, chain, fit, scratch, record), rng)
        return (chain, rng.bit_generator.state), record, time.perf_counter() - started


def sampler_ready() -> bool:
    """Whether this process has compiled the sampler, or loaded it from the disk cache."""
    return bool(run_batches.signatures)  # type: ignore[attr-defined]
