"""A voxel-wise result as a folder."""

import re
from collections.abc import Iterable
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
from neurolocus.inference.io.images import write_image
from neurolocus.inference.io.origins import origin_record, stored_origin, with_origin
from neurolocus.inference.settings import StudyFiles
from neurolocus.inference.voxelwise.result import VoxelwiseResult
from neurolocus.inference.voxelwise.settings import VoxelwiseSettings
from neurolocus.inference.voxelwise.voxels import Layout


def file_stems(names: Iterable[str]) -> dict[str, str]:
    """Safe as file names, and distinct even where case is ignored."""
    stems: dict[str, str] = {}
    taken: set[str] = set()
    for name in names:
        stem = base = re.sub(r"[^\w.=+-]", "_", name).lstrip(".")[:60] or "covariate"
        while stem.casefold() in taken:
            stem = f"{base}_{len(taken) + len(stem)}"
        stems[name] = stem
        taken.add(stem.casefold())
    return stems


def _write_map(result: VoxelwiseResult, covariate: str, kind: str, path: Path) -> None:
    write_image(result.map(covariate, kind), path)


def save(result: VoxelwiseResult, folder: Path, overwrite: bool) -> None:
    layout, stems = result.layout, file_stems(result.covariates.columns)
    arrays = result.arrays | {"bounds": layout.bounds, "voxels": layout.voxels}
    own = {
        "regions": layout.regions,
        "shape": layout.shape,
        "affine": None if layout.affine is None else layout.affine.tolist(),
        "covariates": result.covariates.to_dict("split"),
        "run": {"g": result.g, "exact": result.exact, "seconds": result.seconds},
    }
    groups = with_origin(result, folder, arrays, own)
    mcse = result.arrays["mcse"][result.finished].max(initial=0)
    used = {"g": result.g, "operator": result.settings.operator_used}
    record = origin_record(result, folder) | {
        "seed": result.settings.seed,
        "settings": result.settings.values() | used,
        "convergence": {"converged": result.converged, "exact": result.exact, "mcse": mcse},
        "maps": stems if result.has_maps else {},
    }
    maps = {
        f"{stem}_{kind}.nii.gz": partial(_write_map, result, name, kind)
        for name, stem in stems.items()
        for kind in result.map_kinds
    }
    config = Config(
        result.files or StudyFiles(), result.quality, voxelwise=result.settings, method="voxelwise"
    )
    tables = {"regions": result.regions, "components": result.components}
    write_result(folder, overwrite, config, record, xr.DataTree.from_dict(groups), tables, maps)


def load(tree: xr.DataTree, folder: Path) -> VoxelwiseResult:
    about = stored_json(tree, "about")
    arrays = stored_arrays(tree, "arrays")
    affine = None if about["affine"] is None else np.array(about["affine"])
    layout = Layout(
        about["regions"], arrays.pop("bounds"), arrays.pop("voxels"), tuple(about["shape"]), affine
    )
    return VoxelwiseResult(
        VoxelwiseSettings(**about["settings"]),
        layout,
        pd.DataFrame(**about["covariates"]),
        arrays,
        **stored_origin(tree, about, folder),
        **about["run"],
    )
