"""Simulate the network prior alone, along a grid of f."""

import math

import numpy as np

from neurolocus.inference.by_reference import by_reference
from neurolocus.inference.compiling import kernel
from neurolocus.inference.joint.kernel.arrays import Network
from neurolocus.inference.joint.kernel.maths import logistic, neighbour_sum


@kernel
def simulate_prior(
    network: Network, e: float, grid: np.ndarray, gamma: np.ndarray, replica: np.ndarray,
    pairs: np.ndarray, rng: np.random.Generator, sizes: np.ndarray,
) -> None:  # fmt: skip
    """Fill `sizes` (sweeps by grid) with the expected number of regions.

    Neighbouring values of f exchange their states, which carries clusters across the transition
    where one chain would stay on the side it started. `pairs` starts as each state's own sum.
    """
    lone, links = logistic(e), by_reference(network)
    for sweep in range(len(sizes)):
        for place in range(len(grid)):
            state = gamma[replica[place]]
            for j in range(len(state)):
                pull = neighbour_sum(links, j, state)
                chance = logistic(e + grid[place] * pull) if pull != 0.0 else lone
                sizes[sweep, place] += chance
                if (rng.random() < chance) != state[j]:
                    state[j] = not state[j]
                    pairs[replica[place]] += pull if state[j] else -pull
        for place in range(sweep % 2, len(grid) - 1, 2):
            low, high = replica[place], replica[place + 1]
            gain = (grid[place + 1] - grid[place]) * (pairs[low] - pairs[high])
            if math.log(rng.random()) < gain:
                replica[place], replica[place + 1] = high, low
