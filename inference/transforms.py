"""Put each region's values on the model's scale."""

import zlib
from collections.abc import Iterable

import numpy as np
from scipy.special import ndtri


def name_hashes(names: Iterable[str]) -> np.ndarray:
    return np.array([zlib.crc32(name.encode()) for name in names], np.uint64)


def scramble(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's mixer: a repeatable random order that depends on the keys alone."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def transformed(
    values: np.ndarray, transform: str, subjects: Iterable[str], regions: Iterable[str]
) -> np.ndarray:
    if transform != "rank":
        centred = values - values.mean(axis=0)
        return centred / np.maximum(_sd(values, transform), 1e-300)
    # Tied ranks would leave a skewed pile, whose spread differs between groups by chance.
    ties = scramble(name_hashes(subjects)[:, None] << np.uint64(32) | name_hashes(regions))
    order = np.lexsort((ties.T, values.T)).T
    scores = np.empty_like(values)
    quantiles = ndtri((np.arange(len(values)) + 0.5) / len(values))
    np.put_along_axis(scores, order, quantiles[:, None], axis=0)
    return scores


def _sd(values: np.ndarray, transform: str) -> np.ndarray:
    return values.std(axis=0, ddof=1) if transform == "zscore" else np.ones(values.shape[1])


def placed(new: np.ndarray, values: np.ndarray, scores: np.ndarray, transform: str) -> np.ndarray:
    """New subjects' scores, from training `values` and their `scores`."""
    if transform != "rank":
        return (new - values.mean(axis=0)) / np.maximum(_sd(values, transform), 1e-300)
    result = np.empty_like(new)
    for j in range(values.shape[1]):
        knots, knot_of, ties = np.unique(values[:, j], return_inverse=True, return_counts=True)
        result[:, j] = np.interp(new[:, j], knots, np.bincount(knot_of, scores[:, j]) / ties)
    return result


def far_from_normal(values: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Per column: a tenth of the values are tied, or the residuals are skewed or heavy-tailed."""
    ordered, run = np.sort(values, axis=0), max(len(values) // 10, 2)
    unit = residuals / np.maximum(residuals.std(axis=0), 1e-150)
    squares = unit**2
    skewed, heavy = np.abs((squares * unit).mean(axis=0)) > 0.7, (squares**2).mean(axis=0) > 5
    return (ordered[run:] == ordered[:-run]).any(axis=0) | skewed | heavy
