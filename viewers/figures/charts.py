"""Charts of summaries. None has a mark per subject, so that they can be shared."""

from collections.abc import Mapping, Sequence
from textwrap import fill
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from neurolocus.viewers import theme
from neurolocus.viewers.figures.picture import WIDTH, axes_at, label

if TYPE_CHECKING:
    from neurolocus.inference.validation.accuracy import Accuracy

ROW, NAMES, FOOT, HEAD = 0.2, 2.75, 0.55, 0.3  # inches
BOLD = {"family": "Inter", "weight": 600}


class Intervals(NamedTuple):
    title: str
    axis: str
    ends: np.ndarray  # rows by value, lower and upper
    solid: np.ndarray
    neutral: float = 0.0


def _row_figure(rows: int) -> Figure:
    return Figure((WIDTH, FOOT + HEAD + ROW * rows))


def _row_axes(figure: Figure, rows: int, left: float, width: float, title: str, unit: str) -> Axes:
    axes = axes_at(figure, left, FOOT, width, ROW * rows)
    axes.set(ylim=(rows - 0.5, -0.5), yticks=[], xlabel=unit)
    axes.spines["left"].set_visible(False)
    axes.locator_params(axis="x", nbins=5)
    figure.text(left / WIDTH, 1 - 0.2 / figure.get_figheight(), title, **BOLD)
    return axes


def _column(figure: Figure, texts: Sequence[str], x: float, title: str = "") -> None:
    """A text per row, ending at x inches."""
    height = figure.get_figheight()
    figure.text(x / WIDTH, 1 - 0.2 / height, title, **BOLD, ha="right")
    for row, text in enumerate(texts):
        y = 1 - (HEAD + ROW * (row + 0.5)) / height
        figure.text(x / WIDTH, y, label(text), ha="right", va="center_baseline")


def _key(figure: Figure, names: Sequence[str], colours: Sequence[str], **place: object) -> None:
    marks = [Line2D([], [], color=colour, lw=4) for colour in colours]
    figure.legend(marks, [label(name, 24) for name in names], handlelength=1, **place)


def forest(
    names: Sequence[str], panels: Sequence[Intervals], notes: Sequence[str], notes_title: str
) -> Figure:
    figure, rows = _row_figure(len(names)), np.arange(len(names))
    _column(figure, names, NAMES - 0.1)
    _column(figure, notes, WIDTH - 0.05, notes_title)
    share = (WIDTH - NAMES - 0.6) / len(panels)
    for place, panel in enumerate(panels):
        left = NAMES + place * share
        axes = _row_axes(figure, len(rows), left, share - 0.25, panel.title, panel.axis)
        colours = np.where(panel.solid, theme.ACCENT, theme.FAINT)
        axes.axvline(panel.neutral, color=theme.FAINT, lw=0.8, ls=":")
        axes.hlines(rows, *panel.ends.T[1:], colours, lw=1.6)
        axes.scatter(panel.ends[:, 0], rows, 18, colours, zorder=3)
    return figure


def variant_probabilities(
    pip: np.ndarray, acting: np.ndarray, names: Sequence[str], groups: Sequence[str], cutoff: float
) -> Figure:
    """`pip` and `acting` are groups by SNPs."""
    figure, colours = Figure((WIDTH, 2.0)), theme.group_colours(len(groups))
    axes = axes_at(figure, 0.55, 0.45, WIDTH - 0.65, 1.2)
    pip = np.nan_to_num(pip)
    for values, colour in zip(pip, colours, strict=True):
        shown = np.argsort(-values)[:200]
        axes.vlines(shown + 1, 0, values[shown], colour, lw=0.8, alpha=0.6)
        axes.plot(shown + 1, values[shown], "o", color=colour, ms=2.5, clip_on=False)
    best = np.where(acting, pip, -1).max(axis=0)
    for snp in np.argsort(-best)[: min(int((best >= 0).sum()), 6)]:
        side, gap = ("right", -4) if snp > 0.85 * len(names) else ("left", 4)
        place = {"textcoords": "offset points", "ha": side, "va": "center_baseline"}
        axes.annotate(label(names[snp], 22), (snp + 1, best[snp]), (gap, 2), size=7, **place)
    axes.axhline(cutoff, color=theme.FAINT, lw=0.8, ls=":")
    axes.set(xlim=(0, len(names) + 1), ylim=(0, 1), yticks=[0, 0.5, 1], ylabel="Probability")
    axes.set_xlabel("Variants, in the order of the genotype file")
    axes.locator_params(axis="x", integer=True)
    _key(figure, groups, colours, loc="upper right", ncols=min(len(groups), 6))
    return figure


def _square(figure: Figure, left: float, title: str, across: str, up: str) -> Axes:
    axes = axes_at(figure, left, 0.5, 2.0, 1.75)
    ticks = [0, 50, 100]
    axes.set(xlim=(0, 100), ylim=(0, 100), xticks=ticks, yticks=ticks, xlabel=across, ylabel=up)
    axes.plot([0, 100], [0, 100], color=theme.FAINT, lw=0.8, ls=":")
    figure.text(left / WIDTH, 0.93, title, **BOLD)
    return axes


def performance(accuracy: "Accuracy", groups: Sequence[str]) -> Figure:
    figure, colours = Figure((WIDTH, 2.55)), theme.group_colours(len(groups))
    curve = _square(figure, 0.6, "Hits against false alarms", "Others flagged, %", "Flagged, %")
    honest = _square(figure, 3.5, "Stated against observed", "Stated probability, %", "Observed, %")
    judged, grid = [1] if len(groups) == 2 else range(len(groups)), np.linspace(0, 1, 21)
    for k in judged:
        # A coarse grid, as the full curve has a step for each subject.
        hits = np.mean([np.interp(grid, *each.roc(k)) for each in accuracy.classifications], axis=0)
        curve.plot([0, *100 * grid], [0, *100 * hits], color=colours[k], clip_on=False)
        bins = accuracy.calibration.query(f"group == {k}").drop(columns="group") * 100
        honest.vlines(bins["predicted"], bins["lower"], bins["upper"], colours[k], lw=1, alpha=0.6)
        honest.plot(bins["predicted"], bins["observed"], "o", color=colours[k], ms=4, clip_on=False)
    _key(figure, [groups[k] for k in judged], [colours[k] for k in judged], loc="upper right")
    return figure


def heat_map(
    q: np.ndarray, called: np.ndarray, rows: Sequence[str], columns: Sequence[str]
) -> Figure:
    """Regions by covariates. Darker is harder to put down to chance."""
    height, width = ROW * len(rows), min(0.45 * len(columns), WIDTH - NAMES - 1.1)
    figure = Figure((WIDTH, height + 1.1))
    axes = axes_at(figure, NAMES, 0.95, width, height)
    shades = LinearSegmentedColormap.from_list("", ["#f3f5f7", theme.ACCENT])
    strength = -np.log10(np.nan_to_num(q, nan=1).clip(1e-4, 1))
    mesh = axes.pcolormesh(strength, cmap=shades, vmin=0, vmax=4, edgecolors="white", lw=1)
    axes.plot(*(np.argwhere(called)[:, ::-1].T + 0.5), "o", color="white", mec=theme.INK, ms=4)
    axes.set_yticks(np.arange(len(rows)) + 0.5, [label(name) for name in rows], color=theme.INK)
    slanted = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(columns)) + 0.5, [label(n, 18) for n in columns], **slanted)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    tall = min(height, 1.2)
    bar = figure.colorbar(
        mesh, axes_at(figure, NAMES + width + 0.2, 0.95 + height - tall, 0.08, tall)
    )
    bar.set_ticks([0, 2, 4], labels=["q = 1", "0.01", "0.0001 or less"])
    bar.outline.set_visible(False)
    return figure


def against_cohort(
    names: Sequence[str], ranges: np.ndarray, scores: np.ndarray, groups: Sequence[str],
    pulls: np.ndarray | None, toward: int,
) -> Figure:  # fmt: skip
    """`ranges` is groups by 10th, 50th and 90th centile by regions. Later rows are pulls alone."""
    count, colours = len(names), theme.group_colours(len(groups))
    figure, rows = _row_figure(count), np.arange(len(scores))
    _column(figure, names, NAMES - 0.1)
    width = 2.25 if pulls is not None else WIDTH - NAMES - 0.2
    axes = _row_axes(figure, count, NAMES, width, "Where this person falls", "Standardised value")
    offsets = np.linspace(-0.2, 0.2, len(groups))
    for (low, middle, high), colour, offset in zip(ranges, colours, offsets, strict=True):
        axes.hlines(rows + offset, low, high, colour, lw=8 / len(groups), alpha=0.45)
        axes.plot(middle, rows + offset, "|", color=colour, ms=8 / len(groups), mew=1.5)
    axes.plot(scores, rows, "D", color=theme.INK, mec="white", ms=5.5)
    _key(figure, groups[:4], colours[:4], loc="lower left", ncols=2, columnspacing=1)
    if pulls is not None:
        axes = _row_axes(
            figure, count, 5.3, 1.75, "What drove the probability", "Percentage points"
        )
        away = colours[0] if len(groups) == 2 else theme.FAINT
        axes.barh(range(count), 100 * pulls, 0.55, color=np.where(pulls > 0, colours[toward], away))
        axes.axvline(0, color=theme.FAINT, lw=0.8)
        reach = max(110 * np.abs(pulls).max(), 5)
        axes.set_xlim(-reach, reach)
    return figure


def responses(curves: Mapping[str, pd.DataFrame], groups: Sequence[str]) -> Figure:
    """`curves` has, by region, the rows of a multilevel result's `responses` for one condition."""
    figure, share = Figure((WIDTH, 2.2)), (WIDTH - 0.2) / 3
    colours = theme.group_colours(2) if len(groups) > 1 else [theme.ACCENT]
    for place, (name, table) in enumerate(curves.items()):
        axes = axes_at(figure, 0.6 + place * share, 0.68, share - 0.5, 1.15)
        for group, colour in zip(groups, colours, strict=True):
            own = table[table["group"] == group]
            axes.fill_between(
                own["seconds"], own["lower"], own["upper"], color=colour, alpha=0.2, lw=0
            )
            axes.plot(own["seconds"], own["fitted"], color=colour, lw=1.3)
            axes.plot(own["seconds"], own["measured"], "o", color=colour, ms=1.8)
        axes.set(xlabel="Seconds", ylabel="" if place else "% of the signal")
        axes.locator_params(nbins=4)
        axes.set_title(fill(label(name, 60), 30), size=8, loc="left")
    if len(groups) > 1:
        _key(figure, groups, colours, loc="lower left", ncols=2, borderpad=0)
    return figure
