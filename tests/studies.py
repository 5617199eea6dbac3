"""Simulated studies for tests and benchmarks."""

import nibabel
import numpy as np
import pandas as pd

from neurolocus.inference import Study
from neurolocus.inference.simulate import linked_genotypes

PAPER_REGIONS = ["r0", "r1", "r2", "r3"]


def table(values, prefix="r"):
    return pd.DataFrame(values, columns=[f"{prefix}{j}" for j in range(np.shape(values)[1])])


def two_groups(controls, patients):
    return pd.Series(["control"] * controls + ["patient"] * patients)


def equicorrelated(rng, people, regions, correlation):
    shared = correlation**0.5 * rng.standard_normal((people, 1))
    return shared + (1 - correlation) ** 0.5 * rng.standard_normal((people, regions))


def paper_study(rng):
    """Section 4.1 of the paper."""
    groups = two_groups(150, 50)
    snps = linked_genotypes(rng, 200, 50, linkage=0.7)
    means = np.where(groups == "control", 0.8, -0.8) + 0.8 * snps.iloc[:, [10, 30]].sum(axis=1)
    relevant = means.to_numpy()[:, None] + equicorrelated(rng, 200, 4, 0.5)
    return Study(table(np.hstack([relevant, equicorrelated(rng, 200, 100, 0.1)])), groups, snps)


def paper_simulation(seed):
    """Split into 100 for training and 100 for validation."""
    rng = np.random.default_rng(seed)
    study, order = paper_study(rng), rng.permutation(200)
    return study.subset(order[:100]), study.subset(order[100:])


def found(frame, name):
    return set(frame.loc[frame["selected"], name])


def averaged(name, one_study, studies=100):
    """The mean of each figure over seeded studies, printed for the docs."""
    means = pd.DataFrame([one_study(np.random.default_rng(seed)) for seed in range(studies)]).mean()
    print(f"\n{name}:", ", ".join(f"{key} {value:.3f}" for key, value in means.items()))
    return means


def left_phantom():
    """3 mm voxels in MNI space: 5 left of the midline, 1 right of it."""
    affine = np.diag([3.0, 3, 3, 1])
    affine[:3, 3] = [-79.5, -112, -70]
    values = np.ones((54, 66, 54), np.float32)
    values[:27] = 5
    return nibabel.Nifti1Image(values, affine)


def reoriented(image, order, signs):
    return image.as_reoriented(np.column_stack([order, signs]))


def abide_options(reference):
    """All but --id and --case."""
    folder = reference / "abide"
    sides = "".join(f"--features {folder}/{side}.aparc_table_volume.tsv " for side in ("lh", "rh"))
    subjects = f"--subjects {folder}/Phenotypic_V1_0b_preprocessed1.csv"
    return f"{sides} {subjects} --group DX_GROUP --atlas desikan"
