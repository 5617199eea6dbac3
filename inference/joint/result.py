"""A fitted joint model, as tables."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.groups import find_level
from neurolocus.inference.joint import summaries
from neurolocus.inference.joint.model import LEAST_CARRIERS, JointData, snp_priors
from neurolocus.inference.joint.posterior import Posterior
from neurolocus.inference.joint.prediction import class_probabilities
from neurolocus.inference.joint.settings import REPORTING, JointSettings
from neurolocus.inference.selection import bayesian_fdr, cutoff
from neurolocus.inference.study import Study
from neurolocus.inference.tasks import run_id

RHAT_LIMIT = 1.01
CLEAR_Z = 3.0


@dataclass(frozen=True, eq=False, repr=False)
class JointResult:
    method: ClassVar[str] = "joint"
    data: JointData
    settings: JointSettings
    posterior: Posterior
    ending: str  # "converged", "budget", or "stopped" (so far) before either
    seconds: float
    checks: dict[str, pd.DataFrame] = field(default_factory=dict)  # validation's tables
    settings_tried: int = 1

    def __repr__(self) -> str:
        found = listing(self.study.features.columns[self.selected_regions]) or "no region"
        return f"<JointResult ({self.ending}): {found}>"

    @property
    def study(self) -> Study:
        """The subjects, regions and SNPs that were analysed."""
        return self.data.study

    @property
    def converged(self) -> bool:
        return self.ending == "converged"

    @property
    def run_id(self) -> str:
        return run_id(self.posterior.log_density)

    @property
    def convergence(self) -> dict[str, Any]:
        return {
            "converged": self.converged,
            "ending": self.ending,
            "mcse": self.posterior.error,
            "rhat": self.posterior.rhat,
            "chains": len(self.posterior.gamma),
            "sweeps": int(self.posterior.sweep[-1]),
        }

    def select(self, **changes: float | None) -> "JointResult":
        """The same draws under another threshold, snp_threshold, fdr or prevalence."""
        if refits := [name for name in changes if name not in REPORTING]:
            raise InputError(f"Changing {listing(refits)} needs a new fit.")
        if "threshold" in changes:
            changes.setdefault("fdr", None)
        settings = self.settings.replace(**changes)
        # Checks describe the findings and the prevalence that they were made for.
        same = settings.values() == self.settings.values()
        return replace(self, settings=settings, checks=self.checks if same else {})

    @cached_property
    def region_cutoff(self) -> float:
        return cutoff(self.posterior.regions.pip, self.settings.threshold, self.settings.fdr)

    @cached_property
    def selected_regions(self) -> np.ndarray:
        return np.flatnonzero(self.posterior.regions.pip > self.region_cutoff)

    @cached_property
    def ranked_regions(self) -> np.ndarray:
        """Likeliest first; among the certain, the largest difference first."""
        spread = np.ptp(self.baselines.mu, axis=0)
        return np.lexsort((-spread, -self.posterior.regions.pip.round(3)))

    @cached_property
    def assessed(self) -> np.ndarray:
        """Groups by SNPs."""
        if self.settings.model == "published":
            return np.ones_like(self.data.enough_carriers)
        return self.data.enough_carriers & bool(len(self.selected_regions))

    @cached_property
    def snp_pip(self) -> np.ndarray:
        return np.where(self.assessed, self.posterior.snps.pip, np.nan)

    @cached_property
    def block_pip(self) -> np.ndarray:
        """For each SNP, the probability that any of its block acts."""
        return np.where(self.assessed, self.posterior.blocks.pip[:, self.data.block_of], np.nan)

    @property
    def block_cutoff(self) -> float:
        return self._snp_cutoff(self.blocks["pip"].to_numpy())

    def _snp_cutoff(self, pip: np.ndarray) -> float:
        own = self.settings.snp_threshold
        return cutoff(pip, self.settings.threshold if own is None else own, self.settings.fdr)

    @cached_property
    def snp_cutoff(self) -> float:
        return self._snp_cutoff(self.snp_pip)

    @property
    def fdr(self) -> dict[str, float]:
        """The Bayesian false discovery rates of the selected regions and SNPs."""
        pip = self.posterior.regions.pip
        return {
            "regions": bayesian_fdr(pip, pip > self.region_cutoff),
            "snps": bayesian_fdr(self.snp_pip, self.snp_pip > self.snp_cutoff),
        }

    @cached_property
    def baselines(self) -> summaries.Baselines:
        return summaries.baselines(self.data, self.settings, self.posterior)

    @cached_property
    def regions(self) -> pd.DataFrame:
        """A row per region. Differences are those that the region has if it differs at all."""
        mu, mu_variance, log_variance, log_variance_variance = self.baselines
        columns = np.arange(mu.shape[1])

        def widest(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            low, high = values.argmin(axis=0), values.argmax(axis=0)
            return np.minimum(low, high), np.where(low == high, 1, np.maximum(low, high))

        first, second = widest(mu)
        gap = mu[second, columns] - mu[first, columns]
        gap_sd = np.sqrt(mu_variance[second, columns] + mu_variance[first, columns])
        narrow, wide = widest(log_variance)
        log_ratio = log_variance[wide, columns] - log_variance[narrow, columns]
        ratio_sd = np.sqrt(log_variance_variance[[narrow, wide], columns].sum(axis=0))
        mean_z, spread_z = np.abs(gap) / gap_sd, np.abs(log_ratio) / ratio_sd
        reason = np.where(mean_z >= spread_z, "mean", "spread").astype(object)
        reason[np.minimum(mean_z, spread_z) > CLEAR_Z] = "mean and spread"

        x, codes, levels = self.data.for_selection.x, self.data.codes, self.study.group_names
        within = x - np.array([x[codes == k].mean(axis=0) for k in range(len(levels))])[codes]
        sd = np.sqrt(np.maximum((within**2).sum(axis=0) / (len(x) - len(levels)), 1e-100))
        sd /= self.data.difference_scale
        pip = self.posterior.regions.pip
        return pd.DataFrame({
            "region": self.study.features.columns,
            "pip": pip,
            "selected": pip > self.region_cutoff,
            "mcse": self.posterior.regions.error,
            "differs_in": np.where(pip > self.region_cutoff, reason, ""),
            "contrast": [f"{levels[j]} vs {levels[i]}" for i, j in zip(first, second, strict=True)],
            "difference": gap / sd,
            "lower": (gap - summaries.Z95 * gap_sd) / sd,
            "upper": (gap + summaries.Z95 * gap_sd) / sd,
            "sd_ratio": np.exp((log_variance[second, columns] - log_variance[first, columns]) / 2),
        })  # fmt: skip

    @cached_property
    def group_means(self) -> pd.DataFrame:
        """The posterior of mu, nearly normal, per region and group on the model's scale."""
        levels, names = self.study.levels, self.study.features.columns
        return pd.DataFrame({
            "region": np.tile(names, len(levels)),
            "group": [level for level in levels for _ in names],
            "mean": self.baselines.mu.ravel(),
            "sd": np.sqrt(self.baselines.mu_variance).ravel(),
        })  # fmt: skip

    @cached_property
    def snps(self) -> pd.DataFrame:
        """A row per SNP and group. One that was not assessed has no pip, and a note of why."""
        study = self.study
        failed = [item for item in study.exclusions if item.kind == "snp"]
        names = self.data.snp_names.append(pd.Index([item.name for item in failed], dtype=str))
        groups, blank = len(study.levels), np.full((len(study.levels), len(failed)), np.nan)
        pip = np.hstack([self.snp_pip, blank]).ravel()
        note = np.where(self.data.enough_carriers, "no region selected", "too few carriers")
        note = np.where(self.assessed, "", np.char.add("not assessed: ", note)).astype(object)
        reasons = np.array([f"not assessed: {item.reason}" for item in failed], object)
        letters = pd.Series("", names) if study.alleles is None else study.alleles["counted"]
        errors = np.where(self.assessed, self.posterior.snps.error, np.nan)
        return pd.DataFrame({
            "snp": np.tile(names, groups),
            "group": [level for level in study.levels for _ in range(len(names))],
            "pip": pip,
            "selected": pip > self.snp_cutoff,
            "allele": np.tile(letters.reindex(names, fill_value=""), groups),
            "mcse": np.hstack([errors, blank]).ravel(),
            "block": pd.array(np.tile([*self.data.block_of + 1, *blank[0]], groups), "Int64"),
            "block_pip": np.hstack([self.block_pip, blank]).ravel(),
            "note": np.hstack([note, np.tile(reasons, (groups, 1))]).ravel(),
        })  # fmt: skip

    @cached_property
    def blocks(self) -> pd.DataFrame:
        """A row per block of linked SNPs and group: the probability that any of them acts."""
        block_of, names = self.data.block_of, self.data.snp_names
        log_none = np.log1p(-snp_priors(self.data, self.settings))
        tables = []
        for k, level in enumerate(self.study.levels):
            size = np.bincount(block_of, self.assessed[k]).astype(int)
            best_first = np.lexsort((-np.nan_to_num(self.snp_pip[k], nan=-1), block_of))
            lead = best_first[np.unique(block_of[best_first], return_index=True)[1]]
            table = {
                "block": np.arange(len(size)) + 1,
                "group": [level] * len(size),
                "pip": np.where(size > 0, self.posterior.blocks.pip[k], np.nan),
                "prior": 1 - np.exp(np.bincount(block_of, log_none * self.assessed[k])),
                "snps": size,
                "lead": names[lead],
            }
            tables.append(pd.DataFrame(table))
        blocks = pd.concat(tables, ignore_index=True)
        pip = blocks["pip"].to_numpy()
        # A large block can pass the threshold on its prior alone.
        raised = pip * (1 - blocks["prior"]) > 3 * blocks["prior"] * (1 - pip)
        blocks.insert(4, "selected", (pip > self._snp_cutoff(pip)) & raised)
        return blocks

    @cached_property
    def acting(self) -> np.ndarray:
        """Groups by SNPs: those selected, and the lead SNP of each selected block."""
        acting = self.snp_pip > self.snp_cutoff
        chosen = self.blocks[self.blocks["selected"]]
        groups = chosen.index // max(len(self.blocks) // len(acting), 1)
        acting[groups, self.data.snp_names.get_indexer(chosen["lead"])] = True
        return acting

    def effect(self, k: int, snp: int, regions: np.ndarray) -> summaries.Interval:
        return summaries.snp_effect(self.data, self.settings, self.posterior, k, snp, regions)

    @cached_property
    def effects(self) -> pd.DataFrame:
        """Per-allele effects of the SNPs in `acting` on selected regions, with 95% intervals."""
        names = self.study.features.columns[self.selected_regions]
        rows = [
            (self.data.snp_names[snp], self.study.levels[k], *cells)
            for snp, k in np.argwhere(self.acting.T)
            for cells in zip(names, *self.effect(k, snp, self.selected_regions), strict=True)
        ]
        return pd.DataFrame(rows, columns=["snp", "group", "region", "mean", "lower", "upper"])

    def correlation_interval(self, k: int, regions: np.ndarray) -> summaries.Interval:
        return summaries.residual_correlation(self.data, self.settings, self.posterior, k, regions)

    def correlation(self, group: Hashable) -> pd.DataFrame:
        """Residual correlations between the selected regions within one group."""
        k, regions = find_level(self.study.levels, group), self.selected_regions
        names = self.study.features.columns[regions]
        return pd.DataFrame(self.correlation_interval(k, regions).mean, names, names)

    @cached_property
    def correlations(self) -> pd.DataFrame:
        """Each pair of selected regions in each group, with 95% intervals."""
        names = self.study.features.columns[self.selected_regions]
        pairs = np.triu_indices(len(names), 1)
        tables = []
        for k, level in enumerate(self.study.levels):
            interval = self.correlation_interval(k, self.selected_regions)._asdict()
            labels = {"group": level, "region": names[pairs[0]], "other": names[pairs[1]]}
            tables.append(pd.DataFrame(labels | {n: m[pairs] for n, m in interval.items()}))
        return pd.concat(tables, ignore_index=True)

    def predict(self, new: Study, prevalence: float | None = None) -> pd.DataFrame:
        """Each new subject's likeliest group and the probability of each.

        A subject with too many regions missing gets no probability, and a `note` column says so.
        """
        settings = self.settings.replace(prevalence=prevalence or self.settings.prevalence)
        if settings.prevalence and self.study.case is None:
            raise InputError("A prevalence needs to know the patients: fit with Study(case=...).")
        matrices, called, usable = self.data.place(new)
        chances = class_probabilities(self.data, settings, self.posterior, matrices, called)
        likeliest = pd.Series([self.study.levels[k] for k in chances.argmax(axis=1)])
        table = pd.DataFrame({"subject": new.features.index, "predicted": likeliest.where(usable)})
        for level, column in zip(self.study.levels, chances.T, strict=True):
            table[f"p_{level}"] = np.where(usable, column, np.nan)
        if not usable.all():
            table["note"] = np.where(usable, "", "too many regions missing")
        return table

    @cached_property
    def notes(self) -> list[str]:
        """The model's known limits, where they apply to this result."""
        notes = []
        regions, acting = len(self.selected_regions), self.acting
        if self.data.network is None:
            notes.append("There is no atlas or network, so f has no effect.")
        if not regions and self.study.group_sizes.min() <= 25:
            notes.append("With 25 or fewer in a group, finding nothing is weak evidence.")
        if self.settings.model == "published":
            notes.append(
                "The published model takes regions as independent. Where they are correlated, it "
                "selects SNPs and regions by chance."
            )
            return notes
        if regions and (rare := int((~self.data.enough_carriers).any(axis=0).sum())):
            notes.append(
                f"{rare:,} of {acting.shape[1]:,} SNPs have under {LEAST_CARRIERS} minor-allele "
                "carriers in a group, and are not assessed there."
            )
        if (acting.sum(axis=0) > 1).any():
            notes.append(
                "Groups share evidence: a SNP that acts in one also passes 0.5 in another in about "
                "one study in ten. Compare its effects before saying that it acts in both."
            )
        if regions > 10 and acting.size:
            notes.append(f"A SNP that acts on only a few of the {regions} regions is often missed.")
        return notes
