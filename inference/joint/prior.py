"""What e and f expect before any data: the number of regions, and the phase transition."""

from typing import NamedTuple

import numpy as np

from neurolocus.inference.compiling import generator_at
from neurolocus.inference.joint.kernel.arrays import Network
from neurolocus.inference.joint.kernel.ising import simulate_prior

GRID = np.linspace(0.0, 2.0, 41)
SWEEPS = 240


class PriorCurve(NamedTuple):
    sizes: np.ndarray  # the expected number of regions at each f of GRID

    def expected(self, f: float) -> float:
        return float(np.interp(f, GRID, self.sizes))

    @property
    def transition(self) -> float | None:
        """The f at which the expected number multiplies fastest, if it ever jumps."""
        growth = np.log(self.sizes[4:] / self.sizes[:-4])
        steepest = int(growth.argmax())
        return float(GRID[steepest + 2]) if growth[steepest] > np.log(1.5) else None


def prior_curve(network: Network, e: float, sweeps: int = SWEEPS) -> PriorCurve:
    regions = len(network.start) - 1
    # Start each f on the side, empty or full, that has the higher prior density.
    all_pairs = network.weight.sum() / 2
    full = e * regions + GRID * all_pairs > 0
    sizes = np.zeros((sweeps, len(GRID)))
    gamma = np.repeat(full[:, None], regions, axis=1)
    replica = np.arange(len(GRID))
    with generator_at(np.random.PCG64(0).state) as rng:
        simulate_prior(network, float(e), GRID, gamma, replica, full * all_pairs, rng, sizes)
    return PriorCurve(np.maximum.accumulate(sizes[sweeps // 4 :].mean(axis=0)))
