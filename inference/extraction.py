"""Summarise subjects' maps by atlas region, one image in memory at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurolocus.inference.atlas import Atlas, Volume, resample, shipped_atlas
from neurolocus.inference.errors import InputError, counted, listing
from neurolocus.inference.io.images import load_image


class Extraction(NamedTuple):
    values: pd.DataFrame  # subjects by regions; NaN where a region has no finite voxel
    coverage: pd.DataFrame  # the share of each region that had a finite value
    notes: list[str]
    example: Path


class _Grid(NamedTuple):
    """Where an atlas's regions lie on one image grid."""

    voxels: np.ndarray  # positions in Fortran order, region after region
    bounds: np.ndarray
    in_view: np.ndarray  # per region, the share that the image reaches


def _median(values: np.ndarray) -> float:
    values.sort()
    return (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2


SUMMARIES: dict[str, Callable[[np.ndarray], float]] = {
    "median": _median,
    "mean": np.mean,
    "max": np.max,
}


def _grid(atlas: Atlas, image: Volume) -> _Grid:
    rows = pd.Index(atlas.regions["index"])
    labels = resample(atlas.volume, image.values.shape, image.affine).ravel("F")
    voxels = np.flatnonzero(labels)
    region = rows.get_indexer(labels[voxels])
    bounds = np.concatenate([[0], np.cumsum(np.bincount(region, minlength=len(rows)))])
    own = atlas.volume.values
    view = resample(
        Volume(np.ones(image.values.shape, np.uint8), image.affine), own.shape, atlas.volume.affine
    )
    inside = own > 0
    own_region = rows.get_indexer(own[inside])
    in_view = np.bincount(own_region, view[inside]) / np.bincount(own_region)
    return _Grid(voxels[np.argsort(region, kind="stable")], bounds, in_view)


def extract_regions(
    images: pd.Series,
    atlas: Atlas | str,
    summary: str = "median",
    zero_is_missing: bool = False,
    watch: Callable[[float], None] | None = None,
) -> Extraction:
    """`images` holds a path per subject. `watch` is told the share done after each."""
    if summary not in SUMMARIES:
        raise InputError(f"There is no summary '{summary}'. Choose from {listing(SUMMARIES)}.")
    atlas = shipped_atlas(atlas) if isinstance(atlas, str) else atlas
    if absent := [str(path) for path in images if not Path(path).is_file()]:
        raise InputError(
            f"{counted(len(absent), 'image')} not found: {listing(absent, 3)}. Paths in a table "
            "are relative to that table's folder."
        )
    names = atlas.regions["name"].tolist()
    values, coverage = (
        np.full((len(images), len(names)), np.nan),
        np.zeros((len(images), len(names))),
    )
    grids: dict[tuple, _Grid] = {}
    doubts: dict[str, list[str]] = {}
    for row, path in enumerate(map(Path, images)):
        image, doubt = load_image(path)
        if doubt:
            doubts.setdefault(doubt, []).append(path.name)
        if (key := (image.values.shape, image.affine.tobytes())) not in grids:
            # Subjects in their own spaces each have a grid, and memory must not grow with them.
            grids = dict(list(grids.items())[-3:]) | {key: _grid(atlas, image)}
        grid = grids[key]
        if not len(grid.voxels):
            raise InputError(
                f"{path.name} does not overlap the atlas {atlas.name}. Register it to the atlas's "
                "space first."
            )
        inside = image.values.ravel("F")[grid.voxels].astype(float)
        usable = np.isfinite(inside) & ((inside != 0) | (not zero_is_missing))
        inside, bounds = inside[usable], np.concatenate([[0], np.cumsum(usable)])[grid.bounds]
        coverage[row] = grid.in_view * np.diff(bounds) / np.maximum(np.diff(grid.bounds), 1)
        for region in np.flatnonzero(np.diff(bounds)):
            values[row, region] = SUMMARIES[summary](inside[bounds[region] : bounds[region + 1]])
        if watch:
            watch((row + 1) / len(images))

    notes = [f"{listing(files, 2)}: {doubt}." for doubt, files in doubts.items()]
    if thin := [
        name for name, share in zip(names, coverage.mean(axis=0), strict=True) if share < 0.5
    ]:
        notes.append(f"Under half covered by the images, on average: {listing(thin)}.")
    tables = (pd.DataFrame(table, images.index, names) for table in (values, coverage))
    return Extraction(next(tables), next(tables), notes, Path(images.iloc[0]))
