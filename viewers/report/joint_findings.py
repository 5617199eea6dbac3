"""What a joint result found, how firmly, and in which direction."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtr

from neurolocus.inference.errors import counted
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.summaries import Z95
from neurolocus.inference.plain_names import plain_names
from neurolocus.inference.selection import q_values
from neurolocus.inference.validation.findings import findings
from neurolocus.viewers.report.account import Evidence, Finding
from neurolocus.viewers.report.phrases import (
    Group,
    colour_of,
    direction,
    heading,
    percent,
    size_word,
)

LEVEL = 0.05
LEAST_SHUFFLES = 19  # fewer cannot give a p of 0.05


class Difference(NamedTuple):
    """The first group of each pair has more. A pair is None if that aspect does not differ."""

    column: int
    mean: tuple[int, int] | None
    spread: tuple[int, int] | None
    finding: Finding


class JointFindings:
    def __init__(self, result: JointResult) -> None:
        self.result = result
        self.names = plain_names(result.study.features.columns)
        self.groups = Group.all_of(result.study.group_names)

    @cached_property
    def spreads(self) -> pd.DataFrame:
        """The SD ratio of the two groups furthest apart in spread, later over earlier."""
        _, _, log_variance, variance = self.result.baselines
        columns = np.arange(log_variance.shape[1])
        first, second = np.sort([log_variance.argmin(axis=0), log_variance.argmax(axis=0)], axis=0)
        log_ratio = (log_variance[second, columns] - log_variance[first, columns]) / 2
        error = np.sqrt(variance[first, columns] + variance[second, columns]) / 2
        ends = np.exp([log_ratio, log_ratio - Z95 * error, log_ratio + Z95 * error])
        table = pd.DataFrame(ends.T, columns=["ratio", "lower", "upper"])
        return table.assign(z=log_ratio / error)

    @cached_property
    def _borne_out(self) -> np.ndarray:
        """Whether a region's own values differ. Generous priors can select any region at all."""
        table, groups = self.result.regions, len(self.groups)
        mean_z = 2 * Z95 * table["difference"] / (table["upper"] - table["lower"])
        z = np.maximum(mean_z.abs(), self.spreads["z"].abs()).to_numpy()
        comparisons = groups * (groups - 1)  # each pair, in mean and in spread
        return q_values(np.minimum(2 * ndtr(-z) * comparisons, 1), "fdr") <= LEVEL

    def _failed(self, check: str, query: str) -> set[tuple[str, str, str]]:
        if (table := self.result.checks.get(check)) is None or table.empty:
            return set()
        return set(table.query(query)[["kind", "name", "group"]].itertuples(False, None))

    @cached_property
    def fragile(self) -> set[tuple[str, str, str]]:
        """Kind, name and group of what did not survive the sensitivity range."""
        return self._failed("findings", "not survives")

    @property
    def shuffles(self) -> int:
        table = self.result.checks.get("permutations")
        return 0 if table is None else int(table["times"].iloc[0])

    @cached_property
    def matched_by_chance(self) -> set[tuple[str, str, str]]:
        return self._failed("chance", f"p > {LEVEL}") if self.shuffles >= LEAST_SHUFFLES else set()

    def _evidence(self, key: tuple[str, str, str], pip: float, flaw: str) -> Evidence:
        if not self.result.converged:
            flaw = "calculation did not settle"
        elif key in self.fragile:
            flaw = "depends on the assumptions"
        elif key in self.matched_by_chance:
            flaw = "shuffled data did as well"
        return Evidence.of(1 - pip, f"probability {percent(pip)}", flaw)

    def pair(self, values: np.ndarray) -> tuple[int, int]:
        return int(values.argmax()), int(values.argmin())

    def compared(self, pair: tuple[int, int], words: tuple[str, str]) -> tuple[str, Group, Group]:
        """Said of the later group, as patients come last."""
        word = words[0] if pair[0] > pair[1] else words[1]
        return word, self.groups[max(pair)], self.groups[min(pair)]

    def _difference(self, j: int) -> Difference:
        row, baselines = self.result.regions.iloc[j], self.result.baselines
        ratio = self.spreads.iloc[j]
        has_mean = "mean" in row["differs_in"] and row["lower"] * row["upper"] > 0
        has_spread = "spread" in row["differs_in"] and abs(ratio["z"]) > Z95
        mean = self.pair(baselines.mu[:, j]) if has_mean else None
        spread = self.pair(baselines.log_variance[:, j]) if has_spread else None
        statement, detail = "No clear direction", "The data do not show how the groups differ."
        if spread:
            word, group, _ = self.compared(spread, ("more", "less"))
            wide, narrow = (self.groups[k].among for k in spread)
            times = max(ratio["ratio"], 1 / ratio["ratio"])
            statement = f"Varies {word} among {group.among}"
            detail = f"Values are spread {times:.1f} times as widely in {wide} as in {narrow}."
        if mean:
            also = f", and v{statement[1:]}" if spread else ""
            word, group, other = self.compared(mean, ("higher", "lower"))
            statement = f"{word.capitalize()} in {group.among}{also}"
            share = min(round(100 * ndtr(abs(row["difference"]))), 99)
            detail = (
                f"A {size_word(row['difference'])} difference: a typical {group.one} is {word} "
                f"than {share} of 100 {other.people}."
            )
        unsupported = "" if self._borne_out[j] else "its own data show little"
        flaw = unsupported if row["pip"] >= 1 - LEVEL else ""
        evidence = self._evidence(("region", row["region"], ""), row["pip"], flaw)
        colour = colour_of(mean[0] - mean[1] if mean else 0)
        name = self.names[j]
        finding = Finding(heading(name), name.lobe, statement, detail, evidence, colour)
        return Difference(j, mean, spread, finding)

    @cached_property
    def regions(self) -> list[Difference]:
        """The reliable first."""
        ranked = self.result.ranked_regions
        chosen = ranked[np.isin(ranked, self.result.selected_regions)]
        found = [self._difference(j) for j in chosen.tolist()]
        return sorted(found, key=lambda each: not each.finding.evidence.reliable)

    @property
    def reliable(self) -> list[Difference]:
        return [each for each in self.regions if each.finding.evidence.reliable]

    def _variant(self, name: str, level: str, pip: float, by_block: bool) -> Finding:
        result, effects = self.result, self.result.effects
        snp, k = result.data.snp_names.get_loc(name), [*map(str, result.study.levels)].index(level)
        own = effects[(effects["snp"] == name) & (effects["group"].astype(str) == level)]
        up, down = int((own["lower"] > 0).sum()), int((own["upper"] < 0).sum())
        flaw = "" if self.reliable else "no region is reliable"
        evidence = self._evidence(("snp", name, level), pip, flaw)
        is_, goes = ("is", "goes") if evidence.reliable else ("may be", "may go")
        counted_allele, other = result.data.alleles(snp)
        where = (
            f"{up + down} of the {counted(len(own), 'region')}" if len(own) > 1 else "the region"
        )
        # A gene's summary has no allele, and its sign is arbitrary.
        if name not in result.study.snp_names:
            says, alleles = f"this summary of a gene’s variants {is_} linked to the measure", ""
        else:
            copy = f"each copy of {counted_allele or 'the counted allele'}"
            where = f"all {len(own)} regions" if up + down == len(own) > 2 else where
            way = "higher and lower" if up and down else direction(up - down)
            says = f"{copy} {goes} with {way} values in {where}"
            says = says if up + down else f"it {is_} linked to the measure, in no clear direction"
            alleles = "/".join(filter(None, (counted_allele, other)))
        return Finding(
            name,
            alleles and f"alleles {alleles}",
            f"In {self.groups[k].among}, {says}.",
            "A variant inherited with it may be the one that acts." * by_block,
            evidence,
        )

    @cached_property
    def variants(self) -> list[Finding]:
        rows = findings(self.result).query("kind == 'snp'").sort_values("pip", ascending=False)
        found = [
            self._variant(r.name, r.group, r.pip, r.basis == "block") for r in rows.itertuples()
        ]
        return sorted(found, key=lambda each: not each.evidence.reliable)
