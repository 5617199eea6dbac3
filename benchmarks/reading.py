"""Time extraction beside nilearn, and reading a few SNPs from a large bed file."""

import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
from nilearn.maskers import NiftiLabelsMasker
from timing import compare, neurolocus, python, report, seconds

from neurolocus.assets import ASSETS
from neurolocus.inference import extract_regions

NILEARN = """
import sys, pandas
from nilearn.maskers import NiftiLabelsMasker
table = pandas.read_csv(sys.argv[1])
masker = NiftiLabelsMasker(sys.argv[2], strategy="median", standardize=None)
pandas.DataFrame(masker.fit_transform(list(table["map"]))).to_csv(sys.argv[3])
"""
READ_BED = """
import sys
from neurolocus.inference.io.genotypes import read_genotypes
from neurolocus.inference.io.variants import SnpChoice
names = [f"rs{number * 12_000}" for number in range(81)]
assert read_genotypes(sys.argv[1], SnpChoice.parse(names)).dosages.shape == (1000, 81)
"""


def time_extraction(folder: Path, shape: tuple[int, int, int], mm: float, suffix: str) -> None:
    rng, affine = np.random.default_rng(0), np.diag([-mm, mm, mm, 1])
    affine[:3, 3] = [78, -112, -50]
    paths = [folder / f"{number}{suffix}" for number in range(210)]
    for path in paths:
        nibabel.Nifti1Image(rng.standard_normal(shape, np.float32), affine).to_filename(path)
    subjects, out = folder / "subjects.csv", folder / "out.csv"
    subjects.write_text("id,map\n" + "".join(f"{path.stem},{path}\n" for path in paths))
    command = ("extract", "--subjects", subjects, "--images", "map", "--atlas", "aal", "--out", out)
    name = f"210 maps at {mm:g} mm, {suffix}"
    ours = report(f"extract, {name}", seconds(lambda: neurolocus(*command, "--overwrite"), 3))
    peer = ("-c", NILEARN, subjects, ASSETS / "atlases" / "aal.nii.gz", out)
    theirs = report(f"nilearn, {name}", seconds(lambda: python(*peer), 1))
    compare("as whole commands, ours is faster by", theirs / ours, at_least=4)
    masker = NiftiLabelsMasker(peer[3], strategy="median", standardize=None)
    ours = report("  without imports", seconds(lambda: extract_regions(pd.Series(paths), "aal"), 3))
    theirs = report("  nilearn without imports", seconds(lambda: masker.fit_transform(paths), 1))
    compare("ours is faster by", theirs / ours, at_least=10)


def time_bed(folder: Path, people: int = 1000, snps: int = 1_000_000) -> None:
    (folder / "big.fam").write_text("".join(f"f s{i} 0 0 0 -9\n" for i in range(people)))
    lines = (f"{1 + i // 50_000}\trs{i}\t0\t{100 * i}\tA\tG\n" for i in range(snps))
    (folder / "big.bim").write_text("".join(lines))
    calls = np.random.default_rng(0).bytes(people // 4 * snps)
    (folder / "big.bed").write_bytes(b"\x6c\x1b\x01" + calls)
    times = seconds(lambda: python("-c", READ_BED, folder / "big.bed"), 3)
    report("81 of a million SNPs, with imports", times, 2)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        time_extraction(Path(name), (53, 63, 46), 3.0, ".nii")
        time_extraction(Path(name), (79, 95, 69), 2.0, ".nii.gz")
        time_bed(Path(name))


if __name__ == "__main__":
    main()
