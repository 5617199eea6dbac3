"""Bayesian model averaging of many responses over one set of covariates."""

import math
from typing import NamedTuple

import numpy as np

from neurolocus.inference.compiling import generator_at
from neurolocus.inference.tasks import Answer
from neurolocus.inference.voxelwise.kernel import enumeration, gibbs
from neurolocus.inference.voxelwise.kernel.enumeration import BLOCK, first_row

SWAP_CORRELATION = 0.7
QUICK_EVALUATIONS = 3e9  # models times responses that take a second or two
_OVERFLOW_LOG2 = 80


class Problem(NamedTuple):
    xx: np.ndarray  # X'X, with columns of unit length
    freedom: int  # subjects, less the intercept and confounds
    g: float

    @property
    def log_penalty(self) -> float:
        """What each covariate costs a model's log marginal likelihood."""
        return 0.5 * math.log(self.g / (1 + self.g))

    def log_likelihood(self, size: np.ndarray | int, log_q: np.ndarray) -> np.ndarray:
        return size * self.log_penalty - self.freedom / 2 * log_q

    def quick_to_enumerate(self, responses: int) -> bool:
        return 2.0 ** min(len(self.xx), 99) * -(-responses // BLOCK) * BLOCK <= QUICK_EVALUATIONS


def _answer(problem: Problem, moments: np.ndarray, log_q: np.ndarray, error: np.ndarray) -> Answer:
    pip, first, second = moments
    return {
        "pip": pip.clip(0, 1),
        "mean": first / math.sqrt(1 + problem.g),
        "variance": np.maximum(second - first**2, 0) / (1 + problem.g),
        "log_likelihood": problem.log_likelihood(pip.sum(axis=1), log_q),
        "error": error,
    }


def sampled(problem: Problem, xz: np.ndarray, precision: float, seed: list[int]) -> Answer:
    """`xz` is responses by covariates: z'X, with z of unit length."""
    responses, m = xz.shape
    pairs = np.ascontiguousarray(np.argwhere(np.triu(np.abs(problem.xx) > SWAP_CORRELATION, 1)))
    # A model that nearly saturates the data has a Bayes factor near 1, whatever they are.
    most = m if m < problem.freedom else problem.freedom // 2
    out, log_q = np.zeros((responses, 5, m)), np.zeros(responses)
    with generator_at(np.random.PCG64(seed).state) as rng:
        gibbs.sample(
            problem.xx, np.ascontiguousarray(xz / math.sqrt(1 + problem.g)), pairs,
            float(problem.freedom), problem.log_penalty, most, float(precision),
            rng, np.empty((m + 1, m + 1)), np.empty(m, bool), out, log_q,
        )  # fmt: skip
    return _answer(problem, out[:, :3].swapaxes(0, 1), log_q, out[:, gibbs.SQUARES, 0])


def _aligned(rows: int, width: int) -> np.ndarray:
    """Single precision on 64-byte boundaries, so that no vector load straddles a cache line."""
    spare = np.zeros(rows * width + 16, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: rows * width].reshape(rows, width)


def _sums(problem: Problem, xz: np.ndarray, pilot: np.ndarray) -> np.ndarray:
    responses, given = xz.shape
    # The kernel needs two covariates. A second one unrelated to everything changes nothing.
    m = max(given, 2)
    flat, a = _aligned(m, first_row(m) * BLOCK), np.zeros((m, m, m))
    frames = flat.reshape(m, -1, BLOCK)
    a[0] = np.eye(m)
    a[0, :given, :given] = problem.xx
    root, levels = frames[0], _aligned(1, BLOCK)[0]
    root[enumeration.Q] = 1
    root[enumeration.R : enumeration.R + given, :responses] = xz.T / math.sqrt(1 + problem.g)
    levels[:responses] = pilot
    penalty = problem.log_penalty / math.log(2)
    enumeration.enumerate_models(
        frames, flat, a, np.full(m, m), levels, penalty, float(problem.freedom)
    )
    return root[:, :responses].astype(float)


def enumerated(problem: Problem, xz: np.ndarray) -> Answer:
    """For at most BLOCK responses, and covariates of full rank."""
    # The best of the models that add covariates in order of their own correlation.
    order = np.argsort(-np.abs(xz), axis=1)
    factors = np.linalg.cholesky(problem.xx[order[:, :, None], order[:, None]])
    steps = np.linalg.solve(factors, np.take_along_axis(xz, order, axis=1)[:, :, None])[:, :, 0]
    log_q = np.log1p(-np.cumsum(steps**2, axis=1) / (1 + problem.g))
    path = problem.log_likelihood(np.arange(1, xz.shape[1] + 1), log_q)
    pilot = path.max(axis=1, initial=0) / math.log(2)
    while True:
        sums = _sums(problem, xz, pilot)
        total = sums[enumeration.TOTAL]
        if (fine := total < 2.0**_OVERFLOW_LOG2).all():
            break
        pilot = np.where(fine, pilot, pilot + _OVERFLOW_LOG2 - 20)
    rows = np.array([first_row(t) + np.array([0, 1, 2 + t]) for t in range(xz.shape[1])])
    log_q = sums[enumeration.TOTAL_LOG] / total * math.log(2)
    answer = _answer(problem, (sums[rows] / total).transpose(1, 2, 0), log_q, np.zeros(len(xz)))
    # Single precision loses the variance of a mean that is hundreds of SDs from 0.
    lost = answer["variance"] < 2e-5 * answer["mean"] ** 2
    if (again := lost.any(axis=1)).any():
        answer["variance"][lost] = sampled(problem, xz[again], 1e-3, [0])["variance"][lost[again]]
    return answer
