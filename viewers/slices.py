"""Three orthogonal slices. The volumes go to the browser once, and are cut and coloured there."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import pandas as pd
from bokeh.models import ColumnDataSource, CustomJS, DataRange1d
from bokeh.palettes import RdBu11, interp_palette

from neurolocus.assets import asset_text
from neurolocus.inference.atlas import Atlas, Volume, resample, shipped_volume, voxel_steps
from neurolocus.viewers import theme
from neurolocus.viewers.link import Link

SIGNED = interp_palette(RdBu11[1:-1], 256)
GAP = 14


@lru_cache(maxsize=2)
def _atlas_rows(atlas: Atlas) -> np.ndarray:
    """On the template's grid, each voxel's row of the atlas plus one."""
    values = atlas.regions["index"].to_numpy()
    row_of = np.zeros(values.max() + 1, np.min_scalar_type(len(values)))
    row_of[values] = np.arange(len(values)) + 1
    return row_of.take(_on_template(atlas.volume))


@lru_cache(maxsize=2)
def _anchors(atlas: Atlas) -> list[list[int] | None]:
    """Each region's voxel nearest its centroid: a curved region's centroid lies outside it."""
    template, rows = shipped_volume("template"), _atlas_rows(atlas)
    voxels = np.flatnonzero(rows)[::5]
    points = np.column_stack(np.unravel_index(voxels, template.values.shape))
    centres = atlas.regions[["x", "y", "z"]].to_numpy() - template.affine[:3, 3]
    row = rows[voxels].astype(int) - 1
    closest = pd.Series(((points - centres[row]) ** 2).sum(axis=1)).groupby(row).idxmin()
    nearest = dict(zip(closest.index, points[closest].tolist(), strict=True))
    return [nearest.get(place) for place in range(len(centres))]


class Slices:
    """Shows a value per atlas region (`show_regions`) or per voxel (`show_map`).

    `background` is drawn in place of the MNI template, to check an image against the atlas.
    With `outlines`, the study's regions are outlined and not filled. With `points`, the crosshair
    is the link's `point`.
    """

    def __init__(
        self,
        link: Link,
        atlas: Atlas | None,
        name: str = "slices",
        background: Volume | None = None,
        outlines: bool = False,
        points: bool = False,
    ) -> None:
        self.atlas = atlas
        template = shipped_volume("template")
        nx, ny, nz = template.values.shape
        volumes = {"anatomy": template.values.ravel() if background is None else _grey(background)}
        if atlas:
            volumes["rows"] = _atlas_rows(atlas)
        self._volumes = ColumnDataSource(volumes, syncable=False)
        self._map = ColumnDataSource({"level": np.empty(0, np.uint8)})
        self.values = ColumnDataSource({"value": [], "row": []}, name=f"{name}_values")
        self._focus = theme.source("row", "voxel", "stride")
        self._scale = ColumnDataSource({"low": [0], "high": [1], "palette": [theme.PROBABILITY]})
        self._grid = theme.source("shape", "steps")

        # Sagittal, coronal and axial: the axes across and up, and the lower left corner.
        panes = [
            {"across": 1, "up": 2, "x": 0, "y": (ny - nz) // 2},
            {"across": 0, "up": 2, "x": ny + GAP, "y": (ny - nz) // 2},
            {"across": 0, "up": 1, "x": ny + nx + 2 * GAP, "y": 0},
        ]
        bar = {"x": ny + 2 * nx + 3 * GAP, "y": 24, "width": 7, "height": ny - 48}
        self.figure = made = theme.plot(
            name, x_range=DataRange1d(range_padding=0), y_range=DataRange1d(range_padding=0),
            match_aspect=True, background_fill_color=theme.NIGHT, border_fill_color=theme.NIGHT,
        )  # fmt: skip
        frame = made.quad(
            -4, bar["x"] + (-10 if outlines else 50), ny + 12, -14, fill_alpha=0, line_alpha=0
        )
        made.x_range.renderers = made.y_range.renderers = [frame]
        drawn = {
            "images": theme.source("image", "x", "y", "dw", "dh"),
            "lines": theme.source("x0", "y0", "x1", "y1", "alpha"),
            "texts": theme.source("x", "y", "text", "align", "colour"),
        }
        drawn["texts"].name, drawn["images"].name = f"{name}_texts", f"{name}_images"
        made.image_rgba(source=drawn["images"])
        made.segment(source=drawn["lines"], line_color="white", line_alpha="alpha")
        made.text(
            source=drawn["texts"], **theme.text_style(12, "colour", text_align={"field": "align"})
        )

        layout = {
            "shape": [nx, ny, nz],
            "origin": template.affine[:3, 3].tolist(),
            "panes": panes,
            "bar": bar,
            "outlines": outlines,
            "points": points,
            "names": atlas.regions["name"].tolist() if atlas else [],
            "anchors": _anchors(atlas) if atlas else [],
        }
        inputs = {
            "volumes": self._volumes,
            "map": self._map,
            "grid": self._grid,
            "values": self.values,
            "scale": self._scale,
            "focus": self._focus,
        }
        draw = CustomJS(
            args={"layout": layout, "link": link, **inputs, **drawn},
            code=asset_text("scripts/slices.js"),
        )
        made.js_on_change("inner_width", draw)
        for event in ("tap", "pan", "panend", "mousemove", "mouseleave"):
            made.js_on_event(event, draw)
        followed = ("point",) if points else ("region", "threshold", "fdr", "least_effect")
        link.follow(name, (*followed, "radiological"), draw)
        for changing in (self._map, self.values, self._scale, self._focus):
            changing.js_on_change("data", draw)

    def show_regions(self, names: Sequence[str], values: np.ndarray, signed: bool = False) -> None:
        """Values up to 1, from 0 or if `signed` from -1. Of several measures, the largest shows."""
        assert self.atlas
        rows = self.atlas.locate(names)
        if len(self._map.data["level"]):
            self._map.data = {"level": np.empty(0, np.uint8)}
        if self._scale.data["low"] != [-signed] or self._scale.data["high"] != [1]:
            palette = SIGNED if signed else theme.PROBABILITY
            self._scale.data = {"low": [-signed], "high": [1], "palette": [palette]}
        self.values.data = {"value": values, "row": rows.astype(np.int32)}

    def show_map(
        self, volume: Volume, q: Volume | None = None,
        regions: tuple[Sequence[str], np.ndarray] | None = None,
    ) -> None:  # fmt: skip
        """A signed map on a scale that is even about 0.

        With `q` per voxel, only those that pass the link's fdr are solid. `regions` are names and
        q values: those that pass are drawn pale.
        """
        finite = np.nan_to_num(volume.values, posinf=0, neginf=0)
        limit = float(np.abs(finite).max()) or 1.0
        more = {}
        if q:
            strength = np.floor(-100 * np.log10(np.maximum(q.values, 1e-3))).clip(0, 255)
            more["strength"] = strength.astype(np.uint8).ravel()
        if regions and self.atlas:
            self.values.data = {
                "value": regions[1],
                "row": self.atlas.locate(regions[0]).astype(np.int32),
            }
        self.show_range(Volume(finite, volume.affine), -limit, limit, **more)

    def show_range(self, volume: Volume, low: float, high: float, **more: np.ndarray) -> None:
        """A map from `low` to `high`, blank where it is 0. It is signed if `low` is negative."""
        blank, drawn = 127 * (low < 0), volume.values != 0
        levels = np.full(volume.values.shape, blank, np.uint8)
        steps = np.rint(254 * (volume.values[drawn].clip(low, high) - low) / (high - low))
        # A value too small for a level of its own must still show.
        levels[drawn] = np.where(steps == blank, blank + np.sign(volume.values[drawn]), steps)
        steps = voxel_steps(volume.affine, shipped_volume("template").affine)
        theme.fill(self._grid, [(list(levels.shape), steps[:3].tolist())])
        scale = {"low": [low], "high": [high], "palette": [SIGNED if blank else theme.PROBABILITY]}
        if self._scale.data != scale:
            self._scale.data = scale
        self._map.data = {"level": levels.ravel(), **more}

    def look_at(self, region: int, point: np.ndarray, stride: int) -> None:
        """Outline a map's region and go to a point in mm. A click then moves the link's cell.

        `stride` is the number of cells per region.
        """
        template = shipped_volume("template")
        voxel = np.rint(point - template.affine[:3, 3]).clip(0, np.array(template.values.shape) - 1)
        row = int(self.values.data["row"][region])
        theme.fill(self._focus, [(row, voxel.astype(int).tolist(), stride)])


def _on_template(volume: Volume) -> np.ndarray:
    template = shipped_volume("template")
    return resample(volume, template.values.shape, template.affine).ravel()


def _grey(image: Volume) -> np.ndarray:
    present = np.isfinite(image.values) & (image.values != 0)
    low, high = np.percentile(image.values[present], [1, 99]) if present.any() else (0, 1)
    shade = 40 + 215 * ((image.values - low) / ((high - low) or 1)).clip(0, 1)
    grey = Volume(np.where(present, shade, 0).astype(np.uint8), image.affine)
    return _on_template(grey)
