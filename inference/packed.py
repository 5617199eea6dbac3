"""A large panel of hard calls at two bits each, which stands in for a table of genotypes."""

from dataclasses import dataclass, replace
from functools import cached_property
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from neurolocus.inference.columns import column_chunks, positions

LEAST_PACKED_CALLS = 8_000_000
COPIES = np.array([2, np.nan, 1, 0])  # by code
_ALL_MISSING = 0x55


def _bits() -> ModuleType:
    from neurolocus.inference import bits  # numba is slow to import, and most studies are small

    return bits


def worth_packing(people: int, snps: int) -> bool:
    return people * snps >= LEAST_PACKED_CALLS


def blank_bytes(people: int, snps: int) -> np.ndarray:
    """Room for each SNP's bytes of a bed file, in whole words with a slot or more to spare."""
    return np.full((snps, 8 * (people // 32 + 1)), _ALL_MISSING, np.uint8)


@dataclass(frozen=True, eq=False)
class PackedCalls:
    """Subjects by SNPs. Subsets share `words`, whose last slot is always a missing call.

    As of a DataFrame, `take` and `set_axis` give another table, and `calls[name]` a column.
    As of an array, `calls[rows]` gives those subjects and `calls[:, columns]` their values.
    """

    words: np.ndarray
    slots: np.ndarray  # each subject's place in a row of `words`
    snps: np.ndarray  # each SNP's row of `words`
    index: pd.Index
    columns: pd.Index

    @classmethod
    def from_bytes(cls, filled: np.ndarray, index: pd.Index, columns: pd.Index) -> "PackedCalls":
        """Takes over `blank_bytes` that were filled in."""
        people = len(index)
        # A bed file pads with zeros, which would read as two copies.
        kept = (1 << 2 * (people % 4)) - 1
        filled[:, people // 4] = filled[:, people // 4] & kept | _ALL_MISSING & ~kept
        return cls(filled.view("<i8"), np.arange(people), np.arange(len(columns)), index, columns)

    @classmethod
    def from_table(cls, table: pd.DataFrame) -> "PackedCalls | None":
        """None if any dosage is fractional."""
        values, packed = table.to_numpy(), blank_bytes(*table.shape)
        for part in column_chunks(*values.shape):
            counts = values[:, part].T
            none, one = counts == 0, counts == 1
            gaps = np.isnan(counts)
            if not (none | one | gaps | (counts == 2)).all():
                return None
            bits = np.stack([none | gaps, none | one], axis=2).reshape(len(counts), -1)
            packed[part, : -(-len(values) // 4)] = np.packbits(bits, axis=1, bitorder="little")
        return cls.from_bytes(packed, table.index, table.columns)

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.slots), len(self.snps)

    @property
    def empty(self) -> bool:
        return 0 in self.shape

    def __len__(self) -> int:
        return len(self.slots)

    def __contains__(self, name: object) -> bool:
        return name in self.columns

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str):
            return pd.Series(self[:, self.columns.get_loc(key)], self.index, name=key)
        if not isinstance(key, tuple):
            return self.take(positions(key, len(self)))
        wanted = positions(key[1], len(self.snps))
        values = self.decoded(np.atleast_1d(wanted), COPIES.astype(np.float32))[key[0]]
        return values if np.ndim(wanted) else values[:, 0]

    def to_numpy(self, copy: bool = True) -> np.ndarray:
        return self[:, :]

    def set_axis(self, index: pd.Index) -> "PackedCalls":
        return replace(self, index=index)

    def take(self, places: np.ndarray, axis: int = 0) -> "PackedCalls":
        if axis == 1:
            return replace(self, snps=self.snps[places], columns=self.columns[places])
        return self._of(self.slots[places], self.index[places])

    def joined(self, rows: np.ndarray, index: pd.Index) -> "PackedCalls":
        """These rows under new names, with no calls where the row is -1."""
        return self._of(np.where(rows < 0, self._spare, self.slots[rows]), index)

    def compact(self) -> "PackedCalls":
        """In words of its own, which hold nobody else's calls."""
        words = blank_bytes(*self.shape).view("<i8")
        slots = np.full(32 * words.shape[1], self._spare)
        slots[: len(self)] = self.slots
        _bits().gather(self.words, self.snps, slots, words)
        return PackedCalls.from_bytes(words.view(np.uint8), self.index, self.columns)

    def mask(self, rows: np.ndarray | slice) -> np.ndarray:
        bits = np.zeros((self._spare + 1, 2), bool)
        bits[self.slots[rows], 0] = True
        return np.packbits(bits, bitorder="little").view("<i8")

    @cached_property
    def copies(self) -> np.ndarray:
        """3 by SNPs: how many subjects have no, one and two copies."""
        counts = np.empty((3, len(self.snps)), np.int64)
        _bits().count_copies(self.words, self.snps, self.mask(slice(None)), counts)
        return counts

    def gaps_by_subject(self, columns: np.ndarray | slice) -> np.ndarray:
        gaps = np.zeros(self._spare + 1, np.int64)
        _bits().count_gaps(self.words, self.snps[columns], gaps)
        return gaps[self.slots]

    def decoded(self, columns: np.ndarray | slice, values: np.ndarray) -> np.ndarray:
        """Subjects by these SNPs, given the value of each code, or of each for each SNP."""
        snps = np.ascontiguousarray(self.snps[columns])
        out = np.empty((len(snps), len(self)), values.dtype)
        table = np.broadcast_to(values, (len(snps), 4)).copy()
        _bits().decode(self.words, snps, self.slots, table, out)
        return out.T

    @property
    def _spare(self) -> int:
        return 32 * self.words.shape[1] - 1

    def _of(self, slots: np.ndarray, index: pd.Index) -> "PackedCalls":
        part = replace(self, slots=slots, index=index)
        # A mask cannot count a subject twice, and one of few subjects would waste most of a word.
        repeats = np.bincount(slots[slots != self._spare]).max(initial=0) > 1
        return part.compact() if repeats or 8 * len(slots) < self._spare else part


GenotypeTable: TypeAlias = pd.DataFrame | PackedCalls
Dosages = np.ndarray | PackedCalls


def dosages_of(table: GenotypeTable) -> Dosages:
    """What the statistics in `genetics` take."""
    return table if isinstance(table, PackedCalls) else table.to_numpy()
