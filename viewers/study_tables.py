"""Rows for the tables that describe a study. Every cell is plain text."""

from typing import Any

import numpy as np

from neurolocus.inference.confounds import is_categorical
from neurolocus.inference.groups import unify_labels
from neurolocus.inference.identifiers import as_text
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.quality import snp_statistics
from neurolocus.inference.study import Study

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


def left_out_rows(study: Study) -> dict[str, Any]:
    kinds = {"subject": "Subject", "region": "Region", "snp": "SNP"}
    # Those who were never candidates come last.
    items = sorted(
        dict.fromkeys(study.exclusions), key=lambda item: item.reason == "no brain measures"
    )
    rows = [{"cells": [f"{kinds[i.kind]} {i.name}", i.group, i.reason]} for i in items[:MOST_ROWS]]
    return {
        "columns": ["Left out", "Group", "Why"],
        "rows": rows or [{"cells": ["Nothing", "", ""]}],
    }


def snp_quality_rows(data: JointData) -> dict[str, Any]:
    """The SNPs that passed, those with the fewest carriers first."""
    table = snp_statistics(data.study)
    carriers = table.filter(like="carriers_").to_numpy()
    places, sizes = data.snp_names.get_indexer(table.index), np.bincount(data.block_of)
    rows = []
    for row in np.argsort(carriers.min(axis=1), kind="stable")[:MOST_ROWS]:
        call_rate, maf, hwe = table.iloc[row, :3]
        place, linked = int(places[row]), ""
        if place >= 0 and sizes[data.block_of[place]] > 1:
            mates = data.z[:, data.block_of == data.block_of[place]]
            r = (
                data.z[:, place]
                @ mates
                / np.linalg.norm(mates, axis=0)
                / np.linalg.norm(data.z[:, place])
            )
            same = int(np.sum(np.abs(r) > 1 - 1e-6)) - 1
            linked = f"{mates.shape[1] - 1}" + f" ({same} identical)" * bool(same)
        cells = [
            table.index[row],
            f"{call_rate:.0%}",
            f"{maf:.3f}",
            "" if np.isnan(hwe) else f"{hwe:.2g}",
        ]
        if place < 0 and data.genes:  # It is analysed through its gene's summaries.
            place = next(at for at, members in enumerate(data.genes.members) if row in members)
        rows.append({"key": place, "cells": [*cells, " / ".join(map(str, carriers[row])), linked]})
    return {
        "columns": [
            "SNP",
            "Called",
            "Minor allele",
            "Equilibrium p",
            "Carriers by group",
            "Linked to",
        ],
        "rows": rows,
    }
