"""Class probabilities for new subjects, averaged over draws of gamma and delta."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from neurolocus.inference.columns import Columns, any_in_row
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.posterior import Posterior
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.joint.slopes import Slopes, group_slopes
from neurolocus.inference.joint.summaries import mu_given_draws, thinned
from neurolocus.inference.performance import at_shares, group_shares
from neurolocus.inference.prepared import Matrices

DRAWS = 96


def _t_log_density(distance: np.ndarray, log_det: np.ndarray, q: int, freedom: float) -> np.ndarray:
    constant = math.lgamma((freedom + q) / 2) - math.lgamma(freedom / 2)
    constant -= q / 2 * math.log(freedom * math.pi)
    return constant - log_det / 2 - (freedom + q) / 2 * np.log1p(distance / freedom)


def _signal_share(statistic: float, by_chance: float) -> float:
    """The James-Stein share of an estimated difference that is not noise."""
    return max(0.0, 1 - max(by_chance - 2, 0) / max(statistic, 1e-12))


def _shrunk_groups(
    scatters: np.ndarray, means: np.ndarray, counts: np.ndarray, settings: JointSettings
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each group's mean and covariance, pooled as far as the number of regions demands.

    Estimated freely, they make probabilities overconfident once q nears the group size.
    """
    groups, q = means.shape
    weights, freedom = counts / counts.sum(), counts.sum() - groups
    pooled = scatters.sum(axis=0) / freedom
    sd = np.sqrt(np.maximum(np.diag(pooled), 1e-100))
    correlation = pooled / np.outer(sd, sd)
    # Toward equal correlations, by 2q subjects' worth: brain measures share a global factor.
    common = np.clip((correlation.sum() - q) / max(q * (q - 1), 1), 0.0, 0.95)
    target = common + (1 - common) * np.eye(q)
    correlation = (freedom * correlation + 2 * q * target) / (freedom + 2 * q)

    # Compare each region's variance given the others, or chance in what they share counts q times.
    values, axes = np.linalg.eigh(correlation)
    partial = axes / values @ axes.T / sd[:, None]
    squares = np.maximum(((scatters @ partial) * partial).sum(axis=1), 1e-100)
    squares *= freedom / squares.sum(axis=0)
    log_variance = np.log((squares + 2 * settings.a) / (counts[:, None] - 1 + 2 * settings.a))
    contrast = log_variance - weights @ log_variance
    kept = _signal_share(float(counts @ (contrast**2).sum(axis=1)) / 2, q * (groups - 1))
    group_sd = sd * np.exp(kept * log_variance / 2)

    own_sd = np.sqrt(np.maximum(np.einsum("kjj->kj", scatters), 1e-100))
    own = scatters / own_sd[:, :, None] / own_sd[:, None]
    own_share = (counts / (counts + 4 * q * q))[:, None, None]
    mixed = own_share * own + (1 - own_share) * correlation

    # Differences along the main axis and across the rest are rarely the same size.
    scores = ((means - weights @ means) / sd) @ axes
    strength = counts @ scores**2 / values
    # An estimated covariance inflates the statistic, by about q/n.
    by_chance = (q - 1) * (groups - 1) * (1 + q / freedom)
    scores[:, :-1] *= _signal_share(float(strength[:-1].sum()), by_chance)
    shrunk = weights @ means + scores @ axes.T * sd
    return shrunk, mixed * group_sd[:, :, None] * group_sd[:, None], freedom + 2 * settings.a


def _offsets(slopes: Slopes, new: Matrices, draw: int) -> tuple[np.ndarray, np.ndarray]:
    """Per new subject: what their genotypes add to each region's mean, and their leverage."""
    z = new.z[:, slopes.snps[draw]] * slopes.used[draw] - slopes.z_mean[draw]
    return z @ slopes.mean[draw], 1 / slopes.people + ((z @ slopes.variance[draw]) * z).sum(axis=1)


def _robust(
    fits: list[Slopes], new: Matrices, draw: int, regions: np.ndarray, settings: JointSettings
) -> np.ndarray:
    means, covariances, freedom = _shrunk_groups(
        np.array([fit.scatter(draw, regions) for fit in fits]),
        np.array([fit.x_mean[regions] for fit in fits]),
        np.array([fit.people for fit in fits]),
        settings,
    )
    factors = np.linalg.cholesky(covariances)
    densities = []
    for fit, mean, factor, whiten in zip(fits, means, factors, np.linalg.inv(factors), strict=True):
        shift, leverage = _offsets(fit, new, draw)
        white = (new.x[:, regions] - mean - shift[:, regions]) @ whiten.T
        # The 1/n of the leverage is left out: shrinking the means has answered for it.
        widening = 1 + leverage - 1 / fit.people
        log_det = 2 * np.log(np.diag(factor)).sum() + len(regions) * np.log(widening)
        distance = (white**2).sum(axis=1) / widening
        densities.append(_t_log_density(distance, log_det, len(regions), freedom))
    return np.column_stack(densities)


def _published(
    fits: list[Slopes], mus: Sequence[tuple[np.ndarray, ...]], new: Matrices,
    draw: int, regions: np.ndarray, settings: JointSettings,
) -> np.ndarray:  # fmt: skip
    """Independent Student t densities, one per region."""
    densities = []
    for fit, (mu, _, s2) in zip(fits, mus, strict=True):
        shift, leverage = _offsets(fit, new, draw)
        mean = mu[draw] + shift + fit.z_mean[draw] @ fit.mean[draw]
        freedom = 2 * settings.a + fit.people
        scale = s2[draw, regions] * (freedom - 2) / freedom * (1 + leverage[:, None])
        distance = (new.x[:, regions] - mean[:, regions]) ** 2 / scale
        densities.append(_t_log_density(distance, np.log(scale), 1, freedom).sum(axis=1))
    return np.column_stack(densities)


class _States(NamedTuple):
    """The distinct draws, and the training data of just the regions and SNPs that they use."""

    gamma: np.ndarray
    included: np.ndarray
    tau: np.ndarray
    repeats: np.ndarray
    regions: np.ndarray
    snps: np.ndarray
    training: Matrices


def _distinct_states(data: JointData, posterior: Posterior) -> _States:
    gamma, included, tau = (
        thinned(d, DRAWS) for d in (posterior.gamma, posterior.included, posterior.tau)
    )
    states = zip(gamma, included, strict=True)
    keys = np.array([regions.tobytes() + snps.tobytes() for regions, snps in states], dtype=object)
    _, distinct, repeats = np.unique(keys, return_index=True, return_counts=True)
    gamma, included, tau = gamma[distinct], included[distinct], tau[distinct]
    regions, snps = np.flatnonzero(gamma.any(axis=0)), np.unique(included[included >= 0])
    included = np.where(included >= 0, np.searchsorted(snps, included), -1)
    training = Matrices(data.for_prediction.x[:, regions], data.for_prediction.z[:, snps])
    return _States(gamma[:, regions], included, tau, repeats, regions, snps, training)


def _averaged(
    data: JointData, settings: JointSettings, states: _States, new: Matrices, known: np.ndarray
) -> np.ndarray:
    """Probabilities at the study's own group shares, using only the SNPs in `known`."""
    gamma, tau, repeats = states.gamma, states.tau, states.repeats
    included = np.where(np.append(known, False)[states.included], states.included, -1)
    groups = range(tau.shape[1])
    fits = [
        group_slopes(states.training, data.codes == k, included[:, k], settings.h) for k in groups
    ]
    robust = settings.model == "robust"
    mus = [] if robust else [mu_given_draws(fits[k], tau[:, k], settings) for k in groups]
    log_shares = np.log(np.bincount(data.codes))
    total = np.zeros((len(new.x), len(groups)))
    for draw in range(len(gamma)):
        regions = np.flatnonzero(gamma[draw])
        if not len(regions):
            densities = np.zeros_like(total)
        elif robust:
            densities = _robust(fits, new, draw, regions, settings)
        else:
            densities = _published(fits, mus, new, draw, regions, settings)
        total += repeats[draw] * softmax(log_shares + densities, axis=1)
    return total / repeats.sum()


def class_probabilities(
    data: JointData, settings: JointSettings, posterior: Posterior,
    new: Matrices, called: Columns,
) -> np.ndarray:  # fmt: skip
    """Subjects by groups. The prevalence is the last group's share."""
    # Whoever lacks a SNP that matters gets the model without it, whose variance allows for it.
    states = _distinct_states(data, posterior)
    x, z = new.x[:, states.regions], new.z[:, states.snps]
    matters = posterior.snps.pip[:, states.snps].max(axis=0) > 0.1
    known = np.where(matters, called[:, states.snps], any_in_row(called)[:, None])
    patterns: dict[bytes, list[int]] = {}
    for row, pattern in enumerate(known):
        patterns.setdefault(pattern.tobytes(), []).append(row)
    chances = np.empty((len(new.x), len(data.study.levels)))
    for rows in patterns.values():
        part = Matrices(x[rows], z[rows])
        chances[rows] = _averaged(data, settings, states, part, known[rows[0]])
    sizes = data.study.group_sizes
    return at_shares(chances, group_shares(sizes, settings.prevalence) / sizes)
