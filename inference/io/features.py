"""Read brain measures: plain tables, and FreeSurfer's and ENIGMA's group tables."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurolocus.inference.atlas import shipped_atlas
from neurolocus.inference.errors import InputError, counted, listing
from neurolocus.inference.identifiers import match_ids, refuse_repeats, refuse_rounded
from neurolocus.inference.io.cells import holds_numbers, numbers
from neurolocus.inference.io.tables import FREESURFER_ID, Table, about_the_subject, column_key
from neurolocus.inference.region_names import is_total

MISSING_CODES = (-9999, -999)
_SNP = re.compile(r"rs\d+[acgt]?")
_FRACTION = re.compile(r"-?\d+[.,]\d*[1-9]\d*")


class Features(NamedTuple):
    table: pd.DataFrame
    notes: list[str]


def _zero_means_not_found(table: Table, id_place: int, regions: Sequence[str]) -> bool:
    if any(map(FREESURFER_ID.match, table.header)):
        return True
    enigma = column_key(table.header[id_place]) == "subjid"
    return enigma and bool(np.mean(shipped_atlas("desikan").locate(regions) >= 0) > 0.5)


def refuse_row_numbers(table: Table, id_place: int) -> None:
    """R and pandas write row numbers first. Taken as IDs, they would join the tables by row."""
    if id_place or len(table.header) < 2:
        return
    first, second = list(table.cells[:, 0]), table.cells[:, 1]
    counting = any(first == [str(n + start) for n in range(len(first))] for start in (0, 1))
    unnamed = column_key(table.header[0]) in ("", "unnamed0")
    like_ids = len(set(second)) == len(second) > 1 and not any(map(_FRACTION.match, second))
    if counting and unnamed and like_ids:
        raise InputError(
            f"{table.name}: the first column has no name and counts the rows, so the IDs may be "
            f"in '{table.header[1]}'. Name the ID column with --id, or give it the header 'id'."
        )


def read_features(table: Table, id_column: str | None, others: Sequence[str] = ()) -> Features:
    """`others` are columns that the study uses for something else."""
    id_place, used = table.id_place(id_column), {column_key(name) for name in others}
    places, skipped = [], []
    for place, name in enumerate(table.header):
        key = column_key(name)
        if place == id_place or key in used or not (name or place):
            continue
        other = not name or is_total(name) or about_the_subject(name) or _SNP.fullmatch(key)
        if other or not holds_numbers(table, place):
            skipped.append(name or f"the column without a name after {table.header[place - 1]}")
        else:
            places.append(place)
    if not places:
        raise InputError(
            f"{table.name} has no column of brain measures beside the IDs in "
            f"'{table.header[id_place]}'. It needs a row per subject and a column per region."
        )
    regions, ids = [table.header[place] for place in places], table.ids(id_place)
    if 2 * sum(_FRACTION.fullmatch(name) is not None for name in regions) > len(regions):
        raise InputError(
            f"{table.name} starts with numbers ({listing(regions, 3)}), not region names. Add a "
            "first line of column names."
        )
    refuse_row_numbers(table, id_place)
    values = numbers(table, places)
    if (nameless := (ids == "") & ~np.isnan(values).all(axis=1)).any():
        raise InputError(f"{table.where(int(nameless.argmax()), id_place)}: the ID is empty.")
    notes = [f"{table.name}: not taken as regions: {listing(skipped, 20)}."] if skipped else []
    codes = (
        (*MISSING_CODES, 0) if _zero_means_not_found(table, id_place, regions) else MISSING_CODES
    )
    # A code stands apart from the measures, which are then all positive.
    measured = np.where(np.isin(values, codes), np.nan, values)
    coded = np.isin(values, codes) & ~(measured < 0).any(axis=0)
    if coded.any():
        written = " or ".join(f"{code:g}" for code in np.unique(values[coded]))
        notes.append(
            f"{table.name}: {counted(int(coded.sum()), 'value')} of {written} read as missing."
        )
        values[coded] = np.nan
    features = pd.DataFrame(values, ids, regions)[ids != ""]
    refuse_rounded(features.index, table.name)
    refuse_repeats(features.index, table.name)
    return Features(features, notes)


def combine_features(parts: Sequence[tuple[str, pd.DataFrame]]) -> tuple[pd.DataFrame, pd.Series]:
    """Put tables side by side, or stack those with the same regions.

    Also returns, per subject, the name of a table that lacks them, or "".
    """
    stacks: dict[frozenset[str], tuple[str, pd.DataFrame]] = {}
    for name, part in parts:
        if (key := frozenset(part.columns)) in stacks:
            first, above = stacks[key]
            name, part = f"{first} with {name}", pd.concat([above, part])
            refuse_repeats(part.index, f"{name} (stacked, as they have the same regions)")
        stacks[key] = (name, part)
    (first, whole), *rest = stacks.values()
    lacking = pd.Series("", whole.index, dtype=object)
    for name, part in rest:
        if len(repeated := whole.columns.intersection(part.columns)):
            raise InputError(f"{name} repeats the column {listing(repeated)}. Rename or drop it.")
        rows = match_ids(whole.index, part.index, name).rows
        ids = part.index.to_numpy(copy=True)
        ids[rows[rows >= 0]] = whole.index[rows >= 0]
        lacking[rows < 0] = name
        whole = pd.concat([whole, part.set_axis(pd.Index(ids, dtype=object))], axis=1, sort=False)
        lacking = lacking.reindex(whole.index, fill_value=first)
    return whole, lacking
