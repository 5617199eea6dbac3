"""Read VCF and BCF genotypes: dosages (DS) where a record has them, else calls (GT)."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.tables import existing
from neurolocus.inference.io.variants import (
    Genotypes,
    SnpChoice,
    assemble,
    chromosome_key,
    optional_library,
    placed_name,
    refuse_too_many,
)

_CALLS = np.array([0, 1, 2, np.nan], np.float32)
_UNKNOWN = 3


def _records(reader: Any, path: Path, choice: SnpChoice) -> Iterator[Any]:
    """Use the index when only ranges are wanted. Otherwise stream, a record at a time."""
    indexed = any(Path(f"{path}{suffix}").exists() for suffix in (".tbi", ".csi"))
    if not (indexed and choice.ranges) or choice.names:
        yield from reader
        return
    seen = set()
    for contig in reader.seqnames:
        for chromosome, start, end in sorted(choice.ranges):
            if chromosome_key(contig) == chromosome:
                for record in reader(f"{contig}:{start}-{end}"):
                    if (key := (contig, record.POS, record.REF, *record.ALT)) not in seen:
                        seen.add(key)
                        yield record


def _name(record: Any, counted: str, choice: SnpChoice) -> str:
    """Of a record's IDs, the one asked for, else the first; with none, its place."""
    if not record.ID:
        return placed_name(record.CHROM, record.POS, counted, record.REF)
    names = record.ID.split(";")
    return next((name for name in (record.ID, *names) if name in choice.names), names[0])


def _dosages(record: Any, path: Path) -> np.ndarray:
    if not {"GT", "DS"}.intersection(record.FORMAT):
        raise InputError(
            f"{path.name}: the record at {record.CHROM}:{record.POS} has neither calls (GT) nor "
            "dosages (DS). Export it again with one of them."
        )
    if "DS" not in record.FORMAT:
        return _CALLS[record.gt_types]
    dosages = record.format("DS").reshape(-1).astype(np.float32)
    if "GT" not in record.FORMAT:
        return dosages
    # A haploid call counts as 0 or 2, so a haploid dosage from 0 to 1 gets the same scale.
    haploid = (record.genotype.array()[:, :-1] > -2).sum(axis=1) == 1
    haploid &= record.gt_types != _UNKNOWN
    if not (dosages[haploid] > 1).any():
        dosages[haploid] *= 2
    # A writer may leave out a dosage that equals the call.
    return np.where(np.isnan(dosages), _CALLS[record.gt_types], dosages)


def read_vcf(path: Path, choice: SnpChoice) -> Genotypes:
    cyvcf2 = optional_library("cyvcf2", "vcf", path)
    # An absolute path, so that htslib cannot take the name for a URL.
    path = existing(path).resolve()
    rows: list[tuple] = []
    columns, several = [], 0
    try:
        reader = cyvcf2.VCF(str(path), gts012=True, strict_gt=True)
        ids = list(reader.samples)
        for record in _records(reader, path, choice) if ids else ():
            counted = record.ALT[0] if record.ALT else ""
            name = _name(record, counted, choice)
            if not choice.wants(name, record.CHROM, record.POS):
                continue
            if len(record.ALT) > 1:
                several += 1
                continue
            refuse_too_many(len(ids), len(rows) + 1, path)
            columns.append(_dosages(record, path))
            rows.append((name, record.CHROM, record.POS, counted, record.REF))
    except InputError:
        raise
    except Exception as error:  # cyvcf2 raises plain Exception for a bad record
        place = f"after SNP '{rows[-1][0]}'" if rows else "at its start"
        raise InputError(
            f"{path.name} is damaged or cut short {place} ({error}). Copy it again, with its "
            "index if it has one."
        ) from None
    if not ids:
        raise InputError(f"{path.name} lists variants but no subjects.")
    if several and not rows:
        raise InputError(
            f"{path.name}: every variant chosen has more than two alleles. Split them first "
            "(bcftools norm -m -)."
        )
    variants = pd.DataFrame(rows, columns=["snp", "chromosome", "position", "counted", "other"])
    genotypes = assemble(path, np.array(columns).T, ids, variants, choice)
    if several:
        genotypes.notes.append(f"{path.name}: {several:,} multi-allelic variants left out.")
    return genotypes
