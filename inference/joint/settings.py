"""The joint model's settings."""

from typing import Any

import param

from neurolocus.inference.settings import Settings

PRESETS: dict[str, dict[str, Any]] = {
    "paper-simulation": {
        "model": "published", "transform": "center", "e": -3.0, "f": 0.0, "h": 4.0, "w": 0.05,
        "a": 3.0, "b": 0.1,
    },
    "paper-study": {
        "model": "published", "transform": "center", "e": -4.5, "f": 0.5, "h": 1.0, "w": 0.1,
        "a": 3.0, "b": 0.1,
    },
}  # fmt: skip

# These apply to finished draws, so changing one never refits.
REPORTING = ("threshold", "snp_threshold", "fdr", "prevalence")

_POSITIVE: dict[str, Any] = {"bounds": (0, 1e12), "inclusive_bounds": (False, True)}
_PROBABILITY: dict[str, Any] = {"bounds": (0, 1), "inclusive_bounds": (False, False)}


class JointSettings(Settings):
    model = param.Selector(
        objects=["robust", "published"],
        label="Model",
        doc="robust respects correlation between regions; published is the paper's model.",
    )
    e = param.Number(
        -4.0,
        bounds=(-50, 50),
        softbounds=(-8, 0),
        step=0.1,
        label="Regions expected",
        doc="Prior log odds that a region differs, when none of its neighbours does.",
    )
    f = param.Number(
        0.5,
        bounds=(0, 50),
        softbounds=(0, 2),
        step=0.05,
        label="Pull of neighbours",
        doc="Prior log odds that each selected neighbour adds.",
    )
    h = param.Number(
        1.0,
        bounds=(1e-6, 1e6),
        softbounds=(0.1, 10),
        label="Size of SNP effects",
        doc="Prior variance of an allele's effect, in residual variances.",
    )
    w = param.Number(
        None,
        **_PROBABILITY,
        softbounds=(0.001, 0.5),
        label="SNPs expected",
        doc="Prior probability that a SNP acts; min(0.02, 2 / number of SNPs) if not given.",
    )
    w_by_snp = param.Dict(None, doc="w for the SNPs named; the rest keep w.")
    w_beta = param.List(None, bounds=(2, 2), doc="Learn w under a Beta prior with these shapes.")
    a = param.Number(3.0, **_POSITIVE, doc="Shape of the inverse gamma prior on a variance.")
    b = param.Number(2.0, **_POSITIVE, doc="Scale of the inverse gamma prior on a variance.")
    h1 = param.Number(1.0, **_POSITIVE, doc="Scale of the prior on group means, with c.")
    c = param.Number(0.1, **_POSITIVE, doc="Scale of the prior on group means, with h1.")
    d = param.Number(3.0, bounds=(0.5, 1e12), doc="Degrees of freedom of the prior on group means.")
    transform = param.Selector(
        objects=["rank", "zscore", "center"], doc="How each region's values are put on a scale."
    )
    threshold = param.Number(
        0.5,
        bounds=(0, 1),
        step=0.01,
        label="Regions above",
        doc="Select regions and SNPs whose probability is above this.",
    )
    snp_threshold = param.Number(
        None, bounds=(0, 1), step=0.01, label="SNPs above", doc="A separate threshold for SNPs."
    )
    fdr = param.Number(
        None, **_PROBABILITY, doc="Select by this Bayesian false discovery rate, not by threshold."
    )
    prevalence = param.Number(
        None, **_PROBABILITY, doc="Share of patients to predict at; the study's own if not given."
    )
    precision = param.Number(
        0.005, **_PROBABILITY, doc="Stop when every probability's Monte Carlo error is below this."
    )
    max_sweeps = param.Integer(
        100_000, bounds=(640, None), doc="Stop after about this many sweeps of each chain."
    )
    seed = param.Integer(0, bounds=(0, 2**63 - 1), doc="The same seed gives the same result.")

    def __init__(self, **values: Any) -> None:
        if hasattr(values.get("w"), "keys"):
            values["w_by_snp"] = {str(snp): float(w) for snp, w in dict(values.pop("w")).items()}
        if isinstance(values.get("w_beta"), tuple):
            values["w_beta"] = list(values["w_beta"])
        super().__init__(**values)

    @classmethod
    def preset(cls, name: str, **changes: Any) -> "JointSettings":
        """The paper's settings: "paper-simulation" or "paper-study"."""
        return cls(**PRESETS[name] | changes)

    def fitting(self) -> dict[str, Any]:
        """The values that decide the draws, with 1 and 1.0 written alike."""
        values = {name: value for name, value in self.values().items() if name not in REPORTING}
        numbers = (name for name in values if type(self.param[name]) is param.Number)
        return values | {name: float(values[name]) for name in numbers if values[name] is not None}

    def common_w(self, snps: int) -> float:
        if self.w_beta:
            return self.w_beta[0] / sum(self.w_beta)
        return self.w or min(0.02, 2 / max(snps, 1))
