"""The one gate through which images are loaded."""

import zlib
from pathlib import Path

import numpy as np

from neurolocus.inference.atlas import Volume
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.tables import existing

MOST_VOXELS = 400_000_000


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


def load_image(path: str | Path, dimensions: int = 3) -> tuple[Volume, str | None]:
    """Scaled values in their stored order, and any doubt about where they are in space."""
    from nibabel.filebasedimages import ImageFileError
    from nibabel.loadsave import load
    from nibabel.spatialimages import HeaderDataError, SpatialImage

    path = existing(path)
    try:
        image = load(path)
        if not isinstance(image, SpatialImage):
            raise InputError(f"{path.name} is not a volume. Give a NIfTI, Analyze or MGH image.")
        shape = image.shape[:3] + tuple(size for size in image.shape[3:] if size != 1)
        if not 3 <= len(shape) <= dimensions:
            raise InputError(f"{path.name} has the shape {image.shape}, and must be one 3D volume.")
        if np.prod(shape, dtype=float) > MOST_VOXELS * (dimensions - 2):
            raise InputError(f"{path.name} has the shape {shape}, over {MOST_VOXELS:,} voxels.")
        doubt = _orientation_doubt(image, path)
        values = np.asarray(image.dataobj).reshape(shape)
    except InputError:
        raise
    except (ImageFileError, HeaderDataError, OSError, EOFError, ValueError, zlib.error) as error:
        cause = str(error).splitlines()[0] if str(error) else type(error).__name__
        raise InputError(
            f"{path.name} is damaged, cut short or not an image ({cause}). Copy it again."
        ) from None
    if values.dtype.kind not in "fiu":
        raise InputError(f"{path.name} holds {values.dtype} values, not real numbers.")
    if not np.isfinite(image.affine).all() or not np.linalg.det(image.affine):
        raise InputError(f"{path.name}: its header gives no usable voxel size or position.")
    return Volume(values.astype(values.dtype.newbyteorder("="), copy=False), image.affine), doubt


def write_image(volume: Volume, path: Path) -> None:
    from nibabel.nifti1 import Nifti1Image

    image = Nifti1Image(volume.values.astype(np.float32, copy=False), volume.affine)
    image.set_qform(volume.affine, "aligned")
    image.header.set_xyzt_units("mm")
    image.to_filename(path)
