"""Figures of one voxel of a multilevel result, and of its region's response."""

import numpy as np
import pandas as pd

from neurolocus.inference.multilevel.exploring import distribution
from neurolocus.inference.multilevel.result import MultilevelResult
from neurolocus.viewers import theme
from neurolocus.viewers.activation import group_colours

_DASHES = ("solid", "dashed", "dotted", "dashdot")


def _span(axis_range: object, *values: np.ndarray | float) -> None:
    every = np.concatenate([np.ravel(part) for part in values])
    low, high = np.nanmin(every), np.nanmax(every)
    theme.set_range(axis_range, low - 0.06 * (high - low), high + 0.06 * (high - low))


class SubjectEstimates:
    """Each subject's estimate with its 95% interval, group by group. Those not added are faint."""

    def __init__(self) -> None:
        self.figure = made = theme.plot("estimates", y_label="Subject’s estimate")
        self.marks = theme.source("x", "y", "y0", "y1", "colour", "alpha", "tip")
        self.marks.name = "estimates"
        made.hspan(0, line_color=theme.FAINT)
        made.segment(
            "x", "y0", "x", "y1", source=self.marks, line_color="colour", line_alpha="alpha"
        )
        dots = made.scatter(
            source=self.marks, size=5, color="colour", fill_alpha="alpha", line_color=None
        )
        theme.hover(made, [dots])

    def show(self, result: MultilevelResult, voxel: int, count: int) -> None:
        effects, subjects = result.arrays["effects"][:, voxel], result.subjects
        known = "variances" in result.arrays
        half = 1.96 * np.sqrt(result.arrays["variances"][:, voxel]) if known else 0 * effects
        codes, colours = result.design.codes, group_colours(result)
        rows = np.lexsort((subjects["order"], codes))
        self.marks.data = {
            "x": np.arange(len(rows)) + codes[rows] * (1 + len(rows) / 30),
            "y": effects[rows], "y0": (effects - half)[rows], "y1": (effects + half)[rows],
            "colour": [colours[code] for code in codes[rows]],
            "alpha": np.where(subjects["order"][rows] <= count, 0.85, 0.13),
            "tip": [f"{subjects['subject'][row]}: {effects[row]:.3g}" for row in rows],
        }  # fmt: skip
        theme.set_range(self.figure.x_range, -1, self.marks.data["x"][-1] + 1)
        # One very noisy subject must not flatten the others.
        reach = np.minimum(half, 3 * np.nanmedian(half))
        _span(self.figure.y_range, effects - reach, effects + reach, 0)


class Density:
    """The group effect's posterior, shaded beyond gamma."""

    def __init__(self) -> None:
        self.figure = made = theme.plot("density", "", min_border_left=14, min_border_right=14)
        self.curve, self.beyond = theme.source("x", "y"), theme.source("x", "y")
        self.curve.name, self.cuts = "density", theme.source("x")
        made.varea("x", 0, "y", source=self.curve, fill_color=theme.RULE)
        made.varea("x", 0, "y", source=self.beyond, fill_color=theme.ACCENT, fill_alpha=0.45)
        made.line(source=self.curve, line_color=theme.INK, line_width=1.5)
        made.vspan(source=self.cuts, line_color=theme.MUTED, line_dash="dotted")

    def show(
        self,
        result: MultilevelResult,
        voxel: int,
        count: int,
        steps: pd.DataFrame,
        cut: float,
        sign: int,
    ) -> float | None:
        """Returns the probability beyond `cut` on the side of `sign`, if there is a posterior."""
        now = steps.iloc[min(steps.index.searchsorted(count), len(steps) - 1)]
        edges = now["mean"] + np.linspace(-1.3, 1.3, 81) * (now["upper"] - now["lower"])
        edges = np.unique(np.append(edges, cut))
        below = distribution(result, voxel, count, edges)
        if below is None:
            self.curve.data = self.beyond.data = {"x": [], "y": []}
            return None
        heights = np.gradient(below, edges)
        beyond = sign * edges >= sign * cut
        self.curve.data = {"x": edges, "y": heights}
        self.beyond.data = {"x": edges[beyond], "y": heights[beyond]}
        self.cuts.data = {"x": [cut]}
        # The axes are those of all subjects, so that fewer show as a lower, wider curve.
        last = steps.iloc[-1]
        width = last["upper"] - last["lower"]
        _span(self.figure.x_range, last["mean"] + np.array([-2, 2]) * width, cut, 0)
        theme.set_range(self.figure.y_range, 0, max(1.8 / width, 1.05 * heights.max()))
        at_cut = float(below[np.searchsorted(edges, cut)])
        return 1 - at_cut if sign > 0 else at_cut


class Tightening:
    """The posterior mean and its 95% interval as subjects are added."""

    def __init__(self) -> None:
        self.figure = made = theme.plot(
            "tightening", "Subjects", "Group effect", min_border_right=10
        )
        self.every, self.added = (theme.source("x", "mean", "lower", "upper") for _ in range(2))
        self.added.name = "tightening"
        made.varea("x", "lower", "upper", source=self.every, fill_color="#eef1f4")
        made.hspan(0, line_color=theme.FAINT)
        made.varea(
            "x", "lower", "upper", source=self.added, fill_color=theme.ACCENT, fill_alpha=0.25
        )
        made.line("x", "mean", source=self.added, line_color=theme.ACCENT, line_width=2)
        self.now = theme.source("x", "mean", "lower", "upper")
        made.segment(
            "x", "lower", "x", "upper", source=self.now, line_color=theme.INK, line_width=2
        )
        made.scatter("x", "mean", source=self.now, color=theme.INK, size=7)
        made.xaxis.ticker.min_interval = 1

    def show(self, steps: pd.DataFrame, count: int) -> None:
        table = steps.rename_axis("x").reset_index()
        added = table[table["x"] <= count]
        for target, rows in ((self.every, table), (self.added, added), (self.now, added.tail(1))):
            target.data = {name: column.to_numpy(float) for name, column in rows.items()}
        _span(self.figure.x_range, table["x"].to_numpy())
        _span(self.figure.y_range, table[["lower", "upper"]].to_numpy(), 0)


class Responses:
    """One region's fitted responses with their bands, and the measured averages as dots."""

    def __init__(self) -> None:
        self.figure = made = theme.plot(
            "responses", "Seconds after onset", "Signal change, %", min_border_right=10
        )
        self.bands, self.lines = (
            theme.source("xs", "ys", "colour"),
            theme.source("xs", "ys", "colour", "dash"),
        )
        self.dots, self.lines.name = theme.source("x", "y", "colour"), "responses"
        made.hspan(0, line_color=theme.FAINT)
        made.patches(source=self.bands, fill_color="colour", fill_alpha=0.13, line_color=None)
        made.multi_line(source=self.lines, line_color="colour", line_dash="dash", line_width=1.8)
        made.scatter(source=self.dots, size=3.5, color="colour", fill_alpha=0.7, line_color=None)

    def show(self, result: MultilevelResult, region: str) -> str:
        """Returns the key to the conditions' lines."""
        table, conditions = result.responses, list(result.about["contrast"])[: len(_DASHES)]
        table = table[(table["region"] == region) & table["condition"].isin(conditions)]
        colours = dict(zip(result.about["groups"], group_colours(result), strict=True))
        bands, lines = [], []
        for (group, condition), curve in table.groupby(["group", "condition"]):
            x, fitted, lower, upper = curve[["seconds", "fitted", "lower", "upper"]].to_numpy().T
            bands.append((np.r_[x, x[::-1]], np.r_[lower, upper[::-1]], colours[group]))
            lines.append((x, fitted, colours[group], _DASHES[conditions.index(condition)]))
        theme.fill(self.bands, bands)
        theme.fill(self.lines, lines)
        self.dots.data = {
            "x": table["seconds"].to_numpy(),
            "y": table["measured"].to_numpy(),
            "colour": table["group"].map(colours).tolist(),
        }
        theme.set_range(self.figure.x_range, 0, result.about["lags"][-1])
        _span(self.figure.y_range, table[["lower", "upper", "measured"]].to_numpy(), 0)
        return "; ".join(f"{dash}: {name}" for name, dash in zip(conditions, _DASHES, strict=False))
