"""Held-out subjects: their probabilities, and the ROC curve."""

from collections.abc import Hashable, Sequence

import numpy as np

from neurolocus.inference.performance import Classification
from neurolocus.viewers import theme


class SubjectProbabilities:
    """Sorted within group. A subject who is classified wrongly is a hollow mark."""

    def __init__(self, levels: Sequence[Hashable], has_patients: bool) -> None:
        self.levels, self.of_patient = levels, len(levels) == 2 and has_patients
        label = "Probability of patient" if self.of_patient else "Probability of own group"
        self.figure = made = theme.plot("classification", y_label=label)
        theme.set_range(made.y_range, -0.2, 1.04)
        made.yaxis.update(ticker=[0, 0.5, 1], bounds=(0, 1))
        self.points = theme.source("x", "y", "colour", "fill", "size")
        self.points.name = "classified"
        self.names = theme.source("x", "y", "text", "colour")
        made.hspan(1 / len(levels), line_color=theme.FAINT, line_dash=[3, 3])
        made.scatter(source=self.points, size="size", line_color="colour", fill_color="fill")
        made.text(source=self.names, **theme.text_style(11, "colour", text_align="center"))

    def show(self, held_out: Classification) -> None:
        groups = len(self.levels)
        size = float(np.clip(55 / len(held_out.codes) ** 0.5, 3, 6))
        points, names = [], []
        for k, colour in enumerate(theme.group_colours(groups)):
            chances = held_out.chances[held_out.codes == k]
            chances = chances[np.argsort(chances[:, -1 if self.of_patient else k])]
            for x, row in zip(np.linspace(0.08, 0.92, len(chances)), chances, strict=True):
                fill = colour if row.argmax() == k else "#ffffff"
                points.append(
                    ((k + x) / groups, row[-1 if self.of_patient else k], colour, fill, size)
                )
            # More names would not fit, so they are numbered as in the table of counts.
            name = theme.shortened(self.levels[k], 12) if groups == 2 else str(k + 1)
            names.append(((k + 0.5) / groups, -0.12, name, colour))
        theme.fill(self.points, points)
        theme.fill(self.names, names)


class Roc:
    """Patients against controls; with more groups, each against the rest."""

    def __init__(self) -> None:
        self.figure = made = theme.plot("roc", "False positives", "True positives")
        for axis_range in (made.x_range, made.y_range):
            theme.set_range(axis_range, -0.03, 1.03)
        made.axis.ticker = [0, 1]
        made.axis.axis_label_standoff = 0
        self.curves = theme.source("xs", "ys", "colour")
        self.area = theme.source("text")
        made.line([0, 1], [0, 1], line_color=theme.FAINT, line_dash=[3, 3])
        self.pinned = theme.source("xs", "ys")
        made.multi_line(source=self.pinned, line_color=theme.FAINT, line_width=2)
        made.multi_line(source=self.curves, line_color="colour", line_width=2)
        made.text(1, 0.08, source=self.area, **theme.text_style(11, theme.INK, text_align="right"))

    def show(self, held_out: Classification, pinned: Classification | None = None) -> None:
        colours = theme.group_colours(held_out.chances.shape[1])
        groups = [1] if len(colours) == 2 else range(len(colours))
        theme.fill(self.curves, [(*held_out.roc(k), colours[k]) for k in groups])
        theme.fill(self.pinned, [pinned.roc(k) for k in groups] if pinned else [])
        theme.fill(self.area, [(f"AUC {held_out.mean_auc:.2f}",)])
