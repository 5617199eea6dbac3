"""What every genotype reader shares: the SNP list, the choice of SNPs and the result."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.io.tables import WORKBOOKS, column_key, read_table, read_text
from neurolocus.inference.packed import GenotypeTable, PackedCalls

MOST_CALLS = 300_000_000
MOST_PACKED_CALLS = 16_000_000_000  # 4 GB
_SNP_COLUMNS = ("snp", "snps", "rsid", "snpid", "id")
_RANGE = re.compile(r"(?:chr)?(\w+):(\d+)-(\d+)", re.IGNORECASE)
_PLACED = re.compile(r"(?:chr)?(\w+):(\d+):[A-Z]*:[A-Z]+", re.IGNORECASE)


class Genotypes(NamedTuple):
    dosages: GenotypeTable  # subjects by SNPs
    alleles: pd.DataFrame | None  # SNPs by counted, other
    notes: list[str]


def optional_library(module: str, extra: str, path: Path) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{path.name}: reading this format needs {module}. Install it with "
            f'`pip install {module}`, or `pip install ".[{extra}]"` in the NeuroLocus folder.'
        ) from None


def chromosome_key(name: object) -> str:
    """One name for chr1 and 1, and for X and PLINK's 23."""
    bare = str(name).upper().removeprefix("CHR")
    return {"23": "X", "24": "Y", "25": "XY", "26": "MT", "M": "MT"}.get(bare, bare)


def _listed(path: Path) -> list[str]:
    """The words of a plain list, or a table's column of SNPs."""
    if path.suffix.lower() not in WORKBOOKS:
        words = re.findall(r"[^\s,;\"]+", re.sub(r"#.*", "", read_text(path)))
        if not any(column_key(word) in _SNP_COLUMNS for word in words[:50]):
            return words
    table = read_table(path, _SNP_COLUMNS)
    column = next((name for name in _SNP_COLUMNS if table.find(name) is not None), "snp")
    return list(filter(None, table.cells[:, table.require(column)]))


@dataclass(frozen=True)
class SnpChoice:
    """SNP names and genomic ranges. With neither, every SNP."""

    names: frozenset[str] = frozenset()
    ranges: tuple[tuple[str, int, int], ...] = ()

    @classmethod
    def parse(cls, items: Sequence[str]) -> "SnpChoice":
        words: list[str] = []
        for item in items:
            if item.lower().endswith((".txt", ".csv", ".tsv", *WORKBOOKS)) or Path(item).is_file():
                if not (listed := _listed(Path(item))):
                    raise InputError(f"{item} lists no SNPs.")
                words += listed
            else:
                words.append(item)
        found = [_RANGE.fullmatch(word) for word in words]
        ranges = tuple((chromosome_key(m[1]), int(m[2]), int(m[3])) for m in found if m)
        # The names that `placed_name` makes are in no file, so they are found by position.
        placed = filter(None, map(_PLACED.fullmatch, words))
        ranges += tuple((chromosome_key(m[1]), int(m[2]), int(m[2])) for m in placed)
        return cls(frozenset(w for w, m in zip(words, found, strict=True) if not m), ranges)

    def __bool__(self) -> bool:
        return bool(self.names or self.ranges)

    def wants(self, name: str, chromosome: str, position: int) -> bool:
        if not self or name in self.names:
            return True
        where = chromosome_key(chromosome)
        return any(where == c and start <= position <= end for c, start, end in self.ranges)

    def places(self, variants: pd.DataFrame, path: Path) -> np.ndarray:
        """Rows of `variants` (snp, and chromosome and position if known) to read."""
        if not self:
            return np.arange(len(variants))
        wanted = variants["snp"].isin(self.names).to_numpy(copy=True)
        if "position" not in variants:
            if any(start < end for _, start, end in self.ranges):
                raise InputError(f"{path.name} has no positions, so choose its SNPs by name.")
            return np.flatnonzero(wanted)
        for chromosome, start, end in self.ranges:
            near = np.flatnonzero(variants["position"].between(start, end))
            where = variants["chromosome"].iloc[near].map(chromosome_key)
            wanted[near[(where == chromosome).to_numpy()]] = True
        return np.flatnonzero(wanted)


def refuse_too_many(people: int, snps: int, path: Path, most: int = MOST_CALLS) -> None:
    if people * snps > most:
        raise InputError(
            f"{path.name}: {people:,} subjects by {snps:,} SNPs is over the limit of "
            f"{most:,} genotypes. Choose SNPs with --snps."
        )


def placed_name(chromosome: object, position: object, first: str, second: str) -> str:
    """A name for a variant that has none, the same whichever allele is counted."""
    return ":".join([chromosome_key(chromosome), str(position), *sorted([first, second])])


def assemble(
    path: Path, dosages: np.ndarray, ids: Sequence[str], variants: pd.DataFrame, choice: SnpChoice
) -> Genotypes:
    """`variants` has a row per SNP: snp, and counted and other if known.

    `dosages` is subjects by SNPs, or as bytes what `PackedCalls.from_bytes` takes.
    """
    if variants.empty:
        wanted = listing([*sorted(choice.names), *(f"{c}:{s}-{e}" for c, s, e in choice.ranges)])
        raise InputError(
            f"{path.name} has none of the SNPs asked for ({wanted}). Check --snps."
            if choice
            else f"{path.name} holds no SNPs."
        )
    names = variants["snp"].to_numpy(object, copy=True)
    if "position" in variants:
        for place in np.flatnonzero((names == ".") | variants["snp"].duplicated(keep=False)):
            row = variants.iloc[place]
            names[place] = placed_name(row.chromosome, row.position, row.counted, row.other)
    alleles = None
    if "counted" in variants:
        letters = variants[["counted", "other"]].map(str.upper).replace(["0", "."], "")
        if "chromosome" in variants:
            letters["chromosome"] = variants["chromosome"].astype(str)
        alleles = letters.set_axis(names)
    index = pd.Index(list(ids), dtype=object)
    table = (
        PackedCalls.from_bytes(dosages, index, pd.Index(names))
        if dosages.dtype == np.uint8
        else pd.DataFrame(dosages, index, names, np.float32)
    )
    absent = sorted(choice.names.difference(names, variants["snp"]))
    notes = [f"Not in {path.name}: the SNP {listing(absent)}."] if absent else []
    return Genotypes(table, alleles, notes)
