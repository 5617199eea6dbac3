"""Performance with intervals, from held-out probabilities."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from neurolocus.inference.performance import at_shares, weighted_auc

RESAMPLES = 500
BINS = 8


def brier_losses(chances: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Half the squared distance from the truth, which for two groups is the usual (p - y)^2."""
    return ((chances - np.eye(chances.shape[-1])[codes]) ** 2).sum(axis=-1) / 2


class Scorer:
    """Scores models on one set of subjects, weighted to a population with these group shares.

    Intervals come from a Bayesian bootstrap of subjects, or of families. Row 0 of every array
    of weights is the study itself. All models meet the same resamples.
    """

    def __init__(self, codes: np.ndarray, unit_of: np.ndarray, shares: np.ndarray) -> None:
        self.codes, self.shares, groups = codes, shares, len(shares)
        rng = np.random.default_rng(0)
        draws = rng.exponential(size=(RESAMPLES, unit_of.max() + 1))[:, unit_of]
        self._counts = np.vstack([np.ones(len(codes)), draws])
        self._member = np.eye(groups)[codes]
        self._totals = self._counts @ self._member
        self.weights = self._counts * (shares / self._totals)[:, codes]
        # Half a hit and half a miss per group keep a perfect rate's interval from being a point.
        self._spare = np.pad(rng.gamma(0.5, size=(2, RESAMPLES, groups)), [(0, 0), (1, 0), (0, 0)])

    def _scores(self, evidence: np.ndarray) -> dict[str, np.ndarray]:
        chances, groups = at_shares(evidence, self.shares), len(self.shares)
        called = np.eye(groups)[chances.round(9).argmax(axis=1)]
        hits = self._counts @ (called * self._member) + self._spare[0]
        recall = hits / (self._totals + self._spare.sum(axis=0))
        scores = {"balanced_accuracy": recall.mean(axis=1)}
        if groups == 2:
            scores |= {"sensitivity": recall[:, 1], "specificity": recall[:, 0]}
        else:
            cleared = self.weights @ ((1 - called) * (1 - self._member)) / (1 - self.shares)
            scores |= {"sensitivity": recall.mean(axis=1), "specificity": cleared.mean(axis=1)}
        judged = [1] if groups == 2 else range(groups)
        areas = [self._auc(chances[:, k], k) for k in judged]
        brier = self.weights @ brier_losses(chances, self.codes)
        return {"auc": np.mean(areas, axis=0), **scores, "brier": brier}

    def _auc(self, scores: np.ndarray, group: int) -> np.ndarray:
        """The smaller side gets the spare hit and miss: a few patients can rank first by luck."""
        area = weighted_auc(scores, self.codes == group, self.weights)
        if np.ptp(scores.round(9)) == 0:
            return area
        members = self._totals[:, group]
        others = self._totals.sum(axis=1) - members
        side, (hit, miss) = min(members, others, key=lambda t: t[0]), self._spare[:, :, group]
        return (area * side + hit) / (side + hit + miss)

    def metrics(self, models: Sequence[str], evidence: np.ndarray) -> pd.DataFrame:
        """`evidence` is models by repeats by subjects by groups. Repeats are averaged."""
        rows = []
        for model, repeats in zip(models, evidence, strict=True):
            scores = [self._scores(repeat) for repeat in repeats]
            for metric in scores[0]:
                values = np.mean([score[metric] for score in scores], axis=0)
                lower, upper = np.quantile(values[1:], [0.025, 0.975])
                rows.append(
                    (model, metric, values[0], min(lower, values[0]), max(upper, values[0]))
                )
        return pd.DataFrame(rows, columns=["model", "metric", "value", "lower", "upper"])

    def calibration(self, levels: Sequence[object], evidence: np.ndarray) -> pd.DataFrame:
        """One model's stated probability against the observed share, in bins of equal size."""
        chances, rows = at_shares(evidence, self.shares).mean(axis=0), []
        for k in [1] if len(levels) == 2 else range(len(levels)):
            bins = int(np.clip(len(chances) // 15, 2, BINS))
            cuts = np.quantile(chances[:, k].round(9), np.arange(1, bins) / bins)
            bin_of = np.searchsorted(cuts, chances[:, k].round(9))
            for inside in (bin_of == number for number in np.unique(bin_of)):
                weights = self.weights[:, inside]
                total, member = weights.sum(axis=1), self.codes[inside] == k
                spare = self._spare[:, :, k] * total / inside.sum()
                observed = (weights @ member + spare[0]) / (total + spare.sum(axis=0))
                stated = weights[0] @ chances[inside, k] / total[0]
                lower, upper = np.quantile(observed[1:], [0.025, 0.975])
                ends = min(lower, observed[0]), max(upper, observed[0])
                rows.append((levels[k], stated, observed[0], *ends, int(inside.sum())))
        columns = ["group", "predicted", "observed", "lower", "upper", "subjects"]
        return pd.DataFrame(rows, columns=columns)
