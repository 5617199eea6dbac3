"""Sizes of effects: one SNP's on each region, and the groups' means in one region."""

import numpy as np

from neurolocus.inference.joint.result import JointResult
from neurolocus.viewers import theme
from neurolocus.viewers.link import Link, select_on_tap

MOST_REGIONS = 8
STYLES = ("normal", "bold")


def unit(result: JointResult) -> str:
    return "the data's units" if result.settings.transform == "center" else "SD"


class SnpEffects:
    """Per-allele effects with 95% intervals, a row per selected region and a mark per group."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.figure = made = theme.plot("effects", "", min_border_right=10)
        self.marks = theme.source("x", "x0", "x1", "y", "colour", "fill", "region", "tip")
        self.texts = theme.source("x", "y", "text", "style")
        self.stripe = theme.source("y0", "y1")
        made.hstrip(source=self.stripe, fill_color="#f1f4f6", line_color=None)
        made.vspan(0, line_color=theme.FAINT)
        made.segment("x0", "y", "x1", "y", source=self.marks, line_color="colour", line_width=2)
        marks = made.scatter(source=self.marks, size=8, line_color="colour", fill_color="fill")
        made.text(
            source=self.texts, **theme.text_style(11, theme.INK, text_font_style={"field": "style"})
        )
        theme.hover(made, [marks])
        select_on_tap(made, [marks], link, "region")

    def show(self, result: JointResult, snp: int) -> None:
        current, regions = self.link.region, result.selected_regions
        if current >= 0 and current not in regions:
            regions = np.append(regions, current)
        groups = np.flatnonzero(result.assessed[:, snp]).tolist()
        effects = [result.effect(k, snp, regions) for k in groups]
        size = np.max(
            [np.abs(effect.mean) for effect in effects] or [np.zeros(len(regions))], axis=0
        )
        rows = np.sort(np.argsort(-np.where(regions == current, np.inf, size))[:MOST_REGIONS])
        colours, marks = theme.group_colours(len(result.acting)), []
        groups_named, names = result.study.group_names, result.data.short_names
        for turn, (k, (mean, lower, upper)) in enumerate(zip(groups, effects, strict=True)):
            fill = colours[k] if result.acting[k, snp] else "#ffffff"
            for row, i in enumerate(rows):
                y = -row + 0.56 * ((turn + 0.5) / len(groups) - 0.5)
                tip = f"{groups_named[k]}: {mean[i]:.2f} ({lower[i]:.2f} to {upper[i]:.2f})"
                marks.append(
                    (mean[i], lower[i], upper[i], y, colours[k], fill, int(regions[i]), tip)
                )
        low, high = min([0, *(m[1] for m in marks)]), max([0, *(m[2] for m in marks)])
        width = (high - low) or 1.0
        theme.fill(self.marks, marks)
        theme.fill(self.texts, [
            (low - 0.6 * width, -row, theme.shortened(names[j], 19), STYLES[int(j == current)])
            for row, j in enumerate(regions[rows])
        ])  # fmt: skip
        theme.fill(
            self.stripe,
            [(-row - 0.5, -row + 0.5) for row in np.flatnonzero(regions[rows] == current)],
        )
        theme.set_range(self.figure.x_range, low - 0.63 * width, high + 0.05 * width)
        theme.set_range(self.figure.y_range, 0.5 - max(len(rows), 4), 0.5)
        step = "allele" if result.data.snp_names[snp] in result.study.snp_names else "unit of score"
        self.figure.xaxis.update(
            axis_label=f"Change per {step}, in {unit(result)}",
            bounds=(low - 0.05 * width, high + width),
        )


class GroupMeans:
    """Each group's posterior density of mu in one region."""

    def __init__(self) -> None:
        self.figure = made = theme.plot("group_means", "", min_border_right=10)
        self.curves = theme.source("xs", "ys", "colour")
        self.texts = theme.source("x", "y", "text", "colour")
        made.patches(source=self.curves, color="colour", fill_alpha=0.18, line_width=1.5)
        made.text(source=self.texts, **theme.text_style(11, "colour", text_align="center"))

    def show(self, result: JointResult, region: int) -> None:
        mean, sd = result.baselines.mu[:, region], np.sqrt(result.baselines.mu_variance[:, region])
        colours, steps = theme.group_colours(len(mean)), np.linspace(-4, 4, 61)
        peaks = sd.min() / sd
        theme.fill(self.curves, [
            (mean[k] + sd[k] * steps, peaks[k] * np.exp(-(steps**2) / 2), colour)
            for k, colour in enumerate(colours)
        ])  # fmt: skip
        theme.fill(self.texts, [
            (mean[k], 1.07 + 0.11 * (k % 6), theme.shortened(level, 16), colours[k])
            for k, level in enumerate(result.study.group_names)
        ])  # fmt: skip
        theme.set_range(self.figure.x_range, (mean - 4.5 * sd).min(), (mean + 4.5 * sd).max())
        theme.set_range(self.figure.y_range, 0, 1.11 + 0.11 * min(len(mean), 6))
        self.figure.xaxis.axis_label = f"Group mean μ, in {unit(result)} from the overall mean"
