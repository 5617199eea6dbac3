"""The between-subject variances by EM, finished by Fisher scoring: the REML estimates."""

import numpy as np

from neurolocus.inference.compiling import helper, kernel

_EM_STEPS, _MOST_STEPS, _TOLERANCE = 3, 500, 1e-8


@helper
def _invert(matrix: np.ndarray) -> None:
    for k in range(len(matrix)):
        pivot, matrix[k, k] = 1 / matrix[k, k], 1.0
        for column in range(len(matrix)):
            matrix[k, column] *= pivot
        for row in range(len(matrix)):
            if row != k:
                factor, matrix[row, k] = matrix[row, k], 0.0
                for column in range(len(matrix)):
                    matrix[row, column] -= factor * matrix[k, column]


@helper
def _score(
    y: np.ndarray, w: np.ndarray, design: np.ndarray, group: np.ndarray, work: np.ndarray,
    totals: np.ndarray,
) -> None:  # fmt: skip
    """Per group: twice the score and the information, the subjects, and their freedom."""
    subjects, p = design.shape
    inverse, weighted = work[:p], work[p]
    for a in range(p):
        for b in range(a + 1):
            total = 0.0
            for i in range(subjects):
                total += w[i] * design[i, a] * design[i, b]
            inverse[a, b] = inverse[b, a] = total
        total = 0.0
        for i in range(subjects):
            total += w[i] * design[i, a] * y[i]
        weighted[a] = total
    _invert(inverse)
    totals[:] = 0.0
    for i in range(subjects):
        residual, leverage = y[i], 0.0
        for a in range(p):
            pull = 0.0
            for b in range(p):
                pull += inverse[a, b] * design[i, b]
            residual -= pull * weighted[a]
            leverage += w[i] * pull * design[i, a]
        k, free = group[i], (1 - leverage) * (w[i] > 0)
        totals[0, k] += (w[i] * residual) ** 2 - w[i] * free
        totals[1, k] += w[i] * w[i] * free
        totals[2, k] += w[i] > 0
        totals[3, k] += free


@kernel
def restricted_maximum(
    y: np.ndarray, v: np.ndarray, design: np.ndarray, group: np.ndarray, tau2: np.ndarray,
    df: np.ndarray, w: np.ndarray, work: np.ndarray, totals: np.ndarray, pace: np.ndarray,
) -> None:  # fmt: skip
    """Improve `tau2` in place, and give the effect's `df`. Here voxels are the first axis."""
    for voxel in range(len(y)):
        between = tau2[voxel]
        pace[:] = 1.0
        for step in range(_MOST_STEPS):
            for i in range(len(w)):
                w[i] = 1 / (v[voxel, i] + between[group[i]])
            _score(y[voxel], w, design, group, work, totals)
            moved = 0.0
            for k in range(len(between)):
                score, before = totals[0, k], between[k]
                if step < _EM_STEPS:
                    between[k] += before * before * score / totals[2, k]
                else:
                    # Scoring can swing about the maximum or creep up to it.
                    pace[0, k] *= 0.5 if score * pace[1, k] < 0 else 1.1
                    between[k] = max(before + pace[0, k] * score / totals[1, k], 0.0)
                pace[1, k] = score
                moved = max(moved, abs(between[k] - before) / (before + 1))
            if step >= _EM_STEPS and not moved > _TOLERANCE:
                break
        # Satterthwaite's blend of two groups' freedom gave ten times too many p under 0.00002.
        df[voxel] = min(totals[3, 0], totals[3, len(between) - 1])
