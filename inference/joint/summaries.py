"""Sizes of what was selected: group means, SNP effects and residual correlations."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.posterior import Posterior
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.joint.slopes import Slopes, group_slopes, spread_out
from neurolocus.inference.prepared import Matrices

DRAWS = 200
Z95 = 1.959964


class Interval(NamedTuple):
    mean: np.ndarray
    lower: np.ndarray
    upper: np.ndarray


class Baselines(NamedTuple):
    """Each group's mu and log variance in each region, were that region selected."""

    mu: np.ndarray  # groups, regions
    mu_variance: np.ndarray
    log_variance: np.ndarray
    log_variance_variance: np.ndarray


def flat_draws(draws: np.ndarray) -> np.ndarray:
    return draws.reshape(draws.shape[0] * draws.shape[1], *draws.shape[2:])


def thinned(draws: np.ndarray, most: int = DRAWS) -> np.ndarray:
    chains, length = draws.shape[:2]
    return draws[np.divmod(spread_out(chains * length, most), length)]


def _slopes(
    data: JointData, settings: JointSettings, k: int, included: np.ndarray,
    regions: np.ndarray | slice,
) -> Slopes:  # fmt: skip
    x, z = data.for_selection
    matrices = Matrices(x[:, regions], z)
    return group_slopes(matrices, data.codes == k, included, settings.h, data.share_left)


def mu_given_draws(
    slopes: Slopes, tau: np.ndarray, settings: JointSettings
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per draw and region: mu's mean and variance, and the residual variance."""
    centre = slopes.x_mean - np.einsum("dm,dmj->dj", slopes.z_mean, slopes.mean)
    leverage = np.einsum("dm,dml,dl->d", slopes.z_mean, slopes.variance, slopes.z_mean)
    centre_variance = (1 / slopes.people + leverage)[:, None]
    base, mean = 2 * settings.b + slopes.spread, centre
    for _ in range(3):
        s2 = (base + (centre - mean) ** 2 / centre_variance) / (2 * settings.a + slopes.people - 2)
        kept = tau[:, None] / (tau[:, None] + s2 * centre_variance)
        mean = kept * centre
    return mean, kept * s2 * centre_variance, s2


def baselines(data: JointData, settings: JointSettings, posterior: Posterior) -> Baselines:
    included, tau = thinned(posterior.included), thinned(posterior.tau)
    rows = []
    for k in range(tau.shape[1]):
        slopes = _slopes(data, settings, k, included[:, k], slice(None))
        mean, variance, s2 = mu_given_draws(slopes, tau[:, k], settings)
        log_s2 = np.log(s2)
        rows.append([
            mean.mean(axis=0),
            mean.var(axis=0) + variance.mean(axis=0),
            log_s2.mean(axis=0),
            log_s2.var(axis=0) + 1 / (settings.a + slopes.people / 2),
        ])  # fmt: skip
    return Baselines(*np.swapaxes(rows, 0, 1))


def snp_effect(
    data: JointData, settings: JointSettings, posterior: Posterior,
    k: int, snp: int, regions: np.ndarray,
) -> Interval:  # fmt: skip
    """The per-allele effect on each region, given that the SNP acts in group k."""
    included = flat_draws(posterior.included)[:, k]
    if (has_it := (included == snp).any(axis=1)).any():
        included = included[has_it]
    else:
        others = np.where(data.block_of[included] == data.block_of[snp], -1, included)
        included = np.column_stack([others, np.full(len(others), snp)])
    slopes = _slopes(data, settings, k, included[spread_out(len(included), DRAWS)], regions)
    draws, place = np.nonzero((slopes.snps == snp) & slopes.used)
    freedom = 2 * settings.a + slopes.people - 1
    means = slopes.mean[draws, place]
    scales = slopes.variance[draws, place, place, None] * (2 * settings.b + slopes.spread) / freedom
    half = stdtrit(freedom, 0.975) * np.sqrt(scales.mean(axis=0) + means.var(axis=0))
    mean = means.mean(axis=0)
    return Interval(mean, mean - half, mean + half)


def residual_correlation(
    data: JointData, settings: JointSettings, posterior: Posterior, k: int, regions: np.ndarray
) -> Interval:
    """Correlations that the included SNPs leave, with intervals on Fisher's scale."""
    draws = int(np.clip(4e6 / max(len(regions), 1) ** 2, 8, DRAWS))
    slopes = _slopes(data, settings, k, thinned(posterior.included, draws)[:, k], regions)
    scatter = slopes.x.T @ slopes.x - slopes.zx.transpose(0, 2, 1) @ slopes.mean
    sd = np.sqrt(np.maximum(np.einsum("djj->dj", scatter), 1e-100))
    fisher = np.arctanh((scatter / sd[:, :, None] / sd[:, None]).clip(-1 + 1e-12, 1 - 1e-12))
    freedom = max(slopes.people - 3 - slopes.used.sum(axis=1).mean(), 1.0)
    centre, half = fisher.mean(axis=0), Z95 * np.sqrt(fisher.var(axis=0) + 1 / freedom)
    interval = Interval(np.tanh(centre), np.tanh(centre - half), np.tanh(centre + half))
    for matrix in interval:
        np.fill_diagonal(matrix, 1.0)
    return interval
