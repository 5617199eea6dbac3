"""What a subject brings to the multilevel analysis. An image is a path or a nibabel image."""

from dataclasses import dataclass
from typing import Any

import pandas as pd


@dataclass(frozen=True, eq=False)
class EffectMap:
    """A contrast estimate, and its variance if that is known."""

    effect: Any
    variance: Any = None


@dataclass(frozen=True, eq=False)
class BoldRun:
    """A preprocessed 4D run.

    `events` has `onset` and `duration` in seconds, and may have `trial_type` and `modulation`.
    `confounds` has a row per scan. `start_time` is when the first scan was taken, on the events'
    clock. Without `tr` the header's is used, and without `mask` the brain is found by brightness.
    """

    bold: Any
    events: pd.DataFrame
    confounds: pd.DataFrame | None = None
    tr: float | None = None
    start_time: float = 0.0
    mask: Any = None
