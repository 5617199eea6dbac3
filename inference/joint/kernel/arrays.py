"""What the sampler reads and writes. Shapes use K groups, p regions, R SNPs and B blocks."""

from typing import NamedTuple

import numpy as np

SWEEPS_PER_BATCH = 32
SWEEPS_PER_DRAW = 4
DRAWS_PER_BATCH = SWEEPS_PER_BATCH // SWEEPS_PER_DRAW


class PackedSnps(NamedTuple):
    """A large panel's counts g. Z'Z is share * g'g - removed'removed + restored'restored."""

    words: np.ndarray  # empty when Z is held dense
    row: np.ndarray  # R; each SNP's row of words
    masks: np.ndarray  # K, words
    fill: np.ndarray  # R; what a missing call counts in g
    share: float
    removed: np.ndarray  # K, R, axes; g along the axes that centring and confounds change
    restored: np.ndarray  # K, R, axes; Z along them


class Grams(NamedTuple):
    """The data. Products are of values centred within their group."""

    people: np.ndarray  # K; less what confounds take
    x_mean: np.ndarray  # K, p
    x_spread: np.ndarray  # K, p
    xx: np.ndarray  # K, p, p; empty without genotypes
    z_mean: np.ndarray  # K, R
    z_spread: np.ndarray  # K, R
    zx: np.ndarray  # K, R, p
    z: np.ndarray  # R, n with subjects in group order; Z'Z is never formed
    packed: PackedSnps  # in place of z
    group_start: np.ndarray  # K + 1


class Network(NamedTuple):
    """The prior's weights, as a compressed sparse row matrix."""

    start: np.ndarray
    neighbour: np.ndarray
    weight: np.ndarray


class Modes(NamedTuple):
    """States that chains have visited, as patterns of a few SNP indicators."""

    indicators: np.ndarray  # a group and a SNP for each bit of a pattern
    patterns: np.ndarray
    share: np.ndarray  # of the visits, by pattern
    lean: np.ndarray  # patterns, p; each region's mean there
    free: np.ndarray  # p; the regions in doubt


class Prior(NamedTuple):
    robust: bool
    e: float
    f: float
    h: float
    a: float
    b: float
    tau_shape: float
    tau_scale: float
    w_alpha: float  # 0 when w is fixed
    w_beta: float
    gamma_constant: float  # the normalising constants of a region's Bayes factor
    network: Network
    assessed: np.ndarray  # K, R
    assessed_in: np.ndarray  # K + 1; how many SNPs are assessed in no group, in one, and so on
    block_start: np.ndarray  # B + 1, into block_snps
    block_snps: np.ndarray  # R
    block_of: np.ndarray  # R; rivals move as one block, which leaves others empty
    reported_block: np.ndarray  # R; before that
    jump_cdf: np.ndarray  # R; which SNP the published model's jump flips
    modes: Modes  # where else it jumps to


class Chain(NamedTuple):
    """All that a chain carries from one batch to the next."""

    gamma: np.ndarray  # p
    delta: np.ndarray  # K, R
    mu: np.ndarray  # K, p; meaningful where gamma is set
    tau: np.ndarray  # K
    w: np.ndarray  # R
    region_rate: np.ndarray  # p; running mean probability, which sets how often it is visited
    block_rate: np.ndarray  # B
    batches: np.ndarray  # 1


class Inverse(NamedTuple):
    """Per group, the inverse of a symmetric matrix over a changing set of members."""

    size: np.ndarray  # K
    members: np.ndarray  # K, capacity
    matrix: np.ndarray  # K, capacity, capacity


class Fit(NamedTuple):
    """Each group's ridge regression of every region on its included SNPs.

    With C = I + hZZ', (x - mu)'C^-1(x - mu) = spread + (centre - mu)^2 / centre_variance.
    """

    snps: Inverse  # of Z'Z + I/h
    slopes: np.ndarray  # K, capacity, p
    centre: np.ndarray  # K, p
    spread: np.ndarray  # K, p
    centre_variance: np.ndarray  # K
    log_det: np.ndarray  # K; log|C|
    active: np.ndarray  # K, B; included SNPs per block
    selected: np.ndarray  # p + 1; the selected regions, with their number last
    scatter: Inverse  # of 2bI + X'C^-1 X over the selected regions; empty when left out
    mean_scatter: np.ndarray  # K; the same for the selected regions' mean
    memo: np.ndarray  # entries of Z'Z already computed, which chains on threads share
    cross: np.ndarray  # scratch from here on
    solved: np.ndarray
    covariance: np.ndarray


class Scratch(NamedTuple):
    region_order: np.ndarray  # p
    block_order: np.ndarray  # B
    block_place: np.ndarray  # B; where each block is in that order
    lucky: np.ndarray  # K, B in that order; the sweep at which the block's coin next succeeds
    due: np.ndarray  # K, B in that order; the sweep of its next visit
    log_factor: np.ndarray  # largest block, K
    log_odds: np.ndarray  # largest block, 3
    flips: np.ndarray  # the groups and SNPs that a jump flips
    free: np.ndarray  # p; the regions that it may change
    scope: np.ndarray  # p; a list of those and of the other selected regions
    start: np.ndarray  # 2, p; their leans before the fit, on its old side and its new
    lean: np.ndarray  # p
    gamma: np.ndarray  # p
    mu: np.ndarray  # K, p
    tau: np.ndarray  # K
    tau_scale: np.ndarray  # K


class Record(NamedTuple):
    """Mean conditional probabilities per batch, then thinned draws."""

    regions: np.ndarray  # batches, p
    snps: np.ndarray  # batches, K, R
    blocks: np.ndarray  # batches, K, B
    gamma: np.ndarray  # draws, p
    included: np.ndarray  # draws, K, capacity; the SNPs in the model, padded with -1
    tau: np.ndarray  # draws, K
    log_density: np.ndarray  # draws


def no_modes(regions: int) -> Modes:
    patterns, lean = np.empty(0, np.int64), np.empty((0, regions))
    return Modes(np.empty((0, 2), np.int64), patterns, np.empty(0), lean, np.zeros(regions, bool))


def _inverse(groups: int, capacity: int) -> Inverse:
    return Inverse(
        np.zeros(groups, np.int64),
        np.empty((groups, capacity), np.int64),
        np.empty((groups, capacity, capacity)),
    )


def new_memo(grams: Grams, most: int = 1 << 23) -> np.ndarray:
    """Larger with more subjects, for whom an entry costs more to compute again."""
    groups, snps, _ = grams.zx.shape
    worthwhile = max(1 << 16, int(grams.people.sum()) * snps // 64)
    return np.zeros((1 << (min(most, worthwhile, 2 * groups * snps**2) - 1).bit_length(), 2), int)


def new_fit(grams: Grams, prior: Prior, capacity: int, memo: np.ndarray | None = None) -> Fit:
    groups, _, regions = grams.zx.shape
    return Fit(
        snps=_inverse(groups, capacity),
        slopes=np.empty((groups, capacity, regions)),
        centre=np.empty((groups, regions)),
        spread=np.empty((groups, regions)),
        centre_variance=np.empty(groups),
        log_det=np.empty(groups),
        active=np.empty((groups, len(prior.block_start) - 1), np.int64),
        selected=np.zeros(regions + 1, np.int64),
        scatter=_inverse(groups, min(grams.xx.shape[1], int(grams.people.max() / 4))),
        mean_scatter=np.ones(groups),
        memo=new_memo(grams, 1 << 18) if memo is None else memo,
        cross=np.empty(max(capacity, regions)),
        solved=np.empty(max(capacity, regions)),
        covariance=np.empty(regions),
    )


def new_scratch(grams: Grams, prior: Prior) -> Scratch:
    groups, regions = grams.x_mean.shape
    sizes = np.diff(prior.block_start)
    return Scratch(
        region_order=np.empty(regions, np.int64),
        block_order=np.empty(len(sizes), np.int64),
        block_place=np.empty(len(sizes), np.int64),
        lucky=np.empty((groups, len(sizes)), np.int8),
        due=np.empty((groups, len(sizes)), np.int8),
        log_factor=np.empty((sizes.max(initial=0), groups)),
        log_odds=np.empty((sizes.max(initial=0), 3)),
        flips=np.empty((max(groups, len(prior.modes.indicators)) + 1, 2), np.int64),
        free=np.empty(regions, bool),
        scope=np.empty(regions, np.int64),
        start=np.empty((2, regions)),
        lean=np.empty(regions),
        gamma=np.empty(regions, bool),
        mu=np.empty((groups, regions)),
        tau=np.empty(groups),
        tau_scale=np.empty(groups),
    )


def new_record(grams: Grams, prior: Prior, batches: int, capacity: int) -> Record:
    groups, snps, regions = grams.zx.shape
    draws = batches * DRAWS_PER_BATCH
    return Record(
        regions=np.zeros((batches, regions)),
        snps=np.zeros((batches, groups, snps)),
        blocks=np.zeros((batches, groups, len(prior.block_start) - 1)),
        gamma=np.empty((draws, regions), bool),
        included=np.full((draws, groups, capacity), -1, np.int32),
        tau=np.empty((draws, groups)),
        log_density=np.empty(draws),
    )
