"""Rows for a multilevel result's tables. A row's key is the voxel that it leads to."""

from typing import Any

import numpy as np
import pandas as pd

from neurolocus.inference.multilevel.exploring import Look
from neurolocus.inference.multilevel.tables import peak_voxels
from neurolocus.viewers import theme

MOST_ROWS = 60


def number(value: float, layout: str = ".3g") -> str:
    return "" if np.isnan(value) else format(value, layout).replace("-", "−")


def coordinates(point: np.ndarray) -> str:
    return ", ".join(number(round(mm), "d") for mm in point)


def peak_rows(look: Look) -> dict[str, Any]:
    arrays, peaks = look.result.arrays, peak_voxels(look.result, look.called).head(MOST_ROWS)
    points, rows = look.result.positions(peaks["voxel"].to_numpy()), []
    for peak, point in zip(peaks.itertuples(), points, strict=True):
        mean, sd = arrays["mean"][peak.voxel], arrays["sd"][peak.voxel]
        cells = [
            peak.region or "Unnamed",
            coordinates(point),
            number(mean),
            number(mean / sd, ".1f"),
        ]
        rows.append({"key": peak.voxel, "cells": [*cells, f"{peak.voxels:,}"]})
    return {"columns": ["Region", "x, y, z", "Mean", "t", "Cluster size"], "rows": rows}


def region_rows(look: Look) -> dict[str, Any]:
    result = look.result
    height = pd.Series(np.abs(result.arrays["mean"] / result.arrays["sd"]))
    strongest = height.groupby(result.arrays["region_of"]).idxmax().to_numpy()
    called = pd.Series(look.called != 0).groupby(result.arrays["region_of"]).sum().to_numpy()
    table, rows = result.regions.dropna(subset="Z"), []
    for line in table.loc[table["Z"].abs().nlargest(MOST_ROWS).index].itertuples():
        texts = [line.region, number(line.mean), number(line.sd, ".2g"), number(line.t, ".1f")]
        texts += [number(line.Z, ".1f"), f"{called[line.Index] / line.voxels:.0%}"]
        colour = "" if called[line.Index] else theme.MUTED
        cells = [{"text": text, "colour": colour} for text in texts]
        rows.append({"key": int(strongest[line.Index]), "cells": cells})
    return {"columns": ["Region", "Mean", "SD", "t", "Z", "Voxels called"], "rows": rows}
