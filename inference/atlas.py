"""Atlases: named regions, where they are, and which of a study's columns they are."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurolocus.assets import ASSETS
from neurolocus.inference.errors import InputError
from neurolocus.inference.region_names import region_key

SHIPPED = ("aal", "desikan")
NAMED_ATLASES = (*SHIPPED, "jhu")


class Volume(NamedTuple):
    values: np.ndarray
    affine: np.ndarray


@dataclass(frozen=True, eq=False)
class Atlas:
    name: str
    regions: pd.DataFrame  # index (the voxel value), name, and the centroid's x, y, z in mm
    own_volume: Volume | None = None  # None for an atlas that ships
    notes: tuple[str, ...] = ()

    @property
    def volume(self) -> Volume:
        return self.own_volume or shipped_volume(self.name)

    @cached_property
    def _rows(self) -> dict[object, int]:
        """Rows by exact name, and by each looser form that only one region has."""
        rows: dict[object, int] = {}
        forms: tuple[Callable[[str], object], ...] = (region_key, str.casefold, str)
        for form in forms:
            keys = [form(name) for name in self.regions["name"]]
            times = Counter(keys)
            rows |= {key: row for row, key in enumerate(keys) if times[key] == 1}
        return rows

    def locate(self, names: Iterable[str]) -> np.ndarray:
        """Each name's row of `regions`, or -1."""
        rows = self._rows
        return np.array(
            [rows.get(n, rows.get(n.casefold(), rows.get(region_key(n), -1))) for n in names], int
        )

    def centroids(self, names: Iterable[str]) -> np.ndarray:
        rows = self.locate(names)
        return np.where(rows[:, None] < 0, np.nan, self.regions[["x", "y", "z"]].to_numpy()[rows])


@cache
def shipped_volume(name: str) -> Volume:
    """An atlas's labels, or the MNI template under the name "template"."""
    from nibabel.nifti1 import load

    image = load(ASSETS / "atlases" / f"{name}.nii.gz")
    return Volume(np.asarray(image.dataobj), image.affine)


@cache
def shipped_atlas(name: str) -> Atlas:
    if name.lower() not in SHIPPED:
        raise InputError(f"There is no atlas '{name}'. Those that ship are aal and desikan.")
    return Atlas(name.lower(), pd.read_csv(ASSETS / "atlases" / f"{name.lower()}.tsv", sep="\t"))


def voxel_steps(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """From two affines, the matrix that takes a voxel of the target to one of the source."""
    # The nudge sends halfway points the same way in the world, however the axes are stored.
    return np.linalg.solve(source, target + np.outer([1.1e-3, 1.3e-3, 1.7e-3, 0], [0, 0, 0, 1]))


def _resampled_by_axis(values: np.ndarray, shape: tuple[int, ...], steps: np.ndarray) -> np.ndarray:
    """Several times faster, for grids whose axes are parallel."""
    for axis in sorted(range(3), key=lambda axis: shape[axis] / values.shape[axis]):
        index = np.rint(steps[axis, 3] + steps[axis, axis] * np.arange(shape[axis])).astype(np.intp)
        outside = (index < 0) | (index >= values.shape[axis])
        values = values[(slice(None),) * axis + (np.where(outside, 0, index),)]
        values.swapaxes(0, axis)[outside] = 0
    return values


def resample(volume: Volume, shape: tuple[int, ...], affine: np.ndarray) -> np.ndarray:
    """The nearest voxel's value at each point of another grid, and 0 outside the volume."""
    to_source = voxel_steps(volume.affine, affine)
    moves = np.abs(to_source[:3, :3]) > 1e-9
    if (moves.sum(axis=0) == 1).all() and moves.any(axis=1).all():
        order = moves.argmax(axis=0)
        return _resampled_by_axis(volume.values.transpose(order), shape, to_source[order])
    axes = np.ogrid[tuple(slice(size) for size in shape[:3])]
    indices, inside = [], np.True_
    for row, size in zip(to_source[:3], volume.values.shape, strict=True):
        terms = (step * axis for step, axis in zip(row, axes, strict=False))
        index = np.rint(sum(terms, start=np.float64(row[3]))).astype(np.intp)
        inside = inside & (index >= 0) & (index < size)
        indices.append(index.clip(0, size - 1))
    return np.where(inside, volume.values[tuple(indices)], 0).astype(
        volume.values.dtype, copy=False
    )
