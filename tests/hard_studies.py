"""Studies on which a sampler mixes badly, for tests and benchmarks."""

import numpy as np
from studies import two_groups

from neurolocus.inference import Study
from neurolocus.inference.simulate import DEMO_REGIONS, correlated_regions, linked_genotypes

CLUSTER_SNP = 39


def papers_size(seed, linkage=0.5, run=3, cluster=0.0):
    """174 x 116 x 81, with the demo's regions. `cluster` is a SNP's effect on 20 other regions."""
    rng, groups = np.random.default_rng(seed), two_groups(102, 72)
    snps = linked_genotypes(rng, len(groups), 81, linkage, run)
    x, patient = correlated_regions(rng, len(groups), 0.2, 0.4), groups == "patient"
    z = (snps - snps.mean()).to_numpy()
    for region, difference in DEMO_REGIONS.items():
        x[region] += difference * patient + np.where(patient, 0.6 * z[:, 16], 0.5 * z[:, 62])
    x.iloc[:, 40:60] += cluster * z[:, [CLUSTER_SNP]]
    return Study(x, groups, snps, atlas="aal")
