"""Matrices that are too wide to hold, and work on them a few columns at a time."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

CHUNK_CELLS = 1 << 22


def column_chunks(rows: int, columns: int, cells: int = CHUNK_CELLS) -> Iterator[slice]:
    step = max(1, cells // max(rows, 1))
    return (slice(start, min(start + step, columns)) for start in range(0, columns, step))


def positions(key: Any, count: int) -> Any:
    """A slice or a mask as positions. One position, or several, stay as they are."""
    return np.arange(count)[key] if np.asarray(key).dtype.kind in "Ob" else key


@dataclass(frozen=True)
class LazyColumns:
    """Stands for a matrix, of which `matrix[:, columns]` computes the part asked for."""

    shape: tuple[int, int]
    compute: Callable[[np.ndarray], np.ndarray]

    def __getitem__(self, key: tuple[slice, Any]) -> np.ndarray:
        rows, wanted = key[0], positions(key[1], self.shape[1])
        values = self.compute(np.atleast_1d(wanted))[rows]
        return values if np.ndim(wanted) else values[:, 0]


Columns = np.ndarray | LazyColumns


def _applied(
    work: Callable[..., np.ndarray], matrices: tuple[Columns, ...], columns: np.ndarray
) -> np.ndarray:
    return work(*(matrix[:, columns] for matrix in matrices))


def by_column(work: Callable[..., np.ndarray], *matrices: Columns) -> Columns:
    """Apply work that treats each column alone: now, or when the columns are asked for."""
    if all(isinstance(matrix, np.ndarray) for matrix in matrices):
        return work(*matrices)
    return LazyColumns(matrices[0].shape, partial(_applied, work, matrices))


def any_in_row(matrix: Columns) -> np.ndarray:
    found = np.zeros(matrix.shape[0], bool)
    for part in column_chunks(*matrix.shape):
        found |= matrix[:, part].any(axis=1)
        if found.all():
            break
    return found
