"""The one gate through which images are loaded."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neurolocus.inference.atlas import Volume
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.tables import existing

MOST_VALUES = {3: 400_000_000, 4: 2_000_000_000}
_SHAPES = {3: "one 3D volume", 4: "a 4D series of volumes"}


class Space(NamedTuple):
    """An image's grid, and what to call the image."""

    shape: tuple[int, ...]
    affine: np.ndarray
    name: str

    @classmethod
    def of(cls, volume: Volume, name: str) -> "Space":
        return cls(volume.values.shape[:3], volume.affine, name)


class Header(NamedTuple):
    space: Space
    scans: int
    tr: float | None  # in seconds, if the header has one


def check_grid(space: Space, first: Space) -> None:
    same = space.shape == first.shape
    if not (same and np.allclose(space.affine, first.affine, atol=1e-3)):
        what = "position or axis order" if same else f"shape {space.shape}"
        raise InputError(
            f"{space.name} is not on the grid of {first.name}, {first.shape}: its {what} "
            "differs. Resample all images to one grid."
        )


def _orientation_doubt(image: object, path: Path) -> str | None:
    header = image.header  # type: ignore[attr-defined]
    if not hasattr(header, "get_sform"):
        if path.suffix.lower() in (".hdr", ".img") and not path.with_suffix(".mat").exists():
            return "Analyze files do not record left and right; SPM's convention was assumed"
        return None
    (sform, has_sform), (qform, has_qform) = header.get_sform(True), header.get_qform(True)
    if not (has_sform or has_qform):
        return "neither qform nor sform is set, so position and sides were guessed"
    if has_sform and has_qform and not np.allclose(sform, qform, atol=0.05):
        mirrored = np.linalg.det(sform) * np.linalg.det(qform) < 0
        # With the same first row, both give every voxel the same x, and so the same side.
        if mirrored and not np.allclose(sform[0], qform[0], atol=0.05):
            raise InputError(
                f"{path.name}: its qform and sform disagree about left and right. Find out which "
                "is right, and copy it over the other (fslorient -copysform2qform or the reverse)."
            )
        return "qform and sform disagree; the sform was used"
    return None


def _checked_shape(shape: tuple[int, ...], name: str, dimensions: int) -> tuple[int, ...]:
    squeezed = shape[:3] + tuple(size for size in shape[3:] if size != 1)
    if len(squeezed) != dimensions:
        raise InputError(f"{name} has the shape {shape}, and must be {_SHAPES[dimensions]}.")
    if np.prod(shape, dtype=float) > MOST_VALUES[dimensions]:
        raise InputError(
            f"{name} is {squeezed}, over the limit of {MOST_VALUES[dimensions]:,} voxels."
        )
    return squeezed


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    from nibabel.filebasedimages import ImageFileError
    from nibabel.loadsave import load
    from nibabel.spatialimages import HeaderDataError, SpatialImage

    try:
        image = load(path)
        if not isinstance(image, SpatialImage):
            raise InputError(f"{path.name} is not a volume. Give a NIfTI, Analyze or MGH image.")
        if not np.isfinite(image.affine).all() or not np.linalg.det(image.affine):
            raise InputError(f"{path.name}: its header gives no usable voxel size or position.")
        yield image
    except InputError:
        raise
    except (ImageFileError, HeaderDataError, OSError, EOFError, ValueError, zlib.error) as error:
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise InputError(
            f"{path.name} is damaged, cut short or not an image ({cause}). Copy it again."
        ) from None


def load_image(path: str | Path, dimensions: int = 3) -> tuple[Volume, str | None]:
    """Scaled values in their stored order, and any doubt about where they are in space."""
    with _opened(path := existing(path)) as image:
        shape = _checked_shape(image.shape, path.name, dimensions)
        doubt = _orientation_doubt(image, path)
        # A scaled run would otherwise take eight bytes a value.
        scaled = dimensions == 4 and getattr(image.dataobj, "slope", 1) != 1
        values = np.asarray(image.dataobj, np.float32 if scaled else None).reshape(shape)
    if values.dtype.kind not in "fiu":
        raise InputError(f"{path.name} holds {values.dtype} values, not real numbers.")
    return Volume(values.astype(values.dtype.newbyteorder("="), copy=False), image.affine), doubt


def named_volume(image: Any, name: str, dimensions: int = 3) -> tuple[Volume, str, str | None]:
    """From a path, a nibabel image or a Volume. `name` is for an image that has no file."""
    if isinstance(image, str | Path):
        volume, doubt = load_image(image, dimensions)
        return volume, Path(image).name, doubt
    values = image.values if isinstance(image, Volume) else np.asarray(image.dataobj)
    shape = _checked_shape(values.shape, name, dimensions)
    return Volume(values.reshape(shape), image.affine), name, None


def read_header(image: Any, name: str, dimensions: int = 3) -> Header:
    """What `named_volume` would give, without reading the values."""
    if isinstance(image, str | Path):
        with _opened(path := existing(image)) as opened:
            return read_header(opened, path.name, dimensions)
    if not hasattr(image, "affine"):
        raise InputError(f"{name} must be a path or a nibabel image, not {type(image).__name__}.")
    own = isinstance(image, Volume)
    shape, tr = _checked_shape((image.values if own else image).shape, name, dimensions), 0.0
    if dimensions == 4 and not own:
        unit = getattr(image.header, "get_xyzt_units", lambda: ("", ""))()[1]
        tr = float(str(image.header.get_zooms()[3])) / {"msec": 1e3, "usec": 1e6}.get(unit, 1)
    return Header(Space(shape[:3], image.affine, name), int(np.prod(shape[3:])), tr or None)


def write_image(volume: Volume, path: Path, dtype: type = np.float32, tr: float = 1.0) -> None:
    from nibabel.nifti1 import Nifti1Image

    image = Nifti1Image(volume.values.astype(dtype, copy=False), volume.affine)
    image.set_qform(volume.affine, "aligned")
    image.header.set_xyzt_units("mm", "sec")
    image.header["pixdim"][4] = tr
    image.to_filename(path)
