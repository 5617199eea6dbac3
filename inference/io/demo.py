"""Write a demo study as the files that a real one would have."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from bed_reader import to_bed

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import CONFIG_NAME, Config, config_text
from neurolocus.inference.io.images import write_image
from neurolocus.inference.io.writing import csv_text, whole_folder
from neurolocus.inference.multilevel.simulate import SETTINGS, TR, simulate_runs
from neurolocus.inference.running import threads
from neurolocus.inference.settings import StudyFiles
from neurolocus.inference.simulate import simulate_demo
from neurolocus.inference.study import Study
from neurolocus.inference.voxelwise.simulate import simulate_maps

TASK = "blocks"
Writers = dict[str, Callable[[Path], object]]


class _Layout(NamedTuple):
    writers: Writers  # by path within the demo's folder
    options: dict[str, Any]  # of StudyFiles


def _text(text: str) -> Callable[[Path], object]:
    return lambda path: path.write_text(text, encoding="utf-8")


def _table(table: pd.DataFrame | pd.Series) -> Callable[[Path], object]:
    return _text(csv_text(table.reset_index()))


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


def _tables(study: Study, folder: Path) -> _Layout:
    writers = {"subjects.csv": _table(study.groups), "features.csv": _table(study.features)}
    options = {"subjects": str(folder / "subjects.csv"), "features": [str(folder / "features.csv")]}
    return _Layout(writers, options | {"group": "diagnosis"})


def _maps(study: Study, folder: Path) -> _Layout:
    assert study.images is not None and study.confounds is not None
    writers: Writers = {
        f"{name}_fa.nii.gz": partial(write_image, image) for name, image in study.images.items()
    }
    writers["subjects.csv"] = _table(study.confounds.assign(map=list(writers)))
    options = {"subjects": str(folder / "subjects.csv"), "images": "map"}
    return _Layout(writers, options | {"adjust": list(study.confounds)})


def _bids_tree(study: Study, folder: Path) -> _Layout:
    assert study.images is not None and study.groups is not None
    description = {"Name": "Simulated blocks", "BIDSVersion": "1.9.0"}
    writers = {
        "bids/dataset_description.json": _text(json.dumps(description)),
        f"bids/task-{TASK}_bold.json": _text(json.dumps({"RepetitionTime": TR, "TaskName": TASK})),
        "bids/participants.tsv": _text(study.groups.to_csv(sep="\t")),
    }
    for subject, run in study.images.items():
        stem = f"{subject}/func/{subject}_task-{TASK}"
        writers[f"bids/{stem}_events.tsv"] = _text(run.events.to_csv(sep="\t", index=False))
        bold = (
            f"bids/derivatives/fmriprep/{stem}_space-MNI152NLin2009cAsym_desc-preproc_bold.nii.gz"
        )
        writers[bold] = partial(write_image, run.bold, dtype=np.int16, tr=TR)
    return _Layout(writers, {"bids": str(folder / "bids"), "task": TASK, "group": "diagnosis"})


_KINDS: dict[str, tuple[Callable[[], Any], Callable[[Study, Path], _Layout]]] = {
    "joint": (simulate_demo, _tables),
    "voxelwise": (simulate_maps, _maps),
    "multilevel": (simulate_runs, _bids_tree),
}


def write_demo(folder: Path, kind: str = "joint", overwrite: bool = False) -> None:
    simulate, lay_out = _KINDS[kind]
    study, truth = simulate()
    writers, options = lay_out(study, folder)
    files = StudyFiles(
        genotypes=str(folder / "genotypes.bed"), atlas="aal", simulated=True, **options
    )
    writers["truth.csv"] = _text(csv_text(truth))
    writers[CONFIG_NAME] = _text(
        config_text(Config(files, multilevel=SETTINGS, method=kind), folder)
    )
    writers["genotypes.bed"] = partial(_write_genotypes, study)
    names = [*writers, "genotypes.bim", "genotypes.fam"]
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the demo.")
    if not overwrite and (clash := [name for name in names if (folder / name).exists()]):
        raise InputError(f"{folder} already has {clash[0]}. Choose another, or give --overwrite.")
    with whole_folder(folder, names) as partial_folder:
        for name in writers:
            (partial_folder / name).parent.mkdir(parents=True, exist_ok=True)
        list(threads().map(lambda name: writers[name](partial_folder / name), writers))
