"""Settings that every method shares. Options, widgets and study.toml come from these classes."""

import re
from typing import Any, Self

import param

from neurolocus.inference.errors import InputError, listing


class Settings(param.Parameterized):
    def __init__(self, **values: Any) -> None:
        if unknown := [name for name in values if name not in self.declared()]:
            raise InputError(
                f"There is no setting {listing(unknown)}. Choose from {', '.join(self.declared())}."
            )
        for name, value in values.items():
            if isinstance(value, bool) and not isinstance(self.param[name], param.Boolean):
                raise InputError(f"The setting '{name}' cannot be {value}: {self.param[name].doc}")
        try:
            super().__init__(**values)
        except (ValueError, TypeError) as error:
            raise InputError(str(error).replace(f"{type(self).__name__}.", "")) from None

    @classmethod
    def declared(cls) -> dict[str, param.Parameter]:
        return {name: cls.param[name] for name in cls.param if name != "name"}

    def values(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.declared()}

    def replace(self, **changes: Any) -> Self:
        return type(self)(**self.values() | changes)


class File(param.String):
    """A path. In study.toml it is relative to that file."""


class Files(param.List):
    """Paths. In study.toml they are relative to that file."""


class Names(param.List):
    """Names, separated by commas on the command line."""


def split_names(text: str) -> list[str]:
    # The commas in 22:19,900,000-19,970,000 do not separate names.
    text = re.sub(r":\d{1,3}(,\d{3})*-\d{1,3}(,\d{3})+", lambda m: m[0].replace(",", ""), text)
    return [name.strip() for name in text.split(",") if name.strip()]


class StudyFiles(Settings):
    """Where a study's data are, and which columns to use."""

    features = Files(
        item_type=str,
        label="Brain measures",
        doc="Table of brain measures, a row per subject; repeatable.",
    )
    images = param.String(
        None, label="Image column", doc="Column of the subjects table with each subject's map."
    )
    effects = param.String(None, doc="Column of the subjects table with contrast maps.")
    variances = param.String(None, doc="Column with the variance map of each contrast map.")
    bold = param.String(None, doc="Column of preprocessed runs; a subject may have several rows.")
    events = param.String(None, doc="Column with each run's events.tsv, or its FSL files.")
    confounds = param.String(None, doc="Column with each run's confounds, such as its motion.")
    bids = File(None, doc="A BIDS folder, in place of those columns.")
    derivatives = File(None, doc="fMRIPrep's folder, if it is not in the BIDS folder.")
    task = param.String(None, doc="The BIDS task, if there are several.")
    space = param.String(None, doc="The fMRIPrep output space, if there are several.")
    mask = File(None, doc="An image that is above 0 where to analyse.")
    summary = param.Selector(objects=["median", "mean", "max"], doc="How a map is summarised.")
    zero_is_missing = param.Boolean(False, doc="Skip voxels that are exactly 0, as outside a mask.")
    subjects = File(
        None, label="Subjects table", doc="Table of subjects, with their groups and confounds."
    )
    group = param.String(
        None, label="Diagnosis column", doc="Column of the subjects table that holds the diagnosis."
    )
    case = param.String(
        None, label="Patients are", doc="The group that means patient, if the labels do not say."
    )
    id = param.String(
        None, label="ID column", doc="Column of subject IDs, in the tables that have it."
    )
    adjust = Names(
        item_type=str,
        label="Adjust for",
        doc="Confound columns to regress out, such as age,sex,site.",
    )
    covariates = Names(item_type=str, doc="Columns of the subjects table to put in the design.")
    categorical = Names(item_type=str, doc="Confounds whose numbers are labels, not amounts.")
    family = param.String(
        None, label="Family column", doc="Column of families, or of people with repeat scans."
    )
    site = param.String(None, doc="Column of sites, if it is not among the confounds.")
    test_set = File(None, doc="File from `neurolocus lock`: subjects that no fit may see.")
    genotypes = File(
        None, label="Genotypes", doc="PLINK, VCF or BCF file, or a table of genotypes."
    )
    snps = Names(
        item_type=str,
        label="SNPs or ranges",
        doc="SNP names, ranges such as 22:100-900, or a file of them.",
    )
    genes = File(
        None, label="Genes", doc="Table of snp and gene: analyse each gene's first components."
    )
    atlas = File(None, label="Atlas", doc="aal, desikan, jhu, or a label image.")
    labels = File(None, label="Atlas names", doc="Region names for the atlas image.")
    network = File(None, doc="Regions-by-regions table of prior weights, in place of the atlas's.")
    simulated = param.Boolean(False, doc="Mark the data as simulated wherever they are shown.")

    @property
    def names_scans(self) -> bool:
        """Whether these are the multilevel analysis's inputs."""
        return bool(self.effects or self.bold or self.bids)


class QualitySettings(Settings):
    """What is too incomplete or too suspect to analyse."""

    snp_call_rate = param.Number(
        0.95, bounds=(0, 1), label="Call rate per SNP", doc="Least share of subjects called."
    )
    subject_call_rate = param.Number(
        0.95, bounds=(0, 1), label="Call rate per subject", doc="Least share of SNPs called."
    )
    maf = param.Number(
        0.01, bounds=(0, 0.5), label="Minor allele frequency", doc="Least minor allele frequency."
    )
    hwe = param.Number(
        1e-6,
        bounds=(0, 1),
        label="Hardy-Weinberg p",
        doc="Least exact Hardy-Weinberg p-value, in controls.",
    )
    missing_regions = param.Number(
        0.2,
        bounds=(0, 0.9),
        label="Missing brain measures",
        doc="Largest share of a subject's regions, or of a region within a group, to fill in.",
    )
