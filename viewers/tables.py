"""Rows for the tables beside the figures. Every cell is plain text."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.performance import Classification
from neurolocus.viewers import theme
from neurolocus.viewers.paging import FIRST_PAGE, Page, paged


def signed(value: float) -> str:
    return f"{value:+.2f}".replace("-", "−")


def _bar(pip: float, colour: str, pinned: float) -> dict[str, Any]:
    """With a tick at the pinned run's value, unless that is NaN."""
    cell = {"text": f"{pip:.2f}", "bar": float(pip), "colour": colour}
    return (
        cell if np.isnan(pinned) else cell | {"tick": float(pinned), "tip": f"Pinned: {pinned:.2f}"}
    )


def _difference(table: dict[str, np.ndarray], j: int) -> dict[str, str]:
    contrast = table["contrast"][j]
    if table["differs_in"][j] == "spread":
        return {"text": f"spread ×{table['sd_ratio'][j]:.2f}", "tip": f"{contrast}: ratio of SDs"}
    size, lower, upper = (signed(table[name][j]) for name in ("difference", "lower", "upper"))
    return {"text": size, "tip": f"{contrast}: {size} SD, 95% interval {lower} to {upper}"}


def region_rows(
    result: JointResult, current: int, pinned: JointResult | None, page: Page = FIRST_PAGE
) -> dict[str, Any]:
    table = {name: column.to_numpy() for name, column in result.regions.items()}
    pip, rows = table["pip"], []
    before = pinned.posterior.regions.pip if pinned else np.full(len(pip), np.nan)
    names = result.study.features.columns + " " + pd.Index(result.data.short_names)
    order, footer = paged(result.ranked_regions, names, page)
    for j in order + [current] * (current >= 0 and current not in order and page == FIRST_PAGE):
        name = {"text": result.data.short_names[j], "tip": table["region"][j]}
        cells = [name, _bar(pip[j], theme.ACCENT, before[j]), _difference(table, j)]
        rows.append({"key": j, "value": float(pip[j]), "cells": cells})
    return {"columns": ["Region", "Probability", "Difference, SD"], "rows": rows} | footer


def snp_rows(
    result: JointResult, pinned: JointResult | None, page: Page = FIRST_PAGE
) -> dict[str, Any]:
    pip, block_of = np.nan_to_num(result.snp_pip, nan=-1), result.data.block_of
    before = pinned.snp_pip if pinned else np.full(pip.shape, np.nan)
    colours, sizes = theme.group_colours(len(pip)), np.bincount(block_of)
    names = result.data.snp_names.append([result.data.snp_names] * (len(pip) - 1))
    order, footer = paged(np.argsort(-pip, axis=None)[: result.assessed.sum()], names, page)
    priors = result.blocks["prior"].to_numpy().reshape(len(pip), -1)
    rows = []
    for k, snp in zip(*np.unravel_index(np.array(order, int), pip.shape), strict=True):
        block = block_of[snp]
        linked = f"{result.block_pip[k, snp]:.2f} ({priors[k, block]:.2f})"
        in_block = {"text": linked, "tip": f"Any of {sizes[block]} linked SNPs"}
        cells = [
            result.data.snp_names[snp],
            {"text": result.study.group_names[k], "colour": colours[k]},
            _bar(pip[k, snp], colours[k], before[k, snp]),
            in_block if sizes[block] > 1 else "",
        ]
        rows.append({"key": int(snp), "value": float(pip[k, snp]), "cells": cells})
    return {"columns": ["SNP", "Group", "Probability", "Block (prior)"], "rows": rows} | footer


def confusion_rows(held_out: Classification, levels: Sequence[Hashable]) -> dict[str, Any]:
    colours, names = theme.group_colours(len(levels)), [str(level) for level in levels]
    columns = ["Truly", *(f"Called {name}" for name in names)]
    if len(names) > 2:
        columns = ["Truly ↓, called →", *(str(k + 1) for k in range(len(names)))]
        names = [f"{k + 1}. {name}" for k, name in enumerate(names)]
    rows = [
        {"cells": [{"text": name, "colour": colour}, *map(str, counts)]}
        for name, colour, counts in zip(names, colours, held_out.confusion, strict=True)
    ]
    return {"columns": columns, "rows": rows}
