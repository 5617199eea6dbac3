"""One look for every figure. Colours are Okabe and Ito's, and viridis for probabilities."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh.models import ColumnDataSource, CustomJS, HoverTool, Range1d
from bokeh.palettes import Viridis256
from bokeh.plotting import figure

FONT = "Inter, system-ui, sans-serif"
INK, MUTED, FAINT, RULE = "#1c2733", "#5d6b7a", "#aab4bf", "#e6eaee"
ACCENT, NIGHT = "#0b7a75", "#0d1319"
POSITIVE, NEGATIVE = "#3b4856", "#cc79a7"
PROBABILITY = Viridis256
# Bokeh makes each canvas a stop for the Tab key, though no key does anything there.
_NO_TAB_STOP = 'Bokeh.index.find_one(cb_obj)?.canvas_view.events_el.removeAttribute("tabindex")'
_BETWEEN = ("#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#7a6a00", "#6a51a3", "#444444")


def group_colours(groups: int) -> list[str]:
    """Controls, who come first, are blue; patients, who come last, are vermilion."""
    return ["#0072b2", *(_BETWEEN[k % len(_BETWEEN)] for k in range(groups - 2)), "#d55e00"]


def probability_colours(values: np.ndarray) -> list[str]:
    return [PROBABILITY[step] for step in np.rint(np.nan_to_num(values) * 255).astype(int)]


def shortened(text: object, most: int) -> str:
    text = str(text)
    return text if len(text) <= most else f"{text[: most - 6]}…{text[-5:]}"


def text_style(size: int = 11, colour: str = MUTED, **more: Any) -> dict[str, Any]:
    style = {"text_font": {"value": FONT}, "text_font_size": f"{size}px", "text_color": colour}
    return style | {"text_baseline": "middle"} | more


def source(*columns: str) -> ColumnDataSource:
    return ColumnDataSource({column: [] for column in columns})


def plot(
    name: str, x_label: str | None = None, y_label: str | None = None, **options: Any
) -> figure:
    """A figure with fixed ranges. It has an axis where it has a label, which may be ""."""
    defaults = {"x_range": Range1d(0, 1), "y_range": Range1d(0, 1), "sizing_mode": "stretch_both"}
    made = figure(
        name=f"{name}_figure", tools="", toolbar_location=None, outline_line_color=None,
        min_border=4,
        x_axis_type=None if x_label is None else "linear",
        y_axis_type=None if y_label is None else "linear",
        **defaults | options,
    )  # fmt: skip
    made.js_on_change("inner_width", CustomJS(code=_NO_TAB_STOP))
    for axes, label in ((made.xaxis, x_label), (made.yaxis, y_label)):
        for axis in axes:
            axis.update(
                axis_label=label or None, axis_label_text_font=FONT, axis_label_text_color=MUTED,
                axis_label_text_font_size="11px", axis_label_text_font_style="normal",
                axis_label_standoff=3, major_label_text_font=FONT, major_label_text_color=MUTED,
                major_label_text_font_size="10px", axis_line_color=FAINT, major_tick_in=0,
                major_tick_out=3, major_tick_line_color=FAINT, minor_tick_line_color=None,
            )  # fmt: skip
            axis.ticker.desired_num_ticks = 4
    made.grid.visible = False
    return made


def hover(made: figure, renderers: Sequence[Any], column: str = "tip") -> None:
    """Bokeh puts a field into a tooltip as text, so users' names are safe here."""
    tip = f'<div style="font: 12px {FONT}">@{column}</div>'
    made.add_tools(HoverTool(renderers=list(renderers), tooltips=tip, limit=1))


def set_range(axis_range: Any, start: float, end: float) -> None:
    axis_range.update(start=float(start), end=float(end if end != start else start + 1))


def jitter(count: int, width: float) -> np.ndarray:
    """Even offsets that stay put from one drawing to the next."""
    return (np.arange(count) * 0.618034 % 1 - 0.5) * width


def fill(target: ColumnDataSource, rows: Sequence[Sequence[Any]]) -> None:
    """Replace a source's data by rows in the order of its columns."""
    target.data = {name: [row[place] for row in rows] for place, name in enumerate(target.data)}


def texts(made: figure, size: int = 11) -> ColumnDataSource:
    """Labels anywhere in a figure. A text glyph never reads users' text as markup or maths."""
    rows = source("x", "y", "text", "align", "colour")
    made.text(source=rows, **text_style(size, "colour", text_align={"field": "align"}))
    return rows
