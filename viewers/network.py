"""Regions at their anatomical positions, with prior neighbours, correlations and SNPs."""

from functools import cache
from typing import Any

import numpy as np
from bokeh.models import DataRange1d

from neurolocus.inference.atlas import shipped_volume
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.prepared import Prepared
from neurolocus.viewers import theme
from neurolocus.viewers.link import Link, select_on_tap

MOST_LINKED, MOST_LABELS, MOST_EDGES, MOST_SNPS = 40, 7, 24, 6


@cache
def _outline() -> tuple[np.ndarray, np.ndarray]:
    """The brain seen from above."""
    template = shipped_volume("template")
    inside = template.values.max(axis=2) > 0
    rows = np.flatnonzero(inside.any(axis=0))
    half = np.array([np.ptp(np.flatnonzero(inside[:, row])) / 2 for row in rows])
    half = np.convolve(np.pad(half, 3, "edge"), np.ones(7) / 7, "valid")
    y = rows + template.affine[1, 3]
    return np.concatenate([-half, half[::-1]]), np.concatenate([y, y[::-1]])


def _apart(heights: np.ndarray, gap: float) -> np.ndarray:
    """Move labels the least that keeps them `gap` apart."""
    order = np.argsort(heights)
    steps = gap * np.arange(len(heights))
    moved = np.maximum.accumulate(heights[order] - steps) + steps
    return (moved - np.mean(moved - heights[order]))[np.argsort(order)]


def _arc(start: np.ndarray, end: np.ndarray, bend: float) -> tuple[np.ndarray, np.ndarray]:
    t = np.linspace(0, 1, 9 if bend else 2)[:, None]
    points = start + t * (end - start) + 4 * bend * t * (1 - t) * (end - start)[::-1] * [-1, 1]
    return points[:, 0].copy(), points[:, 1].copy()


def _ring(count: int, chosen: list[int]) -> np.ndarray:
    """The chosen are spread on an inner ring, as in a large study they would overlap."""
    turns, radius = np.arange(count) / count, np.full(count, 80.0)
    turns[sorted(chosen)], radius[chosen] = (np.arange(len(chosen)) + 0.3) / max(len(chosen), 1), 54
    angle = 2 * np.pi * turns
    return np.column_stack([radius * np.sin(angle), radius * np.cos(angle) - 15])


class Network:
    """Seen from above. Without an atlas the regions stand in a ring."""

    def __init__(self, link: Link, data: Prepared) -> None:
        self.link, atlas = link, data.study.atlas
        self.names, self.labels = list(data.study.features.columns), data.short_names
        self.places = atlas.centroids(self.names)[:, :2] if atlas else _ring(len(self.names), [])
        self.placed = np.isfinite(self.places[:, 0])
        self.anatomical = atlas is not None

        ranges = {name: DataRange1d(range_padding=0) for name in ("x_range", "y_range")}
        self.figure = made = theme.plot("network", match_aspect=True, **ranges)
        self.frame = theme.source("x", "y")
        made.x_range.renderers = made.y_range.renderers = [made.scatter(source=self.frame, alpha=0)]
        if atlas:
            made.patch(*_outline(), fill_color="#f4f6f8", line_color="#d5dce3")
        self.edges = theme.source("xs", "ys", "colour", "width", "alpha")
        self.prior = theme.source("x0", "y0", "x1", "y1")
        self.nodes = theme.source("x", "y", "size", "fill", "line", "width", "region", "tip")
        self.nodes.name = "network_nodes"
        self.snps = theme.source("x", "y", "fill", "width", "snp", "tip")
        self.texts = theme.source("x", "y", "text", "align")
        self.shelf = theme.source("y")
        made.segment(source=self.prior, line_color=theme.FAINT, line_dash=[2, 3])
        outlined: dict[str, Any] = {"fill_color": "fill", "line_width": "width"}
        made.hstrip(-1000, "y", source=self.shelf, fill_color="white", line_color=theme.RULE)
        made.multi_line(
            source=self.edges, line_color="colour", line_width="width", line_alpha="alpha"
        )
        nodes = made.scatter(source=self.nodes, size="size", line_color="line", **outlined)
        snps = made.scatter(
            source=self.snps, marker="diamond", size=16, line_color=theme.INK, **outlined
        )
        made.text(
            source=self.texts, **theme.text_style(10, theme.INK, text_align={"field": "align"})
        )
        theme.hover(made, [nodes, snps])
        select_on_tap(made, [nodes], link, "region")
        select_on_tap(made, [snps], link, "snp")

    def show(self, result: JointResult, group: int | None = None, whole: bool = False) -> None:
        """One group or all; around the selected regions or the `whole` brain."""
        link, pip = self.link, result.posterior.regions.pip
        places: np.ndarray = self.places * [-1 if link.radiological else 1, 1]
        chosen = [j for j in result.selected_regions if self.placed[j]]
        chosen = sorted(chosen, key=lambda j: -round(pip[j], 2))[:MOST_LINKED]
        if not self.anatomical:
            places, whole = _ring(len(pip), chosen), True
        groups = range(len(result.study.group_names)) if group is None else [group]
        named = chosen[:MOST_LABELS]
        if link.region >= 0 and link.region not in named and self.placed[link.region]:
            named = [*named, link.region]

        low, high = np.array([-72.0, -108.0]), np.array([72.0, 78.0])
        if chosen and not whole:
            low, high = (
                places[named + chosen].min(axis=0) - 9,
                places[named + chosen].max(axis=0) + 9,
            )
        centre, reach = (low + high) / 2, max((high - low).max() / 2, 36.0)
        edges = self._correlations(result, places, np.array(chosen, int), groups)
        texts, leaders = self._labels(places, named, centre, reach)
        snps, snp_texts, links = self._snps(result, places, chosen, groups, centre, reach)
        theme.fill(self.edges, leaders + links + edges)
        if self.anatomical:
            sides = zip((-1.7, 1.7), "RL" if link.radiological else "LR", strict=True)
            texts += [
                (centre[0] + x * reach, centre[1] + 0.95 * reach, s, "center") for x, s in sides
            ]
        theme.fill(self.texts, texts + snp_texts)
        theme.fill(self.snps, snps)
        self.frame.data = {
            "x": centre[0] + reach * np.array([-1.8, 1.8]),
            "y": centre[1]
            + reach * np.array([(-1.62 if len(snps) > 4 else -1.5) if snps else -1.05, 1.05]),
        }
        # SNPs have no place in the brain, so they stand on a shelf below it.
        floor = centre[1] - 1.02 * reach if snps else -np.inf
        theme.fill(self.shelf, [(floor,)] if snps else [])
        self._draw_prior(result, places, named)
        self._draw_nodes(
            pip,
            np.where(places[:, 1:] > floor, places, np.nan),
            pip > result.region_cutoff,
            8 + 11 * min(1, 45 / reach),
        )

    def _draw_nodes(
        self, pip: np.ndarray, places: np.ndarray, selected: np.ndarray, largest: float
    ) -> None:
        order = np.array([j for j in np.argsort(pip) if self.placed[j]])
        current, shown = order == self.link.region, pip[order]
        self.nodes.data = {
            "x": places[order, 0],
            "y": places[order, 1],
            "size": 4 + (largest - 4) * np.sqrt(shown),
            "fill": np.where(shown > 0.05, theme.probability_colours(shown), "#c5cdd5").tolist(),
            "line": np.where(current | selected[order], theme.INK, "#ffffff").tolist(),
            "width": np.where(current, 3, 0.8),
            "region": order.astype(np.int32),
            "tip": [f"{self.names[j]}: {pip[j]:.2f}" for j in order],
        }

    def _draw_prior(self, result: JointResult, places: np.ndarray, named: list[int]) -> None:
        """Only the named regions' neighbours: the whole network would hide the rest."""
        network = result.data.sparse_network
        pairs = {
            (min(j, other), max(j, other))
            for j in named
            for other in network.neighbour[network.start[j] : network.start[j + 1]][:20]
            if self.placed[other]
        }
        theme.fill(self.prior, [(*places[j], *places[other]) for j, other in sorted(pairs)])

    def _correlations(
        self, result: JointResult, places: np.ndarray, chosen: np.ndarray, groups: Any
    ) -> list[tuple]:
        if len(chosen) < 2:
            return []
        colours, edges = theme.group_colours(len(result.study.group_names)), []
        for turn, k in enumerate(groups):
            mean, lower, upper = result.correlation_interval(k, chosen)
            pairs = np.argwhere(np.triu(lower * upper > 0, 1))
            strongest = np.argsort(-np.abs(mean[tuple(pairs.T)]))[: MOST_EDGES // len(groups)]
            bend = 0.14 * (turn - (len(groups) - 1) / 2)
            for i, j in pairs[strongest]:
                xs, ys = _arc(places[chosen[i]], places[chosen[j]], bend)
                if mean[i, j] < 0:
                    xs, ys = _arc(places[chosen[i]], places[chosen[j]], bend or 1e-3)
                    xs[2::3] = np.nan
                edges.append(
                    (xs, ys, colours[k], 0.5 + (4 if len(chosen) < 7 else 2) * abs(mean[i, j]), 0.7)
                )
        return edges

    def _labels(
        self, places: np.ndarray, named: list[int], centre: np.ndarray, reach: float
    ) -> tuple[list[tuple], list[tuple]]:
        texts, leaders, midline = [], [], 0.0 if self.anatomical else centre[0]
        for side, align in ((-1, "right"), (1, "left")):
            regions = [j for j in named if (places[j, 0] >= midline) == (side > 0)]
            if not regions:
                continue
            x = centre[0] + side * 0.92 * reach
            for j, y in zip(regions, _apart(places[regions, 1], 0.17 * reach), strict=True):
                texts.append(
                    (x + side * 0.03 * reach, y, theme.shortened(self.labels[j], 15), align)
                )
                leaders.append(([places[j, 0], x], [places[j, 1], y], theme.FAINT, 0.7, 1))
        return texts, leaders

    def _snps(
        self, result: JointResult, places: np.ndarray, chosen: list[int], groups: Any,
        centre: np.ndarray, reach: float,
    ) -> tuple[list[tuple], list[tuple], list[tuple]]:  # fmt: skip
        """A row of SNPs below the regions, each joined to those where its interval excludes 0."""
        acting = result.acting & np.isin(np.arange(len(result.acting)), groups)[:, None]
        pip = np.where(acting, result.snp_pip, 0.0)
        shown = np.sort(np.argsort(-pip.max(axis=0))[: min(MOST_SNPS, acting.any(axis=0).sum())])
        colours = theme.group_colours(len(acting))
        marks, texts, links = [], [], []
        for turn, snp in enumerate(shown if chosen else []):
            step = min(0.95, 3.4 / len(shown))
            x, y = centre + reach * np.array([step * (turn - (len(shown) - 1) / 2), -1.2])
            name, where = result.data.snp_names[snp], np.flatnonzero(acting[:, snp])
            tip = ", ".join(f"{pip[k, snp]:.2f} in {result.study.group_names[k]}" for k in where)
            fill = colours[where[0]] if len(where) == 1 else theme.MUTED
            marks.append(
                (x, y, fill, 2.5 if snp == self.link.snp else 0.5, int(snp), f"{name}: {tip}")
            )
            drop = 0.17 + 0.13 * (turn % 2) * (len(shown) > 4)
            texts.append((x, y - drop * reach, theme.shortened(name, 13), "center"))
            for k in where.tolist():
                mean, lower, upper = result.effect(k, snp, np.array(chosen))
                for i in [i for i in np.argsort(-np.abs(mean)) if lower[i] * upper[i] > 0][:8]:
                    links.append(
                        ([x, places[chosen[i], 0]], [y, places[chosen[i], 1]], colours[k], 0.8, 0.4)
                    )
        return marks, texts, links
