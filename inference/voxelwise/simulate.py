"""Simulated maps like fractional anisotropy, with known effects."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter

from neurolocus.inference.atlas import Volume, resample, shipped_atlas, shipped_volume
from neurolocus.inference.simulate import Simulated, linked_genotypes
from neurolocus.inference.study import Study

UNIFORM, FOCAL = ("sim002", "Temporal_Mid_L", -0.012), ("sim005", "Precentral_R", 0.05)
FOCUS_MM = 7.0


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], width: float) -> np.ndarray:
    """Unit variance; half is smoothed over `width` voxels, and half is white."""
    smooth = gaussian_filter(rng.standard_normal(shape, np.float32), width, mode="wrap")
    return (smooth / smooth.std() + rng.standard_normal(shape, np.float32)) / np.float32(2**0.5)


def simulate_maps(seed: int = 1, people: int = 80) -> Simulated:
    """4 mm maps on AAL. One SNP lowers a whole region slightly, and one raises a small focus."""
    rng, atlas = np.random.default_rng(seed), shipped_atlas("aal")
    shape, affine = (40, 48, 40), np.diag([4.0, 4, 4, 1])
    affine[:3, 3] = [-78, -112, -68]
    labels = resample(atlas.volume, shape, affine)
    brain = resample(shipped_volume("template"), shape, affine) / 255
    index = atlas.regions.set_index("name")["index"]
    points = np.moveaxis(np.indices(shape), 0, -1) * 4 + affine[:3, 3]
    distance = np.linalg.norm(points - atlas.centroids([FOCAL[1]])[0], axis=-1)
    patterns = {
        UNIFORM[0]: UNIFORM[2] * (labels == index[UNIFORM[1]]),
        FOCAL[0]: FOCAL[2] * (labels == index[FOCAL[1]]) * (distance < FOCUS_MM),
    }
    ids = pd.Index([f"sim-{number:03d}" for number in range(1, people + 1)], name="subject")
    genotypes = linked_genotypes(rng, people, 8, run=1).set_axis(ids)
    age = pd.DataFrame({"age": rng.integers(20, 61, people)}, ids)
    images = []
    for subject in ids:
        values = 0.1 + 0.45 * brain - 0.0005 * (age.at[subject, "age"] - 40)
        values += sum(genotypes.at[subject, snp] * pattern for snp, pattern in patterns.items())
        values += 0.03 * smooth_noise(rng, shape, 1.0)
        images.append(Volume((values * (brain > 0)).astype(np.float32), affine))
    alleles = pd.DataFrame({"counted": "A", "other": "G"}, genotypes.columns)
    study = Study(
        images=pd.Series(images, ids), genotypes=genotypes, confounds=age, atlas=atlas,
        alleles=alleles, simulated=True,
    )  # fmt: skip
    truth = pd.DataFrame(
        [("uniform", *UNIFORM), ("focal", *FOCAL)], columns=["kind", "snp", "region", "effect"]
    )
    return Simulated(study, truth)
