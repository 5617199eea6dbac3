"""Suggest e, f, h and w by nested cross-validation."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.performance import at_shares
from neurolocus.inference.tasks import Answer, Task
from neurolocus.inference.validation.crossvalidation import FoldTasks
from neurolocus.inference.validation.folds import Fold, splits
from neurolocus.inference.validation.metrics import brier_losses
from neurolocus.inference.validation.priors import current_priors, variations
from neurolocus.inference.validation.settings import ValidationSettings

INNER = ValidationSettings(folds=3)


def best_candidate(evidence: np.ndarray, codes: np.ndarray) -> int:
    """The lowest Brier score. The first candidate stays unless beaten by a standard error."""
    known = ~np.isnan(evidence[0, :, :, 0]).any(axis=0)
    shares = np.bincount(codes[known], minlength=evidence.shape[-1])
    losses = brier_losses(at_shares(evidence[:, :, known], shares), codes[known]).mean(axis=1)
    best = int(losses.mean(axis=1).argmin())
    gain = losses[0] - losses[best]
    return best if gain.mean() > gain.std() / len(gain) ** 0.5 else 0


class TuningTasks:
    """Every candidate predicts every outer fold, and inner folds alone decide whose word counts."""

    def __init__(self, key: str, repeats: list[list[Fold]], result: JointResult) -> None:
        self.result, self.repeats, settings = result, repeats, result.settings
        self.candidates = [tried for _, tried in variations(result.data, settings, points=3)]
        self.outer = FoldTasks(key, repeats, self.candidates, settings)
        self.inner = [
            [FoldTasks(key, [self._inner_folds(fold)], self.candidates, settings) for fold in folds]
            for folds in repeats
        ]
        self.tasks: dict[str, Task] = dict(self.outer.tasks)
        for part in (part for parts in self.inner for part in parts):
            self.tasks |= part.tasks

    def _inner_folds(self, outer: Fold) -> list[Fold]:
        rows, seed = outer.train, self.result.settings.seed
        try:
            (folds,) = splits(outer.study.subset(rows), INNER, seed, outer.transform)
        except InputError:
            raise InputError("Too few subjects to suggest settings, which splits twice.") from None
        return [Fold(outer.study, rows[f.train], rows[f.test], f.transform) for f in folds]

    def evidence(self, answers: Mapping[str, Answer]) -> np.ndarray:
        """The whole procedure's held-out probabilities: repeats by subjects by groups."""
        everyone = self.outer.evidence(answers)
        tuned = np.full(everyone.shape[1:], np.nan)
        for repeat, folds in enumerate(self.repeats):
            for fold, inner in zip(folds, self.inner[repeat], strict=True):
                chosen = best_candidate(inner.evidence(answers), fold.study.codes)
                tuned[repeat, fold.test] = everyone[chosen, repeat, fold.test]
        return tuned

    def suggestion(self, answers: Mapping[str, Answer]) -> pd.DataFrame:
        """The same choice, made on everyone. Its own score would flatter it, so none is given."""
        chosen = best_candidate(self.outer.evidence(answers), self.repeats[0][0].study.codes)
        priors = current_priors(self.result.data, self.candidates[chosen])
        return pd.DataFrame([priors | {"changed": chosen > 0, "candidates": len(self.candidates)}])
