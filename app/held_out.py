"""The cross-validation that a report makes when its result has none."""

import gc
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import TYPE_CHECKING

from neurolocus.inference.errors import InputError

if TYPE_CHECKING:
    from neurolocus.inference.joint.result import JointResult
    from neurolocus.inference.validation.accuracy import HeldOut

MOST_BYTES_READ_TWICE = 20_000_000


def cross_validated(result: "JointResult") -> "HeldOut | str":
    """On the Model page's folds, or else why not."""
    from neurolocus.inference.validation.accuracy import HeldOut
    from neurolocus.inference.validation.crossvalidation import TooLarge, classify
    from neurolocus.inference.validation.folds import splits
    from neurolocus.inference.validation.quick import finished
    from neurolocus.inference.validation.settings import ValidationSettings

    if result.ending == "stopped":
        return "The fit was stopped before that could be tested."
    settings = result.settings
    try:
        folds = splits(result.study, ValidationSettings(), settings.seed, settings.transform)[0]
        return HeldOut.of(finished(classify(folds, settings)), result.study)
    except TooLarge:
        return "A study this large needs a separate validation run."
    except InputError:
        # The error itself can quote a subject's ID.
        return "With some people set aside for a test, the model could not be fitted."


def _of_folder(folder: Path) -> "HeldOut | str":
    gc.disable()
    from neurolocus.inference.io.results import load_result

    tested = cross_validated(load_result(folder))
    gc.freeze()
    return tested


def started_early(folder: Path) -> Callable[[], "HeldOut | str | None"]:
    """On another core, while this one imports what draws the report, if that saves time."""
    sizes = {path.name: path.stat().st_size for path in folder.glob("*.*") if path.is_file()}
    untested_joint = "blocks.csv" in sizes and "predictions.csv" not in sizes
    small = 0 < sizes.get("result.nc", 0) < MOST_BYTES_READ_TWICE
    if "matplotlib" in sys.modules or not (untested_joint and small):
        return lambda: None
    other = ProcessPoolExecutor(1, get_context("spawn"))
    answer = other.submit(_of_folder, folder)
    other.shutdown(wait=False)
    return answer.result
