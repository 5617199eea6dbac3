"""Compiled work on genotypes at two bits each, 32 to a word.

The codes are PLINK's: 0 for two copies, 1 for a missing call, 2 for one copy and 3 for none.
A mask has the lower bit set for each subject that counts.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from neurolocus.inference.compiling import helper, inlined, kernel

LOWER_BITS = 0x5555_5555_5555_5555


@intrinsic
def _ones(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, words: builder.ctpop(words[0])


@inlined
def _split(word: int, mask: int) -> tuple[int, int, int]:
    """Masks of those with a copy or more, with two copies, and with no call."""
    some = ~word & mask
    return some, some & ~(word >> 1), word & ~(word >> 1) & mask


@inlined
def _code(words: np.ndarray, slot: int) -> int:
    # Unsigned indices spare numba the check for negative ones.
    return (words[np.uint64(slot >> 5)] >> (2 * (slot & 31))) & 3


@helper
def filled_product(
    first: np.ndarray, second: np.ndarray, mask: np.ndarray, first_fill: float, second_fill: float
) -> float:
    """The dot product of two SNPs' counts, with each one's missing calls filled in."""
    called = by_first_fill = by_second_fill = neither = 0
    for i in range(len(mask)):
        some, two, gap = _split(first[i], mask[i])
        other_some, other_two, other_gap = _split(second[i], mask[i])
        # A count is the number of ones in a subject's two bits, and times 3 copies a mask to both.
        count, other_count = some | two << 1, other_some | other_two << 1
        called += _ones(count & 3 * other_some) + _ones(count & 3 * other_two)
        by_first_fill += _ones(other_count & 3 * gap)
        by_second_fill += _ones(count & 3 * other_gap)
        neither += _ones(gap & other_gap)
    with_gaps = first_fill * (by_first_fill + second_fill * neither) + second_fill * by_second_fill
    return called + with_gaps


@kernel
def count_copies(words: np.ndarray, snps: np.ndarray, mask: np.ndarray, out: np.ndarray) -> None:
    """Fill `out` (3 by SNPs) with how many subjects have no, one and two copies."""
    for column in range(len(snps)):
        calls, none, one, two = words[snps[column]], 0, 0, 0
        for i in range(len(mask)):
            some, both, _ = _split(calls[i], mask[i])
            none += _ones(calls[i] & (calls[i] >> 1) & mask[i])
            one += _ones(some ^ both)
            two += _ones(both)
        out[0, column], out[1, column], out[2, column] = none, one, two


@kernel
def count_gaps(words: np.ndarray, snps: np.ndarray, out: np.ndarray) -> None:
    """Add each slot's missing calls to `out`."""
    for snp in snps:
        for i in range(words.shape[1]):
            gaps = _split(words[snp, i], LOWER_BITS)[2]
            while gaps:
                out[32 * i + _ones((gaps & -gaps) - 1) // 2] += 1
                gaps &= gaps - 1


@kernel
def decode(
    words: np.ndarray, snps: np.ndarray, slots: np.ndarray, values: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` (SNPs by subjects) from `values` (SNPs by code)."""
    for column in range(len(snps)):
        calls, value, row = words[snps[column]], values[column], out[column]
        for i in range(len(slots)):
            row[i] = value[np.uint64(_code(calls, slots[i]))]


@kernel
def gather(words: np.ndarray, snps: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    """Fill the words of `out` from these slots, 32 for each."""
    for column in range(len(snps)):
        calls = words[snps[column]]
        for i in range(out.shape[1]):
            word = 0
            for place in range(32):
                word |= _code(calls, slots[32 * i + place]) << 2 * place
            out[column, i] = word
