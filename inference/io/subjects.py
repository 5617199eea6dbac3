"""Read the subjects table: groups and confounds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurolocus.inference.confounds import names_a_site
from neurolocus.inference.groups import label_key
from neurolocus.inference.io.cells import holds_numbers, labels, numbers
from neurolocus.inference.io.features import MISSING_CODES
from neurolocus.inference.io.tables import Table, column_key


def read_groups(table: Table, ids: pd.Index, column: str) -> pd.Series:
    place = table.require(column)
    groups = pd.Series(labels(table, place), ids, dtype=object, name=table.header[place])
    keys = groups.map(label_key, na_action="ignore")
    missing = {"-9", *map(str, MISSING_CODES)}
    plink = "iid" in map(column_key, table.header) and column_key(column).startswith("pheno")
    if plink and (keys == "2").any():
        missing.add("0")
    return groups.mask(keys.isin(missing))


def read_confounds(
    table: Table, ids: pd.Index, columns: Sequence[str], categorical: Sequence[str]
) -> pd.DataFrame:
    as_labels = {table.require(name) for name in categorical}
    confounds: dict[str, object] = {}
    for place in map(table.require, columns):
        name = table.header[place]
        if place in as_labels or names_a_site(name) or not holds_numbers(table, place):
            confounds[name] = np.array(labels(table, place, ["NA"] * names_a_site(name)), object)
            continue
        values = numbers(table, [place])[:, 0]
        coded = np.isin(values, (*MISSING_CODES, -99, -9))
        confounds[name] = values if (values[~coded] < 0).any() else np.where(coded, np.nan, values)
    return pd.DataFrame(confounds, ids)
