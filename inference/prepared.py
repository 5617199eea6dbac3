"""A screened study as matrices, and the same steps for subjects it has not seen."""

from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurolocus.inference.columns import Columns, LazyColumns, by_column
from neurolocus.inference.confounds import Adjustment
from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.genes import GeneSummaries
from neurolocus.inference.genetics import (
    aligned,
    allele_frequency,
    centred_columns,
    counts_other_allele,
    minor_carriers,
)
from neurolocus.inference.identifiers import as_text
from neurolocus.inference.network import nearest_network
from neurolocus.inference.packed import GenotypeTable, PackedCalls, dosages_of
from neurolocus.inference.quality import snp_statistics, too_incomplete
from neurolocus.inference.region_names import region_key
from neurolocus.inference.study import Study
from neurolocus.inference.transforms import far_from_normal, placed, transformed


class Matrices(NamedTuple):
    x: np.ndarray  # subjects by regions, centred
    z: Columns  # subjects by SNPs, centred


def _same_names(wanted: pd.Index, table: pd.DataFrame) -> pd.DataFrame:
    """`table` with the wanted spelling for columns that differ only in case."""
    spelling = {name.casefold(): name for name in wanted if name not in table.columns}
    renamed = table.rename(columns=lambda n: n if n in wanted else spelling.get(n.casefold(), n))
    return table if renamed.columns.has_duplicates else renamed


def _recounted(
    new: GenotypeTable, alleles: pd.DataFrame | None, study: Study, snps: np.ndarray
) -> np.ndarray:
    """New subjects' counts of some of the study's SNPs, with NaN for any that they lack."""
    names = study.snp_names[snps]
    places = new.columns.get_indexer(names)
    table = pd.DataFrame(dosages_of(new)[:, places[places >= 0]], columns=names[places >= 0])
    return aligned(table, alleles, study.alleles).reindex(columns=names).to_numpy(float)


class Prepared:
    """Everything here is learned from `study` alone, and the same way each time."""

    def __init__(self, study: Study, transform: str) -> None:
        if study.images is not None:
            raise InputError("The joint model needs features. Make them with extract_regions.")
        self.study, self.transform = study, transform
        self.codes = study.codes
        values = study.features.to_numpy()
        self.medians = np.median(values, axis=0)
        gappy = np.isnan(self.medians)
        self.medians[gappy] = np.nanmedian(values[:, gappy], axis=0)
        self.values = np.where(np.isnan(values), self.medians, values)
        genotypes = study.genotypes
        self.dosages = np.empty((len(values), 0)) if genotypes is None else dosages_of(genotypes)
        self.frequency = allele_frequency(self.dosages)
        self.genes, self.snp_names = None, study.snp_names
        if study.genes is not None and genotypes is not None:
            z = centred_columns(self.dosages, self.frequency)
            self.genes = GeneSummaries.learn(z, study.snp_names, study.genes)
            self.snp_names = self.genes.names
        self.adjustment = None
        if study.confounds is not None:
            self.adjustment = Adjustment(study.confounds, self.codes)

    @property
    def share_left(self) -> float:
        """The share of degrees of freedom that the confounds leave."""
        return self.adjustment.share_left if self.adjustment else 1.0

    @property
    def difference_scale(self) -> float:
        """Undoes the shrinkage of group differences and of residuals in `for_selection`."""
        return (self.share_left / (1 - self.adjustment.mean_r2)) ** 0.5 if self.adjustment else 1.0

    @cached_property
    def network(self) -> np.ndarray | None:
        regions = self.study.features.columns
        if self.study.network is not None:
            return self.study.network.loc[regions, regions].to_numpy()
        return nearest_network(self.study.atlas.centroids(regions)) if self.study.atlas else None

    @cached_property
    def short_names(self) -> list[str]:
        """The atlas's name for each region, unless that would make two of them alike."""
        names, atlas = self.study.features.columns.tolist(), self.study.atlas
        if atlas is None:
            return names
        known = atlas.regions["name"].tolist()
        short = [known[r] if r >= 0 else n for n, r in zip(names, atlas.locate(names), strict=True)]
        return short if len(set(short)) == len(short) else names

    def alleles(self, snp: int) -> tuple[str, str]:
        """The counted letter and the other, each "" if unknown."""
        table, name = self.study.alleles, self.snp_names[snp]
        if table is None or name not in table.index:
            return "", ""
        return table.at[name, "counted"], table.at[name, "other"]

    @cached_property
    def z(self) -> Columns:
        """A centred column per name in `snp_names`, before confounds are removed."""
        return self._coded(self.dosages)

    @cached_property
    def carriers(self) -> np.ndarray:
        """Groups by `snp_names`: how many carry the rarer allele."""
        groups = range(len(self.study.levels))
        carriers = np.array([minor_carriers(self.dosages[self.codes == k]) for k in groups])
        return self.genes.weighted(carriers) if self.genes else carriers

    @cached_property
    def snp_statistics(self) -> pd.DataFrame:
        return snp_statistics(self.study)

    @cached_property
    def for_selection(self) -> Matrices:
        x, z = self._to_adjust, self.z
        if adjust := self.adjustment:
            x = adjust.rescaled(adjust.without_confounds_only(x), adjust.confounds, self._spreads)
            x, z = adjust.keeping_groups(x), by_column(adjust.keeping_groups, z)
        return Matrices(self._transformed(x), z)

    @cached_property
    def for_prediction(self) -> Matrices:
        """Adjusted without the labels, as a new subject must be."""
        if not self.adjustment:
            return self.for_selection
        x, z = self._label_free
        return Matrices(self._transformed(x), z)

    def place(self, new: Study, strict: bool = True) -> tuple[Matrices, Columns, np.ndarray]:
        """New subjects' matrices, the calls that they have, and who has enough regions.

        Unless `strict`, a site that training never saw is taken as an average one.
        """
        x = self.new_values(new)
        usable = ~too_incomplete(np.isnan(x), self.study.quality.missing_regions)
        dosages = self._new_dosages(new)
        z, called = self._coded(dosages), by_column(np.isfinite, dosages)
        if self.genes:
            called = self.genes.weighted(called) > 0.8
        x = np.where(np.isnan(x), self.medians, x)
        if self.adjustment:
            odd = self._irregular
            x[:, odd] = placed(x[:, odd], self.values[:, odd], self._to_adjust[:, odd], "rank")
            x, z = self._adjusted(x, z, self._new_confounds(new, strict))
        x = placed(x, self._label_free.x, self.for_prediction.x, self.transform)
        return Matrices(x, z), called, usable

    def _new_dosages(self, new: Study) -> Columns:
        names, genotypes = self.study.snp_names, new.genotypes
        if genotypes is None or names.empty:
            genotypes = pd.DataFrame(index=new.features.index, dtype=float)
        elif (shared := names.intersection(new.snp_names)).empty:
            raise InputError(
                f"The new genotypes ({listing(new.snp_names, 3)}) have none of the model's "
                f"SNPs ({listing(names, 3)}). Match the names, or omit them."
            )
        elif isinstance(self.dosages, PackedCalls):
            # Alleles that disagree must be refused even in SNPs that no draw will ask for.
            counts_other_allele(shared, new.alleles, self.study.alleles)
        recount = partial(_recounted, genotypes, new.alleles, self.study)
        dosages = LazyColumns((len(genotypes), len(names)), recount)
        return dosages if isinstance(self.dosages, PackedCalls) else dosages[:, :]

    def _coded(self, dosages: Columns | PackedCalls) -> Columns:
        z = centred_columns(dosages, self.frequency)
        return self.genes.scores(z) if self.genes else z

    def _transformed(self, x: np.ndarray) -> np.ndarray:
        return transformed(x, self.transform, self.study.ids, self.study.features.columns)

    @cached_property
    def _irregular(self) -> np.ndarray:
        """Regions that are ranked before adjustment as well as after.

        An outlier, or a pile of zeros, leaves most residuals ordered by the confounds alone, and
        ranking those would turn an age gap into a group difference.
        """
        if not (self.adjustment and self.transform == "rank"):
            return np.zeros(self.values.shape[1], bool)
        return far_from_normal(self.values, self.adjustment.residuals(self.values))

    @cached_property
    def _to_adjust(self) -> np.ndarray:
        if not self._irregular.any():
            return self.values
        return np.where(self._irregular, self._transformed(self.values), self.values)

    @cached_property
    def _spreads(self) -> dict[str, np.ndarray]:
        assert self.adjustment
        return self.adjustment.spreads(self._to_adjust)

    def _adjusted(self, x: np.ndarray, z: Columns, confounds: pd.DataFrame) -> Matrices:
        assert self.adjustment
        less = partial(self.adjustment.less_confounds, self.adjustment.design.matrix(confounds))
        x = self.adjustment.rescaled(less(x, self._to_adjust), confounds, self._spreads)
        return Matrices(x, by_column(less, z, self.z))

    @cached_property
    def _label_free(self) -> Matrices:
        if not self.adjustment:
            return Matrices(self.values, self.z)
        return self._adjusted(self._to_adjust, self.z, self.adjustment.confounds)

    def new_values(self, new: Study) -> np.ndarray:
        regions = self.study.features.columns
        table = _same_names(regions, new.features)
        if absent := [name for name in regions if name not in table.columns]:
            alike = [n for n in table.columns if region_key(n) == region_key(absent[0])]
            hint = f" ('{alike[0]}' may be another measure of it)" if alike else ""
            raise InputError(
                f"The new brain measures lack the model's region {listing(absent)}{hint}. "
                "Give every table that the model was fitted to, with the same column names."
            )
        return table[regions].to_numpy()

    def _new_confounds(self, new: Study, strict: bool) -> pd.DataFrame:
        assert self.adjustment
        names = self.adjustment.confounds.columns
        table = pd.DataFrame() if new.confounds is None else _same_names(names, new.confounds)
        if absent := [name for name in names if name not in table.columns]:
            raise InputError(
                f"The model was adjusted for {listing(absent)}, so new subjects need them too. "
                "Give a table with those columns (--subjects, or Study(confounds=...))."
            )
        for name in names:
            if (gaps := table[name].isna().to_numpy()).any():
                raise InputError(
                    f"The new subject {listing(new.ids[gaps])} has no '{name}', which the model "
                    "adjusts for. Fill it in, or leave the subject out."
                )
        for name, values in self.adjustment.design.unseen(table).items() if strict else ():
            raise InputError(
                f"The model has never seen {name} {listing(map(as_text, values))}, so it cannot "
                f"adjust for it. It knows {listing(self.adjustment.design.levels[name])}. Recode "
                "them, leave them out, or refit with such subjects."
            )
        return table
