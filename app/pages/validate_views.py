"""The Validate page's views of a result's checks, and of the runs so far."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from neurolocus.app.components import Table, Text, figure_pane, placeholder
from neurolocus.app.pages.frame import Frame
from neurolocus.app.state import Workspace
from neurolocus.inference.validation.priors import current_priors
from neurolocus.inference.validation.wording import check_lines
from neurolocus.viewers import validation

Checks = Mapping[str, pd.DataFrame]
WAITING = "Not checked for these settings yet."


class CheckViews:
    """A slot holds its figure while the current settings have that check, and else says so."""

    def __init__(self, frame: Frame) -> None:
        self.frame, self.data = frame, frame.workspace.data
        self.captions = {name: Text() for name in ("performance", "findings", "shuffles")}
        frame.fill({f"{name}_caption": text for name, text in self.captions.items()})
        self._shown: list[pd.DataFrame] | None = None
        self._views: dict[str, Any] = {}
        self._drawn: dict[str, tuple[object, ...]] = {}

    def _make(self, slot: str) -> Any:
        study, link = self.data.study, self.frame.link
        levels = [str(level) for level in study.levels]
        return {
            "performance": validation.Performance,
            "calibration": lambda: validation.Calibration(levels),
            "shuffles": validation.Shuffles,
            "sensitivity": lambda: validation.Sensitivity(
                link, list(study.features.columns), levels
            ),
            "findings": lambda: Table(css_classes=["regions"]),
        }[slot]()

    def _view(self, slot: str, *tables: pd.DataFrame | None) -> Any:
        """The slot's view if it needs drawing from these tables, of which the first is needed."""
        drawn = self._drawn.get(slot)
        if drawn and all(old is new for old, new in zip(drawn, tables, strict=True)):
            return None
        self._drawn[slot] = tables
        if tables[0] is None:
            self._views.pop(slot, None)
            self.frame.fill({slot: placeholder(WAITING)})
            return None
        if slot not in self._views:
            self._views[slot] = view = self._make(slot)
            self.frame.fill({slot: view if isinstance(view, Table) else figure_pane(view)})
        return self._views[slot]

    def show(self, checks: Checks, cuts: dict[str, float]) -> None:
        if self._shown is not None and [*map(id, self._shown)] == [*map(id, checks.values())]:
            return
        self._shown, lines = list(checks.values()), check_lines(checks)
        with self.frame.building():
            if view := self._view("performance", checks.get("metrics")):
                view.show(checks["metrics"])
            if view := self._view("calibration", checks.get("calibration")):
                view.show(checks["calibration"])
            if view := self._view("shuffles", checks.get("permutations")):
                view.show(checks["permutations"], checks["shuffles"])
            if view := self._view("sensitivity", checks.get("sensitivity")):
                view.show(checks["sensitivity"], checks["findings"], cuts)
            if view := self._view("findings", checks.get("findings"), checks.get("chance")):
                names = dict(
                    zip(self.data.study.features.columns, self.data.short_names, strict=True)
                )
                view.content = validation.finding_rows(
                    checks["findings"], checks.get("chance"), names
                )
            method = _method(checks, self.data.study.case is not None)
            self.captions["performance"].say(f"{lines.get('metrics', '')} {method}")
            self.captions["findings"].say(lines.get("findings", ""))
            self.captions["shuffles"].say(lines.get("permutations", ""))


def _method(checks: Checks, has_patients: bool) -> str:
    if "validation" not in checks:
        return ""
    (how,) = checks["validation"].to_dict("records")
    folds = f"{how['folds']} {'sites' if how['leave_site_out'] else 'folds'}"
    folds += f" × {how['repeats']}" * (how["repeats"] > 1)
    share = f", at a prevalence of {100 * how['prevalence']:.3g}%" * has_patients
    return f"From {how['subjects']:,} subjects in {folds}{share}."


def _count(found: int, threshold: float | None, now: float | None) -> str:
    """A run's count is from the threshold that it was last shown at."""
    return str(found) if threshold == now else f"{found} (>{threshold:.2g})"


def history_rows(workspace: Workspace) -> dict[str, Any]:
    now, pinned, rows = workspace.history.find(workspace.settings), workspace.pinned, []
    for run in reversed(workspace.history.runs):
        priors = [
            f"{v:.3g}".replace("-", "−")
            for v in current_priors(workspace.data, run.settings).values()
        ]
        marks = ["now"] * (run is now) + ["pinned"] * bool(pinned and pinned.number == run.number)
        marks += ["rough"] * (run.ending != "converged")
        auc = f"{run.held_out.mean_auc:.2f}" if run.held_out else ""
        counts = [
            _count(run.regions, run.settings.threshold, workspace.settings.threshold),
            _count(run.snps, run.settings.snp_threshold, workspace.settings.snp_threshold),
        ]
        cells = [str(run.number), run.settings.model, *priors, *counts, auc]
        rows.append({"key": run.number, "cells": [*cells, ", ".join(marks)]})
    return {"columns": ["Run", "Model", *"efhw", "Regions", "SNPs", "AUC", ""], "rows": rows}
