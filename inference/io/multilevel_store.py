"""A multilevel result as a folder."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from neurolocus.inference.io.config import Config, absolute, relative
from neurolocus.inference.io.folders import (
    array_dataset,
    json_dataset,
    stored_arrays,
    stored_json,
    write_result,
)
from neurolocus.inference.io.images import Space, write_image
from neurolocus.inference.io.study_store import (
    atlas_parts,
    input_hashes,
    resolved_hashes,
    stored_atlas,
    stored_study,
    study_dataset,
)
from neurolocus.inference.multilevel.group_design import GroupDesign
from neurolocus.inference.multilevel.result import MAP_KINDS, MultilevelResult
from neurolocus.inference.multilevel.settings import MultilevelSettings
from neurolocus.inference.settings import QualitySettings, StudyFiles
from neurolocus.inference.study import Study


def _write_map(result: MultilevelResult, kind: str, path: Path) -> None:
    write_image(result.map(kind), path)


def _write_t(result: MultilevelResult, path: Path) -> None:
    write_image(result.volume(result.arrays["effects"] / np.sqrt(result.arrays["variances"])), path)


def _tables(result: MultilevelResult) -> dict[str, pd.DataFrame]:
    tables = {"regions": result.regions, "peaks": result.peaks, "subjects": result.subjects}
    tables |= {} if result.responses.empty else {"responses": result.responses}
    if study := result.by_region:
        tables["features"] = study.features.set_axis(study.ids).rename_axis("subject").reset_index()
        if study.confounds is not None:
            confounds = study.confounds.reset_index(drop=True)
            tables["subjects"] = result.subjects.join(confounds, lsuffix="_of_run")
    return tables


def saved_joint_study(result: MultilevelResult, folder: Path) -> Study:
    """`joint_study`, with the tables that were saved in `folder` as its files."""
    study, files = result.joint_study(), result.files or StudyFiles()
    kept = ("labels", "genotypes", "snps", "categorical", "simulated")
    study.files = StudyFiles(
        features=[str(folder / "features.csv")],
        subjects=str(folder / "subjects.csv"),
        group="group",
        case=result.about["groups"][-1],
        adjust=[] if study.confounds is None else list(study.confounds),
        atlas=files.atlas or (study.atlas and study.atlas.name),
        **{name: getattr(files, name) for name in kept},
    )
    return study


def save(result: MultilevelResult, folder: Path, overwrite: bool) -> None:
    design, space = result.design, result.space
    atlas_about, atlas_arrays = atlas_parts(result.atlas)
    hashes = input_hashes(result.hashes, folder)
    about = {
        "about": result.about,
        "settings": result.settings.values(),
        "quality": result.quality.values(),
        "files": result.files and relative(result.files, folder).values(),
        "hashes": hashes,
        "shape": space.shape,
        "affine": space.affine.tolist(),
        "design": {"columns": design.columns, "meanings": design.meanings},
        "atlas": atlas_about,
        "run": {"prior_variance": result.prior_variance, "seconds": result.seconds},
    }
    groups = {
        "arrays": array_dataset(result.arrays | {"design": design.matrix, "codes": design.codes}),
        "atlas": xr.Dataset(atlas_arrays),
        "about": json_dataset(about),
    }
    groups |= {"by_region": study_dataset(result.by_region, folder)} if result.by_region else {}
    record: dict[str, object] = {
        "id": result.run_id,
        "simulated": result.about["simulated"],
        "seed": None,
        "settings": result.settings.values() | {"direction": result.direction},
        "quality": result.quality.values(),
        "effect": design.effect,
        "design": design.columns,
        **{
            key: result.about[key] for key in ("contrast", "tr", "confounds") if key in result.about
        },
        "seconds": result.seconds,
        "convergence": {"converged": result.converged},
        "notes": result.about["join_lines"] + result.notes,
        "join": result.about["join"],
        "exclusions": result.about["exclusions"],
        "inputs": hashes,
    }
    maps = {f"{kind}.nii.gz": partial(_write_map, result, kind) for kind in MAP_KINDS}
    if "variances" in result.arrays:
        maps = {"subject_t.nii.gz": partial(_write_t, result)} | maps
    config = Config(
        result.files or StudyFiles(),
        result.quality,
        multilevel=result.settings,
        method="multilevel",
    )
    write_result(
        folder, overwrite, config, record, xr.DataTree.from_dict(groups), _tables(result), maps
    )


def load(tree: xr.DataTree, folder: Path) -> MultilevelResult:
    about, arrays = stored_json(tree, "about"), stored_arrays(tree, "arrays")
    names = {name: tuple(values) for name, values in about["design"].items()}
    return MultilevelResult(
        MultilevelSettings(**about["settings"]),
        Space(tuple(about["shape"]), np.array(about["affine"]), "the result"),
        GroupDesign(arrays.pop("design"), arrays.pop("codes"), **names),
        arrays,
        about["about"],
        stored_atlas(about["atlas"], tree["atlas"].to_dataset()),
        about["files"] and absolute(StudyFiles(**about["files"]), folder),
        QualitySettings(**about["quality"]),
        resolved_hashes(about["hashes"], folder),
        stored_study(tree["by_region"].to_dataset(), folder)
        if "by_region" in tree.children
        else None,
        **about["run"],
    )
