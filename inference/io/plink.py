"""Read PLINK's binary genotypes: bed and pgen."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.tables import existing, read_text
from neurolocus.inference.io.variants import (
    MOST_PACKED_CALLS,
    Genotypes,
    SnpChoice,
    assemble,
    optional_library,
    refuse_too_many,
)
from neurolocus.inference.packed import blank_bytes, worth_packing

_BY_SNP = b"\x6c\x1b\x01"  # how a bed file starts, unless it is of the long obsolete other order
_BIM = {0: "chromosome", 1: "snp", 3: "position", 4: "counted", 5: "other"}
_PVAR = {"#CHROM": "chromosome", "ID": "snp", "POS": "position", "ALT": "counted", "REF": "other"}


def _sample_ids(path: Path) -> list[str]:
    """IIDs of a .fam or .psam file; with the family's ID in front where they repeat."""
    rows = [line.split() for line in read_text(path).splitlines() if line.strip()]
    rows = [row for row in rows if not row[0].startswith("##")]
    header = rows.pop(0) if rows and rows[0][0].startswith("#") else ["#FID", "IID"]
    place = int(header[0] == "#FID")
    if not rows or any(len(row) <= place for row in rows):
        raise InputError(f"{path.name} must have a line per subject, with FID and IID.")
    ids = [row[place] for row in rows]
    return ids if len(set(ids)) == len(ids) or not place else [f"{r[0]}_{r[1]}" for r in rows]


def _variants(path: Path) -> pd.DataFrame:
    """A .bim or .pvar file."""
    with existing(path).open("rb") as lines:
        skip, first = next(((n, s) for n, s in enumerate(lines) if s[:2] != b"##"), (0, b""))
    named = first.startswith(b"#")
    columns: dict = _PVAR if named else _BIM
    try:
        table = pd.read_csv(
            path, sep=r"\s+", skiprows=skip, header=0 if named else None, usecols=list(columns),
            dtype={key: int if name == "position" else object for key, name in columns.items()},
            na_filter=False, quoting=csv.QUOTE_NONE,
        )  # fmt: skip
    except ValueError as error:
        raise InputError(f"{path.name} is not a PLINK variant list: {error}") from None
    return table.rename(columns=columns)


def _packed_rows(bed: Path, people: int, places: np.ndarray) -> np.ndarray | None:
    width = -(-people // 4)
    with bed.open("rb") as stream:
        if stream.read(len(_BY_SNP)) != _BY_SNP:
            return None
        refuse_too_many(people, len(places), bed, MOST_PACKED_CALLS)
        rows = blank_bytes(people, len(places))
        for row, place in zip(rows, places.tolist(), strict=True):
            stream.seek(len(_BY_SNP) + place * width)
            stream.readinto(row[:width].data)
    return rows


def read_bed(path: Path, choice: SnpChoice) -> Genotypes:
    from bed_reader import open_bed

    bed = existing(path.with_suffix(".bed"))
    ids, variants = _sample_ids(path.with_suffix(".fam")), _variants(path.with_suffix(".bim"))
    expected = 3 + -(-len(ids) // 4) * len(variants)
    if bed.stat().st_size != expected:
        raise InputError(
            f"{bed.name} has {bed.stat().st_size:,} bytes, but {len(ids):,} subjects and "
            f"{len(variants):,} SNPs need {expected:,}. It is cut short, or its .bim or .fam "
            "belongs to another file. Copy all three again."
        )
    places = choice.places(variants, path)
    if worth_packing(len(ids), len(places)):
        rows = _packed_rows(bed, len(ids), places)
        if rows is not None:
            return assemble(path, rows, ids, variants.iloc[places], choice)
    refuse_too_many(len(ids), len(places), path)
    try:
        with open_bed(bed, iid_count=len(ids), sid_count=len(variants)) as reader:
            dosages = reader.read(np.s_[:, places], dtype="float32")
    except ValueError as error:
        raise InputError(f"{bed.name} is not a PLINK bed file: {error}") from None
    return assemble(path, dosages, ids, variants.iloc[places], choice)


def read_pgen(path: Path, choice: SnpChoice) -> Genotypes:
    pgenlib = optional_library("pgenlib", "pgen", path)
    pgen = existing(path.with_suffix(".pgen"))
    ids, variants = _sample_ids(path.with_suffix(".psam")), _variants(path.with_suffix(".pvar"))
    places = choice.places(variants, path)
    refuse_too_many(len(ids), len(places), path)
    alleles = 2 + np.array([letters.count(",") for letters in variants["counted"]])
    offsets = np.concatenate([[0], np.cumsum(alleles)]).astype(np.uintp)
    several, places = places[alleles[places] > 2], places[alleles[places] == 2]
    dosages = np.empty((len(places), len(ids)), np.float32)
    try:
        with pgenlib.PgenReader(bytes(pgen), len(ids), len(variants), None, offsets) as reader:
            if len(places):
                reader.read_dosages_list(places.astype(np.uint32), dosages)
    except RuntimeError as error:
        raise InputError(
            f"{pgen.name} is cut short, or its .pvar or .psam belongs to another file ({error}). "
            "Copy all three again."
        ) from None
    dosages[dosages < 0] = np.nan
    genotypes = assemble(path, dosages.T, ids, variants.iloc[places], choice)
    if len(several):
        genotypes.notes.append(f"{pgen.name}: {len(several):,} multi-allelic variants left out.")
    return genotypes
