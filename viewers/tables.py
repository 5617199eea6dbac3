"""Rows for the tables beside the figures. Every cell is plain text."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.performance import Classification
from neurolocus.viewers import theme

MOST_ROWS = 60


def signed(value: float) -> str:
    return f"{value:+.2f}".replace("-", "−")


def _bar(pip: float, colour: str) -> dict[str, Any]:
    return {"text": f"{pip:.2f}", "bar": float(pip), "colour": colour}


def region_rows(result: JointResult, current: int) -> dict[str, Any]:
    table = {name: column.to_numpy() for name, column in result.regions.items()}
    pip, rows = table["pip"], []
    order = result.ranked_regions[:MOST_ROWS].tolist()
    for j in order + [current] * (current >= 0 and current not in order):
        size = signed(table["difference"][j])
        interval = f"{signed(table['lower'][j])} to {signed(table['upper'][j])}"
        tip = f"{table['contrast'][j]}: {size} SD, 95% interval {interval}"
        if table["differs_in"][j] == "spread":
            size, tip = (
                f"spread ×{table['sd_ratio'][j]:.2f}",
                f"{table['contrast'][j]}: ratio of SDs",
            )
        name = {"text": result.data.short_names[j], "tip": table["region"][j]}
        rows.append(
            {
                "key": j,
                "value": float(pip[j]),
                "cells": [name, _bar(pip[j], theme.ACCENT), {"text": size, "tip": tip}],
            }
        )
    return {"columns": ["Region", "Probability", "Difference, SD"], "rows": rows}


def snp_rows(result: JointResult) -> dict[str, Any]:
    pip, block_of = np.nan_to_num(result.snp_pip, nan=-1), result.data.block_of
    colours, sizes = theme.group_colours(len(pip)), np.bincount(block_of)
    order = np.argsort(-pip, axis=None)[: min(MOST_ROWS, result.assessed.sum())]
    priors = result.blocks["prior"].to_numpy().reshape(len(pip), -1)
    rows = []
    for k, snp in zip(*np.unravel_index(order, pip.shape), strict=True):
        block = block_of[snp]
        linked = f"{result.posterior.blocks.pip[k, block]:.2f} ({priors[k, block]:.2f})"
        cells = [
            result.data.snp_names[snp],
            {"text": str(result.study.group_names[k]), "colour": colours[k]},
            _bar(pip[k, snp], colours[k]),
            {"text": linked, "tip": f"Any of {sizes[block]} linked SNPs"}
            if sizes[block] > 1
            else "",
        ]
        rows.append({"key": int(snp), "value": float(pip[k, snp]), "cells": cells})
    return {"columns": ["SNP", "Group", "Probability", "Block (prior)"], "rows": rows}


def confusion_rows(held_out: Classification, levels: Sequence[Hashable]) -> dict[str, Any]:
    colours = theme.group_colours(len(levels))
    rows = [
        {"cells": [{"text": str(level), "colour": colour}, *map(str, counts)]}
        for level, colour, counts in zip(levels, colours, held_out.confusion, strict=True)
    ]
    return {"columns": ["Truly", *(f"Called {level}" for level in levels)], "rows": rows}
