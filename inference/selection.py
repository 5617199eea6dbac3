"""Turn probabilities into a list of findings. NaN is never selected."""

import numpy as np


def bayesian_fdr(pip: np.ndarray, selected: np.ndarray) -> float:
    """The expected share of the selected that are false (Newton et al. 2004)."""
    return float(np.mean(1 - pip[selected])) if selected.any() else 0.0


def cutoff(pip: np.ndarray, threshold: float, fdr: float | None) -> float:
    """Select what lies above this: `threshold`, or the lowest cut that keeps within `fdr`."""
    if fdr is None:
        return threshold
    ordered = np.append(np.sort(pip[~np.isnan(pip)])[::-1], 0.0)
    rates = np.cumsum(1 - ordered[:-1]) / np.arange(1, len(ordered))
    # Ties with the first one left out fall with it.
    return float(ordered[np.count_nonzero(rates <= fdr + 1e-12)])


def q_values(p: np.ndarray, correction: str = "fdr") -> np.ndarray:
    """Benjamini-Hochberg or Bonferroni, over every p that is not NaN."""
    q, tested = np.full(p.shape, np.nan, p.dtype), ~np.isnan(p)
    values = p[tested]
    if correction == "bonferroni":
        q[tested] = values * len(values)
    else:
        order = np.argsort(values)[::-1]
        values[order] = np.minimum.accumulate(
            values[order] * len(values) / np.arange(len(values), 0, -1)
        )
        q[tested] = values
    return np.minimum(q, 1)
