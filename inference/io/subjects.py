"""Read the subjects table: groups and confounds."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurolocus.inference.confounds import names_a_site
from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.groups import label_key
from neurolocus.inference.io.cells import holds_numbers, labels, numbers
from neurolocus.inference.io.features import MISSING_CODES
from neurolocus.inference.io.tables import Table, column_key

_CODES = (*MISSING_CODES, -99, -9)
_WITH_UNIT = re.compile(r"\d+([.,]\d+)?\s*[a-z]+", re.IGNORECASE)


def _coded_labels(table: Table, place: int, zero_is_unknown: bool) -> pd.Series:
    name = table.header[place]
    texts = pd.Series(labels(table, place, ["NA"] * names_a_site(name)), dtype=object, name=name)
    keys = texts.map(label_key, na_action="ignore")
    missing = set(map(str, _CODES))
    if zero_is_unknown and set(keys.dropna()) - missing - {"1"} == {"0", "2"}:
        missing.add("0")
    return texts.mask(keys.isin(missing))


def _from_plink(table: Table, column: str) -> bool:
    """PLINK writes phenotype and sex as 1 and 2, with 0 for unknown."""
    keys = [column_key(name) for name in table.header]
    return "iid" in keys and ("fid" in keys or column_key(column).startswith(("pheno", "sex")))


def read_groups(table: Table, ids: pd.Index, column: str) -> pd.Series:
    return _coded_labels(table, table.require(column), _from_plink(table, column)).set_axis(ids)


def read_labels_of(table: Table, ids: pd.Index, column: str | None) -> pd.Series | None:
    """Families or sites. In PLINK's FID, 0 is no family."""
    if not column:
        return None
    found = _coded_labels(table, table.require(column), False).set_axis(ids)
    return found.mask(found == "0") if column_key(column) == "fid" else found


def _sex(table: Table, place: int) -> np.ndarray:
    """Always labels: a third code is not a larger amount."""
    sex = _coded_labels(table, place, _from_plink(table, "sex"))
    keys = set(map(label_key, sex.dropna()))
    if keys & {"m", "f"} and keys & {"0", "1", "2"}:
        raise InputError(
            f"{table.name}, column '{sex.name}' mixes letters and numbers "
            f"({listing(sex.dropna().unique())}). Write M or F in every row."
        )
    return sex.to_numpy()


def _is_amount(table: Table, place: int) -> bool:
    # An age such as 045Y is a number to correct. As a label, it would make each age a level.
    age = column_key(table.header[place]).startswith("age")
    return holds_numbers(table, place) or (
        age and any(map(_WITH_UNIT.fullmatch, table.cells[:, place]))
    )


def read_confounds(
    table: Table, ids: pd.Index, columns: Sequence[str], categorical: Sequence[str]
) -> pd.DataFrame:
    as_labels = {table.require(name) for name in categorical}
    confounds: dict[str, np.ndarray] = {}
    for place in map(table.require, columns):
        name = table.header[place]
        if column_key(name) in ("sex", "gender"):
            confounds[name] = _sex(table, place)
        elif place in as_labels or names_a_site(name) or not _is_amount(table, place):
            confounds[name] = _coded_labels(table, place, False).to_numpy()
        else:
            values = numbers(table, [place])[:, 0]
            coded = np.isin(values, _CODES)
            signed = (values[~coded] < 0).any()
            confounds[name] = values if signed else np.where(coded, np.nan, values)
    return pd.DataFrame(confounds, ids)
