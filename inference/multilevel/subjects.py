"""The subject level: pool each subject's runs or maps, with one of them in memory at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.images import named_volume
from neurolocus.inference.multilevel.run_fit import Estimate, fit_run
from neurolocus.inference.multilevel.runs import CheckedRun, RunModel
from neurolocus.inference.multilevel.sources import EffectMap
from neurolocus.inference.tasks import Answer


class _Pool:
    """Weighs estimates by their precision, or equally if they have no variances."""

    def __init__(self) -> None:
        self._total: Any = 0.0
        self._weight: Any = 0.0
        self._weighted = False

    def add(self, estimate: Estimate) -> None:
        effect, variance = estimate
        self._weighted = variance is not None
        usable = np.isfinite(effect) & (True if variance is None else variance > 0)
        weight = np.divide(
            1.0, 1.0 if variance is None else variance, out=np.zeros(effect.shape), where=usable
        )
        self._total = self._total + weight * np.where(usable, effect, 0)
        self._weight = self._weight + weight

    def pooled(self) -> Estimate:
        weight = np.where(self._weight > 0, self._weight, np.nan)
        return Estimate(self._total / weight, 1 / weight if self._weighted else None)


def _read_map(source: EffectMap, name: str) -> tuple[Estimate, set[str]]:
    effect, name, doubt = named_volume(source.effect, name)
    doubts = {doubt} if doubt else set()
    if source.variance is None:
        # FSL and nilearn write 0 outside a subject's mask, where SPM writes NaN.
        return Estimate(np.where(effect.values == 0, np.nan, effect.values), None), doubts
    variance, name, _ = named_volume(source.variance, f"{name}'s variance")
    if np.sum(variance.values < 0) > 0.1 * np.sum(variance.values > 0):
        raise InputError(f"{name} has many negative values, so it is not a map of variances.")
    return Estimate(effect.values, variance.values), doubts


@dataclass(frozen=True, eq=False)
class SubjectLevel:
    labels: np.ndarray  # see `fit_run`
    regions: int
    masked: bool
    model: RunModel | None

    def fit(self, subject: str, sources: Sequence[CheckedRun | EffectMap]) -> Answer:
        """The voxels where the subject has an estimate; from runs, also each region's."""
        voxels, regions, responses, doubts = _Pool(), _Pool(), _Pool(), set()
        for source in sources:
            if isinstance(source, EffectMap):
                estimate, more = _read_map(source, f"The map of {subject}")
                voxels.add(estimate)
                doubts |= more
                continue
            assert self.model
            fitted = fit_run(source, self.model, self.labels, self.regions, self.masked)
            voxels.add(fitted.voxels)
            regions.add(fitted.regions)
            responses.add(Estimate(fitted.responses, fitted.regions.variance))
            doubts |= {fitted.doubt} if fitted.doubt else set()
        effect, variance = voxels.pooled()
        kept = np.flatnonzero(np.isfinite(effect) & (self.labels >= 0))
        answer = {"voxels": kept.astype(np.int32), "doubts": np.array(sorted(doubts), str)}
        answer["effects"] = effect.ravel()[kept].astype(np.float32)
        if variance is not None:
            answer["variances"] = variance.ravel()[kept].astype(np.float32)
        if self.model:
            names = ("region_effects", "region_variances")
            answer |= dict(zip(names, regions.pooled(), strict=True))  # type: ignore[arg-type]
            answer["responses"] = responses.pooled().effect.astype(np.float32)
        return answer
