"""Time the multilevel analysis beside PyMARE and nilearn."""

import statistics
import tempfile
import warnings
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from nilearn.glm.first_level import FirstLevelModel
from pymare.estimators import VarianceBasedLikelihoodEstimator
from timing import neurolocus, report, seconds

from neurolocus.inference import BoldRun, EffectMap, MultilevelSettings, Study, fit_multilevel
from neurolocus.inference.atlas import Volume, resample, shipped_volume

VOXELS, SUBJECTS, CHUNK = 230_000, 30, 2000


def group_level() -> None:
    rng = np.random.default_rng(0)
    v = rng.lognormal(0, 0.7, (SUBJECTS, VOXELS))
    y = np.sqrt(v + v.mean()) * rng.standard_normal(v.shape)
    maps = pd.Series([
        EffectMap(*(Volume(values.reshape(50, 46, 100), np.eye(4)) for values in pair))
        for pair in zip(y, v, strict=True)
    ])  # fmt: skip

    def pymare() -> None:
        for start in range(0, VOXELS, CHUNK):
            part = slice(start, start + CHUNK)
            VarianceBasedLikelihoodEstimator("REML").fit(
                y[:, part], v[:, part], np.ones((SUBJECTS, 1))
            )

    def ours(
        name: str, estimator: str = "full", target: float | None = None, **more: object
    ) -> float:
        study, settings = Study(images=maps, **more), MultilevelSettings(estimator=estimator)
        return report(name, seconds(lambda: fit_multilevel(study, settings), 4)[1:], target)

    full = ours("Group level, 230,000 voxels, 30 subjects", target=1)
    em = ours("  by EM", "em")
    ours("  with three covariates", covariates=pd.DataFrame(rng.standard_normal((SUBJECTS, 3))))
    ours("  as two groups", groups=pd.Series(["control", "patient"] * (SUBJECTS // 2)))
    theirs = report("  PyMARE's REML, in chunks of 2,000 voxels", seconds(pymare, 1))
    print(f"  {theirs / full:.1f} times as fast (target 4); EM {theirs / em:.1f} times")


def one_run(folder: Path, mm: float, scans: int) -> None:
    rng, affine = np.random.default_rng(0), np.diag([mm, mm, mm, 1])
    affine[:3, 3] = (-90, -126, -72)
    shape = tuple(int(size / mm) for size in (182, 218, 182))
    brain = resample(shipped_volume("template"), shape, affine) > 0
    values = np.zeros((*shape, scans), np.int16, order="F")
    values[brain] = 1000 + 10 * rng.standard_normal((brain.sum(), scans), np.float32)
    image, path = nibabel.Nifti1Image(values, affine), folder / "run.nii.gz"
    image.to_filename(path)
    mask = nibabel.Nifti1Image(brain.astype(np.uint8), affine)
    events = pd.DataFrame({"onset": np.arange(10, 2 * scans - 20, 12.0), "duration": 4.0})
    events["trial_type"] = np.resize(["a", "b"], len(events))
    motion = pd.DataFrame(rng.standard_normal((scans, 6)), columns=list("uvwxyz"))
    settings = MultilevelSettings(contrast="a - b", estimator="sequential")
    for where, bold in (("in memory", image), ("from a .nii.gz", path)):
        study = Study(
            images=pd.Series([BoldRun(bold, events, motion, 2.0, mask=mask)]), atlas="aal"
        )
        model = FirstLevelModel(2.0, hrf_model="spm", high_pass=1 / 128, mask_img=mask)

        def nilearn(model: FirstLevelModel = model, bold: object = bold) -> None:
            model.fit(bold, events, motion).compute_contrast("a - b", output_type="all")

        name = f"One run, {brain.sum():,} voxels by {scans} scans, {where}"
        ours = report(name, seconds(lambda study=study: fit_multilevel(study, settings), 3))
        theirs = statistics.median(seconds(nilearn, 3))
        print(f"  {theirs / ours:.1f} times as fast as nilearn's {theirs:.2f} s (target 2)")


def main() -> None:
    warnings.simplefilter("ignore")
    group_level()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        one_run(folder, 4, 120)
        one_run(folder, 2, 200)
        neurolocus("demo", folder, "--kind", "multilevel")
        command = (
            "multilevel",
            "--config",
            folder / "study.toml",
            "--out",
            folder / "out",
            "--overwrite",
        )
        report("`multilevel` on the demo's 40 runs", seconds(lambda: neurolocus(*command), 3))


if __name__ == "__main__":
    main()
