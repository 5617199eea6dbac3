"""Whole-brain figures of a multilevel result: the glass brain, and the subjects side by side."""

from functools import cache

import numpy as np
from bokeh.models import ColumnDataSource, CustomJS, DataRange1d, LinearColorMapper
from bokeh.plotting import figure

from neurolocus.inference.atlas import Volume, resample, shipped_volume
from neurolocus.inference.multilevel.result import MultilevelResult
from neurolocus.viewers import theme
from neurolocus.viewers.link import Link
from neurolocus.viewers.overview import colour_bar
from neurolocus.viewers.slices import SIGNED

_SHAPE, _MM, _CORNER = (76, 94, 80), 2.0, np.array([-75.0, -110, -72])
_AFFINE = np.vstack([np.column_stack([_MM * np.eye(3), _CORNER]), [0, 0, 0, 1]])
# Sagittal, coronal and axial: the axes across and up, and the lower left corner.
_PANES = ((1, 2, 0, 7), (0, 2, 100, 7), (0, 1, 182, 0))
_ROW = 104
PER_ROW, PER_PAGE = 14, 42
_CLEAR = "rgba(0, 0, 0, 0)"


def projections(volume: Volume) -> list[np.ndarray]:
    """The greatest value along each anatomical axis, as sagittal, coronal and axial images."""
    values = resample(volume, _SHAPE, _AFFINE)
    return [values.max(axis=3 - across - up).T for across, up, _, _ in _PANES]


@cache
def _glass() -> list[np.ndarray]:
    brain = resample(shipped_volume("template"), _SHAPE, _AFFINE) > 60
    depths = [brain.sum(axis=3 - across - up).T for across, up, _, _ in _PANES]
    return [np.where(depth > 2, depth / depth.max(), np.nan).astype(np.float32) for depth in depths]


def _to_scale(name: str) -> figure:
    ranges = {axis: DataRange1d(range_padding=0) for axis in ("x_range", "y_range")}
    return theme.plot(name, match_aspect=True, **ranges)


def _frame(made: figure) -> ColumnDataSource:
    """The rectangle that is shown."""
    corners = theme.source("left", "right", "bottom", "top")
    made.x_range.renderers = made.y_range.renderers = [
        made.quad(source=corners, fill_alpha=0, line_alpha=0)
    ]
    return corners


class GlassBrain:
    """Maximum intensity projections of the called voxels, a row for each sign."""

    def __init__(self, link: Link) -> None:
        self.figure = made = _to_scale("glass")
        self._corners, self._outlines = _frame(made), theme.source("image", "x", "y", "dw", "dh")
        self.images = theme.source("image", "x", "y", "dw", "dh")
        self.images.name = "glass_images"
        greys = LinearColorMapper(
            palette=["#c5cdd5", "#dbe0e6", "#e7ebef", "#edf0f3", "#f2f4f6"],
            low=0,
            high=0.6,
            nan_color=_CLEAR,
        )
        self.mapper = LinearColorMapper(palette=SIGNED, nan_color=_CLEAR)
        made.image(source=self._outlines, color_mapper=greys)
        made.image(source=self.images, color_mapper=self.mapper)
        self.texts, marks = theme.texts(made), theme.source("x", "y")
        made.scatter(source=marks, marker="cross", size=11, line_color=theme.INK, line_width=1.3)
        grid = {"corner": _CORNER.tolist(), "mm": _MM, "panes": _PANES}
        follow = CustomJS(
            args={"link": link, "marks": marks, "images": self.images, "grid": grid},
            code="""
                const place = link.point.map((mm, axis) => (mm - grid.corner[axis]) / grid.mm + 0.5)
                for (const [name, side] of [["x", 0], ["y", 1]]) {
                    const moved = (corner, at) => corner + place[grid.panes[at % 3][side]]
                    marks.data[name] = Array.from(images.data[name], moved)
                }
                marks.change.emit()
            """,
        )
        made.js_on_change("inner_width", follow)
        self.images.js_on_change("data", follow)
        link.follow("glass", ["point"], follow)

    def show(self, called: Volume, signs: str, limit: float) -> None:
        """`called` is the effect where it is called, and 0 elsewhere."""
        rows = {"positive": [1], "negative": [-1], "both": [1, -1]}[signs]
        images, outlines, texts = [], [], []
        for row, sign in enumerate(rows):
            greatest = projections(Volume(sign * called.values, called.affine))
            for (_, _, x, y), image, glass in zip(_PANES, greatest, _glass(), strict=True):
                place = (x, y - row * _ROW, *image.shape[::-1])
                images.append(
                    (np.where(image > 0, sign * image, np.nan).astype(np.float32), *place)
                )
                outlines.append((glass, *place))
            texts.append(
                (0, 92 - row * _ROW, "Positive" if sign > 0 else "Negative", "left", theme.INK)
            )
            texts += [
                (x, 8 - row * _ROW, side, "center", theme.MUTED)
                for x, side in zip((104, 172, 184, 256), "LRLR", strict=True)
            ]
        self.mapper.update(low=-limit, high=limit)
        if len(outlines) != len(self._outlines.data["x"]):
            theme.fill(self._outlines, outlines)
            theme.fill(self._corners, [(-2, 262, -(len(rows) - 1) * _ROW - 2, 98)])
        theme.fill(self.images, images)
        theme.fill(self.texts, texts)


class SideBySide:
    """One axial slice of each subject's own map, above a bar for their median variance."""

    def __init__(self) -> None:
        self.figure = made = _to_scale("side_by_side")
        self._corners, self.images = _frame(made), theme.source("image", "x", "y", "dw", "dh")
        self.images.name = "subject_images"
        self.mapper = LinearColorMapper(palette=SIGNED, nan_color=_CLEAR)
        made.image(source=self.images, color_mapper=self.mapper)
        self.bars, self.texts = theme.source("x0", "x1", "y", "colour"), theme.texts(made, 10)
        made.segment("x0", "y", "x1", "y", source=self.bars, line_color="colour", line_width=3)
        self.bar = colour_bar(made, self.mapper, [0])

    def show(self, result: MultilevelResult, z: float, kind: str, page: int) -> None:
        """`kind` is "t", "effect" or "variance"."""
        rows = np.argsort(result.subjects["order"].to_numpy())[page * PER_PAGE :][:PER_PAGE]
        plane = _AFFINE.copy()
        plane[:2, :2] *= 1.5
        plane[2, 3] = z
        numbered = result.volume(np.arange(1.0, len(result.arrays["voxels"]) + 1))
        voxels = resample(numbered, (51, 63, 1), plane)[..., 0].T.astype(int) - 1
        effects, variances = (result.arrays.get(name) for name in ("effects", "variances"))
        table = variances if kind == "variance" else effects
        assert table is not None
        values = table[rows[:, None, None], voxels]
        if kind == "t" and variances is not None:
            values = values / np.sqrt(variances[rows[:, None, None], voxels])
        values[:, voxels < 0] = np.nan
        sizes = np.abs(values[np.isfinite(values)])
        limit = 5.0 if kind == "t" or not sizes.any() else float(f"{np.quantile(sizes, 0.99):.1g}")
        one_sided = kind == "variance"
        self.mapper.update(
            low=-limit * (not one_sided),
            high=limit,
            palette=theme.PROBABILITY if one_sided else SIGNED,
        )
        self.bar.ticker.ticks = [self.mapper.low, 0, limit]

        subjects, colours = result.subjects, group_colours(result)
        shares = (subjects["median_variance"] / subjects["median_variance"].max()).to_numpy()
        line, column = np.divmod(np.arange(len(rows)), PER_ROW)
        images, bars, texts = [], [], []
        for row, image, x, y in zip(rows, values, 72 * column, -84 * line, strict=True):
            colour = colours[result.design.codes[row]]
            images.append((image, x, y, 51, 63))
            bars.append((x, x + 51 * np.nan_to_num(shares[row]), y - 14, colour))
            texts.append((x, y - 6, theme.shortened(subjects["subject"][row], 11), "left", colour))
        for target, filling in ((self.images, images), (self.bars, bars), (self.texts, texts)):
            theme.fill(target, filling)
        theme.fill(self._corners, [(-4, 72 * max(column.max(), 6) + 64, -84 * line.max() - 18, 65)])


def group_colours(result: MultilevelResult) -> list[str]:
    return theme.group_colours(2) if len(result.about["groups"]) > 1 else [theme.ACCENT]
