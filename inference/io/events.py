"""Read a run's events and confounds: BIDS and fMRIPrep tables, and FSL's and SPM's bare numbers."""

import io
import re
from glob import escape
from pathlib import Path

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.cells import holds_numbers, labels, numbers
from neurolocus.inference.io.tables import WORKBOOKS, read_table, read_text

_ONLY_NUMBERS = re.compile(r"[-+\d.eE\s]*")


def _bare_numbers(path: Path) -> np.ndarray | None:
    """None if the file starts with a header."""
    if path.suffix.lower() in WORKBOOKS:
        return None
    text = read_text(path).strip()
    if not _ONLY_NUMBERS.fullmatch(text.partition("\n")[0]):
        return None
    try:
        return np.loadtxt(io.StringIO(text), ndmin=2) if text else np.empty((0, 3))
    except ValueError as error:
        raise InputError(
            f"{path.name} must hold the same count of numbers on each line: {error}"
        ) from None


def _fsl_events(path: Path, rows: np.ndarray) -> pd.DataFrame:
    if rows.shape[1] != 3:
        raise InputError(
            f"{path.name} has {rows.shape[1]} columns. An FSL file has onset, duration and weight; "
            "a table needs a first line with onset, duration and trial_type."
        )
    events = pd.DataFrame(rows, columns=["onset", "duration", "modulation"])
    # FSL marks a condition that did not occur by one event of no weight.
    return events[events["modulation"] != 0].assign(trial_type=path.stem)


def _table_events(path: Path) -> pd.DataFrame:
    table = read_table(path, ["onset"])
    places = {name: table.require(name) for name in ("onset", "duration")}
    if (place := table.find("modulation")) is not None:
        places["modulation"] = place
    events = pd.DataFrame(numbers(table, list(places.values())), columns=list(places))
    if (place := table.find("trial_type")) is not None:
        events["trial_type"] = labels(table, place, ["null", "missing", "NULL", "Null", "Missing"])
    return events


def read_events(paths: list[Path]) -> pd.DataFrame:
    """Tables of events, or FSL files named after their conditions, or folders of those."""
    files = []
    for path in paths:
        pattern = "*.txt" if path.is_dir() else escape(path.name).replace("[*]", "*")
        found = sorted((path if path.is_dir() else path.parent).glob(pattern))
        if not (found := [file for file in found if not file.name.startswith(".")]):
            raise InputError(f"{path} does not exist, or holds no events. Check the path.")
        files += found
    parts = [
        _table_events(path) if (rows := _bare_numbers(path)) is None else _fsl_events(path, rows)
        for path in files
    ]
    return pd.concat(parts, ignore_index=True)


def read_run_confounds(path: Path) -> pd.DataFrame:
    if (rows := _bare_numbers(path)) is not None:
        return pd.DataFrame(rows).rename(columns=lambda place: f"column_{place + 1}")
    table = read_table(path)
    places = [p for p, name in enumerate(table.header) if name and holds_numbers(table, p)]
    return pd.DataFrame(numbers(table, places), columns=[table.header[p] for p in places])
