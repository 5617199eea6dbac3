"""Figures of a result's checks. Each is drawn from the table that a result folder holds."""

import numpy as np
import pandas as pd

from neurolocus.inference.validation.wording import MODEL_NAMES
from neurolocus.viewers import theme
from neurolocus.viewers.link import Link, select_on_tap

METRICS = {
    "auc": "AUC",
    "balanced_accuracy": "Balanced acc.",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "brier": "Brier (low is good)",
}
PRIOR_TITLES = {
    "e": "Regions expected, e",
    "f": "Neighbours, f",
    "h": "Effect size, h",
    "w": "SNPs expected, w",
}
NOUNS = {"region": "Regions", "snp": "SNPs"}
MOST_LINES = 40


class Performance:
    """A row per model and a column per metric, with 95% intervals."""

    def __init__(self) -> None:
        self.figure = made = theme.plot("performance")
        self.marks = theme.source("x", "x0", "x1", "y", "colour", "tip")
        self.marks.name = "metric_marks"
        self.tracks = theme.source("x0", "x1", "y")
        made.segment("x0", "y", "x1", "y", source=self.tracks, line_color=theme.RULE)
        made.segment("x0", "y", "x1", "y", source=self.marks, line_color="colour", line_width=2.5)
        theme.hover(made, [made.scatter(source=self.marks, color="colour", size=7)])
        self.texts = theme.texts(made)
        theme.set_range(made.x_range, -1.35, len(METRICS))

    def show(self, metrics: pd.DataFrame) -> None:
        models, marks, tracks = list(dict.fromkeys(metrics["model"])), [], []
        colours = [theme.ACCENT if name.startswith("joint") else theme.MUTED for name in models]
        texts = [
            (-1.33, -row, MODEL_NAMES[name], "left", colours[row])
            for row, name in enumerate(models)
        ]
        for column, (metric, title) in enumerate(METRICS.items()):
            part = metrics[metrics["metric"] == metric]
            low, high = part["lower"].min(), part["upper"].max()
            places = (
                column + 0.35 + 0.53 * (part[["value", "lower", "upper"]] - low) / (high - low or 1)
            )
            texts.append((column, 1, title, "left", theme.MUTED))
            for row, (line, at) in enumerate(
                zip(part.itertuples(), places.to_numpy(), strict=True)
            ):
                tip = f"{line.value:.3f} ({line.lower:.3f} to {line.upper:.3f})"
                marks.append((*at, -row, colours[row], tip))
                tracks.append((column + 0.35, column + 0.88, -row))
                texts.append(
                    (column, -row, f"{line.value:.{2 + (metric == 'brier')}f}", "left", theme.INK)
                )
        for target, rows in ((self.marks, marks), (self.tracks, tracks), (self.texts, texts)):
            theme.fill(target, rows)
        theme.set_range(self.figure.y_range, 0.5 - len(models), 1.5)


class Calibration:
    def __init__(self, levels: list[str]) -> None:
        self.colours = dict(zip(levels, theme.group_colours(len(levels)), strict=True))
        self.figure = made = theme.plot("calibration", "Probability given", "Share observed")
        self.points = theme.source("x", "y", "y0", "y1", "colour")
        made.line([0, 1], [0, 1], line_color=theme.FAINT, line_dash=[3, 3])
        made.segment("x", "y0", "x", "y1", source=self.points, line_color="colour", line_alpha=0.5)
        made.scatter(source=self.points, color="colour", size=7)

    def show(self, table: pd.DataFrame) -> None:
        values = table[["predicted", "observed", "lower", "upper"]].to_numpy()
        colours = [self.colours[str(group)] for group in table["group"]]
        theme.fill(self.points, [(*row, c) for row, c in zip(values, colours, strict=True)])
        for axis_range in (self.figure.x_range, self.figure.y_range):
            theme.set_range(axis_range, -0.03, 1.03)


class Shuffles:
    """The strongest probability in each shuffled study, against the real study's."""

    def __init__(self) -> None:
        self.figure = made = theme.plot("shuffles", "Highest probability in a fit")
        self.points, self.real = theme.source("x", "y"), theme.source("x", "y0", "y1")
        self.points.name = "shuffle_points"
        made.scatter(
            source=self.points, color=theme.MUTED, size=4.5, fill_alpha=0.45, line_color=None
        )
        made.segment("x", "y0", "x", "y1", source=self.real, line_color=theme.ACCENT, line_width=3)
        self.texts = theme.texts(made)
        theme.set_range(made.x_range, -0.03, 1.03)

    def show(self, summary: pd.DataFrame, shuffles: pd.DataFrame) -> None:
        points: list[tuple] = []
        real, texts = [], []
        titles = {"labels": "Regions, labels shuffled", "genotypes": "SNPs, genotypes shuffled"}
        for lane, row in enumerate(summary.itertuples()):
            values = shuffles.loc[shuffles["shuffled"] == row.shuffled, "strongest"][:1000]
            points += zip(values, -lane + theme.jitter(len(values), 0.45), strict=True)
            real.append((row.strongest, -lane - 0.28, -lane + 0.28))
            texts.append((0, 0.42 - lane, titles[row.shuffled], "left", theme.INK))
            texts.append((1, 0.42 - lane, f"real: {row.strongest:.2f}", "right", theme.ACCENT))
        for target, rows in ((self.points, points), (self.real, real), (self.texts, texts)):
            theme.fill(target, rows)
        theme.set_range(self.figure.y_range, 0.6 - len(summary), 0.6)


class Sensitivity:
    """A panel per setting, and a line per finding or near miss. Survivors are solid."""

    def __init__(self, link: Link, regions: list[str], levels: list[str]) -> None:
        self.regions = {name: place for place, name in enumerate(regions)}
        self.colours = dict(zip(levels, theme.group_colours(len(levels)), strict=True))
        self.colours[""] = theme.ACCENT
        self.figure = made = theme.plot("sensitivity", y_label="Probability")
        made.yaxis.update(ticker=[0, 0.5, 1], bounds=(0, 1))
        theme.set_range(made.y_range, -0.27, 1.04)
        self.current, self.cut = theme.source("x"), theme.source("y")
        columns = ("xs", "ys", "colour", "width", "dash", "tip", "region")
        self.region_lines, self.snp_lines = theme.source(*columns), theme.source(*columns)
        self.region_lines.name = "sensitivity_lines"
        made.segment("x", 0, "x", 1, source=self.current, line_color=theme.RULE, line_width=7)
        made.hspan(source=self.cut, line_color=theme.FAINT, line_dash=[3, 3])
        look = {"line_color": "colour", "line_width": "width", "line_dash": {"field": "dash"}}
        lines = [made.multi_line(source=s, **look) for s in (self.region_lines, self.snp_lines)]
        theme.hover(made, lines)
        select_on_tap(made, lines[:1], link, "region")
        self.texts = theme.texts(made)

    def show(self, table: pd.DataFrame, found: pd.DataFrame, cuts: dict[str, float]) -> None:
        """`cuts` has the threshold for each kind of finding."""
        keys = ["kind", "name", "group"]
        found = found.set_index(keys)
        by_block = table.set_index(keys).index.isin(found.index[found["basis"] == "block"])
        table = table.assign(pip=table["pip"].mask(by_block, table["block_pip"]))
        peaks = table.groupby(keys)["pip"].max().sort_values(ascending=False)
        passing = peaks > peaks.index.get_level_values("kind").map(cuts)
        shown = found.index.union(peaks.index[passing], sort=False)[:MOST_LINES]
        table = table[table.set_index(keys).index.isin(shown.union(peaks.index[:3]))]
        names = [name for name in PRIOR_TITLES if (table["varied"] == name).any()]
        lines: dict[str, list[tuple]] = {"region": [], "snp": []}
        texts, current = [], []
        for panel, name in enumerate(names):
            part = table[table["varied"].isin([name, ""])].sort_values(name)
            scaled = np.log(part[name]) if name in "hw" else part[name]
            part = part.assign(x=panel + 0.06 + 0.82 * (scaled - scaled.min()) / np.ptp(scaled))
            for key, line in part.groupby(keys):
                survives = key in found.index and found.at[key, "survives"]
                look = (
                    (2, "solid")
                    if survives
                    else (1.3, "dashed" if key in found.index else "dotted")
                )
                tip = f"{key[1]} in {key[2]}" if key[2] else key[1]
                xs, ys = line["x"].to_numpy(), line["pip"].to_numpy()
                lines[key[0]].append(
                    (xs, ys, self.colours[key[2]], *look, tip, self.regions.get(key[1], 0))
                )
            current.append((part.loc[part["varied"] == "", "x"].iloc[0],))
            for x, value, align in (
                (0.06, part[name].min(), "left"),
                (0.88, part[name].max(), "right"),
            ):
                texts.append(
                    (panel + x, -0.08, f"{value:.2g}".replace("-", "−"), align, theme.MUTED)
                )
            texts.append((panel + 0.47, -0.2, PRIOR_TITLES[name], "center", theme.INK))
        theme.fill(self.region_lines, lines["region"])
        theme.fill(self.snp_lines, lines["snp"])
        used = {cuts[kind]: f"{NOUNS[kind]} above" for kind in lines if lines[kind]}
        if len(used) > 1:
            texts += [(0.01, abs(y - 0.04), text, "left", theme.MUTED) for y, text in used.items()]
        heights = [(y,) for y in used]
        for target, rows in ((self.texts, texts), (self.current, current), (self.cut, heights)):
            theme.fill(target, rows)
        theme.set_range(self.figure.x_range, 0, len(names) - 0.08)


def finding_rows(found: pd.DataFrame, chance: pd.DataFrame | None, names: dict[str, str]) -> dict:
    """`names` gives regions their short names."""
    # The two tables can come from different runs of the checks, and so differ in their rows.
    keys, rows = ["kind", "name", "group", "basis"], []
    p_values = {} if chance is None else chance.set_index(keys)["p"].to_dict()
    for row in found.itertuples():
        name = names[row.name] if row.kind == "region" else f"{row.name}, {row.group}"
        tip = name + " (its block of linked SNPs)" * (row.basis == "block")
        span = {"text": f"{row.lowest:.2f}–{row.highest:.2f}" + " ✓" * row.survives}
        key = (row.kind, row.name, row.group, row.basis)
        p = f"{p_values[key]:.2g}" if key in p_values else ""
        rows.append(
            {
                "cells": [
                    {"text": name, "tip": tip},
                    span | {"colour": theme.ACCENT * row.survives},
                    p,
                ]
            }
        )
    return {"columns": ["Finding", "Range; ✓ survives", "By chance, p"], "rows": rows[:200]}
