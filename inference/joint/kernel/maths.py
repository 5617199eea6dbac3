"""Small numerical pieces that the moves share."""

import math

import numpy as np

from neurolocus.inference.compiling import helper
from neurolocus.inference.joint.kernel.arrays import Inverse, Network


@helper
def logistic(x: float) -> float:
    return 1.0 / (1.0 + math.exp(-x))


@helper
def log_add(x: float, y: float) -> float:
    smaller = math.exp(-abs(x - y))
    # log1p is slow, and its series is exact here.
    if smaller < 1e-4:
        return max(x, y) + smaller * (1 - smaller * (1 / 2 - smaller * (1 / 3 - smaller / 4)))
    return max(x, y) + math.log(1.0 + smaller)


@helper
def pick(rng: np.random.Generator, count: int) -> int:
    return int(rng.random() * count)


@helper
def permute(rng: np.random.Generator, order: np.ndarray) -> None:
    for i in range(len(order)):
        j = pick(rng, i + 1)
        order[i] = order[j]
        order[j] = i


@helper
def neighbour_sum(network: Network, j: int, values: np.ndarray) -> float:
    total = 0.0
    for edge in range(network.start[j], network.start[j + 1]):
        total += network.weight[edge] * values[network.neighbour[edge]]
    return total


@helper
def dot(left: np.ndarray, right: np.ndarray, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += left[i] * right[i]
    return total


@helper
def add_scaled(target: np.ndarray, weight: float, source: np.ndarray, size: int) -> None:
    for i in range(size):
        target[i] += weight * source[i]


@helper
def copy_scaled(target: np.ndarray, weight: float, source: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = weight * source[i]


@helper
def solve(inverse: Inverse, k: int, vector: np.ndarray, solved: np.ndarray) -> float:
    """Put A^-1 v in `solved` and return v'A^-1 v."""
    size, matrix = inverse.size[k], inverse.matrix[k]
    for i in range(size):
        solved[i] = dot(matrix[i], vector, size)
    return dot(solved, vector, size)


@helper
def add_outer(inverse: Inverse, k: int, vector: np.ndarray, weight: float) -> None:
    size, matrix = inverse.size[k], inverse.matrix[k]
    for i in range(size):
        add_scaled(matrix[i], weight * vector[i], vector, size)


@helper
def grow(inverse: Inverse, k: int, member: int, solved: np.ndarray, pivot: float) -> None:
    """Border A with a row v, given A^-1 v and the Schur complement."""
    add_outer(inverse, k, solved, 1.0 / pivot)
    size = inverse.size[k]
    for i in range(size):
        inverse.matrix[k, i, size] = inverse.matrix[k, size, i] = -solved[i] / pivot
    inverse.matrix[k, size, size] = 1.0 / pivot
    inverse.members[k, size] = member
    inverse.size[k] += 1


@helper
def shrink(inverse: Inverse, k: int, place: int, solved: np.ndarray) -> float:
    """Undo `grow` for the member at `place`, which the last member takes.

    Leaves in `solved`, and returns, what `grow` would need to put it back.
    """
    last = inverse.size[k] - 1
    pivot = 1.0 / inverse.matrix[k, place, place]
    for i in range(last + 1):
        solved[i] = -inverse.matrix[k, place, i] * pivot
        inverse.matrix[k, place, i] = inverse.matrix[k, last, i]
    for i in range(last):
        inverse.matrix[k, i, place] = inverse.matrix[k, i, last]
    solved[place] = solved[last]
    inverse.members[k, place] = inverse.members[k, last]
    inverse.size[k] = last
    add_outer(inverse, k, solved, -1.0 / pivot)
    return pivot
