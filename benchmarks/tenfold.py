"""Studies ten times the demos' size, as folders that the commands open."""

from pathlib import Path

import numpy as np
import pandas as pd
from bed_reader import to_bed
from scipy.spatial import KDTree

from neurolocus.inference.atlas import Volume, resample, shipped_volume
from neurolocus.inference.io.images import write_image
from neurolocus.inference.simulate import linked_genotypes

import timing  # noqa: F401  (finds the tests' studies)  # isort: skip
from studies import equicorrelated, table  # isort: skip

JOINT = """[study]
features = ["features.csv"]
subjects = "subjects.csv"
group = "diagnosis"
genotypes = "genotypes.bed"
adjust = ["age", "sex", "site"]
atlas = "parcels.nii.gz"
labels = "parcels.csv"
"""
MAPS = {
    "voxelwise": 'images = "effect"\ngenotypes = "genotypes.bed"\ncovariates = ["age"]',
    "multilevel": 'effects = "effect"\nvariances = "variance"\ngroup = "diagnosis"',
}


def _write_parcels(folder: Path, rng: np.random.Generator, regions: int) -> None:
    """AAL's brain, cut around random centres. Low numbers are at the back."""
    aal = shipped_volume("aal")
    voxels, labels = np.argwhere(aal.values), np.zeros(aal.values.shape)
    centres = rng.choice(voxels, regions, replace=False)
    labels[aal.values > 0] = 1 + KDTree(centres[np.argsort(centres[:, 1])]).query(voxels)[1]
    write_image(Volume(labels, aal.affine), folder / "parcels.nii.gz")
    names = pd.DataFrame(
        {"index": range(1, regions + 1), "name": [f"r{j}" for j in range(regions)]}
    )
    names.to_csv(folder / "parcels.csv", index=False)


def write_joint(folder: Path, people: int = 2100, regions: int = 1000, snps: int = 810) -> None:
    """Fifty regions differ, from barely to clearly, and one measure in a thousand is missing."""
    folder.mkdir()
    rng, ids = np.random.default_rng(10), pd.Index([f"s{i}" for i in range(people)], name="id")
    patient, genotypes = rng.random(people) < 0.45, linked_genotypes(rng, people, snps)
    age = rng.normal(40 + 2 * patient, 10)
    x = equicorrelated(rng, people, regions, 0.3) - 0.02 * age[:, None]
    x[:, :50] += np.outer(patient, np.linspace(0.05, 0.5, 50))
    x[:, :50] += (genotypes.iloc[:, [16, 400, 700]] @ [0.2, 0.12, -0.08]).to_numpy()[:, None]
    x[rng.random(x.shape) < 0.001] = np.nan
    table(x).set_axis(ids).to_csv(folder / "features.csv", float_format="%.4f")
    subjects = {"diagnosis": np.where(patient, "patient", "control"), "age": age}
    subjects |= {"sex": rng.choice(["F", "M"], people), "site": rng.choice(list("abcdef"), people)}
    pd.DataFrame(subjects, ids).to_csv(folder / "subjects.csv")
    to_bed(folder / "genotypes.bed", genotypes.to_numpy(np.float32, copy=True), {"iid": list(ids)})
    _write_parcels(folder, rng, regions)
    (folder / "study.toml").write_text(JOINT)


def write_maps(folder: Path, people: int = 100) -> None:
    """Effect and variance maps at 2 mm, with a set-up for each of MAPS in METHOD.toml."""
    rng, shape, affine = np.random.default_rng(10), (91, 109, 91), np.diag([2.0, 2, 2, 1])
    affine[:3, 3] = (-90, -126, -72)
    brain = resample(shipped_volume("template"), shape, affine) > 0
    region = resample(shipped_volume("aal"), shape, affine) == 7
    ids, snps = [f"s{i}" for i in range(people)], linked_genotypes(rng, people, 12)
    folder.mkdir()
    for number, name in enumerate(ids):
        variance = rng.uniform(0.5, 1.5) * brain
        noise = np.sqrt(variance + brain) * rng.standard_normal(shape)
        effect = noise + region * (1.5 * (number % 2) + snps.iloc[number, 4])
        write_image(Volume(effect, affine), folder / f"{name}.nii")
        write_image(Volume(variance, affine), folder / f"{name}-variance.nii")
    table = pd.DataFrame({"id": ids, "diagnosis": np.resize(["control", "patient"], people)})
    table["effect"], table["variance"] = table["id"] + ".nii", table["id"] + "-variance.nii"
    table.assign(age=rng.normal(40, 9, people)).to_csv(folder / "subjects.csv", index=False)
    to_bed(folder / "genotypes.bed", snps.to_numpy(np.float32, copy=True), {"iid": ids})
    for method, lines in MAPS.items():
        text = f'[study]\nsubjects = "subjects.csv"\natlas = "aal"\n{lines}\n'
        (folder / f"{method}.toml").write_text(text)
