"""Figures of a voxel-wise result. A cell is one region and one covariate."""

from typing import Any

import numpy as np
from bokeh.models import CustomJS, LinearColorMapper
from bokeh.palettes import Blues256

from neurolocus.inference.voxelwise.result import VoxelwiseResult
from neurolocus.viewers import theme
from neurolocus.viewers.link import Link, select_on_tap
from neurolocus.viewers.overview import colour_bar

MOST_COVARIATES, MOST_REGIONS, MOST_ROWS = 14, 130, 80
EVIDENCE = Blues256[250:20:-1]


def cell_strength(result: VoxelwiseResult) -> np.ndarray:
    """Regions by covariates, lowest for the strongest: the better q, and failing that the pip."""
    best = result.regions.get("best_voxel_q", result.regions["q"]).to_numpy()
    q = np.fmin(result.arrays["q"], best.reshape(result.arrays["q"].shape))
    return np.where(np.isnan(q), 2 - np.nan_to_num(result.arrays["pip"]), q)


class CellMap:
    """Regions by covariates, the strongest of each if they are many. A dot marks a region call."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.figure = made = theme.plot("cells")
        self.cells = theme.source("x", "y", "value", "q", "best", "cell", "tip")
        self.cells.name = "cells"
        self.mapper = LinearColorMapper(palette=EVIDENCE, low=0, high=1, nan_color=theme.RULE)
        fill = {"field": "value", "transform": self.mapper}
        squares = made.rect(
            "x", "y", 1, 1, source=self.cells, fill_color=fill, line_color="white", line_width=0.5
        )
        called, current = theme.source("x", "y"), theme.source("x", "y")
        called.name, voxels = "called_cells", theme.source("x", "y")
        # Control over voxels is no control over regions: one false voxel can lie anywhere.
        made.scatter(source=voxels, marker="x", size=5, line_color=theme.INK)
        made.scatter(
            source=called, size=6, fill_color="#ffd54a", line_color=theme.INK, line_width=0.7
        )
        made.rect("x", "y", 1, 1, source=current, fill_alpha=0, line_color="#d55e00", line_width=2)
        self.texts = theme.texts(made, 10)
        self.bar = colour_bar(made, self.mapper, [0, 1])
        theme.hover(made, [squares])
        select_on_tap(made, [squares], link, "cell")
        marks = {"called": called, "voxels": voxels, "current": current}
        follow = CustomJS(
            args={"link": link, "cells": self.cells, **marks},
            code="""
                const {x, y, q, best, cell} = cells.data
                const put = (marks, keep) => {
                    marks.data.x = Array.from(x).filter(keep)
                    marks.data.y = Array.from(y).filter(keep)
                    marks.change.emit()
                }
                put(called, (_, at) => q[at] <= link.fdr)
                put(voxels, (_, at) => best[at] <= link.fdr && !(q[at] <= link.fdr))
                put(current, (_, at) => cell[at] === link.cell)
            """,
        )
        made.js_on_change("inner_width", follow)
        self.cells.js_on_change("data", follow)
        link.follow("cells", ("fdr", "cell"), follow)

    def show(self, result: VoxelwiseResult, by_pip: bool) -> None:
        strength, arrays = cell_strength(result), result.arrays
        regions = np.sort(np.argsort(strength.min(axis=1), kind="stable")[:MOST_REGIONS])
        covariates = np.sort(np.argsort(strength.min(axis=0), kind="stable")[:MOST_COVARIATES])
        self.hidden = (len(strength) - len(regions), strength.shape[1] - len(covariates))
        shown = np.ix_(regions, covariates)
        evidence = -np.log10(np.maximum(arrays["p"], 1e-300))
        values = np.where(result.finished[:, None], arrays["pip"] if by_pip else evidence, np.nan)
        x, y = np.meshgrid(np.arange(len(regions)), -np.arange(len(covariates)), indexing="ij")
        names, places = result.covariates.columns, [(r, j) for r in regions for j in covariates]
        self.cells.data = {
            "x": x.ravel().astype(float),
            "y": y.ravel().astype(float),
            "value": values[shown].ravel(),
            "q": arrays["q"][shown].ravel(),
            "best": strength[shown].ravel(),
            "cell": np.array([r * len(names) + j for r, j in places], np.int32),
            "tip": [
                f"{result.layout.regions[r]}, {names[j]}: q {arrays['q'][r, j]:.2g}, "
                f"largest probability {arrays['pip'][r, j]:.2f}"
                for r, j in places
            ],
        }
        self.mapper.high = 1 if by_pip else 6
        self.bar.ticker.ticks = [0, 0.5, 1] if by_pip else [0, 3, 6]
        width = len(regions)
        texts: list[tuple] = [
            (-0.5 - 0.005 * width, -row, theme.shortened(names[j], 14), "right", theme.INK)
            for row, j in enumerate(covariates)
        ]
        # There is room to name only some regions, so the strongest go first.
        named: list[int] = []
        for place in np.argsort(strength[regions].min(axis=1), kind="stable").tolist():
            if all(abs(place - other) > 0.115 * width for other in named):
                named.append(place)
                align = "right" if place > 0.94 * width else "center"
                text = theme.shortened(result.layout.regions[regions[place]], 18)
                texts.append((place, 0.5 + 0.035 * len(covariates), "▾", "center", theme.MUTED))
                texts.append(
                    (
                        place + 0.5 * (align == "right"),
                        0.5 + 0.09 * len(covariates),
                        text,
                        align,
                        theme.MUTED,
                    )
                )
        theme.fill(self.texts, texts)
        theme.set_range(self.figure.x_range, -0.5 - 0.09 * width, width - 0.5)
        theme.set_range(self.figure.y_range, 0.5 - len(covariates), 0.5 + 0.14 * len(covariates))


class CellValues:
    """Subjects' values against the covariate, with medians where it has few values."""

    def __init__(self) -> None:
        self.figure = made = theme.plot("cell_values", "", "Measured value")
        self.points, self.medians = theme.source("x", "y"), theme.source("x0", "x1", "y")
        self.points.name = "cell_points"
        made.scatter(
            source=self.points, color=theme.ACCENT, size=5, fill_alpha=0.45, line_color=None
        )
        made.segment("x0", "y", "x1", "y", source=self.medians, line_color=theme.INK, line_width=3)

    def show(self, covariate: np.ndarray, values: np.ndarray, is_snp: bool) -> None:
        whole = np.isin(covariate, (0, 1, 2))
        levels = np.unique(covariate[whole & (whole.mean() > 0.9)])
        x = covariate + theme.jitter(len(values), 0.4) * bool(len(levels))
        self.points.data = {"x": x, "y": values}
        theme.fill(
            self.medians, [(v - 0.3, v + 0.3, np.median(values[covariate == v])) for v in levels]
        )
        for axis_range, shown in ((self.figure.x_range, x), (self.figure.y_range, values)):
            margin = 0.08 * np.ptp(shown)
            theme.set_range(axis_range, shown.min() - margin, shown.max() + margin)
        self.figure.xaxis.ticker.min_interval = 1 if len(levels) else 0
        self.figure.xaxis.axis_label = "Copies of the allele" if is_snp else "Covariate"


class RegionScatter:
    """A dot per region, to compare one of its figures with another."""

    def __init__(self, name: str, x_label: str, y_label: str) -> None:
        self.figure = made = theme.plot(name, x_label, y_label, min_border_right=12)
        self.points = theme.source("x", "y", "colour", "size", "tip")
        theme.hover(
            made,
            [
                made.scatter(
                    source=self.points, color="colour", size="size", fill_alpha=0.6, line_color=None
                )
            ],
        )

    def show(self, names: list[str], x: np.ndarray, y: np.ndarray, current: int) -> None:
        known = np.flatnonzero(np.isfinite(y))
        looks = {False: (theme.MUTED, 5), True: ("#d55e00", 10)}
        theme.fill(
            self.points,
            [(x[r], y[r], *looks[bool(r == current)], f"{names[r]}: {y[r]:.3g}") for r in known],
        )
        for axis_range, shown in ((self.figure.x_range, x[known]), (self.figure.y_range, y[known])):
            low, high = shown.min(initial=0), shown.max(initial=0)
            theme.set_range(axis_range, low - 0.04 * (high - low), high + 0.06 * (high - low))


def cell_rows(result: VoxelwiseResult, fdr: float) -> dict[str, Any]:
    table, strength = result.regions, cell_strength(result).ravel()
    called, rows = result.voxels_called(fdr).ravel(), []
    for cell in np.argsort(strength, kind="stable")[:MOST_ROWS].tolist():
        line = table.iloc[cell]
        numbers = (
            format(line[n], f).replace("nan", "").replace("-", "−")
            for n, f in (("q", ".1g"), ("pip", ".2f"), ("effect", "+.2g"))
        )
        cells = [
            line["region"],
            line["covariate"],
            *numbers,
            *[f"{called[cell]:,}"] * result.has_maps,
        ]
        rows.append(
            {
                "key": cell,
                "cells": [
                    {"text": text, "colour": theme.MUTED * (not line["q"] <= fdr)} for text in cells
                ],
            }
        )
    columns = ["Region", "Covariate", "q", "Top pip", "Effect", *["Voxels"] * result.has_maps]
    return {"columns": columns, "rows": rows}
