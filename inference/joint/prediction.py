"""Class probabilities for new subjects, averaged over draws of gamma and delta."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from neurolocus.inference.columns import Columns, any_in_row, column_chunks
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.posterior import Posterior
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.joint.slopes import Slopes, chosen, group_slopes
from neurolocus.inference.joint.summaries import mu_given_draws, thinned
from neurolocus.inference.performance import at_shares, group_shares
from neurolocus.inference.prepared import Matrices

DRAWS = 96


def _t_log_density(distance: np.ndarray, log_det: np.ndarray, q: int, freedom: float) -> np.ndarray:
    constant = math.lgamma((freedom + q) / 2) - math.lgamma(freedom / 2)
    constant -= q / 2 * math.log(freedom * math.pi)
    return constant - log_det / 2 - (freedom + q) / 2 * np.log1p(distance / freedom)


def _signal_share(statistic: np.ndarray, by_chance: float) -> np.ndarray:
    """Per draw, the James-Stein share of an estimated difference that is not noise."""
    return np.maximum(0.0, 1 - max(by_chance - 2, 0) / np.maximum(statistic, 1e-12))[:, None, None]


def _sds(covariances: np.ndarray) -> np.ndarray:
    return np.sqrt(np.maximum(np.linalg.diagonal(covariances), 1e-100))


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[..., None] * vectors[..., None, :]


def _shrunk_groups(
    scatters: np.ndarray, means: np.ndarray, counts: np.ndarray, settings: JointSettings
) -> tuple[np.ndarray, np.ndarray, float]:
    """Each draw's and group's mean and covariance, pooled as far as the number of regions demands.

    Estimated freely, they make probabilities overconfident once q nears the group size.
    """
    _, groups, q = means.shape
    weights, freedom = counts / counts.sum(), counts.sum() - groups
    pooled = scatters.sum(axis=1) / freedom
    sd = _sds(pooled)
    correlation = pooled / _outer(sd)
    # Toward equal correlations, by 2q subjects' worth: brain measures share a global factor.
    total = correlation.sum(axis=(1, 2), keepdims=True)
    common = np.clip((total - q) / max(q * (q - 1), 1), 0.0, 0.95)
    target = common + (1 - common) * np.eye(q)
    correlation = (freedom * correlation + 2 * q * target) / (freedom + 2 * q)

    # Compare each region's variance given the others, or chance in what they share counts q times.
    values, axes = np.linalg.eigh(correlation)
    partial = (axes / values[:, None] @ axes.mT / sd[:, :, None])[:, None]
    squares = np.maximum(((scatters @ partial) * partial).sum(axis=2), 1e-100)
    squares *= freedom / squares.sum(axis=1, keepdims=True)
    log_variance = np.log((squares + 2 * settings.a) / (counts[:, None] - 1 + 2 * settings.a))
    contrast = log_variance - (weights @ log_variance)[:, None]
    kept = _signal_share((contrast**2).sum(axis=2) @ counts / 2, q * (groups - 1))
    group_sd = sd[:, None] * np.exp(kept * log_variance / 2)

    own_share = (counts / (counts + 4 * q * q))[:, None, None]
    mixed = own_share * scatters / _outer(_sds(scatters)) + (1 - own_share) * correlation[:, None]

    # Differences along the main axis and across the rest are rarely the same size.
    centre = (weights @ means)[:, None]
    scores = ((means - centre) / sd[:, None]) @ axes
    strength = counts @ scores**2 / values
    # An estimated covariance inflates the statistic, by about q/n.
    by_chance = (q - 1) * (groups - 1) * (1 + q / freedom)
    scores[:, :, :-1] *= _signal_share(strength[:, :-1].sum(axis=1), by_chance)
    shrunk = centre + scores @ axes.mT * sd[:, None]
    return shrunk, mixed * _outer(group_sd), freedom + 2 * settings.a


def _offsets(
    slopes: Slopes, new: Matrices, draws: np.ndarray, regions: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By draw and new subject: the regions' values less the genotypes' part, and the leverage."""
    z = new.z[:, slopes.snps[draws].ravel()].reshape(len(new.x), len(draws), -1)
    z = (z * slopes.used[draws] - slopes.z_mean[draws]).swapaxes(0, 1)
    left = new.x[:, regions].swapaxes(0, 1) - z @ chosen(slopes.mean, draws, regions)
    return left, 1 / slopes.people + ((z @ slopes.variance[draws]) * z).sum(axis=2)


def _robust(
    fits: list[Slopes], new: Matrices, draws: np.ndarray, regions: np.ndarray,
    settings: JointSettings,
) -> np.ndarray:  # fmt: skip
    """Draws by subjects by groups. `regions` has a row per draw."""
    means, covariances, freedom = _shrunk_groups(
        np.stack([fit.scatters(draws, regions) for fit in fits], axis=1),
        np.stack([fit.x_mean[regions] for fit in fits], axis=1),
        np.array([fit.people for fit in fits]),
        settings,
    )
    factors, q, densities = np.linalg.cholesky(covariances), regions.shape[1], []
    whiten, log_dets = np.linalg.inv(factors), 2 * np.log(np.linalg.diagonal(factors)).sum(axis=2)
    for k, fit in enumerate(fits):
        left, leverage = _offsets(fit, new, draws, regions)
        white = (left - means[:, k, None]) @ whiten[:, k].mT
        # The 1/n of the leverage is left out: shrinking the means has answered for it.
        widening = 1 + leverage - 1 / fit.people
        log_det = log_dets[:, k, None] + q * np.log(widening)
        densities.append(_t_log_density((white**2).sum(axis=2) / widening, log_det, q, freedom))
    return np.stack(densities, axis=2)


def _published(
    fits: list[Slopes], mus: Sequence[tuple[np.ndarray, ...]], new: Matrices,
    draws: np.ndarray, regions: np.ndarray, settings: JointSettings,
) -> np.ndarray:  # fmt: skip
    """Independent Student t densities, one per region."""
    densities = []
    for fit, (mu, _, s2) in zip(fits, mus, strict=True):
        left, leverage = _offsets(fit, new, draws, regions)
        mean = chosen(mu[:, None], draws, regions)
        mean += fit.z_mean[draws, None] @ chosen(fit.mean, draws, regions)
        freedom = 2 * settings.a + fit.people
        scale = chosen(s2[:, None], draws, regions) * (freedom - 2) / freedom
        scale = scale * (1 + leverage[:, :, None])
        distance = (left - mean) ** 2 / scale
        densities.append(_t_log_density(distance, np.log(scale), 1, freedom).sum(axis=2))
    return np.stack(densities, axis=2)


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


def _of_equal_size(gamma: np.ndarray, subjects: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Batches of draws that select as many regions, and those regions."""
    sizes = gamma.sum(axis=1)
    for q in np.unique(sizes).tolist():
        alike = np.flatnonzero(sizes == q)
        for part in column_chunks(q * (q + subjects), len(alike), 1 << 18):
            draws = alike[part]
            yield draws, np.nonzero(gamma[draws])[1].reshape(len(draws), q)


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
    for draws, regions in _of_equal_size(gamma, len(new.x)):
        if not regions.size:
            densities = np.zeros((len(draws), *total.shape))
        elif robust:
            densities = _robust(fits, new, draws, regions, settings)
        else:
            densities = _published(fits, mus, new, draws, regions, settings)
        total += np.tensordot(repeats[draws], softmax(log_shares + densities, axis=2), 1)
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
