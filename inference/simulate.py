"""Simulated studies with known answers."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from neurolocus.inference.atlas import shipped_atlas
from neurolocus.inference.study import Study

# Patients minus controls, in SDs of the noise: three clear, and two that the priors decide.
DEMO_REGIONS = {
    "Rectus_L": -1.15,
    "Olfactory_L": -1.0,
    "Olfactory_R": -0.85,
    "Rectus_R": -0.55,
    "Frontal_Sup_Orb_L": -0.45,
}
# SNP: the group that it acts in, and its effect per allele on those five regions.
DEMO_SNPS = {
    "sim017": ("patient", -0.7),
    "sim044": ("patient", 0.42),
    "sim063": ("control", 0.6),
}
DEMO_SEED = 0


class Simulated(NamedTuple):
    study: Study
    truth: pd.DataFrame  # kind, name, group, effect


def linked_genotypes(
    rng: np.random.Generator, people: int, snps: int, linkage: float = 0.9, run: int = 3
) -> pd.DataFrame:
    """Genotypes in Hardy-Weinberg proportions, linked in runs of neighbouring SNPs."""
    runs = np.arange(snps) // run
    frequency = rng.uniform(0.15, 0.5, runs[-1] + 1)[runs]
    shared = rng.standard_normal((2, people, runs[-1] + 1))[:, :, runs]
    latent = linkage**0.5 * shared + (1 - linkage) ** 0.5 * rng.standard_normal(shared.shape)
    names = [f"sim{number:03d}" for number in range(1, snps + 1)]
    return pd.DataFrame((latent < ndtri(frequency)).sum(axis=0), columns=names)


def correlated_regions(
    rng: np.random.Generator, people: int, overall: float, nearby: float
) -> pd.DataFrame:
    """Unit-variance noise in AAL's regions: `overall` correlation, `nearby` at 20 mm."""
    regions = shipped_atlas("aal").regions
    centroids = regions[["x", "y", "z"]].to_numpy()
    distance = np.linalg.norm(centroids[:, None] - centroids[None], axis=2)
    correlation = overall + (1 - overall) * ((nearby - overall) / (1 - overall)) ** (distance / 20)
    noise = rng.standard_normal((people, len(regions))) @ np.linalg.cholesky(correlation).T
    return pd.DataFrame(noise, columns=regions["name"].tolist())


def simulate_demo(seed: int = DEMO_SEED) -> Simulated:
    """A study the size of the paper's: 118 controls, 92 patients, 116 regions and 81 SNPs."""
    rng = np.random.default_rng(seed)
    ids = pd.Index([f"sim-{number:03d}" for number in range(1, 211)], name="subject")
    groups = pd.Series(rng.permutation(["control"] * 118 + ["patient"] * 92), ids, name="diagnosis")
    genotypes = linked_genotypes(rng, len(ids), 81).set_axis(ids)
    features = correlated_regions(rng, len(ids), overall=0.2, nearby=0.4).set_axis(ids)
    genetic = sum(
        effect * (genotypes[snp] - genotypes[snp].mean()) * (groups == group)
        for snp, (group, effect) in DEMO_SNPS.items()
    )
    for region, difference in DEMO_REGIONS.items():
        features[region] += difference * (groups == "patient") + genetic
    letters = rng.choice(["AG", "GA", "CT", "TC", "AC", "GT"], genotypes.shape[1])
    alleles = pd.DataFrame(map(list, letters), genotypes.columns, ["counted", "other"])
    truth = pd.DataFrame(
        [("region", name, "patient", effect) for name, effect in DEMO_REGIONS.items()]
        + [("snp", name, *effect) for name, effect in DEMO_SNPS.items()],
        columns=["kind", "name", "group", "effect"],
    )
    study = Study(
        features.round(4), groups, genotypes, atlas="aal", alleles=alleles, simulated=True
    )
    return Simulated(study, truth)


def demo_study() -> Study:
    """The simulated study that the app opens on."""
    return simulate_demo().study
