"""The multilevel analysis's settings."""

import param

from neurolocus.inference.settings import Names, Settings

CLAIMS = {
    "full": "Full posterior: speaks for the population that the subjects come from.",
    "em": "EM estimate: speaks for the population, with the variance between subjects plugged in.",
    "sequential": "Sequential updating: speaks for these subjects only, not for their population.",
}
SHRINKAGE_CLAIM = (
    "Shrunk toward 0 over voxels: where few voxels respond, effects and intervals are too small."
)


class MultilevelSettings(Settings):
    contrast = param.String(None, label="Contrast", doc="Conditions to compare, as 'face - house'.")
    tr = param.Number(
        None, bounds=(0, None), inclusive_bounds=(False, True), label="TR",
        doc="Seconds between scans, in place of the sidecar's or the header's.",
    )  # fmt: skip
    hrf = param.Selector(objects=["spm", "glover"], doc="The haemodynamic response's shape.")
    derivative = param.Boolean(False, label="Temporal derivative", doc="Model small delays.")
    high_pass = param.Number(128, bounds=(10, 1e6), doc="Remove drifts slower than this, in s.")
    fwhm = param.Number(0, bounds=(0, 50), label="Smoothing", doc="Smooth runs by this many mm.")
    nuisance = Names(
        item_type=str,
        doc="Confound columns, with * for any text. Default: fMRIPrep's six motion columns and "
        "unsteady scans, or all columns of another table.",
    )
    estimator = param.Selector(
        objects=list(CLAIMS), label="Estimator", doc=" ".join(CLAIMS.values())
    )
    shrink = param.Boolean(False, label="Shrink over voxels", doc=SHRINKAGE_CLAIM)
    term = param.String(
        None, label="Effect",
        doc="What to map: mean, group, a covariate or a SNP. Default: group, or else mean.",
    )  # fmt: skip
    design_snps = Names(item_type=str, doc="SNPs to hold in the design. A lone SNP always is.")
    coding = param.Selector(
        objects=["dosage", "indicators"], doc="A SNP as 0, 1 or 2, or as SNP=1 and SNP=2."
    )
    gamma = param.Number(
        0.0, bounds=(0, 1e30), label="Effect larger than",
        doc="The effect to exceed: percent of the global mean for runs, else in the maps' units.",
    )  # fmt: skip
    probability = param.Number(
        0.95, bounds=(0.5, 1), softbounds=(0.9, 0.999), inclusive_bounds=(True, False), step=0.001,
        label="With probability", doc="Call voxels whose posterior probability is at least this.",
    )  # fmt: skip
    fdr = param.Number(
        0.05, bounds=(0, 1), inclusive_bounds=(False, True), label="False discovery rate",
        doc="Called voxels must also have at most this q; 1 turns the control off.",
    )  # fmt: skip
    direction = param.Selector(
        objects=["auto", "positive", "negative", "both"], label="Direction",
        doc="Which signs to test. auto is positive for a mean, and both for anything else.",
    )  # fmt: skip

    def signs(self, term: str) -> str:
        usual = "positive" if term == "mean" else "both"
        return usual if self.direction == "auto" else self.direction
