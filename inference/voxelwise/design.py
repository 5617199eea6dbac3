"""The covariates and confounds as matrices, with what cannot be estimated named."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from neurolocus.inference.confounds import Design as ConfoundDesign
from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.genes import GeneSummaries
from neurolocus.inference.genetics import allele_frequency, centred
from neurolocus.inference.groups import indicators, unify_labels
from neurolocus.inference.quality import screen
from neurolocus.inference.study import Exclusion, Study

MOST_COVARIATES, MOST_SUBJECTS = 2000, 20_000
FEW_CARRIERS = 10
_ALIASED = 1e-4  # the length that a unit column keeps beside those before it


@dataclass(frozen=True)
class Design:
    """Everything is held in the space that the intercept and confounds leave."""

    values: pd.DataFrame  # subjects by covariates, as measured
    space: np.ndarray  # subjects by freedom; orthonormal
    x: np.ndarray  # freedom by covariates, with columns of unit length
    lengths: np.ndarray  # what those lengths were

    @property
    def freedom(self) -> int:
        return len(self.x)

    @property
    def residual_df(self) -> int:
        """Of the model with every covariate. Under 1, there are no tests."""
        return self.freedom - self.x.shape[1]

    @cached_property
    def inverse(self) -> np.ndarray:
        return np.linalg.inv(self.x.T @ self.x)

    @cached_property
    def carriers(self) -> np.ndarray:
        """Per covariate, the subjects without its commonest value."""
        commonest = [column.value_counts().iloc[0] for _, column in self.values.items()]
        return len(self.values) - np.array(commonest)


def complete(study: Study) -> Study:
    """The subjects and SNPs that can be analysed. Quality control takes them as one group."""
    if study.covariates is None and study.genotypes is None:
        raise InputError("There is nothing to test. Give --covariates or --genotypes.")
    if len(study.features) > MOST_SUBJECTS:
        raise InputError(
            f"{len(study.features):,} subjects are over the limit of {MOST_SUBJECTS:,}."
        )
    study = study.with_quality(study.quality)
    study.leave_out_incomplete()
    if study.groups is None:
        study.groups, study.levels = pd.Series("everyone", study.features.index), ("everyone",)
    return screen(study)


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_COVARIATES:
        raise InputError(
            f"There are {count:,} covariates and SNPs, and the analysis takes 1 to "
            f"{MOST_COVARIATES:,}. Choose SNPs with --snps, or summarise them with --genes."
        )


def _columns(study: Study) -> tuple[pd.DataFrame, int]:
    """The covariates as numbers and then the SNPs, and how many are not SNPs."""
    columns: dict[str, np.ndarray] = {}
    for name, column in ({} if study.covariates is None else study.covariates).items():
        if column.dtype.kind in "fiub":
            columns[name] = column.to_numpy(float)
            continue
        if unify_labels(column).nunique() - 1 > len(column) / 4:
            raise InputError(f"The covariate '{name}' is text with too many different values.")
        first, others = indicators(name, column)
        columns |= {key: values for key, (_, values) in others.items()}
        levels = listing(level for level, _ in others.values())
        study.notes.append(f"Effects of {name} are those of {levels} against '{first}'.")
    named = pd.DataFrame(columns, study.features.index)
    if not np.isfinite(named.to_numpy(float)).all():
        raise InputError("A covariate has infinite values.")
    if study.genotypes is None:
        return named, len(columns)
    if study.genes is None:
        _check_count(len(columns) + len(study.snp_names))  # before a biobank is unpacked
    dosages, names = study.genotypes.to_numpy(), study.snp_names
    frequency = allele_frequency(dosages)
    snps = np.where(np.isnan(dosages), 2 * frequency, dosages)
    if study.genes is not None:
        genes = GeneSummaries.learn(centred(dosages, frequency), names, study.genes)
        snps, names = genes.scores(centred(dosages, frequency)), genes.names
    if len(twice := names.intersection(named.columns)):
        raise InputError(f"{listing(twice)} is both a covariate and a SNP. Give it once.")
    return pd.concat([named, pd.DataFrame(snps, named.index, names)], axis=1), len(columns)


def _aliases(x: np.ndarray, names: pd.Index) -> dict[int, str]:
    """Columns that earlier ones determine, and why. With too many, only exact copies count."""
    found: dict[int, str] = {}
    basis = np.zeros_like(x)
    kept: list[int] = []
    for j, column in enumerate(x.T):
        likeness = np.abs(x[:, kept].T @ column)
        left = column - basis @ (basis.T @ column)
        left -= basis @ (basis.T @ left)
        if not column.any():
            found[j] = "constant, or determined by the confounds"
        elif likeness.max(initial=0) > 1 - _ALIASED**2:
            found[j] = f"the same as '{names[kept[likeness.argmax()]]}'"
        elif np.linalg.norm(left) > _ALIASED:
            basis[:, j], kept = left / np.linalg.norm(left), [*kept, j]
        elif x.shape[1] >= len(x):
            kept.append(j)
        else:
            weights = np.abs(np.linalg.lstsq(x[:, kept], column)[0])
            found[j] = f"a combination of {listing(names[kept][weights > 1e-6], 4)}"
    return found


def build_design(study: Study) -> Design:
    """From a `complete` study, whose notes and exclusions it adds to."""
    values, named = _columns(study)
    _check_count(values.shape[1])
    fixed = np.ones((len(values), 1))
    if study.confounds is not None:
        fixed = ConfoundDesign.learn(study.confounds).matrix(study.confounds)
    left, singular, _ = np.linalg.svd(fixed)
    space = np.ascontiguousarray(left[:, np.sum(singular > 1e-9 * singular[0]) :])
    if space.shape[1] < 4:
        raise InputError(f"{len(values)} subjects are too few beside the confounds. Add subjects.")
    deviations = (values - values.mean()).to_numpy()
    x = space.T @ deviations
    lengths = np.linalg.norm(x, axis=0)
    lengths[lengths <= 1e-7 * np.linalg.norm(deviations, axis=0)] = np.inf
    lengths[np.ptp(values.to_numpy(), axis=0) == 0] = np.inf
    aliases = _aliases(x / lengths, values.columns)
    if ours := [f"'{values.columns[j]}' is {why}" for j, why in aliases.items() if j < named]:
        raise InputError(f"No effect can be estimated: {'; '.join(ours)}. Leave it out.")
    # Linked SNPs are often copies, and nobody chose them one by one.
    study.exclusions += [Exclusion("snp", values.columns[j], why) for j, why in aliases.items()]
    kept = [j for j in range(len(lengths)) if j not in aliases]
    if not kept:
        raise InputError("The confounds determine every SNP, so no effect can be estimated.")
    return Design(values.iloc[:, kept], space, (x / lengths)[:, kept], lengths[kept])
