"""The voxel-wise analysis's settings."""

import param

from neurolocus.inference.settings import Settings


class VoxelwiseSettings(Settings):
    model = param.Selector(
        objects=["robust", "published"],
        label="Model",
        doc="published takes the paper's Laplacian, and adds its uncalibrated projected intervals.",
    )
    operator = param.Selector(
        objects=["auto", "balanced", "laplacian", "smoother", "identity"],
        label="Spatial operator",
        doc="What the components favour. auto is balanced, or the published model's Laplacian.",
    )
    variance = param.Number(
        0.95,
        bounds=(0, 1),
        inclusive_bounds=(False, True),
        label="Share of variance kept",
        doc="Keep each region's components up to this share, under the operator.",
    )
    mask_threshold = param.Number(
        None, label="Mask: mean above", doc="Analyse voxels whose mean is above this, as FA > 0.2."
    )
    g = param.Number(
        None,
        bounds=(0, 1e6),
        inclusive_bounds=(False, True),
        label="Prior precision g",
        doc="The reciprocal of g in R's BMS; 1 / max(subjects, covariates squared) if not given.",
    )
    exact = param.Boolean(
        False, label="Enumerate even if slow", doc="Enumerate even where that is slow."
    )
    precision = param.Number(
        0.005,
        bounds=(0, 1),
        inclusive_bounds=(False, False),
        doc="When sampling, the Monte Carlo error at which a component stops.",
    )
    fdr = param.Number(
        0.05,
        bounds=(0, 1),
        softbounds=(0.005, 0.25),
        inclusive_bounds=(False, False),
        label="False discovery rate",
        doc="Call regions and voxels whose q is at most this.",
    )
    correction = param.Selector(
        objects=["fdr", "bonferroni"], doc="How q allows for the number of voxels or regions."
    )
    seed = param.Integer(0, bounds=(0, 2**63 - 1), doc="The same seed gives the same result.")

    @property
    def operator_used(self) -> str:
        usual = "laplacian" if self.model == "published" else "balanced"
        return usual if self.operator == "auto" else self.operator
