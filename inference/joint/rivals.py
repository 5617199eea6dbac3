"""Join blocks whose SNPs compete for one signal, so that one of the published model's moves
can choose among them.

With many subjects, two SNPs too loosely linked to share a block can each explain an effect, and
a chain could only pass between them through the unlikely states of both or neither.
"""

import numpy as np

from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.posterior import Posterior

LEAST_PIP, MOST_LEADS = 0.1, 20
LEAST_R2, LEAST_STRENGTH = 0.2, 0.5  # of a rival, beside its lead
REACH, MOST_RIVALS = 128, 8  # places in the file, and SNPs


def _rivals(data: JointData, lead: int, regions: np.ndarray) -> np.ndarray:
    grams = data.grams
    near = np.arange(max(lead - REACH, 0), min(lead + REACH + 1, len(data.block_of)))
    zx, spread = grams.zx[:, near[:, None], regions], grams.x_spread[:, None, regions]
    explained = (zx**2 / spread.clip(1e-99)).sum(axis=2) / grams.z_spread[:, near].clip(1e-99)
    strength = grams.people @ explained
    strong = strength >= LEAST_STRENGTH * strength[lead - near[0]]
    near = near[np.argsort(-strength, kind="stable")[: strong.sum()]]
    near = near[data.block_of[near] != data.block_of[lead]]
    z, own = data.z[:, near], data.z[:, lead]
    return near[(own @ z) ** 2 >= LEAST_R2 * (own @ own) * (z**2).sum(axis=0)][:MOST_RIVALS]


def joined_blocks(data: JointData, posterior: Posterior) -> np.ndarray:
    """For each SNP, the likeliest block among those that it now moves with."""
    pip, block_of = posterior.snps.pip.max(axis=0), data.block_of
    regions = np.flatnonzero(posterior.regions.pip > LEAST_PIP)
    leads = np.argsort(-pip, kind="stable")[: min(MOST_LEADS, np.sum(pip > LEAST_PIP))]
    host = np.arange(posterior.blocks.error.shape[1])
    settled: set[int] = set()
    for lead in leads.tolist() if len(regions) else ():
        if block_of[lead] not in settled:
            guests = set(block_of[_rivals(data, lead, regions)]) - settled
            host[list(guests)] = block_of[lead]
            settled |= {block_of[lead], *guests}
    return host[block_of]
