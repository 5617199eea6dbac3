"""Which voxels pass the effect, probability and false discovery thresholds."""

from typing import NamedTuple

import numpy as np

from neurolocus.inference.selection import q_values


class Evidence(NamedTuple):
    """For an effect beyond gamma, on the side that was tested or, of both, the likelier."""

    sign: np.ndarray
    doubt: np.ndarray  # the probability that it is not so
    q: np.ndarray

    @classmethod
    def of(cls, not_above: np.ndarray, not_below: np.ndarray, direction: str) -> "Evidence":
        both = direction == "both"
        positive = (
            not_above <= not_below if both else np.full(len(not_above), direction == "positive")
        )
        doubt = np.where(positive, not_above, not_below)
        return cls(
            np.where(positive, 1, -1).astype(np.int8),
            doubt,
            q_values(np.minimum(doubt * (1 + both), 1)),
        )

    def calls(self, probability: float, fdr: float) -> np.ndarray:
        """1 or -1 where called, else 0."""
        return self.sign * ((self.doubt <= 1 - probability) & (self.q <= fdr))
