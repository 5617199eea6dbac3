"""The sampler against enumeration and dense algebra."""

from itertools import product

import exact
import numba
import numpy as np
import pandas as pd
import pytest
from scipy.special import betaln, logsumexp
from studies import equicorrelated, table

from neurolocus.inference import JointSettings, Study, fit_joint
from neurolocus.inference.joint.chains import start_chains
from neurolocus.inference.joint.fit import joint_data
from neurolocus.inference.joint.kernel.arrays import new_fit
from neurolocus.inference.joint.kernel.region_step import mu_conditional, region_log_factor
from neurolocus.inference.joint.kernel.regression import flip_snp, follow_regions, rebuild
from neurolocus.inference.joint.kernel.snp_factors import snp_log_factor
from neurolocus.inference.joint.model import build_prior, snp_priors, sparse_network
from neurolocus.inference.joint.prior import GRID, prior_curve
from neurolocus.inference.simulate import linked_genotypes


def small_problem(seed, sizes, regions=4, snps=3, linkage=0.3):
    rng = np.random.default_rng(seed)
    codes = np.repeat(np.arange(len(sizes)), sizes)
    z = linked_genotypes(rng, len(codes), snps, linkage).to_numpy(float)
    x = rng.standard_normal((len(codes), regions))
    x[:, :3] += np.outer(codes, [0.9, 0.55, 0.3]) / codes.max() + 0.45 * z[:, [0]]
    return x, z, codes


def bernoulli(w):
    return lambda delta: np.where(delta, np.log(w), np.log1p(-np.asarray(w))).sum()


def check_published(x, z, codes, network, settings, delta_prior):
    names = table(x).columns
    weights = pd.DataFrame(network, names, names) if network.any() else None
    result = fit_joint(Study(table(x), pd.Series(codes), table(z, "s"), network=weights), settings)
    regions, chances, deltas = exact.published_posterior(
        x, z, codes, network, settings, delta_prior
    )
    block_of = result.data.block_of
    in_block = deltas @ np.eye(block_of.max() + 1)[block_of] > 0
    assert result.converged
    assert ((regions > 0.05) & (regions < 0.95)).any(), "the problem should not be trivial"
    np.testing.assert_allclose(result.regions["pip"], regions, atol=0.01)
    np.testing.assert_allclose(
        result.snps["pip"], np.tensordot(chances, deltas, 1).ravel(), atol=0.01
    )
    np.testing.assert_allclose(
        result.blocks["pip"], np.tensordot(chances, in_block, 1).ravel(), atol=0.01
    )
    return result


def published(**changes):
    usual = {"model": "published", "transform": "center", "e": -1.0, "w": 0.25, "precision": 0.002}
    return JointSettings(**usual | changes)


@pytest.mark.parametrize("sizes", [(25, 20), (16, 12, 18), (4, 5)])
@pytest.mark.parametrize("f", [0.0, 0.9])
def test_published_model_equals_enumeration(sizes, f):
    x, z, codes = small_problem(1, sizes)
    network = np.array([[0, 1, 0.5, 0], [1, 0, 1, 0], [0.5, 1, 0, 2], [0, 0, 2, 0]]) * (f > 0)
    check_published(x, z, codes, network, published(f=f, h=0.7), bernoulli(0.25))


def test_published_model_with_the_papers_priors_and_a_w_per_snp():
    x, z, codes = small_problem(2, (30, 22))
    w = {"s0": 0.05, "s1": 0.4, "s2": 0.2}
    settings = published(w=w, b=0.1, h=4.0, e=0.0)
    check_published(x * 0.25, z, codes, np.zeros((4, 4)), settings, bernoulli(list(w.values())))


def test_published_model_with_tightly_linked_snps():
    x, z, codes = small_problem(3, (40, 40), snps=4, linkage=0.995)
    result = check_published(x, z, codes, np.zeros((4, 4)), published(), bernoulli(0.25))
    assert np.bincount(result.data.block_of).max() == 3


def test_published_model_with_a_beta_prior_on_w():
    x, z, codes = small_problem(4, (25, 20))

    def prior(delta):
        return betaln(1 + delta.sum(), 4 + (~delta).sum())

    check_published(x, z, codes, np.zeros((4, 4)), published(w=None, w_beta=(1, 4)), prior)


def test_published_model_when_a_cluster_stands_or_falls_with_one_snp():
    rng = np.random.default_rng(5)
    codes = np.repeat([0, 1], 40)
    z = rng.binomial(2, 0.4, (80, 2)).astype(float)
    x = rng.standard_normal((80, 8)) + 0.8 * z[:, [0]]
    settings = published(e=-3.0, w=1e-9, precision=0.003)
    result = check_published(x, z, codes, np.zeros((8, 8)), settings, bernoulli(1e-9))
    assert 0.1 < result.snps["pip"].iloc[0] < 0.9


@pytest.mark.parametrize("sizes", [(45, 50), (40, 45, 50)])
def test_groups_share_evidence_as_the_prior_says(sizes):
    """With one region and a tiny b, the default's three factors are one density's."""
    x, z, codes = small_problem(6, sizes, linkage=0.97)
    x = x[:, :1]
    settings = JointSettings(e=50, w=0.15, b=1e-3, transform="center", precision=0.002)
    result = fit_joint(Study(table(x), pd.Series(codes), table(z, "s")), settings)
    assert result.assessed.all()

    def evidence(k, delta):
        rows = codes == k
        centred = (z[rows] - z[rows].mean(axis=0))[:, delta]
        return exact.matrix_evidence(x[rows] - x[rows].mean(), centred, 1.0, 3.0, 1e-3)

    states = np.array(list(product(exact.subsets(3), repeat=len(sizes))))
    shared = np.where(states.all(axis=1), 0.15, np.where(states.any(axis=1), 0, 0.85))
    log_joint = np.log((shared + np.where(states, 0.15, 0.85).prod(axis=1)) / 2).sum(axis=1)
    log_joint += [sum(evidence(k, delta) for k, delta in enumerate(state)) for state in states]
    expected = np.tensordot(np.exp(log_joint - logsumexp(log_joint)), states, 1)
    np.testing.assert_allclose(result.snps["pip"], expected.ravel(), atol=0.01)


@numba.njit
def wander(grams, prior, chain, fit, gammas, flips):
    """Reach a state through many updates, as a chain does."""
    rebuild(grams, prior, chain, fit)
    for step in range(len(gammas)):
        chain.gamma[:] = gammas[step]
        follow_regions(grams, prior, chain, fit)
        for k, r in flips[step]:
            flip_snp(grams, prior, chain, fit, k, r)


@numba.njit
def snp_factor(grams, prior, chain, fit, k, r):
    return snp_log_factor(grams, prior, chain, fit, k, r)


@numba.njit
def region_factor(grams, prior, fit, j, tau, noise):
    mu = np.zeros_like(grams.x_mean)
    for k in range(len(tau)):
        mean, variance = mu_conditional(grams.people[k], prior, fit, k, j, tau[k])
        mu[k, j] = mean + np.sqrt(variance) * noise[k]
    return region_log_factor(grams, prior, fit, j, mu, tau)


@pytest.mark.parametrize("selected", [1, 3, 8, 14])
def test_each_default_bayes_factor_equals_dense_algebra(selected):
    """Eight regions are over n/4 in the smaller group only, and fourteen in both."""
    rng = np.random.default_rng(selected)
    codes = np.repeat([0, 1], [44, 28])
    z = linked_genotypes(rng, 72, 7).to_numpy(float)
    raw = equicorrelated(rng, 72, 14, 0.5) + 0.6 * z[:, [2]] + 0.4 * codes[:, None]
    settings = JointSettings(h=0.6, a=2.5, b=1.5)
    data = joint_data(Study(table(raw), pd.Series(codes), table(z, "s")), settings)
    grams, prior, x = data.grams, build_prior(data, settings), data.for_selection.x
    chain, _ = start_chains(grams, prior, snp_priors(data, settings), 0)[1]
    gammas = rng.random((30, 14)) < rng.random((30, 1))
    gammas[-2:] = [rng.permutation(14) < selected for _ in range(2)]
    flips = np.stack([rng.integers(2, size=(30, 3)), rng.integers(5, size=(30, 3))], axis=2)
    fit = new_fit(grams, prior, 7)
    wander(grams, prior, chain, fit, gammas, flips)

    for k, r in np.argwhere(~chain.delta):
        rows = codes == k
        others = z[rows][:, chain.delta[k]]
        dense = exact.robust_snp_factor(x[rows][:, chain.gamma], others, z[rows, r], settings)
        assert snp_factor(grams, prior, chain, fit, k, r) == pytest.approx(dense, abs=1e-8)

    tau = np.array([0.07, 0.4])
    nodes, weights = np.polynomial.hermite_e.hermegauss(30)
    log_weights = np.log(np.outer(weights, weights).ravel() / (2 * np.pi))
    for j in range(0, 14, 4):
        terms = [region_factor(grams, prior, fit, j, tau, pair) for pair in product(nodes, nodes)]
        dense = exact.robust_region_factor(x[:, j], z, codes, chain.delta, tau, settings)
        assert logsumexp(terms + log_weights) == pytest.approx(dense, abs=1e-5)


def test_prior_curve_equals_enumeration():
    rng = np.random.default_rng(0)
    upper = np.triu(rng.random((14, 14)) < 0.6, 1).astype(float)
    states = exact.subsets(14)
    pairs, sizes = np.einsum("gi,ij,gj->g", states, upper, states), states.sum(axis=1)
    log_prior = -4.0 * sizes + GRID[:, None] * pairs
    expected = np.exp(log_prior - logsumexp(log_prior, axis=1, keepdims=True)) @ sizes
    curve = prior_curve(sparse_network(upper + upper.T, 14), -4.0, sweeps=40_000)
    np.testing.assert_allclose(curve.sizes, expected, rtol=0.15)
    assert curve.transition == pytest.approx(GRID[np.argmax(expected > 2)], abs=0.1)
    assert prior_curve(sparse_network(None, 14), -4.0).transition is None
