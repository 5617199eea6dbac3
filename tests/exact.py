"""The model's formulas with dense n x n matrices. Nothing here comes from the package."""

from itertools import product

import numpy as np
from scipy import stats
from scipy.special import gammaln, logsumexp


def subsets(size):
    return np.array(list(product([False, True], repeat=size)))


def covariance(z, h):
    return np.eye(len(z)) + h * z @ z.T


def log_likelihood(residuals, c, a, b):
    """One value per row of `residuals`."""
    n = len(c)
    form = np.einsum("...i,ij,...j->...", residuals, np.linalg.inv(c), residuals)
    constant = -n / 2 * np.log(2 * np.pi) + a * np.log(b) - gammaln(a) + gammaln(a + n / 2)
    return constant - np.linalg.slogdet(c)[1] / 2 - (a + n / 2) * np.log(b + form / 2)


def over_mu(x, c, s, taus):
    """log p(x | tau) for each tau, by quadrature over mu."""
    mu = np.linspace(-6, 6, 1201)
    terms = log_likelihood(x - mu[:, None], c, s.a, s.b)
    prior = stats.norm.logpdf(mu, 0, np.sqrt(taus)[:, None])
    return logsumexp(terms + prior, axis=1) + np.log(mu[1] - mu[0])


def published_posterior(x, z, codes, network, s, delta_prior):
    """Region and SNP probabilities. `delta_prior` takes a groups-by-SNPs indicator matrix."""
    x, z = x - x.mean(axis=0), z - z.mean(axis=0)
    gammas, deltas = subsets(x.shape[1]), subsets(z.shape[1])
    taus = np.geomspace(2e-3, 300, 90)
    tau_weight = stats.invgamma.logpdf(taus, s.d / 2, scale=s.h1 * s.c) + np.log(taus)
    tau_weight -= logsumexp(tau_weight)
    by_group = []
    for k in np.unique(codes):
        rows = codes == k
        terms = np.array([
            [over_mu(column, covariance(z[rows][:, delta], s.h), s, taus) for column in x[rows].T]
            for delta in deltas
        ])  # fmt: skip
        by_group.append(logsumexp(np.einsum("gj,djt->dgt", gammas, terms) + tau_weight, axis=2))
    null = log_likelihood(x.T, np.eye(len(x)), s.a, s.b)
    pairs = np.einsum("gi,ij,gj->g", gammas, np.triu(network, 1), gammas)
    base = s.e * gammas.sum(axis=1) + s.f * pairs + ~gammas @ null
    choices = np.array(list(product(range(len(deltas)), repeat=len(by_group))))
    log_joint = np.array(
        [
            base
            + sum(t[d] for t, d in zip(by_group, choice, strict=True))
            + delta_prior(deltas[choice])
            for choice in choices
        ]
    )
    joint = np.exp(log_joint - logsumexp(log_joint))
    return joint.sum(axis=0) @ gammas, joint.sum(axis=1), deltas[choices]


def matrix_evidence(x, z, h, a, b):
    n, q = x.shape
    c = covariance(z, h)
    scatter = 2 * b * np.eye(q) + x.T @ np.linalg.solve(c, x)
    return (
        -q / 2 * np.linalg.slogdet(c)[1] - (2 * a + q + n - 2) / 2 * np.linalg.slogdet(scatter)[1]
    )


def robust_snp_factor(x, others, snp, s):
    """The log Bayes factor for `snp` in one group, whose selected regions are `x`."""
    x, others = x - x.mean(axis=0), others - others.mean(axis=0)
    both = np.column_stack([others, snp - snp.mean()])

    def factor(y, b):
        return matrix_evidence(y, both, s.h, s.a, b) - matrix_evidence(y, others, s.h, s.a, b)

    mean = x.mean(axis=1, keepdims=True)
    n, q = x.shape
    parts = [
        factor(mean, s.b * mean.var(ddof=1)),
        logsumexp([factor(x[:, [j]], s.b) for j in range(q)]) - np.log(q),
    ]
    if q <= n / 4:
        parts.append(factor(x, s.b))
    return logsumexp(parts) - np.log(len(parts))


def robust_region_factor(x, z, codes, delta, tau, s):
    """The log Bayes factor that the groups differ in the centred region `x`."""
    z = z - z.mean(axis=0)
    whole, differ = np.zeros((len(x), len(x))), 0.0
    for k in np.unique(codes):
        rows = codes == k
        c = covariance(z[rows][:, delta[k]], s.h)
        whole[np.ix_(rows, rows)] = c
        differ += over_mu(x[rows], c, s, tau[[k]])[0]
    return differ - log_likelihood(x, whole, s.a, s.b)
