"""Monte Carlo error and agreement between chains. Arrays are chains by time by anything."""

from typing import NamedTuple

import numpy as np

from neurolocus.inference.columns import column_chunks


def batch_error(means: np.ndarray) -> np.ndarray:
    """The standard error of the overall mean, from the means of equal batches.

    Deviations are from the mean of all chains, so disagreement counts as error, and the
    variance is inflated by what correlation remains between one batch and the next.
    """
    count = means.shape[0] * means.shape[1]
    deviations = means - means.mean(axis=(0, 1))
    variance = np.einsum("ct...,ct...->...", deviations, deviations) / (count - 1)
    lagged = np.einsum("ct...,ct...->...", deviations[:, 1:], deviations[:, :-1]) / count
    correlation = np.clip(lagged / np.maximum(variance, 1e-300), 0.0, 0.95)
    return np.sqrt(variance / count * (1 + correlation) / (1 - correlation))


def _halves(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def split_rhat(draws: np.ndarray) -> np.ndarray:
    """Split R-hat (Gelman et al. 2013). What never moves has 1 if the chains agree on it."""
    halves = _halves(draws)
    length = halves.shape[1]
    within = halves.var(axis=1, ddof=1).mean(axis=0)
    between = halves.mean(axis=1).var(axis=0, ddof=1)
    return np.sqrt(np.where(within > 0, 1 - 1 / length, 1) + between / np.maximum(within, 1e-9))


def indicator_rhat(means: np.ndarray) -> np.ndarray:
    """Split R-hat of 0/1 indicators, from batch means of their conditional probabilities."""
    half = means.shape[1] // 2
    rates = np.concatenate([means[:, :half].mean(axis=1), means[:, -half:].mean(axis=1)])
    within = (rates * (1 - rates)).mean(axis=0)
    # The floor keeps one brief visit to a rare state from reading as disagreement.
    return np.sqrt(1 + rates.var(axis=0, ddof=1) / np.maximum(within, 1e-3))


class BatchSummary(NamedTuple):
    by_chain: np.ndarray
    error: np.ndarray
    rhat: np.ndarray


def summarise_batches(sums: np.ndarray, size: int) -> BatchSummary:
    """From sums of `size` batch means of indicators, a cache-sized piece at a time."""
    chains, length, *shape = sums.shape
    flat = sums.reshape(chains, length, -1)
    by_chain, (error, rhat) = np.empty((chains, flat.shape[2])), np.empty((2, flat.shape[2]))
    for part in column_chunks(chains * length, flat.shape[2], 1 << 17):
        means = flat[:, :, part] / size
        by_chain[:, part] = means.mean(axis=1)
        error[part], rhat[part] = batch_error(means), indicator_rhat(means)
    return BatchSummary(by_chain.reshape(chains, *shape), error.reshape(shape), rhat)
