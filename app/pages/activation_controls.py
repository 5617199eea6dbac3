"""The Activation page's widgets, made from the multilevel settings."""

from collections.abc import Callable
from typing import Any

import numpy as np
import panel as pn

from neurolocus.app.components import PLAIN, Checkbox, Slider, row, select
from neurolocus.inference.multilevel.exploring import fewest_subjects
from neurolocus.inference.multilevel.result import MultilevelResult
from neurolocus.inference.multilevel.settings import MultilevelSettings
from neurolocus.viewers.link import Link

ESTIMATORS = {
    "Full posterior": "full",
    "EM estimate": "em",
    "Sequential: these subjects only": "sequential",
}
DIRECTIONS = {"Automatic": "auto", "Positive": "positive", "Negative": "negative", "Both": "both"}
RATES = (0.01, 0.05, 0.1, 1.0)
_DECLARED = MultilevelSettings.param


def _slider(name: str, **more: Any) -> Slider:
    setting = _DECLARED[name]
    return Slider(title=setting.label, help=setting.doc, follows=name, css_classes=["bare"], **more)


class ActivationControls:
    def __init__(self, link: Link, changed: Callable[[], None]) -> None:
        self.link = link
        self.contrast = pn.widgets.TextInput(
            label="Contrast (Enter refits)", disabled=True, **PLAIN
        )
        self.choices = {
            "term": select(_DECLARED.term.label, []),
            "estimator": select(_DECLARED.estimator.label, ESTIMATORS),
            "shrink": Checkbox(title=_DECLARED.shrink.label),
            "fdr": select("False discoveries", []),
            "direction": select(_DECLARED.direction.label, DIRECTIONS),
        }
        start, end = _DECLARED.probability.softbounds
        self.gamma = _slider("gamma", symbol="γ", start=0, end=1)
        self.probability = _slider(
            "probability", start=start, end=end, step=0.001, value=link.probability
        )
        self.subjects = Slider(
            title="Subjects added", step=1, follows="subjects", css_classes=["bare"]
        )
        for widget in self.choices.values():
            widget.param.watch(lambda _: changed(), "value")
        term, estimator, shrink, *calling = self.choices.values()
        self.analysis = (self.contrast, term, estimator, shrink)
        self.thresholds = (self.gamma, self.probability, row(*calling))

    def settings(self, fitted: MultilevelSettings) -> MultilevelSettings:
        chosen = {name: widget.value for name, widget in self.choices.items()}
        return fitted.replace(gamma=self.link.gamma, probability=self.link.probability, **chosen)

    def show(self, result: MultilevelResult) -> None:
        settings, design, link = result.settings, result.design, self.link
        self.contrast.param.update(
            value=settings.contrast or "", disabled=False, visible=bool(result.unit)
        )
        terms = {
            text[0].upper() + text[1:]: n
            for text, n in zip(design.meanings, design.columns, strict=True)
        }
        rates = {
            f"{100 * r:g}%" if r < 1 else "No control": r for r in sorted({*RATES, settings.fdr})
        }
        self.choices["term"].param.update(options=terms, value=design.columns[-1])
        self.choices["fdr"].param.update(options=rates, value=settings.fdr)
        self.choices["estimator"].param.update(
            value=settings.estimator, disabled="variances" not in result.arrays
        )
        self.choices["shrink"].value, self.choices["direction"].value = (
            settings.shrink,
            settings.direction,
        )
        self.probability.param.update(
            start=min(self.probability.start, settings.probability), value=settings.probability
        )
        total = len(result.subjects)
        fewest = fewest_subjects(result)
        self.subjects.param.update(start=fewest, end=total, value=total, disabled=fewest == total)
        link.update(gamma=settings.gamma, probability=settings.probability, subjects=total)
        self.show_scale(result)

    def show_scale(self, result: MultilevelResult) -> None:
        """Gamma is in the effect's own units."""
        largest = float(f"{np.quantile(np.abs(result.arrays['mean']), 0.999):.1g}") or 1.0
        step = float(f"{10 ** np.floor(np.log10(largest / 30)):.1g}")
        self.gamma.param.update(end=max(largest, self.link.gamma), step=step, value=self.link.gamma)
