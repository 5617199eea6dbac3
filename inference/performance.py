"""How well class probabilities match the truth."""

from dataclasses import dataclass

import numpy as np


def group_shares(sizes: np.ndarray, prevalence: float | None) -> np.ndarray:
    """The study's own shares, or with the last group's set to `prevalence`."""
    if prevalence is None:
        return sizes / sizes.sum()
    return np.append(sizes[:-1] / sizes[:-1].sum() * (1 - prevalence), prevalence)


def at_shares(chances: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Multiply each group's prior by its factor, by Bayes' rule."""
    weighted = chances * factors
    return weighted / weighted.sum(axis=-1, keepdims=True)


def roc_curves(scores: np.ndarray, member: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    """False and true positive rates at each distinct score, for each row of `weights`."""
    rounded = -scores.round(9)
    order = np.argsort(rounded)
    ends = np.append(np.flatnonzero(np.diff(rounded[order])), len(order) - 1)
    totals = [np.cumsum((weights * side)[:, order], axis=1)[:, ends] for side in (~member, member)]
    return [np.pad(t / np.maximum(t[:, -1:], 1e-300), [(0, 0), (1, 0)]) for t in totals]


def weighted_auc(scores: np.ndarray, member: np.ndarray, weights: np.ndarray) -> np.ndarray:
    false, true = roc_curves(scores, member, weights)
    return np.asarray(np.trapezoid(true, false, axis=1))


@dataclass(frozen=True)
class Classification:
    """Held-out subjects' groups and probabilities."""

    codes: np.ndarray
    chances: np.ndarray  # subjects by groups
    majority: int  # the largest group

    @property
    def confusion(self) -> np.ndarray:
        """True group by predicted group."""
        groups = self.chances.shape[1]
        cells = self.codes * groups + self.chances.round(9).argmax(axis=1)
        return np.bincount(cells, minlength=groups**2).reshape(groups, groups)

    @property
    def right(self) -> int:
        return int(np.trace(self.confusion))

    @property
    def majority_right(self) -> int:
        return int(np.sum(self.codes == self.majority))

    def roc(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates for one group against the rest."""
        false, true = roc_curves(*self._one_against_rest(group))
        return false[0], true[0]

    def auc(self, group: int) -> float:
        return float(weighted_auc(*self._one_against_rest(group))[0])

    @property
    def mean_auc(self) -> float:
        return float(np.mean([self.auc(group) for group in range(self.chances.shape[1])]))

    def _one_against_rest(self, group: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.chances[:, group], self.codes == group, np.ones((1, len(self.codes)))
