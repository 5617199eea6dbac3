"""A study: brain measures, groups, genotypes and confounds of the same subjects."""

import copy
from collections.abc import Hashable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurolocus.inference.atlas import Atlas, shipped_atlas
from neurolocus.inference.columns import positions
from neurolocus.inference.errors import InputError, counted, listing
from neurolocus.inference.genetics import gaps_by_subject
from neurolocus.inference.groups import order_levels, unify_labels
from neurolocus.inference.identifiers import (
    as_text,
    match_ids,
    refuse_repeats,
    refuse_rounded,
    text_ids,
)
from neurolocus.inference.network import checked_network
from neurolocus.inference.packed import GenotypeTable, PackedCalls, dosages_of, worth_packing
from neurolocus.inference.settings import QualitySettings, StudyFiles

MOST_REGIONS = 20_000
_BY_SUBJECT = (
    "features", "images", "groups", "genotypes", "confounds", "covariates", "families", "sites",
)  # fmt: skip


class Exclusion(NamedTuple):
    kind: str  # subject, region or snp
    name: str
    reason: str
    group: str = ""


def _column_names(names: pd.Index, source: str) -> pd.Index:
    columns = pd.Index([str(name) for name in names.tolist()])
    if columns.has_duplicates:
        repeated = listing(columns[columns.duplicated()].unique())
        raise InputError(f"{source}: more than one column is named {repeated}. Rename or drop one.")
    return columns


def _numbers(table: pd.DataFrame, source: str, dtype: type) -> pd.DataFrame:
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{source} must be a pandas DataFrame, not {type(table).__name__}.")
    if table.empty:
        raise InputError(f"{source} has no {'rows' if len(table.columns) else 'columns'} of data.")
    columns = _column_names(table.columns, source)
    try:
        values = table.to_numpy(dtype=dtype, na_value=np.nan, copy=True)
    except (ValueError, TypeError):
        text = [name for name, kind in table.dtypes.items() if kind.kind not in "fiub"]
        raise InputError(f"{source}: the column {listing(text)} does not hold numbers.") from None
    if (infinite := np.isinf(values).any(axis=0)).any():
        raise InputError(f"{source}: the column {listing(columns[infinite])} has infinite values.")
    return pd.DataFrame(values, table.index, columns, copy=False)


def _regions(table: pd.DataFrame, source: str) -> pd.DataFrame:
    if (count := len(getattr(table, "columns", ()))) > MOST_REGIONS:
        raise InputError(
            f"{source} has {count:,} columns, over the limit of {MOST_REGIONS:,} regions. It needs "
            "a row per subject; give voxels as images."
        )
    return _numbers(table, source, np.float64)


def _dosages(table: GenotypeTable, source: str) -> GenotypeTable:
    if isinstance(table, PackedCalls):
        _column_names(table.columns, source)
        return table
    dosages = _numbers(table, source, np.float32)
    values = dosages.to_numpy()
    if (outside := (values < -1e-3) | (values > 2.001)).any():
        row, column = np.argwhere(outside)[0]
        raise InputError(
            f"{source}: subject '{dosages.index[row]}' has {values[row, column]:g} for SNP "
            f"'{dosages.columns[column]}'. Genotypes count alleles, from 0 to 2; leave a missing "
            "call empty."
        )
    return (worth_packing(*values.shape) and PackedCalls.from_table(dosages)) or dosages


class Study:
    """pandas tables, joined by their index.

    A subject who lacks a group, genotypes or a confound is left out and listed in `exclusions`.
    Without `groups` the study is one to predict, and keeps every subject with brain measures.
    `alleles` has a row per SNP and the columns `counted` and `other`. With `genes` (columns `snp`
    and `gene`), each gene's SNPs are analysed as a few summaries. Validation keeps each of
    `families` on one side of a split, and can leave out one of `sites` at a time. `sources` names
    the tables in messages. A large panel of hard calls is kept as `PackedCalls`.

    The voxel-wise analysis tests `covariates` and `genotypes`, on `features` or on `images`: a
    path or a nibabel image per subject. For the multilevel analysis each of `images` is an effect
    map, an `EffectMap` or a `BoldRun`, or a list of them, and `mask` is an image of where to look.
    """

    def __init__(
        self,
        features: pd.DataFrame | None = None,
        groups: pd.Series | None = None,
        genotypes: GenotypeTable | None = None,
        confounds: pd.DataFrame | None = None,
        network: pd.DataFrame | None = None,
        *,
        images: pd.Series | None = None,
        covariates: pd.DataFrame | None = None,
        mask: object = None,
        case: Hashable | None = None,
        atlas: Atlas | str | None = None,
        alleles: pd.DataFrame | None = None,
        genes: pd.DataFrame | None = None,
        families: pd.Series | None = None,
        sites: pd.Series | None = None,
        quality: QualitySettings | None = None,
        simulated: bool = False,
        sources: Mapping[str, str] | None = None,
    ) -> None:
        names = {name: name for name in ("features", "groups", "genotypes", "confounds", "network")}
        names |= sources or {}
        self.quality = quality.replace() if quality else QualitySettings()
        self.simulated, self.mask = simulated, mask
        self.files: StudyFiles | None = None
        self.example_image: Path | None = None
        self.hashes: dict[str, str] = {}
        self.exclusions: list[Exclusion] = []
        self.notes: list[str] = []
        self.screened = False
        self.lock: Any = None  # validation.locking sets these three
        self.locked: Study | None = None
        self.test_openings: int | None = None
        self.levels: tuple[Hashable, ...] = ()
        self.case: Hashable | None = None

        if (features is None) == (images is None):
            raise InputError("A study needs features or images, and takes one of the two.")
        self.images = None if images is None else images.dropna()
        if self.images is None:
            self.features = _regions(features, names["features"])
        else:
            self.features = pd.DataFrame(index=self.images.index, dtype=float)
        refuse_rounded(self.ids, names["features"])
        refuse_repeats(self.ids, names["features"])
        self.atlas = shipped_atlas(atlas) if isinstance(atlas, str) else atlas
        self.notes += self.atlas.notes if self.atlas else ()
        if self.atlas is not None and images is None:
            self._note_unplaced(self.atlas)
        self.network = None
        if network is not None:
            weights = _numbers(network, names["network"], np.float64)
            self.network = checked_network(weights, self.features.columns, names["network"])

        self.groups: pd.Series | None = None
        self.genotypes: GenotypeTable | None = None
        self.confounds: pd.DataFrame | None = None
        self.covariates: pd.DataFrame | None = None
        self.families: pd.Series | None = None
        self.sites: pd.Series | None = None
        if groups is not None:
            self._join_groups(groups, names["groups"])
        if genotypes is not None:
            self.genotypes = self._join(_dosages(genotypes, names["genotypes"]), names["genotypes"])
        if confounds is not None and len((confounds := pd.DataFrame(confounds)).columns):
            self.confounds = self._join(confounds.rename(columns=str), names["confounds"])
        if covariates is not None and len((covariates := pd.DataFrame(covariates)).columns):
            self.covariates = self._join(covariates.rename(columns=str), names["confounds"])
        for name, column in (("families", families), ("sites", sites)):
            if column is not None:
                setattr(self, name, self._join(column.astype(object), names["groups"]))
        self.alleles = None if alleles is None else alleles.rename(index=str)
        self.genes = None if genes is None else self._checked_genes(genes)
        if self.groups is not None:
            self.leave_out_incomplete()
            self.levels, self.case = order_levels(self.groups, case)

    def __getstate__(self) -> dict[str, Any]:
        """What a task carries. The locked test set stays behind."""
        return vars(self) | {"lock": None, "locked": None}

    def __copy__(self) -> "Study":
        twin = object.__new__(Study)
        vars(twin).update(vars(self))
        return twin

    @property
    def ids(self) -> pd.Index:
        return text_ids(self.features.index)

    @property
    def codes(self) -> np.ndarray:
        """Each subject's place in `levels`."""
        if self.groups is None:
            raise InputError("This study has no groups. Give Study(groups=...) to fit a model.")
        place = {level: code for code, level in enumerate(self.levels)}
        return np.array([place.get(label, -1) for label in self.groups.tolist()], np.intp)

    @property
    def times_opened(self) -> int | None:
        """How often the locked test set was looked at, if there is one."""
        return len(self.lock.openings) if self.lock else self.test_openings

    @property
    def group_sizes(self) -> np.ndarray:
        return np.bincount(self.codes, minlength=len(self.levels))

    @property
    def group_names(self) -> list[str]:
        """The groups as shown to people, to whom a bare number says nothing."""
        names = [as_text(level) for level in self.levels]
        roles = ["control", "patient"] if len(names) == 2 and self.case is not None else None
        return [
            (f"{roles[k]} ({name})" if roles else f"group {name}") if name.isdigit() else name
            for k, name in enumerate(names)
        ]

    @property
    def snp_names(self) -> pd.Index:
        return pd.Index([], dtype=str) if self.genotypes is None else self.genotypes.columns

    @property
    def without_genotypes(self) -> np.ndarray:
        """The subjects who have no call at all."""
        if self.genotypes is None:
            return np.ones(len(self.features), bool)
        return gaps_by_subject(dosages_of(self.genotypes)) == len(self.snp_names)

    def subset(self, rows: np.ndarray) -> "Study":
        """These subjects (a mask or positions), with the same groups in the same order."""
        part = copy.copy(self)
        part.exclusions, part.notes = list(self.exclusions), list(self.notes)
        part.screened = False
        part._keep(rows)
        return part

    def with_quality(self, quality: QualitySettings) -> "Study":
        study = self.subset(np.arange(len(self.features)))
        study.quality = quality
        return study

    def leave_out_subjects(self, out: np.ndarray, reason: str | Sequence[str]) -> None:
        if not out.any():
            return
        reasons = np.broadcast_to(np.asarray(reason, dtype=object), out.shape)[out]
        groups = [None] * out.sum() if self.groups is None else self.groups[out].tolist()
        self._record(self.ids[out], reasons, groups)
        if out.all():
            raise InputError(f"No subject is left: the last were left out for {reasons[0]}.")
        self._keep(~out)

    def _keep(self, rows: np.ndarray) -> None:
        for name in _BY_SUBJECT:
            if (table := getattr(self, name)) is not None:
                setattr(self, name, table.take(positions(rows, len(table))))

    def _record(self, ids: Iterable[str], reasons: Iterable[str], groups: Iterable[Any]) -> None:
        self.exclusions += [
            Exclusion("subject", name, reason, "" if pd.isna(group) else str(group))
            for name, reason, group in zip(ids, reasons, groups, strict=True)
        ]

    def _match(self, table: pd.DataFrame | pd.Series, source: str) -> np.ndarray:
        rows, respelled = match_ids(self.ids, text_ids(table.index), source)
        if respelled:
            ours, theirs = respelled[0]
            note = (
                f"{counted(len(respelled), 'ID')} in {source} matched one-to-one under another "
                f"spelling, such as '{theirs}' for '{ours}'."
            )
            self.notes += [note] * (note not in self.notes)
        return rows

    def _join(self, table: GenotypeTable, source: str) -> GenotypeTable:
        rows = self._match(table, source)
        if isinstance(table, PackedCalls):
            return table.joined(rows, self.features.index)
        return table.reset_index(drop=True).reindex(rows).set_axis(self.features.index)

    def _join_groups(self, groups: pd.Series, source: str) -> None:
        if not isinstance(groups, pd.Series):
            raise InputError(f"groups must be a pandas Series, not {type(groups).__name__}.")
        labels = unify_labels(groups).astype(object)
        rows = self._match(labels, source)
        unused = labels[~np.isin(np.arange(len(labels)), rows)]
        self._record(text_ids(unused.index), ["no brain measures"] * len(unused), unused)
        self.groups = labels.reset_index(drop=True).reindex(rows).set_axis(self.features.index)
        self.leave_out_subjects(rows < 0, f"not in {source}")
        self.leave_out_subjects(self.groups.isna().to_numpy(), "no group")

    def leave_out_incomplete(self) -> None:
        if self.genotypes is not None:
            self.leave_out_subjects(self.without_genotypes, "no genotypes")
        for kind in ("confounds", "covariates"):
            for name in [] if (table := getattr(self, kind)) is None else table.columns:
                self.leave_out_subjects(getattr(self, kind)[name].isna().to_numpy(), f"no {name}")

    def _checked_genes(self, genes: pd.DataFrame) -> pd.DataFrame:
        if not {"snp", "gene"} <= set(genes.columns):
            raise InputError("The table of genes needs the columns 'snp' and 'gene'.")
        genes = genes[["snp", "gene"]].dropna().astype(str)
        genes = genes.assign(gene=unify_labels(genes["gene"]))
        if not genes["snp"].isin(self.snp_names).any():
            raise InputError(
                f"None of the SNPs in the table of genes ({listing(genes['snp'], 3)}) is among "
                f"the genotypes ({listing(self.snp_names, 3)})."
            )
        return genes[genes["snp"].isin(self.snp_names)]

    def _note_unplaced(self, atlas: Atlas) -> None:
        regions = self.features.columns
        unplaced = regions[atlas.locate(regions) < 0]
        if len(unplaced) == len(regions):
            raise InputError(
                f"No region name ({listing(regions, 3)}) is in the atlas {atlas.name}, whose names "
                f"look like {listing(atlas.regions['name'], 3)}. Choose another atlas, or none."
            )
        if len(unplaced):
            self.notes.append(
                f"Analysed, but not in the atlas and so not drawn: {listing(unplaced)}."
            )
