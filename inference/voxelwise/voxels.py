"""Gather each region's voxels from the subjects' images."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from neurolocus.inference.atlas import Volume, resample
from neurolocus.inference.errors import InputError, counted
from neurolocus.inference.io.images import Space, check_grid, named_volume
from neurolocus.inference.running import Progress
from neurolocus.inference.study import Exclusion, Study

MOST_VALUES = 1_000_000_000


@dataclass(frozen=True)
class Layout:
    """Which voxels were analysed, region after region. A table has one per region, and no grid."""

    regions: list[str]
    bounds: np.ndarray
    voxels: np.ndarray  # positions in the grid, in C order
    shape: tuple[int, ...] = ()
    affine: np.ndarray | None = None

    def part(self, region: int) -> slice:
        return slice(self.bounds[region], self.bounds[region + 1])

    def volume(self, values: np.ndarray, outside: float = 0.0) -> Volume:
        if self.affine is None:
            raise InputError("This analysis was of a table, so it has no maps.")
        grid = np.full(np.prod(self.shape), outside, np.float32)
        grid[self.voxels] = np.where(np.isnan(values), outside, values)
        return Volume(grid.reshape(self.shape), self.affine)

    def edges(self, region: int) -> np.ndarray:
        """Pairs of the region's voxels that share a face, by their place in the region."""
        voxels, pairs = self.voxels[self.part(region)], [np.empty((0, 2), int)]
        for axis, size in enumerate(self.shape):
            step = int(np.prod(self.shape[axis + 1 :]))
            place = np.searchsorted(voxels, voxels + step).clip(max=len(voxels) - 1)
            joined = (voxels[place] == voxels + step) & (voxels // step % size < size - 1)
            pairs.append(np.column_stack([np.flatnonzero(joined), place[joined]]))
        return np.concatenate(pairs)


def _from_table(study: Study) -> tuple[Layout, np.ndarray]:
    count, values = study.features.shape[1], study.features.fillna(study.features.median())
    layout = Layout(list(study.features.columns), np.arange(count + 1), np.arange(count))
    return layout, values.to_numpy()


def read_voxels(
    study: Study, threshold: float | None
) -> Generator[tuple[None, Progress], None, tuple[Layout, np.ndarray]]:
    """Returns the layout and subjects by voxels, and adds to the study's notes and exclusions."""
    if study.images is None:
        return _from_table(study)
    if study.atlas is None:
        raise InputError("Images are analysed region by region, so they need --atlas.")
    first, first_name, _ = named_volume(study.images.iloc[0], f"The image of {study.ids[0]}")
    labels = resample(study.atlas.volume, first.values.shape, first.affine).ravel()
    voxels = np.flatnonzero(labels)
    voxels = voxels[np.argsort(labels[voxels], kind="stable")]
    if len(voxels) * len(study.images) > MOST_VALUES:
        raise InputError(
            f"{len(study.images):,} images of {len(voxels):,} voxels are over the limit of "
            f"{MOST_VALUES:,} values. Use a smaller atlas or larger voxels."
        )
    places = np.unravel_index(voxels, first.values.shape)
    values = np.empty((len(study.images), len(voxels)), np.float32)
    doubts: dict[str | None, str] = {}
    for row, (subject, image) in enumerate(zip(study.ids, study.images, strict=True)):
        volume, name, doubt = named_volume(image, f"The image of {subject}")
        check_grid(Space.of(volume, name), Space.of(first, first_name))
        values[row] = volume.values[places]
        doubts.setdefault(doubt, name)
        yield None, Progress(0.2 * (row + 1) / len(values), np.nan)
    study.notes += [f"{name}: {doubt}." for doubt, name in doubts.items() if doubt]

    finite = np.isfinite(values)
    usable = finite.all(axis=0)
    if partly := int(np.sum(finite.any(axis=0) & ~usable)):
        study.notes.append(f"Left out {counted(partly, 'voxel')} that some images lack.")
    values[:, ~usable] = 0
    usable &= np.ptp(values, axis=0) > 0
    if threshold is not None:
        usable &= values.mean(axis=0) > threshold
    if not usable.any():
        raise InputError(
            f"No voxel of the atlas {study.atlas.name} varies, is finite in every image and passes "
            "the mask. Check the images' space, and lower --mask-threshold."
        )
    present, sizes = np.unique(labels[voxels[usable]], return_counts=True)
    names = study.atlas.regions.set_index("index")["name"]
    study.exclusions += [Exclusion("region", n, "no usable voxel") for n in names.drop(present)]
    bounds, shape = np.append(0, np.cumsum(sizes)), first.values.shape
    layout = Layout(names[present].tolist(), bounds, voxels[usable], shape, first.affine)
    return layout, values[:, usable]
