"""Load a user's atlas, and check its names against its anatomy."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

from neurolocus.inference.atlas import SHIPPED, Atlas, Volume, shipped_atlas
from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.io.images import load_image
from neurolocus.inference.io.labels import read_labels
from neurolocus.inference.io.tables import existing
from neurolocus.inference.region_names import region_key

MIDLINE_MM = 2.0
MOST_REGIONS = 5000


def _jhu_files() -> tuple[Path, Path]:
    folder = Path(os.environ.get("FSLDIR", "")) / "data" / "atlases"
    image = folder / "JHU" / "JHU-ICBM-labels-1mm.nii.gz"
    if "FSLDIR" not in os.environ or not image.is_file():
        raise InputError(
            "The JHU atlas is for non-commercial use, so it does not ship, and it is not under "
            "$FSLDIR. Set FSLDIR, or give the image with --atlas and its names with --labels."
        )
    return image, folder / "JHU-labels.xml"


def _labels_beside(image: Path) -> Path | None:
    stem = image.name.removesuffix(".gz")
    names = [f"{Path(stem).stem}{suffix}" for suffix in (".tsv", ".txt", ".csv")] + [f"{stem}.txt"]
    return next((image.with_name(name) for name in names if image.with_name(name).is_file()), None)


def _label_volume(path: Path) -> tuple[Volume, str | None]:
    (values, affine), doubt = load_image(path)
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=-1)
        if np.abs(values - np.rint(values)).max() > 0.01:
            raise InputError(
                f"{path.name} holds fractions, so it is not a label image. Use the atlas's "
                "maximum-probability image, and resample labels by nearest neighbour only."
            )
        values = np.rint(values)
    if values.min() < 0 or not 0 < values.max() < 2**31:
        raise InputError(f"{path.name} must hold 0 for background and a positive value per region.")
    return Volume(values.astype(np.min_scalar_type(int(values.max()))), affine), doubt


def _refuse_scan(volume: Volume, image: Path) -> None:
    """Neighbouring voxels often share a region, and seldom an intensity."""
    here, beside = volume.values[:-1], volume.values[1:]
    same = (here == beside)[(here > 0) & (beside > 0)]
    if same.size > 100_000 and same.mean() < 0.4:
        raise InputError(
            f"{image.name} looks like a scan, not an atlas: its value changes from voxel to voxel. "
            "Give a label image. If it is one, give its names with --labels."
        )


def _centroids(volume: Volume) -> pd.DataFrame:
    voxels = np.nonzero(volume.values)
    places, values = pd.factorize(volume.values[voxels], sort=True)
    means = np.array([np.bincount(places, axis) for axis in voxels]) / np.bincount(places)
    world = (volume.affine[:3, :3] @ means).T + volume.affine[:3, 3]
    return pd.DataFrame(world, columns=["x", "y", "z"]).assign(index=values.astype(int))


def _check_sides(regions: pd.DataFrame, image: Path) -> None:
    sides = np.array([{"l": -1, "r": 1, "": 0}[region_key(name)[0]] for name in regions["name"]])
    x = regions["x"].to_numpy()
    # An atlas in a scanner's own space need not have its midline at 0.
    both = (sides < 0).any() and (sides > 0).any()
    midline = (np.median(x[sides < 0]) + np.median(x[sides > 0])) / 2 if both else 0.0
    midline = midline if abs(midline) > 15 else 0.0
    wrong = sides * (x - midline) < -MIDLINE_MM
    if wrong.any():
        first = regions[wrong].iloc[0]
        raise InputError(
            f"{image.name}: {wrong.sum()} of {np.count_nonzero(sides)} regions named left or right "
            f"are on the other side, such as '{first['name']}' at x = {first['x']:.0f} mm. "
            "The image is mirrored or the names are shifted. Correct one of them."
        )


def load_atlas(name: str, labels: str | None = None) -> Atlas:
    """An atlas that ships, "jhu", or a label image with its names."""
    if name.lower() in SHIPPED:
        if labels:
            raise InputError(
                f"The atlas {name} has its own names, so {Path(labels).name} would not be used. "
                "Leave out --labels, or give the image that they belong to with --atlas."
            )
        return shipped_atlas(name)
    image, names_file = _jhu_files() if name.lower() == "jhu" else (Path(name), None)
    if not image.suffix and not image.exists():
        raise InputError(f"There is no atlas '{image.name}'. Give aal, desikan, jhu or an image.")
    volume, doubt = _label_volume(image)
    regions = _centroids(volume)
    if len(regions) > MOST_REGIONS:
        raise InputError(
            f"{image.name} has {len(regions):,} different values, over the limit of "
            f"{MOST_REGIONS:,} regions. Check that it is a label image."
        )
    names_file = existing(labels) if labels else names_file or _labels_beside(image)
    notes = [f"{image.name}: {doubt}."] if doubt else []
    if not names_file:
        _refuse_scan(volume, image)
        notes.append(f"{image.name} has no names (--labels), so left and right were not checked.")
    values = regions["index"].tolist()
    names = read_labels(names_file, values) if names_file else {v: f"region_{v}" for v in values}
    source = names_file.name if names_file else image.name
    if unnamed := [value for value in values if value not in names]:
        raise InputError(
            f"{source} has no name for the value {listing(unnamed)} of {image.name}. Check that "
            "the two belong together, and that the numbers are voxel values, not row numbers."
        )
    regions["name"] = [names[value] for value in values]
    if (repeated := regions["name"].duplicated()).any():
        twice = listing(regions["name"][repeated].unique())
        raise InputError(f"{source} gives the name {twice} to more than one value. Add the side.")
    _check_sides(regions, image)
    return Atlas(image.name, regions[["index", "name", "x", "y", "z"]], volume, tuple(notes))
