"""Least squares under AR(1) noise, for many time series with one design."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

_RHOS = np.linspace(-0.6, 0.94, 78)


class Sums(NamedTuple):
    """All that a fit needs of its series, whatever their autocorrelation. Series come last."""

    ordinary: np.ndarray  # coefficients on the basis
    lagged: np.ndarray  # the residuals' product with the basis moved a scan each way
    ends: np.ndarray  # the first and last residuals
    squares: np.ndarray
    products: np.ndarray  # of neighbouring residuals


class Regression:
    """Works in an orthonormal basis of the design, so that aliased nuisance columns do no harm."""

    def __init__(self, matrix: np.ndarray) -> None:
        self._lengths = np.maximum(np.linalg.norm(matrix, axis=0), 1e-300)
        left, sizes, right = np.linalg.svd(matrix / self._lengths, full_matrices=False)
        kept = sizes > 1e-7 * sizes[0]
        self.basis, self._sizes, self._right = left[:, kept], sizes[kept], right[kept]
        self.freedom = len(matrix) - self.basis.shape[1]
        self._moved = np.zeros_like(self.basis)
        self._moved[1:] += self.basis[:-1]
        self._moved[:-1] += self.basis[1:]

    def can_estimate(self, contrast: np.ndarray) -> bool:
        scaled = contrast / self._lengths
        scaled = scaled / np.abs(scaled).max()
        return bool(np.abs(scaled - self._right.T @ (self._right @ scaled)).max() < 1e-5)

    def on_basis(self, contrasts: np.ndarray) -> np.ndarray:
        return contrasts / self._lengths @ self._right.T / self._sizes

    def sums(self, series: np.ndarray) -> Sums:
        """`series` is scans by series, and is overwritten by its residuals."""
        basis, moved = (part.astype(series.dtype) for part in (self.basis, self._moved))
        ordinary = basis.T @ series
        series -= basis @ ordinary
        squares = np.einsum("ts,ts->s", series, series)
        products = np.einsum("ts,ts->s", series[1:], series[:-1])
        return Sums(ordinary, moved.T @ series, series[[0, -1]], squares, products)

    @cached_property
    def _expected_correlations(self) -> np.ndarray:
        """Of the residuals at lag one, for each of _RHOS. Fitting takes correlation out."""
        basis, moved, scans = self.basis, self._moved, len(self.basis)
        projector = np.eye(scans) - basis @ basis.T
        half = (moved - basis @ (basis.T @ moved) / 2) @ basis.T
        lagged = (np.eye(scans, k=1) + np.eye(scans, k=-1) - half - half.T) / 2
        apart = np.abs(np.subtract.outer(np.arange(scans), np.arange(scans))).ravel()
        powers = _RHOS[:, None] ** np.arange(scans)
        products, squares = (powers @ np.bincount(apart, m.ravel()) for m in (lagged, projector))
        return np.maximum.accumulate(products / squares)

    def rho(self, correlation: np.ndarray) -> np.ndarray:
        """The AR coefficient under which residuals would have this lag-one correlation."""
        return np.interp(correlation, self._expected_correlations, _RHOS)

    def fit(
        self, sums: Sums, rho: np.ndarray, contrast: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each series' coefficients on the basis, and the variance of `contrast`'s estimate."""
        steps = np.rint((rho - _RHOS[0]) / (_RHOS[1] - _RHOS[0])).astype(int)
        coefficients, variance = sums.ordinary.copy(), np.empty(len(steps))
        wanted, edge, neighbours = (
            self.on_basis(contrast),
            self.basis[[0, -1]],
            self.basis.T @ self._moved,
        )
        for step in np.flatnonzero(np.bincount(steps)):
            which, r = np.flatnonzero(steps == step), _RHOS[step]
            # The noise's precision is (1 + r²) I - r (both shifts), less r² at the two ends.
            gram = (1 + r * r) * np.eye(len(wanted)) - r * neighbours - r * r * edge.T @ edge
            inverse, ends = np.linalg.inv(gram), sums.ends[:, which]
            pull = -r * sums.lagged[:, which] - r * r * edge.T @ ends
            change = inverse @ pull
            whitened = (1 + r * r) * sums.squares[which] - 2 * r * sums.products[which]
            whitened -= r * r * (ends**2).sum(axis=0) + np.einsum("ks,ks->s", pull, change)
            coefficients[:, which] += change
            variance[which] = whitened / self.freedom * (wanted @ inverse @ wanted)
        return coefficients, variance
