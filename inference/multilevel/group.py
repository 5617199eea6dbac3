"""Fit the group level to many voxels, a chunk at a time."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import numpy as np

from neurolocus.inference.multilevel.estimators import Grid, analysable, posterior
from neurolocus.inference.multilevel.group_design import GroupDesign
from neurolocus.inference.multilevel.mixture import Mixture
from neurolocus.inference.running import threads
from neurolocus.inference.tasks import ONE_BLAS_THREAD, Answer

T = TypeVar("T")
# For tables, whose Z scores reach far into the tails.
FINE = Grid(nodes=(96, 64), depth=120.0)
_CHUNK = 2**16  # nodes times voxels
_SHRINKAGE_SAMPLE = 2**20  # the same


@dataclass(frozen=True, eq=False)
class GroupModel:
    """`effects` and `variances` are subjects by voxels; NaN marks an absent effect."""

    effects: np.ndarray
    variances: np.ndarray | None
    design: GroupDesign
    estimator: str = "full"
    prior_variance: float | None = None  # of the effect over voxels, if it is shrunk
    grid: Grid | None = None
    executor: Executor | None = None  # of threads

    def voxels(self, which: np.ndarray | slice | list[int]) -> "GroupModel":
        variances = None if self.variances is None else self.variances[:, which]
        return replace(self, effects=self.effects[:, which], variances=variances)

    def subjects(self, rows: np.ndarray) -> "GroupModel":
        variances = None if self.variances is None else self.variances[rows]
        design = self.design.subset(rows)
        return replace(self, effects=self.effects[rows], variances=variances, design=design)

    @property
    def _nodes(self) -> int:
        groups = len(self.design.members) if self.estimator == "full" else 1
        return (self.grid or Grid()).nodes[groups - 1] ** groups

    def _by_chunk(self, work: Callable[["GroupModel"], T]) -> list[T]:
        size = max(_CHUNK // max(self._nodes, len(self.effects) // 4), 128)
        if self.effects.shape[1] <= size:
            return [work(self)]
        chunks = (self.voxels(slice(at, at + size)) for at in range(0, self.effects.shape[1], size))
        with ONE_BLAS_THREAD:
            return list((self.executor or threads()).map(work, chunks))

    def posterior(self) -> Mixture:
        """Of voxels that are all analysable, and few enough to hold their mixtures."""
        grid = self.grid or (None if self.prior_variance is None else Grid())
        found = posterior(self.effects, self.variances, self.design, self.estimator, grid)
        return found if self.prior_variance is None else found.shrunk(self.prior_variance)

    def _analysable(self) -> np.ndarray:
        return analysable(self.effects, self.variances, self.design, self.estimator)

    def analysable(self) -> np.ndarray:
        return np.concatenate(self._by_chunk(GroupModel._analysable))

    def _summary(self, gamma: float, intervals: bool) -> Answer:
        if not self.effects.size:
            names = ("mean", "sd", "lower", "upper", "not_above", "not_below")
            return dict.fromkeys(names, np.empty(0)) | {
                "tau": np.empty((len(self.design.members), 0))
            }
        found = self.posterior()
        mean, sd = found.moments()
        upper = found.tails(gamma)
        lower = found.tails(-gamma) if gamma else upper
        summary = {"mean": mean, "sd": sd, "tau": found.tau}
        summary |= {"not_above": upper[0], "not_below": lower[1]}
        if intervals:
            summary["lower"], summary["upper"] = found.interval(mean, sd)
        return summary

    def summary(self, gamma: float, intervals: bool = True) -> Answer:
        """Of analysable voxels. `not_above` is P(effect <= gamma); `not_below` mirrors it."""
        parts = self._by_chunk(partial(GroupModel._summary, gamma=gamma, intervals=intervals))
        return {name: np.concatenate([p[name] for p in parts], axis=-1) for name in parts[0]}

    def filled_summary(self, gamma: float, intervals: bool = True) -> Answer:
        """Of any voxels, with NaN for those that cannot be analysed."""
        usable = self.analysable()
        summary = self.voxels(usable).summary(gamma, intervals)
        filled = {
            name: np.full((*a.shape[:-1], len(usable)), np.nan) for name, a in summary.items()
        }
        for name, values in summary.items():
            filled[name][..., usable] = values
        return filled

    def with_shrinkage(self) -> "GroupModel":
        """With the prior variance under which evenly spread voxels are most likely."""
        from scipy.optimize import minimize_scalar
        from scipy.special import logsumexp

        every = -(-self.effects.shape[1] * self._nodes // _SHRINKAGE_SAMPLE)
        flat = replace(self.voxels(slice(None, None, every)), grid=Grid(), prior_variance=None)
        found = flat.posterior()
        mean, sd = found.moments()
        best = minimize_scalar(
            lambda u: -logsumexp(found.log_evidence(np.exp(u)), axis=0).sum(),
            bounds=np.log([1e-6 * np.median(sd**2), np.max(mean**2 + sd**2)]),
            options={"xatol": 1e-3},
        )
        return replace(self, prior_variance=float(np.exp(best.x)))
