"""Learn where the published model's chains have been, so that each can jump to all of it."""

import numpy as np

from neurolocus.inference.joint.kernel.arrays import Modes, no_modes
from neurolocus.inference.joint.posterior import Posterior
from neurolocus.inference.joint.summaries import flat_draws

MOST_INDICATORS, MOST_PATTERNS = 16, 128
LEAST_DOUBT = 0.02  # of p(1 - p)


def learn_modes(posterior: Posterior) -> Modes:
    """The commonest patterns of the SNP indicators in most doubt, over all the chains."""
    snps, regions = posterior.snps.pip, posterior.regions.pip
    doubt = (snps * (1 - snps)).ravel()
    doubtful = np.flatnonzero(doubt > LEAST_DOUBT)
    doubtful = doubtful[np.argsort(-doubt[doubtful], kind="stable")[:MOST_INDICATORS]]
    indicators = np.column_stack(np.unravel_index(doubtful, snps.shape)).astype(np.int64, order="C")
    included, gamma = flat_draws(posterior.included), flat_draws(posterior.gamma)
    drawn = np.zeros(len(gamma), np.int64)
    for bit, (k, snp) in enumerate(indicators):
        drawn[(included[:, k] == snp).any(axis=1)] |= 1 << bit
    patterns, counts = np.unique(drawn, return_counts=True)
    if len(patterns) < 2:
        return no_modes(len(regions))
    commonest = np.argsort(-counts, kind="stable")[:MOST_PATTERNS]
    patterns, counts = patterns[commonest], counts[commonest]
    lean = np.array([gamma[drawn == pattern].mean(axis=0) for pattern in patterns])
    return Modes(indicators, patterns, counts / counts.sum(), lean, regions * (1 - regions) > 0.005)
