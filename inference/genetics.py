"""Statistics of a genotype matrix: subjects by SNPs, NaN for a missing call."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import gammaln

from neurolocus.inference.columns import Columns, LazyColumns, by_column
from neurolocus.inference.errors import InputError
from neurolocus.inference.packed import COPIES, Dosages, PackedCalls

LINKED_R2 = 0.5
LEAST_SCREENED_SUBJECTS = 1000
_WINDOW, _TILE = 1024, 64


def gaps_by_snp(dosages: Dosages) -> np.ndarray:
    if isinstance(dosages, PackedCalls):
        return len(dosages) - dosages.copies.sum(axis=0)
    return np.isnan(dosages).sum(axis=0)


def gaps_by_subject(dosages: Dosages, snps: np.ndarray | slice = slice(None)) -> np.ndarray:
    if isinstance(dosages, PackedCalls):
        return dosages.gaps_by_subject(snps)
    return np.isnan(dosages)[:, snps].sum(axis=1)


def allele_frequency(dosages: Dosages) -> np.ndarray:
    if isinstance(dosages, PackedCalls):
        total = np.arange(3.0) @ dosages.copies
    else:
        total = dosages.sum(axis=0, where=~np.isnan(dosages), dtype=float)
    return total / np.maximum(2 * (len(dosages) - gaps_by_snp(dosages)), 1)


def minor_carriers(dosages: Dosages) -> np.ndarray:
    if isinstance(dosages, PackedCalls):
        return dosages.copies[1] + np.minimum(dosages.copies[0], dosages.copies[2])
    return np.minimum((dosages > 0.5).sum(axis=0), (dosages < 1.5).sum(axis=0))


def hardy_weinberg(dosages: Dosages) -> np.ndarray:
    """Exact two-sided p-values (Wigginton et al. 2005), with 1 for fractional dosages."""
    if isinstance(dosages, PackedCalls):
        counts = dosages.copies
    else:
        counts = np.stack([(dosages == copies).sum(axis=0) for copies in range(3)])
    called = counts.sum(axis=0)
    rare = 2 * np.minimum(counts[0], counts[2]) + counts[1]
    hard = called == len(dosages) - gaps_by_snp(dosages)
    log_factorial = gammaln(np.arange(len(dosages) + 1) + 1.0)
    p_values = np.ones(dosages.shape[1])
    # SNPs with the same margins share one null distribution.
    margins = pd.Series(called * (2 * len(dosages) + 1) + rare).where(hard)
    for snps in margins.groupby(margins).indices.values():
        people, copies = called[snps[0]], rare[snps[0]]
        mixed = np.arange(copies % 2, copies + 1, 2)
        doubles = (copies - mixed) // 2
        log_chance = mixed * np.log(2) - log_factorial[mixed] - log_factorial[doubles]
        log_chance -= log_factorial[people - mixed - doubles]
        chance = np.exp(log_chance - log_chance.max())
        ordered = np.sort(chance)
        as_rare = np.searchsorted(ordered, chance[counts[1, snps] // 2] * (1 + 1e-9), "right")
        p_values[snps] = np.cumsum(ordered)[as_rare - 1] / chance.sum()
    return np.minimum(p_values, 1.0)


def centred(dosages: np.ndarray, frequency: np.ndarray) -> np.ndarray:
    """Dosages minus their mean, which is also what a missing call gets."""
    values = dosages - 2 * frequency
    values[np.isnan(values)] = 0.0
    return values


def _centred_calls(calls: PackedCalls, frequency: np.ndarray, snps: np.ndarray) -> np.ndarray:
    return calls.decoded(snps, centred(COPIES, frequency[snps, None]))


def centred_columns(dosages: Dosages | LazyColumns, frequency: np.ndarray) -> Columns:
    """`centred`, which for a large panel waits until columns are asked for."""
    if isinstance(dosages, PackedCalls):
        return LazyColumns(dosages.shape, partial(_centred_calls, dosages, frequency))
    return by_column(centred, dosages, frequency[None])


def _norms(rows: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))


def _unit_rows(z: Columns, start: int) -> np.ndarray:
    unit = z[:, start : start + _WINDOW].T.astype(np.float32, order="C")
    unit /= np.maximum(_norms(unit), 1e-12)[:, None]
    return unit


def _linked_pairs(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Positions (2 by pairs) of the linked among two sets of unit vectors."""
    people = rows.shape[1]
    some = people if people < LEAST_SCREENED_SUBJECTS else int(0.38 * people)
    r = rows[:, :some] @ columns[:, :some].T
    if some < people:
        # The other subjects add at most the product of their norms, which rules out most pairs.
        rows, columns = rows[:, some:], columns[:, some:]
        most = np.abs(r) + np.outer(_norms(rows), _norms(columns))
        for start in range(0, len(rows), _TILE):
            tile = slice(start, start + _TILE)
            near = np.flatnonzero(most[tile].max(axis=0) > LINKED_R2**0.5 - 1e-4)
            r[tile, near] += rows[tile] @ columns[near].T
    return np.array(np.divmod(np.flatnonzero(r * r >= LINKED_R2), len(columns)))


def linked_blocks(z: Columns) -> np.ndarray:
    """Number the blocks of SNPs (centred columns) that a chain of r^2 >= 0.5 joins.

    Beyond 2,048 SNPs, each is compared with at least the 1,024 either side of it in the file.
    """
    links, before = [np.empty((2, 0), int)], None
    for start in range(0, z.shape[1], _WINDOW):
        unit = _unit_rows(z, start)
        for other, offset in ((unit, start), (before, start - _WINDOW)):
            if other is not None:
                links.append(_linked_pairs(other, unit) + np.array([[offset], [start]]))
        before = unit
    left, right = np.hstack(links)
    root = np.arange(z.shape[1])
    while (root[left] != root[right]).any():
        lowest = np.minimum(root[left], root[right])
        np.minimum.at(root, left, lowest)
        np.minimum.at(root, right, lowest)
        root = root[root]
    return np.unique(root, return_inverse=True)[1]


def counts_other_allele(
    names: pd.Index, alleles: pd.DataFrame | None, wanted: pd.DataFrame | None
) -> np.ndarray:
    """Which SNPs count the allele that `wanted` does not, where both sides have letters."""
    flipped = np.zeros(len(names), bool)
    if alleles is None or wanted is None:
        return flipped
    other_strand = str.maketrans("ACGT", "TGCA")
    snps = names.intersection(alleles.index).intersection(wanted.index)
    ours, theirs = (table.loc[snps, ["counted", "other"]].to_numpy() for table in (alleles, wanted))
    differ = (ours != theirs).any(axis=1)
    for snp, have, want in zip(snps[differ], ours[differ], theirs[differ], strict=True):
        readings = [have, [letter.translate(other_strand) for letter in have]]
        for counted, other in readings:
            # An empty letter is one that the file never shows, so it agrees with any.
            same = all(
                not x or not y or x == y for x, y in zip((counted, other), want, strict=True)
            )
            swap = all(
                not x or not y or x == y for x, y in zip((other, counted), want, strict=True)
            )
            if same and swap and counted and want[0]:
                same = counted == want[0]
            if same or swap:
                flipped[names.get_loc(snp)] = not same
                break
        else:
            raise InputError(
                f"SNP '{snp}' has the alleles {'/'.join(have)} in the new genotypes but "
                f"{'/'.join(want)} in the model. Check the genome build, or leave that SNP out."
            )
    return flipped


def aligned(
    genotypes: pd.DataFrame, alleles: pd.DataFrame | None, wanted: pd.DataFrame | None
) -> pd.DataFrame:
    """Recount genotypes so that they count `wanted`'s alleles."""
    flipped, values = counts_other_allele(genotypes.columns, alleles, wanted), genotypes.to_numpy()
    return pd.DataFrame(np.where(flipped, 2 - values, values), genotypes.index, genotypes.columns)
