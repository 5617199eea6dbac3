"""Rows for the tables that describe a study. Every cell is plain text."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from neurolocus.inference.confounds import is_categorical
from neurolocus.inference.groups import unify_labels
from neurolocus.inference.identifiers import as_text
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.study import Study
from neurolocus.viewers.paging import FIRST_PAGE, Page, paged

MOST_ROWS = 200


def cohort_rows(study: Study) -> dict[str, Any]:
    members = [study.codes == k for k in range(len(study.group_names))]
    rows = [["Subjects", *(f"{size:,}" for size in study.group_sizes)]]
    for name, column in ({} if study.confounds is None else study.confounds).items():
        if not is_categorical(column):
            cells = (f"{column[m].mean():.3g} ± {column[m].std():.2g}" for m in members)
            rows.append([str(name), *cells])
            continue
        labels = unify_labels(column)
        for level in sorted(labels.unique(), key=str):
            has = (labels == level).to_numpy()
            rows.append(
                [
                    f"{name} {as_text(level)}",
                    *(f"{has[m].sum():,} ({has[m].mean():.0%})" for m in members),
                ]
            )
    return {"columns": ["", *study.group_names], "rows": [{"cells": r} for r in rows[:MOST_ROWS]]}


def left_out_rows(study: Study, page: Page = FIRST_PAGE) -> dict[str, Any]:
    kinds = {"subject": "Subject", "region": "Region", "snp": "SNP"}
    # Those who were never candidates come last.
    times = Counter(study.exclusions)
    items = sorted(times, key=lambda item: item.reason == "no brain measures")
    cells = [
        [
            f"{kinds[item.kind]} {item.name}" + f" ×{times[item]}" * (times[item] > 1),
            item.group,
            item.reason,
        ]
        for item in items
    ]
    shown, footer = paged(np.arange(len(cells)), pd.Index(map(" ".join, cells), dtype=str), page)
    rows = [{"cells": cells[row]} for row in shown] if items else [{"cells": ["Nothing", "", ""]}]
    return {"columns": ["Left out", "Group", "Why"], "rows": rows} | footer


def _linked_to(data: JointData, snp: int) -> str:
    mates = np.flatnonzero(data.block_of == data.block_of[snp])
    if len(mates) == 1:
        return ""
    # Copies have the same carriers, which spares reading a long block.
    alike = np.isclose(data.carriers[:, mates], data.carriers[:, [snp]]).all(axis=0)
    own, z = data.z[:, snp], data.z[:, mates[alike]]
    r = own @ z / np.linalg.norm(z, axis=0) / np.linalg.norm(own)
    same = int(np.sum(np.abs(r) > 1 - 1e-6)) - 1
    return f"{len(mates) - 1}" + f" ({same} identical)" * bool(same)


def snp_quality_rows(data: JointData, page: Page = FIRST_PAGE) -> dict[str, Any]:
    """The SNPs that passed, those with the fewest carriers first."""
    table = data.snp_statistics
    carriers = table.filter(like="carriers_").to_numpy()
    shown, footer = paged(np.argsort(carriers.min(axis=1), kind="stable"), table.index, page)
    rows = []
    for row, place in zip(
        shown, data.snp_names.get_indexer(table.index[shown]).tolist(), strict=True
    ):
        call_rate, maf, hwe = table.iloc[row, :3]
        linked = _linked_to(data, place) if place >= 0 else ""
        cells = [
            table.index[row],
            f"{call_rate:.0%}",
            f"{maf:.3f}",
            "" if np.isnan(hwe) else f"{hwe:.2g}",
        ]
        if place < 0 and data.genes:  # It is analysed through its gene's summaries.
            place = next(at for at, members in enumerate(data.genes.members) if row in members)
        rows.append({"key": place, "cells": [*cells, " / ".join(map(str, carriers[row])), linked]})
    columns = ["SNP", "Called", "Minor allele", "Equilibrium p", "Carriers by group", "Linked to"]
    return {"columns": columns, "rows": rows} | footer
