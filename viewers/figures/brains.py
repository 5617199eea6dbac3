"""Still slices of the MNI template. The subject's left is on the left."""

from collections.abc import Callable, Sequence
from textwrap import fill
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb, to_rgba_array
from matplotlib.figure import Figure

from neurolocus.inference.atlas import Atlas, Volume, resample, shipped_volume
from neurolocus.viewers import theme
from neurolocus.viewers.figures.picture import WIDTH, label

SAGITTAL, CORONAL, AXIAL = range(3)
PALE, LIGHT = "#9fb0c0", "#e8eef4"
MONTAGE_ROWS, MONTAGE_COLUMNS = 2, 6


class Plane(NamedTuple):
    axis: int
    at: float  # mm

    def cut(self, volume: Volume) -> np.ndarray:
        """On the template's grid. Rows run up the picture, and columns to its right."""
        template = shipped_volume("template")
        shape, affine = list(template.values.shape), template.affine.copy()
        shape[self.axis], affine[self.axis, 3] = 1, round(self.at)
        return resample(volume, tuple(shape), affine).squeeze(self.axis).T


Paint = Callable[[Plane], np.ndarray]  # a plane's colours, with opacity


class Spot(NamedTuple):
    title: str
    point: np.ndarray  # mm
    paint: Paint


class Scale(NamedTuple):
    title: str
    palette: Sequence[str]
    low: float
    high: float


def region_paint(atlas: Atlas, colours: dict[int, str]) -> Paint:
    """`colours` is by row of the atlas."""
    values = atlas.regions["index"].to_numpy()
    table = np.zeros((values.max() + 1, 4))
    for row, colour in colours.items():
        table[values[row]] = (*to_rgb(colour), 0.92)
    return lambda plane: table[plane.cut(atlas.volume)]


def map_paint(volume: Volume, opacity: Volume, scale: Scale) -> Paint:
    palette = to_rgba_array(scale.palette)

    def paint(plane: Plane) -> np.ndarray:
        share = (np.nan_to_num(plane.cut(volume)) - scale.low) / (scale.high - scale.low)
        colours = palette[np.rint(share.clip(0, 1) * (len(palette) - 1)).astype(int)]
        colours[..., 3] = plane.cut(opacity)
        return colours

    return paint


def region_point(atlas: Atlas, row: int) -> np.ndarray:
    """Inside the region, which a curved one's centroid is not."""
    region, (labels, affine) = atlas.regions.iloc[row], atlas.volume
    centre = region[["x", "y", "z"]].to_numpy(float)
    for step in (2, 1):
        if len(voxels := step * np.argwhere(labels[::step, ::step, ::step] == region["index"])):
            points = voxels @ affine[:3, :3].T + affine[:3, 3]
            return points[((points - centre) ** 2).sum(axis=1).argmin()]
    return centre


def _pixels(plane: Plane, paint: Paint) -> np.ndarray:
    grey = (plane.cut(shipped_volume("template")) / 255) ** 2 * 0.77
    anatomy, colours = np.add(grey[..., None], to_rgb(theme.NIGHT)), paint(plane)
    mixed = anatomy + colours[..., 3:] * (colours[..., :3] - anatomy)
    return np.rint(255 * mixed.clip(0, 1)).astype(np.uint8)


def _canvas(width: float, height: float) -> tuple[Figure, Axes]:
    """In mm of brain."""
    figure = Figure((WIDTH, WIDTH * height / width), facecolor=theme.NIGHT)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, width), ylim=(0, height))
    axes.set_axis_off()
    return figure, axes


def _image(axes: Axes, pixels: np.ndarray, box: tuple[float, float, float, float]) -> None:
    axes.imshow(pixels, origin="lower", extent=box, aspect="auto", interpolation="bilinear")


def _tile(axes: Axes, plane: Plane, paint: Paint, x: float, y: float) -> None:
    """Centred on x, above a line of labels at y."""
    pixels = _pixels(plane, paint)
    (height, width), tallest = pixels.shape[:2], max(shipped_volume("template").values.shape)
    left, bottom = x - width / 2, y + 11 + (tallest - height) / 2
    _image(axes, pixels, (left, left + width, bottom, bottom + height))
    ends = ("back", "front") if plane.axis == SAGITTAL else ("L", "R")
    where = f"{'xyz'[plane.axis]} = {round(plane.at)}".replace("-", "−")
    axes.text(left + 8, y, ends[0], color=LIGHT, size=6.5)
    axes.text(x, y, where, color=PALE, size=6.5, ha="center")
    axes.text(left + width - 8, y, ends[1], color=LIGHT, size=6.5, ha="right")


def strip(spots: Sequence[Spot]) -> Figure:
    """Up to five findings side by side, from as many directions as fit."""
    views = {1: (SAGITTAL, CORONAL, AXIAL), 2: (SAGITTAL, CORONAL, AXIAL), 3: (CORONAL, AXIAL)}
    directions, width = views.get(len(spots), (AXIAL,)), 1200
    letters = 160 // len(spots) - 4
    titles = [fill(label(s.title, 120), letters, max_lines=2, placeholder="…") for s in spots]
    figure, axes = _canvas(width, 272 if any("\n" in title for title in titles) else 254)
    share = width / len(spots)
    step = min(share / len(directions) - 6, 215)
    for number, spot in enumerate(spots):
        centre = share * (number + 0.5)
        axes.text(centre, 226, titles[number], color="white", size=7, ha="center", va="bottom")
        for place, axis in enumerate(directions):
            x = centre + step * (place - (len(directions) - 1) / 2)
            _tile(axes, Plane(axis, spot.point[axis]), spot.paint, x, 26)
    return figure


def montage(paint: Paint, scale: Scale, heights: Sequence[float]) -> Figure:
    """Slices from the base of the brain to its top, moved to pass through `heights` in mm."""
    levels = np.linspace(-44, 66, MONTAGE_ROWS * MONTAGE_COLUMNS)
    nearest = {int(np.abs(levels - height).argmin()): height for height in reversed(heights)}
    figure, axes = _canvas(1080, 500)
    for place, level in enumerate(levels):
        row, column = divmod(place, MONTAGE_COLUMNS)
        plane = Plane(AXIAL, nearest.get(place, level))
        _tile(axes, plane, paint, 100 + 176 * column, 292 - 222 * row)
    _image(axes, to_rgba_array(scale.palette)[None], (560, 760, 26, 36))
    axes.text(546, 27, label(scale.title, 70), color=LIGHT, size=7, ha="right")
    for x, value in ((560, scale.low), (660, (scale.low + scale.high) / 2), (760, scale.high)):
        text = f"{float(f'{value:.2g}'):g}".replace("-", "−")
        axes.text(x, 11, text, color=PALE, size=6.5, ha="center")
    return figure
