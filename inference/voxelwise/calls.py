"""Calibrated tests, all from the model with every covariate."""

import numpy as np
from scipy.special import stdtr

from neurolocus.inference.voxelwise.components import Components, Region
from neurolocus.inference.voxelwise.design import FEW_CARRIERS, Design

PERMUTATIONS = 1999
TEST_SHARE = 0.95


def least_squares(design: Design, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Estimates and standard errors in the covariates' own units: covariates by responses."""
    slopes = design.inverse @ (design.x.T @ z)
    variance = ((z - design.x @ slopes) ** 2).sum(axis=0) / design.residual_df
    errors = np.sqrt(np.outer(np.diag(design.inverse), variance))
    return slopes / design.lengths[:, None], errors / design.lengths[:, None]


def p_values(estimate: np.ndarray, error: np.ndarray, df: int) -> np.ndarray:
    return 2 * stdtr(df, -np.abs(estimate) / np.maximum(error, 1e-30))


def _permutation_p(design: Design, j: int, sets: list[Components], seed: list[int]) -> float:
    """The same statistic with covariate j shuffled: a few carriers' outliers defeat the t test."""
    rng, column = np.random.default_rng(seed), design.values.iloc[:, j].to_numpy()
    shuffled = rng.permuted(np.tile(column, (PERMUTATIONS, 1)), axis=1)
    others = np.linalg.qr(np.delete(design.x, j, axis=1))[0]

    def unit_residuals(values: np.ndarray) -> np.ndarray:
        left = values - others @ (others.T @ values)
        return left / np.maximum(np.linalg.norm(left, axis=0), 1e-12)

    x = unit_residuals(design.space.T @ np.vstack([column, shuffled]).T)
    grid = np.linspace(0, 1 - 1e-9, 1024)
    errors = np.sqrt((1 - grid**2) / design.residual_df)
    log_p = np.log(np.maximum(p_values(grid, errors, design.residual_df), 1e-300))
    best = np.full(1 + PERMUTATIONS, np.inf)
    for scores, shares in sets:
        each = np.interp(np.abs(x.T @ unit_residuals(scores)), grid, log_p)
        best = np.minimum(best, (each - np.log(shares / shares.sum())).min(axis=1))
    return float(np.mean(best <= best[0] + 1e-9))


def region_p(design: Design, region: Region, seed: list[int]) -> np.ndarray:
    """Per covariate: a weighted Bonferroni over components, under two operators.

    Components chosen without the covariates have exact t statistics (Läuter's spherical tests).
    """
    operators = ("identity", "laplacian_and_mean")[: 1 + (region.z.shape[1] > 1)]
    sets = [region.components(operator, TEST_SHARE) for operator in operators]
    each = [
        (p_values(*least_squares(design, scores), design.residual_df) * shares.sum() / shares).min(
            axis=1
        )
        for scores, shares in sets
    ]
    p = np.minimum(len(sets) * np.min(each, axis=0), 1)
    for j in np.flatnonzero(design.carriers < FEW_CARRIERS).tolist():
        p[j] = _permutation_p(design, j, sets, [*seed, j])
    return p
