"""Where a result of maps came from, as the voxel-wise and multilevel folders both store it."""

from pathlib import Path
from typing import Any

import xarray as xr

from neurolocus.inference.io.config import absolute, relative
from neurolocus.inference.io.folders import array_dataset, json_dataset
from neurolocus.inference.io.study_store import (
    atlas_parts,
    input_hashes,
    resolved_hashes,
    stored_atlas,
)
from neurolocus.inference.settings import QualitySettings, StudyFiles


def with_origin(
    result: Any, folder: Path, arrays: dict[str, Any], own: dict[str, Any]
) -> dict[str, xr.Dataset]:
    """The groups of result.nc. `arrays` and the plain data in `own` are the method's."""
    atlas_about, atlas_arrays = atlas_parts(result.atlas)
    about = {
        "about": result.about,
        "settings": result.settings.values(),
        "quality": result.quality.values(),
        "files": result.files and relative(result.files, folder).values(),
        "hashes": input_hashes(result.hashes, folder),
        "atlas": atlas_about,
    }
    return {
        "arrays": array_dataset(arrays),
        "atlas": xr.Dataset(atlas_arrays),
        "about": json_dataset(about | own),
    }


def stored_origin(tree: xr.DataTree, about: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Those fields of a result."""
    return {
        "about": about["about"],
        "atlas": stored_atlas(about["atlas"], tree["atlas"].to_dataset()),
        "files": about["files"] and absolute(StudyFiles(**about["files"]), folder),
        "quality": QualitySettings(**about["quality"]),
        "hashes": resolved_hashes(about["hashes"], folder),
    }


def origin_record(result: Any, folder: Path) -> dict[str, Any]:
    """Its part of run.json."""
    return {
        "id": result.run_id,
        "simulated": result.about["simulated"],
        "quality": result.quality.values(),
        "seconds": result.seconds,
        "notes": result.about["join_lines"] + result.notes,
        "join": result.about["join"],
        "exclusions": result.about["exclusions"],
        "inputs": input_hashes(result.hashes, folder),
    }
