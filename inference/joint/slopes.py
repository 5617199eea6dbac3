"""The posterior of one group's SNP effects, for many draws of delta at once."""

from typing import NamedTuple

import numpy as np

from neurolocus.inference.joint.posterior import in_order
from neurolocus.inference.prepared import Matrices


class Slopes(NamedTuple):
    """Arrays start with the draw. Draws with fewer SNPs are padded with columns of zeros."""

    people: float
    snps: np.ndarray  # draws, m
    used: np.ndarray  # draws, m; false for padding
    z_mean: np.ndarray  # draws, m
    variance: np.ndarray  # draws, m, m: (Z'Z + I/h)^-1
    zx: np.ndarray  # draws, m, regions
    mean: np.ndarray  # draws, m, regions
    x: np.ndarray  # subjects, regions; centred
    x_mean: np.ndarray  # regions

    @property
    def spread(self) -> np.ndarray:
        """x'C^-1 x per draw and region."""
        return np.maximum((self.x**2).sum(axis=0) - (self.zx * self.mean).sum(axis=1), 0.0)

    def scatters(self, draws: np.ndarray, regions: np.ndarray) -> np.ndarray:
        """X'C^-1 X for each of some draws, over its row of `regions`."""
        used, places = np.unique(regions, return_inverse=True)
        x = self.x[:, used]
        explained = chosen(self.zx, draws, regions).mT @ chosen(self.mean, draws, regions)
        return (x.T @ x)[places[:, :, None], places[:, None]] - explained


def chosen(values: np.ndarray, draws: np.ndarray, regions: np.ndarray) -> np.ndarray:
    """Of draws by anything by regions: some draws, each at its row of `regions`."""
    return np.take_along_axis(values[draws], regions[:, None], axis=2)


def group_slopes(
    matrices: Matrices, rows: np.ndarray, included: np.ndarray, h: float, share: float = 1.0
) -> Slopes:
    """`included` has each draw's SNPs; `share` is the degrees of freedom that confounds leave."""
    included = in_order(included)
    used = included >= 0
    in_use = np.unique(included[used])
    places = np.searchsorted(in_use, included)
    x, z = matrices.x[rows], matrices.z[:, in_use][rows]
    x_mean, z_mean = x.mean(axis=0), z.mean(axis=0)
    x, z = (x - x_mean) * share**0.5, (z - z_mean) * share**0.5
    zz = (z.T @ z)[places[:, :, None], places[:, None]] * (used[:, :, None] & used[:, None])
    variance = np.linalg.inv(zz + np.eye(places.shape[1]) / h)
    zx = (z.T @ x)[places] * used[:, :, None]
    z_mean = z_mean[places] * used
    return Slopes(
        len(x) * share, in_use[places], used, z_mean, variance, zx, variance @ zx, x, x_mean
    )


def spread_out(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spaced positions."""
    return np.linspace(0, count - 1, min(count, most)).astype(int)
