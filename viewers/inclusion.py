"""SNP probabilities, a lane per group."""

import numpy as np
from bokeh.models import CustomJS

from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.prepared import Prepared
from neurolocus.viewers import theme
from neurolocus.viewers.link import Link, select_on_tap

LANE = 1.45
MOST_POINTS, MOST_LABELS = 1500, 5


class SnpProbabilities:
    """Stems are SNPs; a pale bar behind them is the probability of their linked block."""

    def __init__(self, link: Link, data: Prepared) -> None:
        levels, count = data.study.group_names, len(data.snp_names)
        self.floors = LANE * np.arange(len(levels))
        self.colours = theme.group_colours(len(levels))
        self.figure = made = theme.plot("snps", "SNPs, in the order of their file", "Probability")
        theme.set_range(made.x_range, 0.3 - count / 100, count * 1.01 + 0.7)
        theme.set_range(made.y_range, -0.08, LANE * len(levels) - 0.1)
        ticks = {round(floor + p, 3): f"{p:g}" for floor in self.floors.tolist() for p in (0, 1)}
        made.yaxis.update(ticker=list(ticks), major_label_overrides=ticks, axis_line_color=None)
        made.xaxis.ticker.min_interval = 1

        self.blocks = theme.source("left", "right", "bottom", "top", "colour")
        self.points = theme.source("x", "y", "floor", "colour", "marker", "size", "snp", "tip")
        self.points.name = "snp_points"
        self.texts = theme.source("x", "y", "text", "colour", "align")
        cuts, current = theme.source("y"), theme.source("x")
        made.vspan(source=current, line_color=theme.RULE, line_width=9)
        made.hspan(self.floors.tolist(), line_color=theme.RULE)
        made.hspan(source=cuts, line_color=theme.FAINT, line_dash=[3, 3])
        made.quad(source=self.blocks, fill_color="colour", fill_alpha=0.16, line_color=None)
        made.segment("x", "floor", "x", "y", source=self.points, line_color="colour")
        points = made.scatter(source=self.points, color="colour", marker="marker", size="size")
        made.text(
            source=self.texts, **theme.text_style(11, "colour", text_align={"field": "align"})
        )
        theme.hover(made, [points])
        select_on_tap(made, [points], link, "snp")
        follow = CustomJS(
            args={"link": link, "cuts": cuts, "current": current, "floors": self.floors.tolist()},
            code="""
                cuts.data.y = floors.map((floor) => floor + link.snp_threshold)
                current.data.x = link.snp < 0 ? [] : [link.snp + 1]
                cuts.change.emit()
                current.change.emit()
            """,
        )
        made.js_on_change("inner_width", follow)
        for field in ("snp", "snp_threshold"):
            link.js_on_change(field, follow)

    def show(self, result: JointResult) -> None:
        names, block_of = result.data.snp_names.tolist(), result.data.block_of
        count = len(names)
        starts = np.flatnonzero(np.diff(block_of, prepend=-1))
        ends, linked = np.append(starts[1:], count), np.bincount(block_of)[block_of[starts]] > 1
        points, blocks, texts = [], [], []
        for k, (level, floor) in enumerate(zip(result.study.group_names, self.floors, strict=True)):
            colour, pip = self.colours[k], result.snp_pip[k]
            best = np.argsort(-np.nan_to_num(pip, nan=-1))[:MOST_POINTS].tolist()
            for snp in best:
                if np.isnan(pip[snp]):
                    look, tip = (theme.FAINT, "x", 5), "not assessed"
                else:
                    look, tip = (
                        (colour, "circle", 9 if result.acting[k, snp] else 5),
                        f"{pip[snp]:.2f}",
                    )
                height = floor + np.nan_to_num(pip[snp])
                points.append(
                    (snp + 1, height, floor, *look, snp, f"{names[snp]} in {level}: {tip}")
                )
            in_block = result.posterior.blocks.pip[k, block_of[starts]]
            for run in np.flatnonzero(linked & (in_block > 0.02) & result.assessed[k].any()):
                blocks.append(
                    (starts[run] + 0.5, ends[run] + 0.5, floor, floor + in_block[run], colour)
                )
            texts.append(
                (1 - count / 200, floor + 1.22, theme.shortened(level, 24), colour, "left")
            )
            labelled: list[int] = []
            for snp in [snp for snp in best if result.acting[k, snp]][:MOST_LABELS]:
                if all(abs(snp - other) > count / 8 for other in labelled):
                    labelled.append(snp)
                    left = snp < 0.85 * count
                    text = f"   {theme.shortened(names[snp], 16)}   "
                    texts.append(
                        (snp + 1, floor + pip[snp], text, theme.INK, "left" if left else "right")
                    )
        theme.fill(self.points, points)
        theme.fill(self.blocks, blocks)
        theme.fill(self.texts, texts)
