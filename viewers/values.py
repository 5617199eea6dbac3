"""One region's measured values, by group and by genotype."""

import numpy as np

from neurolocus.inference.joint.slopes import spread_out
from neurolocus.inference.prepared import Prepared
from neurolocus.viewers import theme

MOST_POINTS = 1200


def _genotype_classes(data: Prepared, snp: int) -> tuple[np.ndarray, list[str]]:
    """0, 1 or 2 per subject (-1 if missing), and what to call each."""
    name = data.snp_names[snp]
    if name not in data.study.snp_names:
        score = data.z[:, snp]
        return np.digitize(score, np.quantile(score, [1 / 3, 2 / 3])), ["low", "middle", "high"]
    dosages = data.dosages[:, data.study.snp_names.get_loc(name)]
    classes = np.rint(np.nan_to_num(dosages, nan=-1)).astype(int)
    counted, other = data.alleles(snp)
    if len(counted) == len(other) == 1:
        return classes, [other * 2, other + counted, counted * 2]
    return classes, ["0", "1", "2"]


class MeasuredValues:
    """A mark per subject and a bar at each median, before any adjustment or transform."""

    def __init__(self, name: str) -> None:
        self.figure = made = theme.plot(name, y_label="Measured value")
        self.points = theme.source("x", "y", "colour")
        self.points.name = f"{name}_points"
        self.medians = theme.source("x0", "x1", "y", "colour")
        self.texts = theme.source("x", "y", "text", "colour")
        made.scatter(source=self.points, color="colour", size=4.5, fill_alpha=0.45, line_color=None)
        made.segment("x0", "y", "x1", "y", source=self.medians, line_color="colour", line_width=3)
        made.text(source=self.texts, **theme.text_style(11, "colour", text_align="center"))

    def show(self, data: Prepared, region: int, snp: int | None = None) -> None:
        values, levels = data.study.features.iloc[:, region].to_numpy(), data.study.group_names
        classes, names = (
            (np.zeros(len(values), int), [""]) if snp is None else _genotype_classes(data, snp)
        )
        known = ~np.isnan(values) & (classes >= 0)
        low, high = np.nanmin(values), np.nanmax(values)
        line, colours = 0.085 * (high - low), theme.group_colours(len(levels))
        width = 0.86 / len(names)
        x = data.codes + 0.07 + width * (classes + 0.5)
        medians, texts, crowded = [], [], len(levels) > 2
        for k, level in enumerate(levels):
            for c, name in enumerate(names):
                middle, rows = (
                    k + 0.07 + width * (c + 0.5),
                    known & (data.codes == k) & (classes == c),
                )
                if rows.any():
                    medians.append(
                        (
                            middle - 0.36 * width,
                            middle + 0.36 * width,
                            np.median(values[rows]),
                            colours[k],
                        )
                    )
                label = name[: 1 if len(name) > 2 and crowded else None] or f"n = {rows.sum():,}"
                texts.append((middle, low - line, label, theme.MUTED))
            height = low - (2 + 0.8 * crowded * (k % 2)) * line
            letters = int(np.clip(55 // len(levels), 8, 18))
            texts.append((k + 0.5, height, theme.shortened(level, letters), colours[k]))
        shown = np.flatnonzero(known)[spread_out(known.sum(), MOST_POINTS)]
        self.points.data = {
            "x": x[shown] + theme.jitter(len(shown), 0.55 * width),
            "y": values[shown],
            "colour": np.array(colours)[data.codes[shown]].tolist(),
        }
        theme.fill(self.medians, medians)
        theme.fill(self.texts, texts)
        theme.set_range(self.figure.x_range, 0, len(levels))
        theme.set_range(self.figure.y_range, low - (2.7 + 0.8 * crowded) * line, high + line / 2)
        self.figure.yaxis.bounds = (low - line / 3, high + line / 3)
