"""How well class probabilities match the truth."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Classification:
    """Held-out subjects' groups and probabilities."""

    codes: np.ndarray
    chances: np.ndarray  # subjects by groups
    majority: int  # the largest group in training

    @property
    def confusion(self) -> np.ndarray:
        """True group by predicted group."""
        groups = self.chances.shape[1]
        cells = self.codes * groups + self.chances.argmax(axis=1)
        return np.bincount(cells, minlength=groups**2).reshape(groups, groups)

    @property
    def right(self) -> int:
        return int(np.trace(self.confusion))

    @property
    def majority_right(self) -> int:
        return int(np.sum(self.codes == self.majority))

    def roc(self, group: int) -> tuple[np.ndarray, np.ndarray]:
        """False and true positive rates for one group against the rest."""
        rank = np.unique(-self.chances[:, group].round(12), return_inverse=True)[1]
        member = self.codes == group
        false, true = (np.append(0, np.cumsum(np.bincount(rank, m))) for m in (~member, member))
        return false / max(false[-1], 1), true / max(true[-1], 1)

    def auc(self, group: int) -> float:
        false, true = self.roc(group)
        return float(np.trapezoid(true, false))
