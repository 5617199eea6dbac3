"""The chains over time, and how far they agree."""

import numpy as np
from bokeh.models import NumeralTickFormatter

from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.slopes import spread_out
from neurolocus.viewers import theme

POINTS = 80
MOST_GROUP_LANES = 3
CHAIN_COLOURS = ("#0b7a75", "#5d6b7a", "#7cc4b8", "#b4bec8")


def _lanes(result: JointResult, shown: np.ndarray) -> list[tuple[str, np.ndarray, str | None]]:
    posterior, levels = result.posterior, result.study.group_names
    lanes: list[tuple[str, np.ndarray, str | None]] = [
        ("Log density", posterior.log_density[:, shown], None),
        ("Regions", posterior.gamma[:, shown].sum(axis=2), None),
    ]
    if posterior.snps.error.size:
        counts, colours = posterior.snp_counts[:, shown], theme.group_colours(len(levels))
        if len(levels) > MOST_GROUP_LANES:
            return [*lanes, ("SNPs, all groups", counts.sum(axis=2), None)]
        for k, level in enumerate(levels):
            lanes.append((f"SNPs in {theme.shortened(level, 16)}", counts[:, :, k], colours[k]))
    return lanes


class Traces:
    """A lane per quantity, and in it a line per chain."""

    def __init__(self) -> None:
        self.figure = made = theme.plot("traces", x_label="", min_border_right=12)
        made.xaxis.formatter = NumeralTickFormatter(format="0,0")
        self.lines = theme.source("xs", "ys", "colour", "alpha")
        self.lines.name = "trace_lines"
        self.texts = theme.source("x", "y", "text", "align")
        made.multi_line(source=self.lines, line_color="colour", line_alpha="alpha")
        made.text(source=self.texts, **theme.text_style(10, text_align={"field": "align"}))

    def show(self, result: JointResult) -> None:
        shown = spread_out(len(result.posterior.sweep), POINTS)
        sweep, lanes = result.posterior.sweep[shown].astype(float), _lanes(result, shown)
        lines, texts = [], []
        for lane, (title, values, colour) in enumerate(lanes):
            floor, low, high = len(lanes) - 1 - lane, values.min(), values.max()
            heights = (values - low) / (high - low) if high > low else np.full(values.shape, 0.5)
            for chain, height in enumerate(heights):
                look = (colour, 0.8 - 0.18 * chain) if colour else (CHAIN_COLOURS[chain], 0.85)
                lines.append((sweep, (floor + 0.1 + 0.52 * height) / len(lanes), *look))
            span = f"{low:,.0f} to {high:,.0f}" if high > low else f"{low:,.0f}"
            top = (floor + 0.8) / len(lanes)
            texts += [
                (sweep[0], top, title, "left"),
                (sweep[-1], top, span.replace("-", "−"), "right"),
            ]
        theme.fill(self.lines, lines)
        theme.fill(self.texts, texts)
        theme.set_range(self.figure.x_range, sweep[0], sweep[-1] + 0.02 * np.ptp(sweep))


class Agreement:
    """Each chain's probabilities minus the pooled ones."""

    MOST = 60

    def __init__(self) -> None:
        self.figure = made = theme.plot(
            "agreement", "Probability, all chains", "", min_border_right=12
        )
        theme.set_range(made.x_range, -0.02, 1.02)
        made.yaxis.ticker.desired_num_ticks = 2
        self.points = theme.source("x", "y", "colour")
        made.hspan(0, line_color=theme.RULE)
        made.scatter(source=self.points, color="colour", size=4, line_color=None)

    def show(self, result: JointResult) -> None:
        posterior = result.posterior
        chains = np.hstack(
            [posterior.regions.by_chain, posterior.snps.by_chain[:, result.assessed]]
        )
        chains = chains[:, np.argsort(chains.max(axis=0))[-self.MOST :]]
        pooled = chains.mean(axis=0)
        self.points.data = {
            "x": np.tile(pooled, len(chains)),
            "y": (chains - pooled).ravel(),
            "colour": np.repeat(CHAIN_COLOURS, len(pooled)).tolist(),
        }
        reach = max(0.06, 1.2 * np.abs(chains - pooled).max())
        theme.set_range(self.figure.y_range, -reach, reach)
