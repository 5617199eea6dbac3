"""Write the demo study as the files that a real one would have."""

from pathlib import Path

import numpy as np
from bed_reader import to_bed

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import CONFIG_NAME, Config, config_text
from neurolocus.inference.io.images import write_image
from neurolocus.inference.io.writing import csv_text, whole_folder
from neurolocus.inference.settings import StudyFiles
from neurolocus.inference.simulate import simulate_demo
from neurolocus.inference.study import Study
from neurolocus.inference.voxelwise.simulate import simulate_maps


def _write_genotypes(study: Study, path: Path) -> None:
    assert study.genotypes is not None and study.alleles is not None
    properties = {
        "fid": list(study.ids),
        "iid": list(study.ids),
        "sid": list(study.snp_names),
        "chromosome": ["1"] * len(study.snp_names),
        "bp_position": 1000 * np.arange(1, len(study.snp_names) + 1),
        "allele_1": list(study.alleles["counted"]),
        "allele_2": list(study.alleles["other"]),
    }
    to_bed(path, study.genotypes.to_numpy(copy=True), properties)


def write_demo(folder: Path, kind: str = "joint", overwrite: bool = False) -> None:
    study, truth = simulate_demo() if kind == "joint" else simulate_maps()
    maps = [] if study.images is None else [f"{name}_fa.nii.gz" for name in study.ids]
    if maps:
        assert study.confounds is not None
        tables = {"subjects.csv": study.confounds.assign(map=maps)}
        columns = {"images": "map", "adjust": list(study.confounds)}
    else:
        tables = {"subjects.csv": study.groups, "features.csv": study.features}
        columns = {"features": [str(folder / "features.csv")], "group": "diagnosis"}
    files = StudyFiles(
        subjects=str(folder / "subjects.csv"), genotypes=str(folder / "genotypes.bed"),
        atlas="aal", simulated=True, **columns,
    )  # fmt: skip
    texts = {name: csv_text(table.reset_index()) for name, table in tables.items()}
    texts["truth.csv"] = csv_text(truth)
    texts[CONFIG_NAME] = config_text(Config(files, method=kind), folder)
    names = [*texts, *maps, "genotypes.bed", "genotypes.bim", "genotypes.fam"]
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the demo.")
    if not overwrite and (clash := [name for name in names if (folder / name).exists()]):
        raise InputError(f"{folder} already has {clash[0]}. Choose another, or give --overwrite.")
    with whole_folder(folder, names) as partial:
        for name, text in texts.items():
            (partial / name).write_text(text, encoding="utf-8")
        _write_genotypes(study, partial / "genotypes.bed")
        for name, image in zip(maps, [] if study.images is None else study.images, strict=True):
            write_image(image, partial / name)
