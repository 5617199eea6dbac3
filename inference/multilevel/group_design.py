"""The group level's design: groups, covariates and genotype, with the effect as its last column."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, counted, listing
from neurolocus.inference.groups import indicators
from neurolocus.inference.multilevel.settings import MultilevelSettings
from neurolocus.inference.study import Study

SPARE = 3  # subjects beyond the columns, for the posterior to have an SD
SMALLEST_GROUP = SPARE + 1
MOST_COLUMNS = 40


@dataclass(frozen=True, eq=False)
class GroupDesign:
    matrix: np.ndarray
    codes: np.ndarray  # each subject's group; a group has its own variance
    columns: tuple[str, ...] = ("mean",)
    meanings: tuple[str, ...] = ("the group mean",)  # of each column's coefficient

    @classmethod
    def one_sample(cls, subjects: int) -> "GroupDesign":
        return cls(np.ones((subjects, 1)), np.zeros(subjects, np.int64))

    @cached_property
    def members(self) -> list[np.ndarray | slice]:
        two = self.codes.any()
        return [np.flatnonzero(self.codes == k) for k in range(2)] if two else [slice(None)]

    @cached_property
    def inverse(self) -> np.ndarray:
        return np.linalg.pinv(self.matrix)

    @property
    def effect(self) -> str:
        return self.meanings[-1]

    def mapping(self, term: str | None) -> "GroupDesign":
        """With this column as the effect. Without one, the groups' difference or else the mean."""
        term = term or ("group" if "group" in self.columns else "mean")
        alike = [name for name in self.columns if name.casefold() == term.casefold()]
        if not alike:
            raise InputError(
                f"The design has no term '{term}'. Choose from {listing(self.columns, 12)}."
            )
        last = self.columns.index(term if term in alike else alike[0])
        order = [*(k for k in range(len(self.columns)) if k != last), last]
        columns, meanings = (
            tuple(names[k] for k in order) for names in (self.columns, self.meanings)
        )
        return GroupDesign(
            np.ascontiguousarray(self.matrix[:, order]), self.codes, columns, meanings
        )

    def subset(self, rows: np.ndarray) -> "GroupDesign":
        return replace(self, matrix=self.matrix[rows], codes=self.codes[rows])


def _snps_wanted(study: Study, settings: MultilevelSettings) -> list[str]:
    """A panel is for the joint model, so of several SNPs only those named enter the design."""
    names = study.snp_names
    if absent := [name for name in settings.design_snps if name not in names]:
        raise InputError(f"The genotypes have no SNP {listing(absent)}. Check --design-snps.")
    mapped = (settings.term or "").partition("=")[0]
    named = [*settings.design_snps, *[mapped] * (mapped in names)]
    return list(names) if len(names) == 1 else list(dict.fromkeys(named))


def _dosage(study: Study, snp: str) -> np.ndarray:
    assert study.genotypes is not None
    place = study.snp_names.get_indexer([snp])
    return study.genotypes.take(place, axis=1).to_numpy()[:, 0].astype(float)


def complete(study: Study, settings: MultilevelSettings) -> tuple[Study, list[str]]:
    """The subjects who have all that the design needs, and the SNPs that enter it."""
    if study.images is None:
        raise InputError("The multilevel analysis needs effect maps or runs, not a table.")
    if len(study.levels) > 2:
        raise InputError(
            f"The multilevel analysis compares two groups, and there are {len(study.levels)}: "
            f"{listing(study.levels)}. Empty the others' cells in the group column."
        )
    study, snps = study.with_quality(study.quality), _snps_wanted(study, settings)
    for table in filter(lambda table: table is not None, (study.confounds, study.covariates)):
        for name, column in table.items():  # type: ignore[union-attr]
            study.leave_out_subjects(column[study.features.index].isna().to_numpy(), f"no {name}")
    if study.genotypes is not None and not snps:
        study.notes.append("No SNP is in the group design. Name one with --term or --design-snps.")
    for name in snps:
        study.leave_out_subjects(np.isnan(_dosage(study, name)), f"no call for {name}")
    return study, snps


def _covariates(study: Study, snps: list[str], coding: str) -> dict[str, tuple[np.ndarray, str]]:
    """Each column's values, and what its coefficient means."""
    columns: dict[str, tuple[np.ndarray, str]] = {}
    tables = [table for table in (study.confounds, study.covariates) if table is not None]
    given = {str(name): column for table in tables for name, column in table.items()}
    for name in snps:
        known = study.alleles is not None and name in study.alleles.index
        allele = study.alleles.at[name, "counted"] if known else ""  # type: ignore[union-attr]
        if coding == "dosage":
            meaning = " ".join(filter(None, ["the change per", allele, "allele of", name]))
            columns[name] = (_dosage(study, name), meaning)
        else:
            given[name] = pd.Series(_dosage(study, name)).round().astype(int).astype(str)
    for name, column in given.items():
        if column.dtype.kind in "fiub":
            columns[name] = (column.to_numpy(float), f"the change per unit of {name}")
            continue
        first, others = indicators(name, column)
        for key, (level, values) in others.items():
            columns[key] = (values, f"{name} {level} minus {name} {first}")
    return columns


def _check_sizes(study: Study, columns: int, settings: MultilevelSettings) -> None:
    subjects = len(study.features)
    if columns > MOST_COLUMNS:
        raise InputError(f"The design has {columns} columns, over the limit of {MOST_COLUMNS}.")
    if settings.estimator == "sequential":
        return
    if subjects < columns + SPARE:
        raise InputError(
            f"A design of {counted(columns, 'column')} needs at least {columns + SPARE} subjects, "
            f"and there are {subjects}. To describe these subjects only, as for one person's "
            "runs, give --estimator sequential."
        )
    for level, size in zip(study.levels, study.group_sizes if study.levels else (), strict=True):
        if size < SMALLEST_GROUP:
            raise InputError(
                f"The group '{level}' has {counted(size, 'usable subject')}, and needs at least "
                f"{SMALLEST_GROUP} for a variance of its own."
            )


def build_design(study: Study, snps: list[str], settings: MultilevelSettings) -> GroupDesign:
    """All but the mean are centred, so that the mean is the average subject's."""
    columns = {"mean": (np.ones(len(study.features)), "the group mean")}
    codes = np.zeros(len(study.features), np.int64)
    if study.groups is not None:
        codes = study.codes.astype(np.int64)
        columns["group"] = (codes.astype(float), " minus ".join(study.group_names[::-1]))
    more = _covariates(study, snps, settings.coding)
    if clash := {"mean", "group"} & more.keys():
        raise InputError(f"A covariate cannot be named {listing(clash)}. Rename the column.")
    columns |= more
    _check_sizes(study, len(columns), settings)
    table = pd.DataFrame({name: values for name, (values, _) in columns.items()})
    if not np.isfinite(table.to_numpy()).all():
        raise InputError("A covariate has infinite values.")
    table.iloc[:, 1:] -= table.iloc[:, 1:].mean()
    unit = (table / np.maximum(np.linalg.norm(table, axis=0), 1e-300)).to_numpy()
    for count, name in enumerate(table.columns, 1):
        if np.linalg.matrix_rank(unit[:, :count], 1e-4) < count:
            raise InputError(
                f"'{name}' is constant, or {listing(table.columns[: count - 1])} determine it, so "
                "its effect cannot be estimated. Leave it out."
            )
    meanings = tuple(meaning for _, meaning in columns.values())
    return GroupDesign(table.to_numpy(), codes, tuple(columns), meanings).mapping(settings.term)
