"""What the chains found, in memory that does not grow with the length of the run."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from neurolocus.inference.diagnostics import split_rhat, summarise_batches
from neurolocus.inference.joint.kernel.arrays import DRAWS_PER_BATCH, SWEEPS_PER_BATCH, Record

SLOTS = 64
ESTIMATES = ("regions", "snps", "blocks")
DRAWS = ("gamma", "included", "tau", "log_density")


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
    included: np.ndarray  # each group's SNPs, from last to first and then padded with -1
    tau: np.ndarray
    log_density: np.ndarray
    sweep: np.ndarray  # of each draw
    rhat: float  # the worst

    @property
    def error(self) -> float:
        return float(max(getattr(self, name).error.max(initial=0) for name in ESTIMATES))

    @property
    def snp_counts(self) -> np.ndarray:
        return (self.included >= 0).sum(axis=3)

    @property
    def delta(self) -> np.ndarray:
        """An indicator for every SNP, which for a large panel is far larger than `included`."""
        delta = np.zeros((*self.included.shape[:3], self.snps.error.shape[1]), bool)
        used = self.included >= 0
        delta[(*np.nonzero(used)[:3], self.included[used])] = True
        return delta


def in_order(included: np.ndarray) -> np.ndarray:
    """One way to write each set of SNPs, with no more padding than the largest set needs."""
    most = (included >= 0).sum(axis=-1).max(initial=0)
    return -np.sort(-included, axis=-1)[..., :most]


def included_snps(delta: np.ndarray) -> np.ndarray:
    """The reverse of `Posterior.delta`."""
    draws, snps = np.divmod(np.flatnonzero(delta), max(delta.shape[-1], 1))
    places = np.arange(len(draws)) - np.searchsorted(draws, draws)
    included = np.full((math.prod(delta.shape[:-1]), places.max(initial=-1) + 1), -1, np.int32)
    included[draws, places] = snps
    return in_order(included.reshape((*delta.shape[:-1], included.shape[1])))


class Ledger:
    """Batch means in at most 64 slots. When they fill, pairs merge and half the draws go."""

    def __init__(self) -> None:
        self.batches = 0
        self.slot_size = 1
        self._arrays: dict[str, np.ndarray] = {}

    def add(self, records: list[Record]) -> None:
        """Take the same number of batches from each chain. How they are split cannot matter."""
        for name in Record._fields:
            self._make_room(name, len(records), getattr(records[0], name))
        draws = {name: np.array([getattr(r, name) for r in records]) for name in DRAWS}
        for batch in range(len(records[0].regions)):
            if self.batches == SLOTS * self.slot_size:
                self._merge()
            size = self.slot_size
            for name in ESTIMATES:
                for sums, record in zip(self._arrays[name], records, strict=True):
                    sums[self.batches // size] += getattr(record, name)[batch]
            seen = self.batches * DRAWS_PER_BATCH
            first, place = (size - 1 - seen) % size, seen // size
            if first < DRAWS_PER_BATCH:
                kept = slice(batch * DRAWS_PER_BATCH + first, (batch + 1) * DRAWS_PER_BATCH, size)
                for name in DRAWS:
                    new = draws[name][:, kept]
                    self._arrays[name][:, place : place + new.shape[1]] = new
            self.batches += 1

    def _make_room(self, name: str, chains: int, values: np.ndarray) -> None:
        if name not in self._arrays:
            length = SLOTS * (DRAWS_PER_BATCH if name in DRAWS else 1)
            self._arrays[name] = np.zeros((chains, length, *values.shape[1:]), values.dtype)
        elif name == "included" and (more := values.shape[-1] - self._arrays[name].shape[-1]):
            padding = [(0, 0)] * 3 + [(0, more)]
            self._arrays[name] = np.pad(self._arrays[name], padding, constant_values=-1)

    def _merge(self) -> None:
        for name in ESTIMATES:
            for sums in self._arrays[name]:
                sums[: SLOTS // 2] = sums[::2] + sums[1::2]
                sums[SLOTS // 2 :] = 0
        # New arrays, because earlier posteriors still look at the old ones.
        for name in DRAWS:
            half = self._arrays[name][:, 1::2]
            self._arrays[name] = np.concatenate([half, np.zeros_like(half)], axis=1)
        self.slot_size *= 2

    def posterior(self) -> Posterior:
        """From two slots or more. The first fifth is warm-up."""
        end = self.batches // self.slot_size
        start = end // 5
        summaries = [
            summarise_batches(self._arrays[name][:, start:end], self.slot_size)
            for name in ESTIMATES
        ]
        regions, snps, blocks = (Estimate(s.by_chain, s.error) for s in summaries)
        kept = slice(start * DRAWS_PER_BATCH, end * DRAWS_PER_BATCH)
        gamma, included, tau, log_density = (self._arrays[name][:, kept] for name in DRAWS)
        included = in_order(included)
        # An indicator that never switched has no R-hat, so the totals are checked too.
        totals = np.dstack([log_density, gamma.sum(axis=2), (included >= 0).sum(axis=3)])
        rhats = [split_rhat(totals), *(summary.rhat for summary in summaries)]
        thinning = self.slot_size * SWEEPS_PER_BATCH // DRAWS_PER_BATCH
        sweep = (np.arange(kept.start, kept.stop) + 1) * thinning
        rhat = float(max(values.max(initial=1) for values in rhats))
        return Posterior(regions, snps, blocks, gamma, included, tau, log_density, sweep, rhat)
