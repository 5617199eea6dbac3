"""Read genotypes of any format; the text tables are read here."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.io.cells import holds_numbers, is_missing, numbers
from neurolocus.inference.io.plink import read_bed, read_pgen
from neurolocus.inference.io.tables import (
    FAM_COLUMNS,
    Table,
    about_the_subject,
    column_key,
    read_table,
)
from neurolocus.inference.io.variants import Genotypes, SnpChoice, assemble
from neurolocus.inference.io.vcf import read_vcf

_PEDIGREE = tuple(map(column_key, FAM_COLUMNS))
_OTHER_FORMATS = (".ped", ".map", ".tped", ".tfam", ".bgen", ".gen", ".gen.gz")
_RAW_NAME = re.compile(r"(.+)_([^_(]+)(?:\(/(.+)\))?")
_PAIR = re.compile(r"([ACGTID])\s*[/|: ]?\s*([ACGTID])")
_NO_CALL = re.compile(r"[0N.\-?]\s*[/|: ]?\s*[0N.\-?]")


def _counts(table: Table, places: Sequence[int]) -> np.ndarray:
    values = numbers(table, places)
    if (values == -1).any() and not (values > 1).any():
        raise InputError(
            f"{table.name} has -1 but no 2, so -1 could be a genotype or a missing call. Count "
            "alleles as 0, 1 and 2, and leave a missing call empty."
        )
    values[np.isin(values, (-9, -1))] = np.nan
    if (wrong := (values < 0) | (values > 2)).any():
        row, column = np.argwhere(wrong)[0]
        raise InputError(
            f"{table.where(row, places[column])}: {values[row, column]:g} is not an allele count "
            "from 0 to 2. Leave a missing call empty, and remove columns that are not SNPs."
        )
    return values


def _letters(table: Table, place: int) -> tuple[np.ndarray, str, str]:
    """Counts of the rarer letter, that letter, and the other."""
    codes, texts = pd.factorize(table.cells[:, place])
    pairs = []
    for code, text in enumerate(texts):
        pair = _PAIR.fullmatch(text.upper())
        if not (pair or is_missing(text) or _NO_CALL.fullmatch(text.upper())):
            raise InputError(
                f"{table.where(int(np.argmax(codes == code)), place)}: '{text}' is not a genotype "
                "such as AG, or a count from 0 to 2. Correct it, leave a missing call empty, and "
                "remove columns that are not SNPs."
            )
        pairs.append(pair[1] + pair[2] if pair else "")
    seen = "".join(pair * times for pair, times in zip(pairs, np.bincount(codes), strict=True))
    letters = sorted(set(seen), key=lambda letter: (seen.count(letter), letter))
    if len(letters) > 2:
        raise InputError(
            f"{table.name}, column '{table.header[place]}': the letters {', '.join(letters)} are "
            "more than two alleles. Look for a typing error or mixed strands."
        )
    counted, other = [*letters, "", ""][:2]
    return (
        np.array([pair.count(counted) if pair else np.nan for pair in pairs])[codes],
        counted,
        other,
    )


def _read_table(path: Path, choice: SnpChoice, id_column: str | None) -> Genotypes:
    table = read_table(path, [id_column])
    id_place, keys = table.id_place(id_column), [column_key(name) for name in table.header]
    raw = tuple(keys[:4]) == _PEDIGREE[:4] or tuple(keys[:3]) == _PEDIGREE[1:4]
    # PLINK appends the counted allele, and its columns are often pasted into other tables.
    pasted = any(re.fullmatch(r"rs\d+_[ACGT]", name) for name in table.header)
    rows, skipped = [], []
    for place, name in enumerate(table.header):
        if place == id_place or not name or keys[place] in _PEDIGREE or name.endswith("_HET"):
            continue
        parts = _RAW_NAME.fullmatch(name)
        if about_the_subject(name):
            skipped.append(name)
        elif parts and (raw or (pasted and re.fullmatch("[ACGT]+", parts[2]))):
            rows.append((place, parts[1], parts[2], parts[3] or ""))
        else:
            rows.append((place, name, "", ""))
    variants = pd.DataFrame(rows, columns=["place", "snp", "counted", "other"], dtype=object)
    variants = variants.iloc[choice.places(variants, path)].reset_index(drop=True)
    places = variants["place"].to_numpy(int)
    numeric = np.array([holds_numbers(table, place) for place in places], bool)
    # 00 is a missing pair of letters, not a count.
    numeric &= ~(table.cells[:, places] == "00").any(axis=0)
    dosages = np.empty((len(table.cells), len(places)), np.float32)
    dosages[:, numeric] = _counts(table, list(places[numeric]))
    for column in np.flatnonzero(~numeric):
        dosages[:, column], *letters = _letters(table, places[column])
        variants.loc[column, ["counted", "other"]] = letters
    genotypes = assemble(path, dosages, table.ids(id_place), variants, choice)
    if skipped and not choice:
        genotypes.notes.append(f"{table.name}: not taken as SNPs: {listing(skipped)}.")
    return genotypes


def _iids(joined: Sequence[str]) -> list[str]:
    """IIDs from FID_IID. With more underscores, only FID = IID or FID = 0 can be told apart."""
    ids = []
    for text in joined:
        half, (family, _, rest) = text[len(text) // 2 + 1 :], text.partition("_")
        known = rest and (family == "0" or "_" not in rest)
        ids.append(half if text == f"{half}_{half}" else rest if known else text)
    return ids if len(set(ids)) == len(ids) else list(joined)


def _read_traw(path: Path, choice: SnpChoice) -> Genotypes:
    table = read_table(path, ["COUNTED"])
    names = {"snp": "SNP", "chromosome": "CHR", "counted": "COUNTED", "other": "ALT"}
    variants = pd.DataFrame({key: table.cells[:, table.require(n)] for key, n in names.items()})
    variants["position"] = numbers(table, [table.require("POS")])[:, 0].astype(int)
    first, rows = table.require("ALT") + 1, choice.places(variants, path)
    dosages = _counts(table, range(first, len(table.header)))[rows].T
    return assemble(path, dosages, _iids(table.header[first:]), variants.iloc[rows], choice)


def genotype_files(path: Path) -> list[Path]:
    """The files that a name stands for. PLINK's can be named by any one, or by their prefix."""
    for suffixes in ((".bed", ".bim", ".fam"), (".pgen", ".pvar", ".psam")):
        if path.suffix in suffixes:
            return [path.with_suffix(suffix) for suffix in suffixes]
        if not path.is_file() and Path(f"{path}{suffixes[0]}").is_file():
            return [Path(f"{path}{suffix}") for suffix in suffixes]
    return [path]


def read_genotypes(
    path: str | Path, choice: SnpChoice | None = None, id_column: str | None = None
) -> Genotypes:
    path, choice = genotype_files(Path(path))[0], choice or SnpChoice()
    name = path.name.lower()
    if name.endswith(".bed"):
        return read_bed(path, choice)
    if name.endswith(".pgen"):
        return read_pgen(path, choice)
    if name.endswith((".vcf", ".vcf.gz", ".vcf.bgz", ".bcf")):
        return read_vcf(path, choice)
    if name.endswith(".traw"):
        return _read_traw(path, choice)
    if name.endswith(_OTHER_FORMATS):
        raise InputError(
            f"{path.name}: this format is not read. Convert it with PLINK's --make-bed, or with "
            "--make-pgen to keep dosages."
        )
    if name.endswith((".tbi", ".csi")):
        raise InputError(f"{path.name} is an index. Give the genotypes themselves, {path.stem}.")
    return _read_table(path, choice, id_column)
