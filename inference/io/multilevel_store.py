"""A multilevel result as a folder."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from neurolocus.inference.io.config import Config
from neurolocus.inference.io.folders import (
    stored_arrays,
    stored_json,
    write_result,
)
from neurolocus.inference.io.images import Space, write_image
from neurolocus.inference.io.origins import origin_record, stored_origin, with_origin
from neurolocus.inference.io.study_store import (
    stored_study,
    study_dataset,
)
from neurolocus.inference.multilevel.group_design import GroupDesign
from neurolocus.inference.multilevel.result import MAP_KINDS, MultilevelResult
from neurolocus.inference.multilevel.settings import MultilevelSettings
from neurolocus.inference.settings import StudyFiles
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
    arrays = result.arrays | {"design": design.matrix, "codes": design.codes}
    own = {
        "shape": space.shape,
        "affine": space.affine.tolist(),
        "design": {"columns": design.columns, "meanings": design.meanings},
        "run": {"prior_variance": result.prior_variance, "seconds": result.seconds},
    }
    groups = with_origin(result, folder, arrays, own)
    groups |= {"by_region": study_dataset(result.by_region, folder)} if result.by_region else {}
    record = origin_record(result, folder) | {
        "seed": None,
        "settings": result.settings.values() | {"direction": result.direction},
        "effect": design.effect,
        "design": design.columns,
        "convergence": {"converged": result.converged},
    }
    record |= {n: result.about[n] for n in ("contrast", "tr", "confounds") if n in result.about}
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
    regional = "by_region" in tree.children
    return MultilevelResult(
        MultilevelSettings(**about["settings"]),
        Space(tuple(about["shape"]), np.array(about["affine"]), "the result"),
        GroupDesign(arrays.pop("design"), arrays.pop("codes"), **names),
        arrays,
        by_region=stored_study(tree["by_region"].to_dataset(), folder) if regional else None,
        **stored_origin(tree, about, folder),
        **about["run"],
    )
