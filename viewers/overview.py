"""The data before any fit: every subject and region at a glance, and SNP linkage."""

import numpy as np
from bokeh.models import ColorBar, CustomJS, FixedTicker, LinearColorMapper
from bokeh.palettes import Greys256
from bokeh.plotting import figure

from neurolocus.inference.joint.slopes import spread_out
from neurolocus.inference.prepared import Prepared
from neurolocus.viewers import theme
from neurolocus.viewers.link import Link
from neurolocus.viewers.slices import SIGNED

MOST_SUBJECTS, WINDOW = 400, 120


def colour_bar(made: figure, mapper: LinearColorMapper, ticks: list[float]) -> ColorBar:
    bar = ColorBar(
        color_mapper=mapper, width=7, padding=4, major_label_text_font=theme.FONT,
        major_label_text_font_size="10px", major_label_text_color=theme.MUTED, major_tick_in=0,
    )  # fmt: skip
    bar.ticker = FixedTicker(ticks=ticks)
    made.add_layout(bar, "right")
    return bar


def _pick_column(made: figure, link: Link, field: str, count: int) -> None:
    """A click selects the column under it, and a line marks the one selected."""
    current = theme.source("x")
    made.vspan(source=current, line_color=theme.ACCENT, line_width=1.5)
    follow = CustomJS(
        args={"link": link, "field": field, "current": current, "count": count},
        code="""
            if (cb_obj.x >= 0 && cb_obj.x < count) link[field] = Math.floor(cb_obj.x)
            current.data.x = [Math.max(link[field], 0), Math.max(link[field], 0) + 1]
            current.change.emit()
        """,
    )
    made.js_on_event("tap", follow)
    made.js_on_change("inner_width", follow)
    link.js_on_change(field, follow)


class Heatmap:
    """Subjects by regions as the model sees them, in SDs, with the groups in bands."""

    def __init__(self, link: Link, data: Prepared) -> None:
        x = data.for_selection.x
        order = np.lexsort((x.mean(axis=1), -data.codes))
        order = order[spread_out(len(order), MOST_SUBJECTS)]
        scores = (x[order] / np.maximum(x.std(axis=0), 1e-100)).astype(np.float32)
        rows, regions = scores.shape
        self.figure = made = theme.plot("heatmap")
        theme.set_range(made.x_range, -0.05 * regions, regions)
        theme.set_range(made.y_range, 0, rows)
        mapper = LinearColorMapper(palette=SIGNED, low=-3, high=3)
        made.image([scores], x=0, y=0, dw=regions, dh=rows, color_mapper=mapper)
        colour_bar(made, mapper, [-3, 0, 3])

        levels = data.study.group_names
        edges = np.cumsum([0, *np.bincount(data.codes[order], minlength=len(levels))[::-1]])
        colours, names = (
            theme.group_colours(len(levels))[::-1],
            [theme.shortened(n, 14) for n in levels[::-1]],
        )
        made.quad(-0.016 * regions, -0.004 * regions, edges[1:], edges[:-1], color=colours)
        made.hspan(edges[1:-1], line_color="white", line_width=3)
        bands = theme.source("y", "text", "colour")
        theme.fill(bands, list(zip((edges[1:] + edges[:-1]) / 2, names, colours, strict=True)))
        style = theme.text_style(11, "colour", text_align="center")
        made.text(-0.034 * regions, "y", angle=np.pi / 2, source=bands, **style)
        columns = theme.source("x", "tip")
        theme.fill(columns, [(j + 0.5, name) for j, name in enumerate(data.short_names)])
        theme.hover(made, [made.vbar("x", 1, rows, source=columns, fill_alpha=0, line_color=None)])
        _pick_column(made, link, "region", regions)


class Linkage:
    """r squared between the SNPs around the selected one."""

    def __init__(self, link: Link, data: Prepared) -> None:
        self.data, self._start = data, -1
        self.figure = made = theme.plot("linkage", "SNPs, in the order of their file")
        self.cells, self.columns = (
            theme.source("image", "x", "y", "dw", "dh"),
            theme.source("x", "tip"),
        )
        mapper = LinearColorMapper(palette=Greys256[245:20:-1], low=0, high=1)
        made.image(source=self.cells, color_mapper=mapper)
        colour_bar(made, mapper, [0, 0.5, 1])
        theme.hover(
            made, [made.vbar("x", 1, 1, source=self.columns, fill_alpha=0, line_color=None)]
        )
        _pick_column(made, link, "snp", len(data.snp_names))

    def show(self, snp: int) -> None:
        names = self.data.snp_names
        start = int(np.clip(snp - WINDOW // 2, 0, max(len(names) - WINDOW, 0)))
        if start == self._start:
            return
        self._start, z = start, self.data.z[:, start : start + WINDOW]
        unit, count = z / np.maximum(np.linalg.norm(z, axis=0), 1e-12), z.shape[1]
        theme.fill(
            self.cells, [(((unit.T @ unit)[::-1] ** 2).astype(np.float32), start, 0, count, 1)]
        )
        theme.fill(self.columns, [(s + 0.5, names[s]) for s in range(start, start + count)])
        theme.set_range(self.figure.x_range, start, start + count)
