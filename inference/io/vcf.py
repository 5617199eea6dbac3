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
    optional_library,
    placed_name,
    refuse_too_many,
)

_CALLS = np.array([0, 1, 2, np.nan], np.float32)


def _records(reader: Any, path: Path, choice: SnpChoice) -> Iterator[Any]:
    """Use the index when only ranges are wanted. Otherwise stream, a record at a time."""
    indexed = any(Path(f"{path}{suffix}").exists() for suffix in (".tbi", ".csi"))
    if not (indexed and choice.ranges) or choice.names:
        yield from reader
        return
    seen = set()
    for contig in reader.seqnames:
        for chromosome, start, end in sorted(choice.ranges):
            if contig.upper().removeprefix("CHR") == chromosome:
                for record in reader(f"{contig}:{start}-{end}"):
                    if (key := (contig, record.POS, record.REF, *record.ALT)) not in seen:
                        seen.add(key)
                        yield record


def _dosages(record: Any) -> np.ndarray:
    if "DS" in record.FORMAT:
        return record.format("DS")[:, 0].copy()
    return _CALLS[record.gt_types]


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
            name = record.ID or placed_name(record.CHROM, record.POS, counted, record.REF)
            if not choice.wants(name, record.CHROM, record.POS):
                continue
            if len(record.ALT) > 1:
                several += 1
                continue
            refuse_too_many(len(ids), len(rows) + 1, path)
            columns.append(_dosages(record))
            rows.append((name, record.CHROM, record.POS, counted, record.REF))
    except InputError:
        raise
    except Exception as error:  # cyvcf2 raises plain Exception for a bad record
        place = f"after SNP '{rows[-1][0]}'" if rows else "at its start"
        raise InputError(f"{path.name} is damaged or cut short {place}: {error}") from None
    if not ids:
        raise InputError(f"{path.name} lists variants but no subjects.")
    variants = pd.DataFrame(rows, columns=["snp", "chromosome", "position", "counted", "other"])
    genotypes = assemble(path, np.array(columns).T, ids, variants, choice)
    if several:
        genotypes.notes.append(f"{path.name}: {several:,} multi-allelic variants left out.")
    return genotypes
