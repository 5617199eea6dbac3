"""What the chains found, in memory that does not grow with the length of the run."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurolocus.inference.diagnostics import batch_error, indicator_rhat, split_rhat
from neurolocus.inference.joint.kernel.arrays import DRAWS_PER_BATCH, SWEEPS_PER_BATCH, Record

SLOTS = 64
ESTIMATES = ("regions", "snps", "blocks")
DRAWS = ("gamma", "delta", "tau", "log_density")


class Estimate(NamedTuple):
    by_chain: np.ndarray
    error: np.ndarray

    @property
    def pip(self) -> np.ndarray:
        return self.by_chain.mean(axis=0).clip(0, 1)


@dataclass(frozen=True)
class Posterior:
    """Probabilities and thinned draws (chains by draws by ...), after warm-up."""

    regions: Estimate
    snps: Estimate
    blocks: Estimate
    gamma: np.ndarray
    delta: np.ndarray
    tau: np.ndarray
    log_density: np.ndarray
    sweep: np.ndarray  # of each draw
    rhat: float  # the worst

    @property
    def error(self) -> float:
        return float(max(getattr(self, name).error.max(initial=0) for name in ESTIMATES))


class Ledger:
    """Batch means in at most 64 slots. When they fill, pairs merge and half the draws go."""

    def __init__(self) -> None:
        self.batches = 0
        self.slot_size = 1
        self._arrays: dict[str, np.ndarray] = {}

    def add(self, records: list[Record]) -> None:
        """Take the same number of batches from each chain. How they are split cannot matter."""
        new = {name: np.array([getattr(r, name) for r in records]) for name in Record._fields}
        for name, values in new.items():
            if name not in self._arrays:
                length = SLOTS * (DRAWS_PER_BATCH if name in DRAWS else 1)
                self._arrays[name] = np.zeros(
                    (len(records), length, *values.shape[2:]), values.dtype
                )
        for batch in range(new["regions"].shape[1]):
            if self.batches == SLOTS * self.slot_size:
                self._merge()
            size = self.slot_size
            for name in ESTIMATES:
                self._arrays[name][:, self.batches // size] += new[name][:, batch]
            seen = self.batches * DRAWS_PER_BATCH
            first, place = (size - 1 - seen) % size, seen // size
            if first < DRAWS_PER_BATCH:
                kept = slice(batch * DRAWS_PER_BATCH + first, (batch + 1) * DRAWS_PER_BATCH, size)
                for name in DRAWS:
                    draws = new[name][:, kept]
                    self._arrays[name][:, place : place + draws.shape[1]] = draws
            self.batches += 1

    def _merge(self) -> None:
        # New arrays, because earlier posteriors still look at the old ones.
        for name, old in self._arrays.items():
            half = old[:, 1::2] if name in DRAWS else old[:, ::2] + old[:, 1::2]
            self._arrays[name] = np.concatenate([half, np.zeros_like(half)], axis=1)
        self.slot_size *= 2

    def posterior(self) -> Posterior:
        """From two slots or more. The first fifth is warm-up."""
        end = self.batches // self.slot_size
        start = end // 5
        means = {name: self._arrays[name][:, start:end] / self.slot_size for name in ESTIMATES}
        kept = slice(start * DRAWS_PER_BATCH, end * DRAWS_PER_BATCH)
        gamma, delta, tau, log_density = (self._arrays[name][:, kept] for name in DRAWS)
        # An indicator that never switched has no R-hat, so the totals are checked too.
        totals = np.dstack([log_density, gamma.sum(axis=2), delta.sum(axis=3)])
        rhats = [split_rhat(totals), *map(indicator_rhat, means.values())]
        regions, snps, blocks = (Estimate(m.mean(axis=1), batch_error(m)) for m in means.values())
        thinning = self.slot_size * SWEEPS_PER_BATCH // DRAWS_PER_BATCH
        sweep = (np.arange(kept.start, kept.stop) + 1) * thinning
        rhat = float(max(values.max(initial=1) for values in rhats))
        return Posterior(regions, snps, blocks, gamma, delta, tau, log_density, sweep, rhat)
