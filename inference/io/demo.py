"""Write the demo study as the files that a real one would have."""

from pathlib import Path

import numpy as np
from bed_reader import to_bed

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import CONFIG_NAME, Config, config_text
from neurolocus.inference.io.writing import csv_text, whole_folder
from neurolocus.inference.settings import StudyFiles
from neurolocus.inference.simulate import simulate_demo

FILES = (
    "features.csv", "subjects.csv", "genotypes.bed", "genotypes.bim", "genotypes.fam", "truth.csv",
    CONFIG_NAME,
)  # fmt: skip


def write_demo(folder: Path, overwrite: bool = False) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the demo.")
    if not overwrite and (clash := [name for name in FILES if (folder / name).exists()]):
        raise InputError(f"{folder} already has {clash[0]}. Choose another, or give --overwrite.")
    study, truth = simulate_demo()
    assert study.groups is not None and study.genotypes is not None and study.alleles is not None
    files = StudyFiles(
        features=[str(folder / "features.csv")],
        subjects=str(folder / "subjects.csv"),
        group="diagnosis",
        genotypes=str(folder / "genotypes.bed"),
        atlas="aal",
        simulated=True,
    )
    texts = {
        "features.csv": csv_text(study.features.reset_index()),
        "subjects.csv": csv_text(study.groups.reset_index()),
        "truth.csv": csv_text(truth),
        CONFIG_NAME: config_text(Config(files), folder),
    }
    properties = {
        "fid": list(study.ids),
        "iid": list(study.ids),
        "sid": list(study.snp_names),
        "chromosome": ["1"] * len(study.snp_names),
        "bp_position": 1000 * np.arange(1, len(study.snp_names) + 1),
        "allele_1": list(study.alleles["counted"]),
        "allele_2": list(study.alleles["other"]),
    }
    with whole_folder(folder, FILES) as partial:
        for name, text in texts.items():
            (partial / name).write_text(text, encoding="utf-8")
        to_bed(partial / "genotypes.bed", study.genotypes.to_numpy(copy=True), properties)
