"""The run level: one contrast's estimate and variance, at each voxel and in each region."""

from typing import Literal, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter

from neurolocus.inference.atlas import Volume
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.images import named_volume
from neurolocus.inference.multilevel.autoregression import Sums
from neurolocus.inference.multilevel.runs import CheckedRun, RunModel

_BRAIN = 0.4  # of the mean of what is not air
_RHO_SD_MM, _RHO_SD_VOXELS = 6.4, 1.5  # the first is 15 mm at half maximum
_CHUNK = 2**18  # values


class Estimate(NamedTuple):
    """NaN where there is none."""

    effect: np.ndarray
    variance: np.ndarray | None


class RunFit(NamedTuple):
    voxels: Estimate  # on the whole grid
    regions: Estimate
    responses: np.ndarray  # fitted and measured, by condition, lag and region
    doubt: str | None


def _smoothed(volume: Volume, fwhm: float) -> np.ndarray:
    from nibabel.nifti1 import Nifti1Image
    from nilearn.image import smooth_img

    image = Nifti1Image(volume.values.astype(np.float32, copy=False), volume.affine)
    return np.asarray(smooth_img(image, fwhm).dataobj)


def _brain(mean: np.ndarray, run: CheckedRun) -> np.ndarray:
    if run.source.mask is not None:
        return np.isfinite(mean) & (named_volume(run.source.mask, "The mask")[0].values > 0)
    finite = mean[np.isfinite(mean)]
    tissue = finite[finite > finite.sum() / max(len(finite), 1) / 8]
    return np.isfinite(mean) & (mean > _BRAIN * tissue.sum() / max(len(tissue), 1))


def _local_mean(
    values: np.ndarray, places: tuple[np.ndarray, ...], affine: np.ndarray
) -> np.ndarray:
    """One voxel's autocorrelation is too noisy to use, and the whole brain's fits no tissue."""
    widths = np.maximum(_RHO_SD_MM / np.linalg.norm(affine[:3, :3], axis=0), _RHO_SD_VOXELS)
    inside = tuple(axis - axis.min() for axis in places)
    totals = np.zeros((2, *(axis.max() + 1 for axis in inside)), np.float32)
    totals[0][inside], totals[1][inside] = values, 1
    total, count = gaussian_filter(totals, (0, *widths), mode="constant", truncate=2.5)
    return total[inside] / count[inside]


def fit_run(
    run: CheckedRun, model: RunModel, labels: np.ndarray, regions: int, masked: bool
) -> RunFit:
    """`labels` has each voxel's region from 0, `regions` for none and -1 outside the user's mask.

    If `masked`, all of that mask is analysed, and not only what is bright.
    """
    design, regression = model.design(run)
    volume, _, doubt = named_volume(run.source.bold, run.name, 4)
    values = _smoothed(volume, model.settings.fwhm) if model.settings.fwhm else volume.values
    with np.errstate(invalid="ignore"):
        mean = values.mean(axis=3, dtype=np.float32)
    brain = _brain(mean, run)
    level = float(mean[brain].mean()) if brain.any() else 0.0
    order: Literal["F", "C"] = "F" if values.flags.f_contiguous else "C"
    wanted = (np.isfinite(mean) if masked else brain) & (labels >= 0)
    chosen = np.flatnonzero(wanted.ravel(order))
    scans = values.reshape(-1, run.scans, order=order).T
    places = np.unravel_index(chosen, mean.shape, order)
    means, region_of = mean[places], labels[places]

    parts, totals, size = [], np.zeros((run.scans, regions + 1)), max(_CHUNK // run.scans, 64)
    for start in range(0, len(chosen), size):
        some = slice(start, start + size)
        series = np.subtract(scans[:, chosen[some]], means[some], dtype=np.float32)
        present, which = np.unique(region_of[some], return_inverse=True)
        totals[:, present] += series @ np.eye(len(present), dtype=np.float32)[which]
        parts.append(regression.sums(series))
    sums = (
        Sums(*(np.concatenate(part, axis=-1) for part in zip(*parts, strict=True)))
        if parts
        else None
    )
    varying = np.zeros(0, bool) if sums is None else sums.squares > run.scans * (1e-6 * means) ** 2
    if sums is None or not varying.any():
        raise InputError(f"{run.name} has no voxel that is bright, in the mask and varies in time.")
    if level**2 < np.median(sums.squares[varying]) / run.scans:
        raise InputError(
            f"{run.name} has a mean near 0, so it has no percent change. Give the run as it was "
            "before its mean was removed."
        )
    if not varying.all():
        sums, places = (
            Sums(*(part[..., varying] for part in sums)),
            tuple(p[varying] for p in places),
        )
    percent, contrast = 100 / level, regression.on_basis(design.contrast)

    rho = regression.rho(_local_mean(sums.products / sums.squares, places, volume.affine))
    coefficients, variance = regression.fit(sums, rho, design.contrast)
    by_voxel = np.full((2, *mean.shape), np.nan, np.float32)
    by_voxel[0][places], by_voxel[1][places] = (
        contrast @ coefficients * percent,
        variance * percent**2,
    )

    counts = np.bincount(region_of[varying], minlength=regions + 1)[:regions]
    filled = np.flatnonzero(counts)
    by_region = np.full((2, regions), np.nan)
    responses = np.full((2, *design.response.shape[:2], regions), np.nan)
    if len(filled):
        series = totals[:, filled] / counts[filled] * percent
        sums = regression.sums(series.copy())
        rho = regression.rho(np.full(len(filled), np.mean(sums.products / sums.squares)))
        coefficients, variance = regression.fit(sums, rho, design.contrast)
        by_region[:, filled] = contrast @ coefficients, variance
        fitted = regression.on_basis(design.response) @ coefficients
        # Adding back one event's fit leaves out the nuisance and the events that overlap it.
        measured = fitted + design.average @ (series - regression.basis @ coefficients)
        responses[..., filled] = fitted, measured
    return RunFit(Estimate(*by_voxel), Estimate(*by_region), responses, doubt)
