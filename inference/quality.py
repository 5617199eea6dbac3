"""Quality control: leave out what cannot be analysed, and say so."""

from functools import partial

import numpy as np
import pandas as pd

from neurolocus.inference.confounds import is_categorical
from neurolocus.inference.errors import InputError, counted
from neurolocus.inference.genetics import (
    allele_frequency,
    gaps_by_snp,
    gaps_by_subject,
    hardy_weinberg,
    minor_carriers,
)
from neurolocus.inference.groups import unify_labels
from neurolocus.inference.identifiers import as_text
from neurolocus.inference.packed import dosages_of
from neurolocus.inference.study import Exclusion, Study

SMALLEST_GROUP = 3


def snp_statistics(study: Study) -> pd.DataFrame:
    assert study.genotypes is not None
    dosages, codes = dosages_of(study.genotypes), study.codes
    frequency = allele_frequency(dosages)
    # Association itself can break equilibrium in patients.
    controls = dosages[codes == 0]
    columns = {
        "call_rate": 1 - gaps_by_snp(dosages) / len(dosages),
        "maf": np.minimum(frequency, 1 - frequency),
        "hwe_p": hardy_weinberg(controls),
    }
    if study.alleles is not None and "chromosome" in study.alleles:
        # Men have one copy of these, which the test would take for a lack of heterozygotes.
        where = study.alleles["chromosome"].reindex(study.snp_names).astype(str)
        columns["hwe_p"][where.str.fullmatch(r"(?i)(chr)?(X|Y|MT?|23|24|26)").to_numpy()] = np.nan
    for code, level in enumerate(study.levels):
        columns[f"carriers_{level}"] = minor_carriers(dosages[codes == code])
    return pd.DataFrame(columns, study.snp_names)


def too_incomplete(gaps: np.ndarray, most: float) -> np.ndarray:
    """Rows with more than this share missing. A single gap among others is always filled."""
    return (gaps.mean(axis=1) > most) & ((gaps.sum(axis=1) > 1) | gaps.all(axis=1))


def _leave_out_columns(study: Study, kind: str, out: np.ndarray, reason: str | list[str]) -> None:
    if out.any():
        attribute = "features" if kind == "region" else "genotypes"
        table = getattr(study, attribute)
        reasons = [reason] * out.sum() if isinstance(reason, str) else reason
        study.exclusions += map(partial(Exclusion, kind), table.columns[out], reasons)
        setattr(study, attribute, table.take(np.flatnonzero(~out), axis=1))
        if kind == "region" and out.all():
            raise InputError(f"No region is left: the last were left out as {reason}.")


def _screen_gaps(study: Study) -> None:
    most = study.quality.missing_regions
    gaps = study.features.isna().to_numpy()
    # First what is mostly empty, so that it does not count against the rest.
    _leave_out_columns(study, "region", gaps.mean(axis=0) > max(0.5, most), "mostly missing")
    gaps = study.features.isna().to_numpy()
    study.leave_out_subjects(too_incomplete(gaps, most), f"over {most:.0%} of regions missing")


def _screen_regions(study: Study) -> None:
    most, codes = study.quality.missing_regions, study.codes
    for code, level in enumerate(study.levels):
        # Filling many of one group's values would narrow it, which reads as a group difference.
        gaps = study.features.isna().to_numpy()[codes == code]
        too_many = too_incomplete(gaps.T, most)
        _leave_out_columns(study, "region", too_many, f"over {most:.0%} missing in {level}")
    values = study.features.to_numpy()
    constant = np.nanmin(values, axis=0) == np.nanmax(values, axis=0)
    _leave_out_columns(study, "region", constant, "the same in every subject")
    _screen_copies(study)


def _screen_copies(study: Study) -> None:
    """A copy would count the same evidence twice."""
    first_with: dict[bytes, str] = {}
    names, columns = study.features.columns, np.nan_to_num(study.features.to_numpy().T, nan=np.inf)
    firsts = np.array(
        [first_with.setdefault(c.tobytes(), n) for c, n in zip(columns, names, strict=True)], object
    )
    copies = firsts != names
    _leave_out_columns(study, "region", copies, [f"a copy of '{name}'" for name in firsts[copies]])


def _screen_calls(study: Study) -> None:
    assert study.genotypes is not None
    least = study.quality.snp_call_rate
    dosages = dosages_of(study.genotypes)
    # As in PLINK practice, a loose pass on SNPs comes first: failed assays would fail everyone.
    usable = gaps_by_snp(dosages) / len(dosages) <= max(0.2, 1 - least)
    missed = gaps_by_subject(dosages, usable)
    allowed = (1 - study.quality.subject_call_rate) * usable.sum() + 1e-9
    # In a small panel, one missed call is already more than 5%.
    reason = f"call rate under {study.quality.subject_call_rate:.0%}"
    study.leave_out_subjects(missed > max(allowed, 1), reason)


def _screen_snps(study: Study) -> None:
    quality, table = study.quality, snp_statistics(study)
    assert study.genotypes is not None
    failures = {
        f"call rate under {quality.snp_call_rate:.0%}": table["call_rate"]
        < quality.snp_call_rate - 1e-9,
        "only one allele": table["maf"] <= 0,
        f"minor allele frequency under {quality.maf:g}": table["maf"] < quality.maf - 1e-9,
        f"Hardy-Weinberg p under {quality.hwe:g} in {study.levels[0]}": table["hwe_p"]
        < quality.hwe,
    }
    for reason, failed in failures.items():
        _leave_out_columns(study, "snp", failed[study.snp_names].to_numpy(), reason)
    if study.genotypes.empty:
        study.genotypes = None
        study.notes.append("No SNP passed quality control, so regions are analysed alone.")


def _screen_lone_levels(study: Study) -> None:
    """A level's only subject would be fitted exactly, leaving a residual of 0."""
    assert study.confounds is not None
    before = -1
    while before != len(study.features):
        before = len(study.features)
        for name in study.confounds.columns:
            if is_categorical(study.confounds[name]):
                levels = unify_labels(study.confounds[name])
                alone = (levels.map(levels.value_counts()) == 1).to_numpy()
                study.leave_out_subjects(
                    alone, [f"the only one with {name} {as_text(v)}" for v in levels]
                )


def screen_subjects(study: Study) -> Study:
    """The subjects who can be analysed. This step does not look at their groups."""
    study = study.subset(np.arange(len(study.codes)))
    if study.images is None:
        _screen_gaps(study)
    if study.genotypes is not None:
        _screen_calls(study)
    if study.confounds is not None:
        _screen_lone_levels(study)
    return study


def screen(study: Study) -> Study:
    """The part of a study that is analysed, under its own `quality` settings."""
    if study.screened:
        return study
    study = screen_subjects(study)
    for level, size in zip(study.levels, study.group_sizes, strict=True):
        if size < SMALLEST_GROUP:
            raise InputError(
                f"The group '{level}' has {counted(size, 'usable subject')}, and needs at least "
                f"{SMALLEST_GROUP}. Correct the label if it is a typing error, or drop the group."
            )
    if study.images is None:
        _screen_regions(study)
    if study.genotypes is not None:
        _screen_snps(study)
    if gaps := int(study.features.isna().to_numpy().sum()):
        study.notes.append(f"{counted(gaps, 'missing brain measure')} got the region's median.")
    if study.genotypes is not None and (gaps := gaps_by_snp(dosages_of(study.genotypes)).sum()):
        study.notes.append(f"{counted(gaps, 'missing genotype')} got the SNP's mean.")
    study.screened = True
    return study
