"""SNP probabilities, a lane per group: stems for a few SNPs, a Manhattan plot for many."""

import numpy as np
import pandas as pd
from bokeh.models import CustomJS, NumeralTickFormatter
from scipy.special import logit

from neurolocus.inference.io.variants import chromosome_key
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.prepared import Prepared
from neurolocus.viewers import theme
from neurolocus.viewers.link import Link, select_on_tap

LANE = 1.45
MOST_STEMS, MOST_LABELS = 600, 5
LEAST_LOG_ODDS, MOST_LOG_ODDS = -8.0, 3.0  # the ends of a Manhattan plot's lane, in powers of ten
STRONGEST, CELLS = 200, (260, 22)  # it draws those, and one SNP in each cell of this grid


def _by_log_odds(pip: np.ndarray) -> np.ndarray:
    share = (logit(pip) / np.log(10) - LEAST_LOG_ODDS) / (MOST_LOG_ODDS - LEAST_LOG_ODDS)
    return share.clip(0, 1)


def _visible(heights: np.ndarray) -> np.ndarray:
    """The SNPs that others would not hide, highest first."""
    order = np.argsort(-heights, kind="stable")[: np.isfinite(heights).sum()]
    cell = order * CELLS[0] // len(heights) * (CELLS[1] + 1) + (heights[order] * CELLS[1]).astype(
        int
    )
    firsts = np.unique(cell, return_index=True)[1]
    return order[np.union1d(firsts, np.arange(min(STRONGEST, len(order))))]


def _chromosomes(data: Prepared) -> tuple[np.ndarray, list[str]]:
    """Where each chromosome's SNPs start, and its name. Nothing unless the file is in order."""
    alleles = data.study.alleles
    if alleles is not None and "chromosome" in alleles:
        codes, names = pd.factorize(alleles["chromosome"].reindex(data.snp_names))
        if 1 < len(names) <= 30 and (np.diff(codes, prepend=0) >= 0).all():
            return np.searchsorted(codes, range(len(names))), [chromosome_key(n) for n in names]
    return np.zeros(1, int), []


class SnpProbabilities:
    """Stems are SNPs; a pale bar behind them is the probability of their linked block.

    Too many for stems become dots on a scale of log odds, where the unlikely can be told apart.
    """

    def __init__(self, link: Link, data: Prepared) -> None:
        levels, count = data.study.group_names, len(data.snp_names)
        self.manhattan = count > MOST_STEMS
        self.key = (
            "On a scale of log odds; large dots are selected"
            if self.manhattan
            else "Pale bars are blocks of linked SNPs; × is not assessed"
        )
        self.floors = LANE * np.arange(len(levels))
        self.colours = theme.group_colours(len(levels))
        self.figure = made = theme.plot("snps", "SNPs, in the order of their file", "Probability")
        theme.set_range(made.x_range, 0.3 - count / 100, count * 1.01 + 0.7)
        theme.set_range(made.y_range, -0.08, LANE * len(levels) - 0.1)
        marks = {1e-6: "10⁻⁶", 1e-3: "0.001", 0.5: "0.5", 0.999: "0.999"}
        marks = marks if self.manhattan else {0: "0", 1: "1"}
        ticks = {
            round(float(floor + self._heights(np.array(pip))), 3): text
            for floor in self.floors
            for pip, text in marks.items()
        }
        made.yaxis.update(ticker=list(ticks), major_label_overrides=ticks, axis_line_color=None)
        made.xaxis.ticker.min_interval = 1
        made.xaxis.formatter = NumeralTickFormatter(format="0,0")
        if self.manhattan:
            self._mark_chromosomes(data)

        self.blocks = theme.source("left", "right", "bottom", "top", "colour")
        self.points = theme.source("x", "y", "floor", "colour", "marker", "size", "snp", "tip")
        self.points.name = "snp_points"
        self.texts = theme.source("x", "y", "text", "colour", "align")
        cuts, current = theme.source("y"), theme.source("x")
        made.vspan(source=current, line_color=theme.RULE, line_width=9)
        made.hspan(self.floors.tolist(), line_color=theme.RULE)
        made.hspan(source=cuts, line_color=theme.FAINT, line_dash=[3, 3])
        made.quad(source=self.blocks, fill_color="colour", fill_alpha=0.16, line_color=None)
        if not self.manhattan:
            made.segment("x", "floor", "x", "y", source=self.points, line_color="colour")
        points = made.scatter(source=self.points, color="colour", marker="marker", size="size")
        if self.manhattan:
            points.glyph.update(line_color=None, marker="circle")
        made.text(
            source=self.texts, **theme.text_style(11, "colour", text_align={"field": "align"})
        )
        theme.hover(made, [points])
        select_on_tap(made, [points], link, "snp")
        follow = CustomJS(
            args={
                "link": link, "cuts": cuts, "current": current, "floors": self.floors.tolist(),
                "ends": [LEAST_LOG_ODDS, MOST_LOG_ODDS] * self.manhattan,
            },
            code="""
                const [pip, [low, high]] = [link.snp_threshold, ends]
                const share = ends.length ? (Math.log10(pip / (1 - pip)) - low) / (high - low) : pip
                cuts.data.y = floors.map((floor) => floor + Math.min(Math.max(share, 0), 1))
                current.data.x = link.snp < 0 ? [] : [link.snp + 1]
                cuts.change.emit()
                current.change.emit()
            """,
        )  # fmt: skip
        made.js_on_change("inner_width", follow)
        for field in ("snp", "snp_threshold"):
            link.js_on_change(field, follow)

    def _heights(self, pip: np.ndarray) -> np.ndarray:
        return _by_log_odds(pip) if self.manhattan else np.nan_to_num(pip)

    def _mark_chromosomes(self, data: Prepared) -> None:
        (starts, names), made = _chromosomes(data), self.figure
        if not names:
            return
        edges = np.append(starts, len(data.snp_names)) + 0.5
        made.vstrip(edges[1:-1:2], edges[2::2], fill_color="#f1f4f6", line_color=None)
        middles = ((edges[1:] + edges[:-1]) / 2).round().astype(int).tolist()
        # Axis labels are read as maths, so only plain names go there.
        labels = {x: name * name.isalnum() for x, name in zip(middles, names, strict=True)}
        made.xaxis.update(ticker=middles, major_label_overrides=labels, axis_label="Chromosome")

    def show(self, result: JointResult) -> None:
        names, block_of = result.data.snp_names.tolist(), result.data.block_of
        count = len(names)
        starts = np.flatnonzero(np.diff(block_of, prepend=-1))
        ends, linked = np.append(starts[1:], count), np.bincount(block_of)[block_of[starts]] > 1
        points, blocks, texts = [], [], []
        for k, (level, floor) in enumerate(zip(result.study.group_names, self.floors, strict=True)):
            colour, pip = self.colours[k], result.snp_pip[k]
            heights = self._heights(pip)
            best = np.argsort(-np.nan_to_num(pip, nan=-1))
            acting = best[result.acting[k, best]].tolist()
            for snp in (
                np.union1d(_visible(heights), acting).astype(int) if self.manhattan else best
            ):
                if np.isnan(pip[snp]):
                    look, tip = (theme.FAINT, "x", 5), "not assessed"
                else:
                    size = 9 if result.acting[k, snp] else 3 if self.manhattan else 5
                    look, tip = (
                        (colour, "circle", size),
                        f"{pip[snp]:.2{'g' if self.manhattan else 'f'}}",
                    )
                tip = f"{names[snp]} in {level}: {tip}"
                points.append((snp + 1, floor + heights[snp], floor, *look, snp, tip))
            in_block = result.posterior.blocks.pip[k, block_of[starts]]
            barred = result.assessed[k].any() and not self.manhattan
            for run in np.flatnonzero(linked & (in_block > 0.02) & barred):
                blocks.append(
                    (starts[run] + 0.5, ends[run] + 0.5, floor, floor + in_block[run], colour)
                )
            texts.append(
                (1 - count / 200, floor + 1.22, theme.shortened(level, 24), colour, "left")
            )
            labelled: list[int] = []
            for snp in acting[:MOST_LABELS]:
                if all(abs(snp - other) > count / 8 for other in labelled):
                    labelled.append(snp)
                    left = snp < 0.85 * count
                    text = f"   {theme.shortened(names[snp], 16)}   "
                    texts.append(
                        (
                            snp + 1,
                            floor + heights[snp],
                            text,
                            theme.INK,
                            "left" if left else "right",
                        )
                    )
        theme.fill(self.points, points)
        theme.fill(self.blocks, blocks)
        theme.fill(self.texts, texts)
