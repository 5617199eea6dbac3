"""Held-out accuracy counted in people, from a stored validation or the Model page's folds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.performance import Classification, at_shares
from neurolocus.inference.study import Study
from neurolocus.inference.validation.folds import units
from neurolocus.inference.validation.metrics import Scorer
from neurolocus.inference.validation.settings import ValidationSettings

USEFUL_AUC = 0.7


@dataclass(frozen=True)
class HeldOut:
    """Probabilities from fits that never saw the subject, as if the groups were equally common."""

    evidence: np.ndarray  # repeats by subjects by groups
    codes: np.ndarray
    unit_of: np.ndarray
    validation: ValidationSettings
    stored_metrics: pd.DataFrame | None = None

    @classmethod
    def of(cls, classified: Classification, study: Study) -> "HeldOut":
        """`study` is the one that was split."""
        codes = classified.codes
        everyone = len(codes) == len(study.codes)
        unit_of = units(study)[0] if everyone else np.arange(len(codes))
        evidence = at_shares(classified.chances, 1 / study.group_sizes)
        return cls(evidence[None], codes, unit_of, ValidationSettings())

    @classmethod
    def stored(cls, result: JointResult) -> "HeldOut | None":
        if "predictions" not in result.checks:
            return None
        study, table = result.study, result.checks["predictions"]
        (how,) = result.checks["validation"].to_dict("records")
        columns = [f"p_{level}" for level in study.levels]
        unpredicted = table.loc[table[columns].isna().any(axis=1), "subject"]
        table = table[~table["subject"].isin(unpredicted)].sort_values(["repeat", "subject"])
        chances = table[columns].to_numpy(float).reshape(how["repeats"], -1, len(columns))
        once = table[table["repeat"] == 1]
        codes = pd.Index(map(str, study.levels)).get_indexer(once["group"].astype(str))
        others = np.bincount(codes, minlength=len(columns))[:-1]
        shares = np.append(others / others.sum() * (1 - how["prevalence"]), how["prevalence"])
        family = dict(zip(study.ids, units(study)[0].tolist(), strict=True))
        unit_of = pd.factorize(np.array([family.get(s, s) for s in once["subject"]], object))[0]
        # Leaving a site out can make more folds than the setting allows.
        how["folds"] = min(how["folds"], ValidationSettings.param.folds.bounds[1])
        validation = ValidationSettings(**{n: how[n] for n in ValidationSettings.declared()})
        evidence = at_shares(chances, 1 / shares)
        return cls(evidence, codes, unit_of, validation, result.checks["metrics"])


@dataclass(frozen=True)
class Accuracy:
    """Each subject is called for their likeliest group, in a population with these `shares`."""

    held_out: HeldOut
    shares: np.ndarray

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.held_out.codes, self.held_out.unit_of, self.shares)

    @cached_property
    def metrics(self) -> pd.DataFrame:
        return self._scorer.metrics(["joint"], self.held_out.evidence[None])

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """Its `group` is the group's place."""
        return self._scorer.calibration(range(len(self.shares)), self.held_out.evidence)

    @cached_property
    def classifications(self) -> list[Classification]:
        """One per repeat."""
        codes, majority = self.held_out.codes, int(self.shares.argmax())
        chances = at_shares(self.held_out.evidence, self.shares)
        return [Classification(codes, repeat, majority) for repeat in chances]

    @cached_property
    def called(self) -> np.ndarray:
        """True group by called group, as shares of the true group."""
        counts = np.sum([repeat.confusion for repeat in self.classifications], axis=0)
        return counts / counts.sum(axis=1, keepdims=True)

    def truly_patients(self, prevalence: float) -> float:
        """Of those flagged as the second of two groups, were it this common.

        No false flag among a few controls does not show that there are none, so half is assumed.
        """
        false = max(self.called[0, 1], 0.5 / np.sum(self.held_out.codes == 0))
        true = self.called[1, 1] * prevalence
        return float(true / (true + false * (1 - prevalence)))

    @cached_property
    def auc(self) -> pd.Series:
        """With `lower` and `upper`. A stored one is quoted as stored."""
        stored = self.held_out.stored_metrics
        metrics = self.metrics if stored is None else stored
        return metrics.set_index(["model", "metric"]).loc[("joint", "auc")]

    @property
    def beats_chance(self) -> bool:
        return bool(self.auc["lower"] > 0.5)

    @property
    def is_weak(self) -> bool:
        return bool(self.auc["value"] < USEFUL_AUC)
