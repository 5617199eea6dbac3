"""Check every run before any is read: its timing, its events and whether it has the contrast."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, counted, listing
from neurolocus.inference.io.images import Header
from neurolocus.inference.multilevel.autoregression import Regression
from neurolocus.inference.multilevel.contrasts import condition_key, contrast_weights
from neurolocus.inference.multilevel.run_design import RunDesign, chosen_confounds, design_run
from neurolocus.inference.multilevel.settings import MultilevelSettings
from neurolocus.inference.multilevel.sources import BoldRun

TR_RANGE = (0.05, 20.0)
MOST_SCANS = 5000
UNNAMED = "event"
_LEAST_FREEDOM = 8
_RECOVERY = 20.0  # seconds of response that are shown after an event's end
_LAGS = 25


@dataclass(frozen=True, eq=False)
class CheckedRun:
    source: BoldRun  # with its TR settled, tidy events and only the chosen confounds
    name: str
    scans: int

    @property
    def times(self) -> np.ndarray:
        return self.source.start_time + np.arange(self.scans) * (self.source.tr or np.nan)


@dataclass(frozen=True, eq=False)
class RunModel:
    """What all runs share."""

    weights: dict[str, float]
    lags: np.ndarray
    settings: MultilevelSettings

    def design(self, run: CheckedRun) -> tuple[RunDesign, Regression]:
        source = run.source
        design = design_run(
            source.events, source.confounds, run.times, self.lags, self.weights, self.settings
        )
        regression = Regression(design.matrix)
        if regression.freedom < _LEAST_FREEDOM:
            raise InputError(
                f"{run.name} has {run.scans} scans, too few for {design.matrix.shape[1]} "
                "regressors. Choose fewer confounds with --nuisance."
            )
        if not regression.can_estimate(design.contrast):
            raise InputError(
                f"In {run.name}, other conditions, the confounds or the drifts determine "
                f"{listing(self.weights)}, so the contrast cannot be estimated. If conditions fill "
                "the whole run, compare them with each other."
            )
        return design, regression

    def lacking(self, run: CheckedRun) -> list[str]:
        events = run.source.events
        seen = events["trial_type"][(events["onset"] < run.times[-1]) & (events["modulation"] != 0)]
        return sorted(self.weights.keys() - set(seen))


def _tidy_events(events: pd.DataFrame, name: str) -> pd.DataFrame:
    if not isinstance(events, pd.DataFrame) or not {"onset", "duration"} <= set(events.columns):
        raise InputError(f"The events of {name} need the columns 'onset' and 'duration'.")
    defaults = {"duration": 0.0, "trial_type": UNNAMED, "modulation": 1.0}
    events = events.reindex(columns=["onset", *defaults]).astype({"trial_type": object})
    events = events.fillna(defaults).dropna()
    try:
        events = events.astype(
            {"onset": float, "duration": float, "modulation": float, "trial_type": str}
        )
    except ValueError:
        raise InputError(f"The onsets and durations of {name} must be numbers.") from None
    if (events["duration"] < 0).any() or np.isinf(events.drop(columns="trial_type")).any(axis=None):
        raise InputError(f"The events of {name} have a negative duration or an infinite value.")
    return events


def _settled_tr(run: BoldRun, header: Header, typed: float | None) -> float:
    name, recorded = header.space.name, run.tr or header.tr
    if not (tr := typed or recorded):
        raise InputError(f"{name} does not record its TR. Give it in seconds with --tr.")
    source = "--tr" if typed else "its sidecar" if run.tr else "its header"
    if not TR_RANGE[0] <= tr <= TR_RANGE[1]:
        raise InputError(
            f"{name}: a TR of {tr:g} s, from {source}, is not plausible; it may be in "
            "milliseconds. Give it in seconds with --tr."
        )
    onsets = run.events["onset"] - run.start_time
    if (late := onsets >= header.scans * tr).any():
        raise InputError(
            f"{name}: {counted(late.sum(), 'event')} past the end of the run, up to "
            f"{run.events['onset'].max():g} s. Its {header.scans} scans at a TR of {tr:g} s, from "
            f"{source}, last {header.scans * tr:g} s. Check the TR, and that the events are this "
            "run's and in seconds."
        )
    last = (onsets + run.events["duration"]).max()
    if recorded and 0.8 < last / (header.scans * recorded) <= 1 and last < 0.75 * header.scans * tr:
        raise InputError(
            f"{name}: at the TR of {tr:g} s from --tr, the events would end {last:g} s into a run "
            f"of {header.scans * tr:g} s. At its recorded TR of {recorded:g} s they fill it. "
            "Correct --tr, or the recorded one if that is wrong."
        )
    return tr


def check_run(run: BoldRun, header: Header, settings: MultilevelSettings) -> CheckedRun:
    name, confounds = header.space.name, run.confounds
    if header.scans > MOST_SCANS:
        raise InputError(f"{name} has {header.scans:,} scans, over the limit of {MOST_SCANS:,}.")
    if confounds is not None:
        if len(confounds) != header.scans:
            raise InputError(
                f"{name} has {header.scans} scans, and its confounds have {len(confounds)} rows. "
                "Check that they belong together."
            )
        confounds = chosen_confounds(confounds, settings.nuisance, name)
    run = replace(run, events=_tidy_events(run.events, name), confounds=confounds)
    return CheckedRun(replace(run, tr=_settled_tr(run, header, settings.tr)), name, header.scans)


def run_model(runs: list[CheckedRun], settings: MultilevelSettings) -> RunModel:
    """Also gives each condition one spelling in all of the runs' events."""
    spelling: dict[str, str] = {}
    tables = [run.source.events for run in runs]
    for name in sorted({name for events in tables for name in events["trial_type"].unique()}):
        spelling.setdefault(condition_key(name), name.strip())
    for events in tables:
        events["trial_type"] = [spelling[condition_key(name)] for name in events["trial_type"]]
    weights = contrast_weights(settings.contrast, sorted(spelling.values()))
    durations = pd.concat(tables).groupby("trial_type")["duration"].median()[list(weights)]
    return RunModel(weights, np.linspace(0, durations.max() + _RECOVERY, _LAGS), settings)
