"""One run's design matrix, scaled so that a contrast is in percent of the global mean."""

from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.multilevel.settings import MultilevelSettings

_STEP = 0.01  # seconds: the HRF's resolution, and the length of an event with no duration
_HRF_SECONDS = 32.0
_MOTION = ("trans_[xyz]", "rot_[xyz]", "[xyz]", "rot[xyz]")
_UNSTEADY = ("non_steady_state_outlier*", "nonsteadystateoutlier*")
_OF_FMRIPREP = {"framewise_displacement", "framewisedisplacement", "global_signal"}


@dataclass(frozen=True, eq=False)
class RunDesign:
    matrix: np.ndarray  # scans by columns
    contrast: np.ndarray
    # Per condition of the contrast and lag after its onsets:
    response: np.ndarray  # weights on the columns, which give the fitted response
    average: np.ndarray  # weights on the scans, which give the mean at that lag; NaN if none


@cache
def _step_responses(hrf: str) -> np.ndarray:
    """The response to a stimulus that starts and stays, and that of the HRF's derivative."""
    from nilearn.glm import first_level

    shapes = (getattr(first_level, f"{hrf}_{kind}") for kind in ("hrf", "time_derivative"))
    return np.cumsum([shape(1.0, round(1 / _STEP), _HRF_SECONDS) for shape in shapes], axis=1)


def _convolved(steps: np.ndarray, since: np.ndarray, duration: np.ndarray | float) -> np.ndarray:
    """Exact for any onset. A sampled stimulus would round brief events to unequal lengths."""
    lags = np.linspace(0, _HRF_SECONDS, len(steps))
    ended = since - np.maximum(duration, _STEP)
    return np.interp(since, lags, steps) - np.interp(ended, lags, steps)


def _condition(
    events: pd.DataFrame, times: np.ndarray, lags: np.ndarray, settings: MultilevelSettings
) -> tuple[np.ndarray, np.ndarray]:
    """Its columns, and the same basis functions for one typical event at `lags`."""
    bases = _step_responses(settings.hrf)[: 1 + settings.derivative]
    since, durations = times[:, None] - events["onset"].to_numpy(), events["duration"].to_numpy()
    typical = float(np.median(durations))
    # A block's plateau is already 1. A shorter event is raised until its peak is.
    peak = min(1.0, _convolved(bases[0], np.arange(0, _HRF_SECONDS, 0.05), typical).max())
    heights = events["modulation"].to_numpy()
    columns = np.column_stack([_convolved(b, since, durations) @ heights for b in bases]) / peak
    single = np.column_stack([_convolved(b, lags, typical) for b in bases]) / peak
    if settings.derivative and columns[:, 0].any():
        shared = columns[:, 0] @ columns[:, 1] / (columns[:, 0] @ columns[:, 0])
        for table in (columns, single):
            table[:, 1] -= shared * table[:, 0]
    return columns, single


def _averaging(onsets: np.ndarray, lags: np.ndarray, times: np.ndarray) -> np.ndarray:
    places = (lags[:, None] + onsets - times[0]) / (times[1] - times[0])
    lag, event = np.nonzero((places >= 0) & (places < len(times) - 1))
    before, share = np.divmod(places[lag, event], 1)
    weights = np.zeros((len(lags), len(times)))
    np.add.at(weights, (lag, before.astype(int)), 1 - share)
    np.add.at(weights, (lag, before.astype(int) + 1), share)
    totals = weights.sum(axis=1, keepdims=True)
    return weights / np.where(totals > 0, totals, np.nan)


def chosen_confounds(table: pd.DataFrame, patterns: list[str], run: str) -> pd.DataFrame:
    """fMRIPrep writes hundreds of columns, which are a menu and not a model."""
    keys = [str(name).casefold() for name in table.columns]

    def matching(*wanted: str) -> np.ndarray:
        return np.array([any(fnmatchcase(k, w.casefold()) for w in wanted) for k in keys], bool)

    if absent := [word for word in patterns if "*" not in word and not matching(word).any()]:
        raise InputError(f"The confounds of {run} have no column {listing(absent)}.")
    if patterns:
        table = table.loc[:, matching(*patterns)]
    elif _OF_FMRIPREP.intersection(keys):
        table = table.loc[:, matching(*_MOTION, *_UNSTEADY)]
    if any(kind.kind not in "fiub" for kind in table.dtypes) or np.isinf(table.astype(float)).any(
        axis=None
    ):
        raise InputError(f"The confounds of {run} must be finite numbers.")
    # Differences between scans have no first value.
    return (table - table.astype(float).mean()).fillna(0.0)


def design_run(
    events: pd.DataFrame, confounds: pd.DataFrame | None, times: np.ndarray, lags: np.ndarray,
    weights: dict[str, float], settings: MultilevelSettings,
) -> RunDesign:  # fmt: skip
    """Every condition in `weights` must be among the events."""
    from nilearn.signal import create_cosine_drift

    by_name = dict(iter(events.groupby("trial_type")))
    names, each = [*weights, *sorted(by_name.keys() - weights)], 1 + settings.derivative
    parts = [_condition(by_name[name], times, lags, settings) for name in names]
    drifts = create_cosine_drift(1 / settings.high_pass, times)
    nuisance = [] if confounds is None else [confounds.to_numpy(float)]
    matrix = np.hstack([*(columns for columns, _ in parts), *nuisance, drifts])
    contrast, response = (
        np.zeros(matrix.shape[1]),
        np.zeros((len(weights), len(lags), matrix.shape[1])),
    )
    for k, weight in enumerate(weights.values()):
        contrast[k * each], response[k, :, k * each : (k + 1) * each] = weight, parts[k][1]
    average = [_averaging(by_name[name]["onset"].to_numpy(), lags, times) for name in weights]
    return RunDesign(matrix, contrast, response, np.array(average))
