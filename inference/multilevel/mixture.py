"""The effect's posterior at many voxels."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from neurolocus.inference.multilevel.kernel.grid import mixture_tails

_NEWTON_STEPS = 3


class Mixture(NamedTuple):
    """Normals, as nodes by voxels. With `df` it is one Student t per voxel, and `sds` its scale."""

    weights: np.ndarray
    means: np.ndarray
    sds: np.ndarray
    tau: np.ndarray  # groups by voxels: the SD between subjects
    df: np.ndarray | None = None
    widening: np.ndarray | float = 1.0  # the variance that is reported, over the scale squared

    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = np.einsum("kv,kv->v", self.weights, self.means)
        spreads = (self.sds, self.means - mean)
        variance = sum(np.einsum("kv,kv,kv->v", self.weights, part, part) for part in spreads)
        return mean, np.sqrt(variance * self.widening)

    def tails(self, at: np.ndarray | float) -> np.ndarray:
        """The probability below `at` and that above it, each exact when small."""
        if self.df is None:
            return self._normal_tails(at)[:2]
        t = (at - self.means[0]) / self.sds[0]
        small = stdtr(self.df, -np.abs(t))
        return np.where(t < 0, [small, 1 - small], [1 - small, small])

    def _normal_tails(self, at: np.ndarray | float) -> np.ndarray:
        tails = np.zeros((3, self.means.shape[1]))
        mixture_tails(self.weights, self.means, self.sds, at + tails[0], tails)
        return tails

    def interval(self, mean: np.ndarray, sd: np.ndarray, outside: float = 0.025) -> np.ndarray:
        """The quantiles that leave `outside` on each side, starting from the `moments`."""
        if self.df is not None:
            distinct, which = np.unique(self.df.round(2), return_inverse=True)
            return mean + np.outer([1, -1], stdtrit(distinct, outside)[which] * self.sds[0])
        ends = mean + np.outer([1, -1], ndtri(outside) * sd)
        for side, sign in enumerate((-1, 1)):
            # A tail's logarithm is nearly straight, so Newton's method needs few steps.
            for _ in range(_NEWTON_STEPS):
                tails = self._normal_tails(ends[side])
                step = np.log(tails[side] / outside) * tails[side] / tails[2]
                ends[side] += sign * step.clip(-sd, sd)
                if np.all(np.abs(step) < 0.01 * sd):
                    break
        return ends

    def log_evidence(self, prior_variance: float) -> np.ndarray:
        """Per node and voxel, its weight under a normal prior about 0."""
        total = self.sds**2 + prior_variance
        return (
            np.log(np.maximum(self.weights, 1e-300)) - (np.log(total) + self.means**2 / total) / 2
        )

    def shrunk(self, prior_variance: float) -> "Mixture":
        kept = prior_variance / (prior_variance + self.sds**2)
        return self._replace(
            weights=normalised(self.log_evidence(prior_variance)),
            means=self.means * kept,
            sds=self.sds * np.sqrt(kept),
        )


def normalised(log_weights: np.ndarray) -> np.ndarray:
    weights = np.subtract(log_weights, log_weights.max(axis=0))
    np.exp(np.maximum(weights, -100, out=weights), out=weights)
    weights /= weights.sum(axis=0)
    return weights
