"""A simulated fMRI study with known answers."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from scipy.special import gammainc

from neurolocus.inference.atlas import Volume, resample, shipped_atlas, shipped_volume
from neurolocus.inference.multilevel.settings import MultilevelSettings
from neurolocus.inference.multilevel.sources import BoldRun
from neurolocus.inference.simulate import Simulated, linked_genotypes
from neurolocus.inference.study import Study

SETTINGS = MultilevelSettings(contrast="task - rest")
# Task minus rest, in percent: what everyone has, and what patients have besides.
SHARED = {"Precentral_L": 0.8, "Supp_Motor_Area_L": 0.6, "Calcarine_R": 0.5}
IN_PATIENTS = {"Frontal_Mid_L": -0.9, "Frontal_Inf_Tri_L": -0.8, "Cingulum_Ant_L": 0.7}
SNP, PER_ALLELE = "sim005", -0.45  # on those regions, in patients
TR, SCANS, BLOCK, RHO = 3.0, 48, 15.0, 0.3
SHAPE, VOXEL_MM, CORNER = (31, 37, 31), 5.0, (-75, -108, -68)


def _response(times: np.ndarray, onsets: np.ndarray) -> np.ndarray:
    """Blocks under SPM's double gamma, written out so that the fit is checked against it."""
    since = times[:, None] - onsets
    started, ended = (
        gammainc(6, t.clip(0)) - gammainc(16, t.clip(0)) / 6 for t in (since, since - BLOCK)
    )
    return (started - ended).sum(axis=1) * 1.2


def simulate_runs(seed: int = 0, people: int = 40) -> Simulated:
    """One run each of task and rest blocks, on a 5 mm grid, in controls and patients."""
    rng, atlas = np.random.default_rng(seed), shipped_atlas("aal")
    affine = np.diag([VOXEL_MM] * 3 + [1.0])
    affine[:3, 3] = CORNER
    labels = resample(atlas.volume, SHAPE, affine)
    brain = (labels > 0) | (resample(shipped_volume("template"), SHAPE, affine) > 100)
    index = atlas.regions.set_index("name")["index"]
    shapes = {name: (labels == index[name])[brain] for name in SHARED | IN_PATIENTS}
    ids = pd.Index([f"sub-{number:02d}" for number in range(1, people + 1)], name="participant_id")
    groups = pd.Series(np.resize(["control", "patient"], people), ids, name="diagnosis")
    genotypes = linked_genotypes(rng, people, 12, run=1).set_axis(ids)
    genotypes[SNP] = rng.permutation(np.resize([0, 1, 1, 2, 0], people))
    times, runs = TR * np.arange(SCANS), []
    for subject, group in groups.items():
        smooth = gaussian_filter(rng.standard_normal(SHAPE), 1.2)[brain]
        effect = 0.3 * smooth / smooth.std()
        for name, size in SHARED.items():
            effect += shapes[name] * (size + 0.15 * rng.standard_normal())
        genetic = PER_ALLELE * (genotypes.at[subject, SNP] - genotypes[SNP].mean())
        for name, size in IN_PATIENTS.items():
            effect += shapes[name] * (0.5 + (group == "patient") * (size + genetic))
        events = pd.DataFrame({"onset": 6.0 + 22.5 * np.arange(6), "duration": BLOCK})
        events["trial_type"] = np.roll(["task", "rest"] * 3, rng.integers(2))
        series = rng.standard_normal((SCANS, brain.sum()), np.float32) * np.float32(
            rng.uniform(0.4, 0.9)
        )
        for scan in range(1, SCANS):
            series[scan] += RHO * series[scan - 1]
        response = _response(times, events["onset"][events["trial_type"] == "task"].to_numpy())
        series += np.outer(response.astype(np.float32), effect.astype(np.float32))
        values = np.zeros((SCANS, brain.size), np.int16)
        values[:, brain.ravel()] = np.rint(1000 + 10 * series)
        bold = Volume(np.moveaxis(values.reshape(SCANS, *SHAPE), 0, -1), affine)
        runs.append(BoldRun(bold, events, tr=TR))
    alleles = pd.DataFrame({"counted": "A", "other": "G"}, genotypes.columns)
    study = Study(
        None, groups, genotypes, images=pd.Series(runs, ids), atlas=atlas, alleles=alleles,
        simulated=True,
    )  # fmt: skip
    truth = [("region", name, "all", size) for name, size in SHARED.items()]
    truth += [("region", name, "patient", size) for name, size in IN_PATIENTS.items()]
    truth += [("snp", SNP, "patient", PER_ALLELE)]
    return Simulated(study, pd.DataFrame(truth, columns=["kind", "name", "group", "effect"]))
