"""The sampler in the paper's appendix, compiled, with everything unchanged by a step kept.

Each iteration makes one add, drop or swap proposal for the regions and one for each group's SNPs,
and a random walk on each selected mu. `woodbury` replaces the paper's subjects-by-subjects
matrices by SNPs-by-SNPs ones, which the paper does not do.
"""

import math
from typing import NamedTuple

import numba
import numpy as np

from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.settings import JointSettings

compiled = numba.njit(nogil=True, fastmath=True, error_model="numpy")
# The paper leaves these open. They suit regions of unit variance.
PSEUDO_SHAPE, PSEUDO_SCALE, WALK = 3.0, 0.2, 0.22
ONES, CROSS, SQUARES = range(3)  # 1'C^-1 1, 1'C^-1 x and x'C^-1 x


class Group(NamedTuple):
    x: np.ndarray  # regions, then a row of ones, by subjects
    z: np.ndarray  # SNPs by subjects
    zz: np.ndarray
    zx: np.ndarray
    plain: np.ndarray  # regions by the three forms, with C = I


class Priors(NamedTuple):
    e: float
    f: float
    h: float
    w: float
    a: float
    b: float
    d: float
    tau_scale: float


@compiled
def _forward(lower: np.ndarray, vector: np.ndarray) -> np.ndarray:
    solved = np.empty(len(vector))
    for i in range(len(vector)):
        total = vector[i]
        for j in range(i):
            total -= lower[i, j] * solved[j]
        solved[i] = total / lower[i, i]
    return solved


@compiled
def _factor(group: Group, snps: np.ndarray, h: float, woodbury: bool) -> np.ndarray:
    """The Cholesky factor of I + hZZ', or of I + hZ'Z, which has the same determinant."""
    matrix = h * (group.zz[snps][:, snps] if woodbury else group.z[snps].T @ group.z[snps])
    for i in range(len(matrix)):
        matrix[i, i] += 1.0
    return np.ascontiguousarray(np.linalg.cholesky(matrix))


@compiled
def _fill_forms(
    group: Group, snps: np.ndarray, lower: np.ndarray, h: float, woodbury: bool,
    regions: np.ndarray, forms: np.ndarray,
) -> None:  # fmt: skip
    ones = _forward(lower, group.zx[-1][snps] if woodbury else group.x[-1])
    for j in regions:
        white = _forward(lower, group.zx[j][snps] if woodbury else group.x[j])
        forms[j] = 0.0
        for i in range(len(white)):
            forms[j, ONES] += ones[i] ** 2
            forms[j, CROSS] += ones[i] * white[i]
            forms[j, SQUARES] += white[i] ** 2
        for form in range(3 * woodbury):
            forms[j, form] = group.plain[j, form] - h * forms[j, form]


@compiled
def _evidence(squares: float, people: int, a: float, b: float) -> float:
    constant = a * math.log(b) - math.lgamma(a) + math.lgamma(a + people / 2)
    return constant - (a + people / 2) * math.log(b + squares / 2)


@compiled
def _likelihood(forms: np.ndarray, mu: float, people: int, priors: Priors) -> float:
    squares = forms[SQUARES] - 2 * mu * forms[CROSS] + mu**2 * forms[ONES]
    return _evidence(squares, people, priors.a, priors.b)


@compiled
def _t_density(squares: float, count: int, shape: float, scale: float) -> float:
    return _evidence(squares, count, shape, scale) - count / 2 * math.log(2 * math.pi)


@compiled
def _flips(state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One indicator, or two with opposite values."""
    if rng.random() < 0.5:
        return np.array([int(rng.random() * len(state))])
    inside, outside = np.flatnonzero(state), np.flatnonzero(~state)
    if not (len(inside) and len(outside)):
        return inside[:0]
    return np.array([side[int(rng.random() * len(side))] for side in (inside, outside)])


@compiled
def _run(
    groups: tuple[Group, ...], null: np.ndarray, network: np.ndarray, priors: Priors,
    woodbury: bool, rng: np.random.Generator, gamma: np.ndarray, delta: np.ndarray,
    iterations: int, visits: np.ndarray,
) -> None:  # fmt: skip
    count, h, shape = len(groups), priors.h, priors.d / 2
    mu, forms = np.zeros((count, len(gamma))), np.zeros((count, len(gamma), 3))
    new_forms, selected = forms[0].copy(), np.flatnonzero(gamma)
    snps = [np.flatnonzero(delta[k]) for k in range(count)]
    factors = [_factor(groups[k], snps[k], h, woodbury) for k in range(count)]
    half_log_det = np.array([np.log(np.diag(factor)).sum() for factor in factors])
    for k in range(count):
        _fill_forms(groups[k], snps[k], factors[k], h, woodbury, selected, forms[k])
    for step in range(iterations * len(visits)):
        flips, gain = _flips(gamma, rng), 0.0
        for j in flips:
            was_in, gamma[j] = gamma[j], False
            term = priors.e + priors.f * network[j][gamma].sum() - null[j]
            for k in range(count):
                if not was_in:
                    variance = PSEUDO_SCALE / rng.standard_gamma(PSEUDO_SHAPE)
                    mu[k, j] = math.sqrt(variance) * rng.standard_normal()
                    _fill_forms(groups[k], snps[k], factors[k], h, woodbury, flips[-1:], forms[k])
                others, own = (mu[k][gamma] ** 2).sum(), mu[k, j] ** 2
                term += _likelihood(forms[k, j], mu[k, j], groups[k].x.shape[1], priors)
                term += _t_density(others + own, gamma.sum() + 1, shape, priors.tau_scale)
                term -= _t_density(others, gamma.sum(), shape, priors.tau_scale)
                term -= half_log_det[k] + _t_density(own, 1, PSEUDO_SHAPE, PSEUDO_SCALE)
            gamma[j] = not was_in
            gain += -term if was_in else term
        if math.log(rng.random()) >= gain:
            gamma[flips] = ~gamma[flips]
        selected = np.flatnonzero(gamma)

        for k in range(count):
            group, people, flips = groups[k], groups[k].x.shape[1], _flips(delta[k], rng)
            proposed = delta[k].copy()
            proposed[flips] = ~proposed[flips]
            new_snps = np.flatnonzero(proposed)
            factor = _factor(group, new_snps, h, woodbury)
            _fill_forms(group, new_snps, factor, h, woodbury, selected, new_forms)
            new_half = np.log(np.diag(factor)).sum()
            gain = (len(new_snps) - len(snps[k])) * math.log(priors.w / (1 - priors.w))
            for j in selected:
                gain += _likelihood(new_forms[j], mu[k, j], people, priors) - new_half
                gain -= _likelihood(forms[k, j], mu[k, j], people, priors) - half_log_det[k]
            if math.log(rng.random()) < gain:
                delta[k], forms[k], half_log_det[k] = proposed, new_forms, new_half
                snps[k], factors[k] = new_snps, factor

            squares = (mu[k][selected] ** 2).sum()
            for j in selected:
                new = mu[k, j] + WALK * rng.standard_normal()
                new_squares = squares + new**2 - mu[k, j] ** 2
                gain = _likelihood(forms[k, j], new, people, priors)
                gain -= _likelihood(forms[k, j], mu[k, j], people, priors)
                ratio = (2 * priors.tau_scale + new_squares) / (2 * priors.tau_scale + squares)
                if math.log(rng.random()) < gain - (shape + len(selected) / 2) * math.log(ratio):
                    mu[k, j], squares = new, new_squares
            for r in snps[k]:
                visits[step // iterations, len(gamma) + k * delta.shape[1] + r] += 1 / iterations
        for j in selected:
            visits[step // iterations, j] += 1 / iterations


def appendix_chain(
    data: JointData,
    settings: JointSettings,
    woodbury: bool,
    iterations: int,
    batches: int,
    seed: int,
) -> np.ndarray:
    """Each batch's share of visits to each region, then to each group's SNPs."""
    (x, z), groups, rng = data.for_selection, [], np.random.default_rng(seed)
    for k in range(len(data.study.levels)):
        own_x = np.vstack([x[data.codes == k].T, np.ones(data.study.group_sizes[k])]).copy()
        own_z = z[data.codes == k].T.copy()
        plain = np.array([[len(row), row.sum(), row @ row] for row in own_x])
        groups.append(Group(own_x, own_z, own_z @ own_z.T, own_x @ own_z.T, plain))
    s = settings
    priors = Priors(*map(float, (s.e, s.f, s.h, s.common_w(z.shape[1]), s.a, s.b, s.d, s.h1 * s.c)))
    null = np.array([_evidence(column @ column, len(x), priors.a, priors.b) for column in x.T])
    gamma = rng.permutation(x.shape[1]) < 10
    delta = np.array([rng.permutation(z.shape[1]) < 5 for _ in groups])
    visits = np.zeros((batches, gamma.size + delta.size))
    _run(tuple(groups), null, data.network, priors, woodbury, rng, gamma, delta, iterations, visits)
    return visits
