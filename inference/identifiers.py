"""Match subject IDs between tables."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, listing

_ROUNDED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")


class Match(NamedTuple):
    rows: np.ndarray  # per wanted ID, its row in the table, or -1
    respelled: list[tuple[str, str]]


def as_text(value: object) -> str:
    """An ID or label as text. pandas turns whole numbers into floats when one is missing."""
    return (
        str(int(value)) if isinstance(value, float) and value.is_integer() else str(value).strip()
    )


def text_ids(index: pd.Index) -> pd.Index:
    return pd.Index([as_text(value) for value in index.tolist()], dtype=object)


def loose_ids(ids: pd.Index) -> pd.Index:
    # FreeSurfer's tables keep a subject's folder as it was typed, and pandas writes 7 as 7.0.
    bare = (re.sub(r"^\.*/.*/(?=.)|^\./|/$|(?<=\d)\.0$", "", text.casefold()) for text in ids)
    keys = [re.sub(r"^(sub[-_])?0*(?=.)", "", text) for text in bare]
    return pd.Index(keys, dtype=object)


def refuse_rounded(ids: pd.Index, table: str) -> None:
    if rounded := [text for text in ids if _ROUNDED.fullmatch(text)]:
        raise InputError(
            f"{table}: a spreadsheet has rounded the IDs {listing(rounded)}, and their digits are "
            "lost. Format the ID column as text and enter them again."
        )


def refuse_repeats(ids: pd.Index, table: str) -> None:
    if ids.has_duplicates:
        raise InputError(
            f"{table}: more than one row has the ID {listing(ids[ids.duplicated()].unique())}. "
            "Keep one row per subject, or name the ID column with --id."
        )


def match_ids(wanted: pd.Index, offered: pd.Index, table: str) -> Match:
    """Find each of the unique IDs `wanted` among a table's.

    IDs that differ only in case, a `sub-` prefix, leading zeros, a folder or a final .0 match
    when no other ID on either side could be meant.
    """
    refuse_rounded(offered, table)
    refuse_repeats(offered[offered.isin(wanted)], table)
    row_of = {text: row for row, text in enumerate(offered)}
    rows = np.array([row_of.get(text, -1) for text in wanted], dtype=int)
    respelled = []
    if (rows < 0).any():
        ours, theirs = loose_ids(wanted), loose_ids(offered)
        unmatched = rows < 0
        candidates = theirs.isin(ours[unmatched]) & ~offered.isin(wanted)
        refuse_repeats(offered[candidates], table)
        rivals = theirs.duplicated(keep=False) | theirs.isin(ours[ours.duplicated()])
        if (unclear := candidates & rivals).any():
            raise InputError(
                f"{table}: the ID {listing(offered[unclear])} could be more than one subject, or "
                "shares one with another row. Spell the IDs the same way in every table."
            )
        row_of = {theirs[row]: int(row) for row in np.flatnonzero(candidates)}
        for place in np.flatnonzero(unmatched):
            if (row := row_of.get(ours[place])) is not None:
                rows[place] = row
                respelled.append((wanted[place], offered[row]))
    if (rows < 0).all():
        raise InputError(
            f"{table}: none of its IDs ({listing(offered, 3)}) is among those of the brain "
            f"measures ({listing(wanted, 3)}). Both need a row per subject and the same IDs; "
            "if a wrong column was taken, name the ID column with --id."
        )
    return Match(rows, respelled)
