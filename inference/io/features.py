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
from neurolocus.inference.io.tables import ID_NAMES, Table, column_key
from neurolocus.inference.region_names import is_total

MISSING_CODES = (-9999, -999)
_FREESURFER = re.compile(r"[lr]h\.(aparc|BA)|measure:", re.IGNORECASE)
_ABOUT_THE_SUBJECT = re.compile(
    "|".join(ID_NAMES)
    + r"|fid|unnamed\d+|index|age(atscan|years)?|sex|gender|site(id)?|scanner|dx(group)?|diagnosis"
    r"|group|handedness|session(id)?|visit"
)


class Features(NamedTuple):
    table: pd.DataFrame
    notes: list[str]


def _zero_means_not_found(table: Table, id_place: int, regions: Sequence[str]) -> bool:
    if _FREESURFER.match(table.header[id_place]) or _FREESURFER.match(table.header[0]):
        return True
    enigma = column_key(table.header[id_place]) == "subjid"
    return enigma and bool(np.mean(shipped_atlas("desikan").locate(regions) >= 0) > 0.5)


def read_features(table: Table, id_column: str | None, others: Sequence[str] = ()) -> Features:
    """`others` are columns that the study uses for something else."""
    id_place, used = table.id_place(id_column), {column_key(name) for name in others}
    places, skipped = [], []
    for place, name in enumerate(table.header):
        key = column_key(name)
        if place == id_place or not name or key in used:
            continue
        if is_total(name) or _ABOUT_THE_SUBJECT.fullmatch(key) or not holds_numbers(table, place):
            skipped.append(name)
        else:
            places.append(place)
    if not places:
        raise InputError(
            f"{table.name} has no column of brain measures beside the IDs in "
            f"'{table.header[id_place]}'. It needs a row per subject and a column per region."
        )
    regions, ids = [table.header[place] for place in places], table.ids(id_place)
    values = numbers(table, places)
    if (nameless := (ids == "") & ~np.isnan(values).all(axis=1)).any():
        raise InputError(f"{table.where(int(nameless.argmax()), id_place)}: the ID is empty.")
    notes = [f"{table.name}: not taken as regions: {listing(skipped)}."] if skipped else []
    codes = (
        (*MISSING_CODES, 0) if _zero_means_not_found(table, id_place, regions) else MISSING_CODES
    )
    # A code stands apart from the measures, which are then all positive.
    measured = np.where(np.isin(values, codes), np.nan, values)
    coded = np.isin(values, codes) & ~(measured < 0).any(axis=0)
    if coded.any():
        written = " or ".join(f"{code:g}" for code in np.unique(values[coded]))
        notes.append(f"{table.name}: {counted(coded.sum(), 'value')} of {written} read as missing.")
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
