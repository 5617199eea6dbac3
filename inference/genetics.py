"""Statistics of a genotype matrix: subjects by SNPs, NaN for a missing call."""

import numpy as np
import pandas as pd
from scipy.special import gammaln

from neurolocus.inference.errors import InputError

LINKED_R2 = 0.5
_WINDOW = 1024


def allele_frequency(dosages: np.ndarray) -> np.ndarray:
    called = ~np.isnan(dosages)
    return dosages.sum(axis=0, where=called, dtype=float) / np.maximum(2 * called.sum(axis=0), 1)


def minor_carriers(dosages: np.ndarray) -> np.ndarray:
    return np.minimum((dosages > 0.5).sum(axis=0), (dosages < 1.5).sum(axis=0))


def hardy_weinberg(dosages: np.ndarray) -> np.ndarray:
    """Exact two-sided p-values (Wigginton et al. 2005), with 1 for fractional dosages."""
    counts = np.stack([(dosages == copies).sum(axis=0) for copies in range(3)])
    called = counts.sum(axis=0)
    rare = 2 * np.minimum(counts[0], counts[2]) + counts[1]
    hard = called == (~np.isnan(dosages)).sum(axis=0)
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


def linked_blocks(z: np.ndarray) -> np.ndarray:
    """Number the blocks of SNPs (centred columns) that a chain of r^2 >= 0.5 joins.

    Beyond 2,048 SNPs, each is compared with at least the 1,024 either side of it in the file.
    """
    unit = z.astype(np.float32)
    unit /= np.maximum(np.linalg.norm(unit, axis=0), 1e-12)
    starts = range(0, unit.shape[1], _WINDOW)
    links = [np.empty((0, 2), int)] + [
        start
        + np.argwhere(
            (unit[:, start : start + _WINDOW].T @ unit[:, start : start + 2 * _WINDOW]) ** 2
            >= LINKED_R2
        )
        for start in starts
    ]
    left, right = np.concatenate(links).T
    root = np.arange(unit.shape[1])
    while (root[left] != root[right]).any():
        lowest = np.minimum(root[left], root[right])
        np.minimum.at(root, left, lowest)
        np.minimum.at(root, right, lowest)
        root = root[root]
    return np.unique(root, return_inverse=True)[1]


def aligned(
    genotypes: pd.DataFrame, alleles: pd.DataFrame | None, wanted: pd.DataFrame | None
) -> pd.DataFrame:
    """Recount genotypes so that they count `wanted`'s alleles, where both sides have letters."""
    if alleles is None or wanted is None:
        return genotypes
    other_strand = str.maketrans("ACGT", "TGCA")
    snps = genotypes.columns.intersection(alleles.index).intersection(wanted.index)
    flipped = np.zeros(genotypes.shape[1], bool)
    pairs = (table.loc[snps, ["counted", "other"]].to_numpy() for table in (alleles, wanted))
    for snp, have, want in zip(snps, *pairs, strict=True):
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
                flipped[genotypes.columns.get_loc(snp)] = not same
                break
        else:
            raise InputError(
                f"SNP '{snp}' has the alleles {'/'.join(have)} in the new genotypes but "
                f"{'/'.join(want)} in the model. Check the genome build, or leave that SNP out."
            )
    values = genotypes.to_numpy()
    return pd.DataFrame(np.where(flipped, 2 - values, values), genotypes.index, genotypes.columns)
