"""Turn a table's text into numbers and labels."""

import re
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.tables import Table, unescaped

MISSING = {"", "na", "n/a", "n.a.", "nan", "#n/a", "null", "<na>", ".", "-", "–", "?", "missing"}
_NUMBER = re.compile(r"[-+−]?[.,]?\d[\d.,'’\s]*([eE][-+]?\d+)?")
_HUNDREDS = re.compile(r"\d{3}")
_GROUPED = {
    mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}({re.escape(mark)}\d{{3}})+({re.escape(other)}\d*)?")
    for mark, other in (",.", ".,")
}


def is_missing(text: str) -> bool:
    return text.casefold() in MISSING


def holds_numbers(table: Table, place: int) -> bool:
    """Mostly numbers: then any other text in the column is a mistake, not a label."""
    present = [text for text in table.cells[:200, place] if not is_missing(text)]
    return 2 * sum(_NUMBER.fullmatch(text) is not None for text in present) >= len(present)


def _decimal_mark(table: Table, places: Sequence[int], texts: Sequence[str]) -> str:
    """Whichever of . and , cannot be a thousands separator here."""
    present = [mark for mark in ".," if any(mark in text for text in texts)]
    for mark in present:
        if any(mark in text and not _GROUPED[mark].fullmatch(text) for text in texts):
            grouped = any(text.count(mark) > 1 for text in texts)
            return ("," if mark == "." else ".") if grouped else mark
    if len(present) != 1:
        return "."
    mark = present[0]
    if any(text.count(mark) > 1 for text in texts):
        return "," if mark == "." else "."
    # Every value with the mark looks like 1,234. Plain hundreds beside them suggest thousands.
    block, semicolons = table.cells[:, places], table.separator == ";"
    # Where a point is the usual decimal mark, only hundreds in the same column cast doubt on it.
    beside = block.T if mark == "." and not semicolons else [texts]
    hundreds = any(
        any(map(_HUNDREDS.fullmatch, cells)) and any(mark in text for text in cells)
        for cells in beside
    )
    if not hundreds and (mark == "." or semicolons):
        return mark
    row, column = next(at for at, text in np.ndenumerate(block) if mark in text)
    raise InputError(
        f"{table.where(row, places[column])}: in '{block[row, column]}', '{mark}' could mark "
        "decimals or thousands. Save the numbers with a decimal point and no thousands separator."
    )


def _parsed(text: str, decimal: str) -> float:
    thousands = "," if decimal == "." else "."
    if not _NUMBER.fullmatch(text) or (
        thousands in text and not _GROUPED[thousands].fullmatch(text)
    ):
        raise ValueError(text)
    plain = re.sub(r"(?<=\d)['’\s](?=\d{3})", "", text).replace(thousands, "")
    return float(plain.replace(decimal, ".").replace("−", "-"))


def numbers(table: Table, places: Sequence[int]) -> np.ndarray:
    """Rows by `places`, with NaN where a value is missing."""
    block = table.cells[:, places]
    if table.separator != ";":
        with suppress(ValueError):
            values = np.where((block == "") | (block == "NA"), "nan", block).astype(float)
            # 1.148 in a column with 980 may be 1148, so it gets the closer look below.
            small = ((values >= 1) & (values < 10)).any(axis=0)
            if not (small & (values >= 100).any(axis=0)).any():
                return values
    codes, texts = pd.factorize(block.ravel())
    decimal = _decimal_mark(table, places, [text for text in texts if _NUMBER.fullmatch(text)])
    values = np.full(len(texts), np.nan)
    for code, text in enumerate(texts):
        try:
            values[code] = np.nan if is_missing(text) else _parsed(text, decimal)
        except ValueError:
            row, column = divmod(int(np.argmax(codes == code)), len(places))
            raise InputError(
                f"{table.where(row, places[column])}: '{text}' is not a number with '{decimal}' "
                "for decimals. Correct it, or leave the cell empty if the value is missing."
            ) from None
    return values[codes].reshape(block.shape)


def labels(table: Table, place: int, keep: Sequence[str] = ()) -> list[str | None]:
    """A column of text, with None where it is missing. Texts in `keep` are never missing."""
    texts = table.cells[:, place]
    return [None if is_missing(text) and text not in keep else unescaped(text) for text in texts]
