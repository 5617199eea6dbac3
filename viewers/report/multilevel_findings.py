"""What a multilevel result found: whole regions, then clusters that no such region explains."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from neurolocus.inference.multilevel.result import MultilevelResult
from neurolocus.inference.multilevel.tables import by_region, peak_voxels
from neurolocus.inference.plain_names import PlainName, plain_names
from neurolocus.viewers.report.account import Evidence, Finding
from neurolocus.viewers.report.phrases import (
    Group,
    amount,
    colour_of,
    direction,
    factor,
    false_alarm,
    heading,
    joined,
    size_word,
    the,
)
from neurolocus.viewers.theme import shortened

LEVEL = 0.05
SMALLEST_CLUSTER = 10  # voxels, unless its peak stands by itself


class Response(NamedTuple):
    sign: int
    where: str  # "in ..."
    region: int | None  # of the atlas, if the finding is of a whole region
    voxel: int | None  # or else a cluster's peak
    finding: Finding


class MultilevelFindings:
    def __init__(self, result: MultilevelResult) -> None:
        self.result, self.term = result, result.design.columns[-1]
        self.names = dict(zip(r := result.about["regions"], plain_names(r), strict=True))
        self.groups = Group.all_of(result.about["groups"])

    @property
    def conditions(self) -> tuple[str, str]:
        """Those that the contrast adds, and those that it subtracts. Empty for ready maps."""
        weights = self.result.about.get("contrast", {})
        added, subtracted = (
            joined([f"“{shortened(name, 30)}”" for name, w in weights.items() if w * sign > 0], 3)
            for sign in (1, -1)
        )
        return added, subtracted or "the baseline" * bool(added)

    def goes_with(self, full: bool = False) -> str:
        """What follows "higher" or "lower"."""
        effect, (added, subtracted) = self.result.design.effect, self.conditions
        if self.term == "mean":
            return f"during {added} than during {subtracted}" if added else "than zero"
        if self.term == "group":
            return f"in {self.groups[1].among}" + f" than in {self.groups[0].among}" * full
        if effect.startswith("the change per unit of "):
            return f"with greater {factor(self.term)}"
        if effect.startswith("the change per "):
            return f"with each {shortened(effect.removeprefix('the change per '), 50)}"
        return f"with {shortened(effect, 70).replace(' minus ', ' than with ')}"

    def _size(self, effect: float, values: np.ndarray) -> str:
        """Against the spread between subjects that the design leaves."""
        known = np.isfinite(values)
        matrix, column = self.result.design.matrix[known], self.result.design.matrix[:, -1]
        step = column.std() if self.result.design.effect.startswith("the change per unit") else 1
        noun = "difference" if self.term == "group" else "effect"
        if (freedom := len(matrix) - matrix.shape[1]) < 2:
            return f"An effect of {amount(abs(effect))}{self.result.unit}"
        left = values[known] - matrix @ np.linalg.lstsq(matrix, values[known])[0]
        return f"A {size_word(effect * step / max((left @ left / freedom) ** 0.5, 1e-30))} {noun}"

    def _finding(
        self, name: PlainName, sign: int, detail: str, q: float, flaw: str = ""
    ) -> Finding:
        if self.result.settings.estimator == "sequential":
            flaw = "holds for these people only"
        noun = " response" * (self.term != "mean")
        statement = f"{direction(sign).capitalize()}{noun} {self.goes_with()}"
        evidence = Evidence.of(q, false_alarm(q), flaw)
        return Finding(heading(name), name.lobe, statement, detail, evidence, colour_of(sign))

    def _regions(self) -> list[Response]:
        result = self.result
        if not result.atlas:
            return []
        values = result.arrays.get("region_effects")
        values = by_region(result, "mean") if values is None else values
        found = []
        chosen = result.regions.query("selected").sort_values("Z", key=abs, ascending=False)
        for row in chosen.itertuples():
            name, place = self.names[row.region], result.about["regions"].index(row.region)
            sign = 1 if row.mean > 0 else -1
            detail = f"{self._size(row.mean, values[:, place])} over the region as a whole."
            finding = self._finding(name, sign, detail, row.q)
            found.append(Response(sign, the(name), place, None, finding))
        return found

    def _clusters(self, regions: list[Response]) -> list[Response]:
        """A false discovery rate over voxels lets stray ones through beside a large cluster."""
        result, evidence, found = self.result, self.result.evidence, []
        peaks = peak_voxels(result, result.called)
        explained = {(each.region, each.sign) for each in regions}
        cells = zip(
            result.arrays["region_of"][peaks["voxel"]], result.called[peaks["voxel"]], strict=True
        )
        covered = peaks.loc[np.array([cell in explained for cell in cells], bool), "cluster"]
        tests = len(evidence.doubt) * (1 + (result.direction == "both"))
        for peak in peaks[~peaks["cluster"].isin(covered)].drop_duplicates("cluster").itertuples():
            alone = evidence.doubt[peak.voxel] * tests <= LEVEL
            if not alone and peak.voxels < SMALLEST_CLUSTER:
                continue
            if peak.region:
                name = self.names[peak.region]
                where = f"part of {the(name)}"
            else:
                point = ", ".join(
                    amount(mm, 3) for mm in result.positions(np.array([peak.voxel]))[0].round()
                )
                where = f"an area around {point} mm"
                name = PlainName(where.capitalize())
            sign, effect = int(result.called[peak.voxel]), result.arrays["mean"][peak.voxel]
            volume = peak.voxels * abs(np.linalg.det(result.space.affine)) / 1000
            size = self._size(effect, result.arrays["effects"][:, peak.voxel].astype(float))
            detail = f"{size} at the peak of a patch of {amount(volume)} ml."
            flaw = "" if alone else "too faint to stand alone"
            finding = self._finding(name, sign, detail, evidence.q[peak.voxel], flaw)
            found.append(Response(sign, where, None, peak.voxel, finding))
        return found

    @cached_property
    def responses(self) -> list[Response]:
        """The reliable first."""
        regions = self._regions()
        found = regions + self._clusters(regions)
        return sorted(found, key=lambda each: not each.finding.evidence.reliable)
