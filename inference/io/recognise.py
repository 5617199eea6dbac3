"""Propose what each file in a folder is, for the user to confirm."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

import numpy as np

from neurolocus.inference.atlas import SHIPPED, shipped_atlas
from neurolocus.inference.confounds import names_a_site
from neurolocus.inference.errors import InputError
from neurolocus.inference.groups import MOST_GROUPS, order_levels, unify_labels
from neurolocus.inference.identifiers import loose_ids
from neurolocus.inference.io.cells import holds_numbers, is_missing
from neurolocus.inference.io.config import LOCK_NAME, RESULT_NAME
from neurolocus.inference.io.features import read_features
from neurolocus.inference.io.subjects import read_groups
from neurolocus.inference.io.tables import WORKBOOKS, Table, column_key, read_table
from neurolocus.inference.settings import StudyFiles

TABLES = (".csv", ".tsv", ".txt", ".dat", ".tab", *WORKBOOKS)
GENOTYPES = (".bed", ".pgen", ".bcf", ".vcf.gz", ".vcf.bgz", ".vcf", ".raw", ".traw")
IMAGES = (".nii", ".nii.gz", ".hdr", ".img", ".mgz", ".mgh")
MOST_FILES, MOST_TABLES, MOST_TABLE_BYTES = 5000, 40, 30_000_000
_GROUP = re.compile(r"dx(group)?|diagnosis|group|(case|disease)?status|casecontrol|pheno(type|1)?")
_CONFOUNDS = (re.compile(r"age(atscan|years)?"), re.compile(r"sex|gender"))
_CALL = re.compile(r"[012](\.0+)?|-9|[ACGT0]\W?[ACGT0]")


@dataclass
class Folder:
    """A folder's files by kind, and the tables that could be read."""

    path: Path
    files: list[Path]
    tables: dict[Path, Table] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)

    def ending(self, suffixes: tuple[str, ...]) -> list[Path]:
        return [
            path for suffix in suffixes for path in self.files if path.name.lower().endswith(suffix)
        ]

    def table(self, path: Path) -> Table:
        if path not in self.tables:
            self.tables[path] = read_table(path)
        return self.tables[path]


def scan(path: Path) -> Folder:
    """The folder and those directly inside it, except results."""
    if not path.is_dir():
        raise InputError(f"{path} is not a folder. Check the path.")
    found = islice(chain(path.glob("*"), path.glob("*/*")), MOST_FILES)
    files = [
        file
        for file in found
        if file.is_file()
        and not any(part.startswith((".", "~$")) for part in file.relative_to(path).parts)
        and not file.with_name(RESULT_NAME).exists()
    ]
    return Folder(path, sorted(files))


def group_counts(table: Table, column: str) -> dict[str, int]:
    labels = unify_labels(read_groups(table, table.ids(0), column)).dropna()
    return dict(sorted(Counter(labels).items()))


def _group_column(table: Table) -> str | None:
    for name in table.header:
        if _GROUP.fullmatch(column_key(name)) and table.header.count(name) == 1:  # noqa: SIM102
            if 2 <= len(group_counts(table, name)) <= MOST_GROUPS:
                return name
    return None


def _holds_genotypes(table: Table) -> bool:
    cells = [text for text in table.cells[:50, 1:200].ravel() if not is_missing(text)]
    return sum(_CALL.fullmatch(text) is not None for text in cells) > 0.9 * len(cells)


def _shared_ids(subjects: Table, other: Table) -> tuple[float, int]:
    """The subjects' column that best matches another table's IDs, and the share that it has."""
    wanted, usual = set(loose_ids(other.ids(other.id_place(None)))), subjects.id_place(None)
    # Scores and row numbers would match whole-number IDs by accident.
    places = [
        p for p in range(len(subjects.header)) if p == usual or not holds_numbers(subjects, p)
    ]
    shares = {p: len(wanted.intersection(loose_ids(subjects.ids(p)))) for p in places}
    best = max(shares, key=lambda place: (shares[place], place == usual))
    return shares[best] / min(len(wanted), len(subjects.cells)), best


def _region_names(table: Table, others: list[str]) -> list[str]:
    try:
        return list(read_features(table, None, others).table.columns)
    except InputError:
        # Loading will say what is wrong with it.
        return table.header[1:] if len(table.header) > 12 else []


def _atlas_for(regions: list[str]) -> str | None:
    shares = {name: np.mean(shipped_atlas(name).locate(regions) >= 0) for name in SHIPPED}
    best = max(shares, key=shares.__getitem__)
    return best if shares[best] >= 0.5 else None


def _subject_columns(table: Table) -> dict[str, object]:
    names, group = table.header, _group_column(table)
    adjust = [next((n for n in names if c.fullmatch(column_key(n))), "") for c in _CONFOUNDS]
    adjust.append(next((name for name in names if names_a_site(name)), ""))
    first = [next((text for text in cells if text), "") for cells in table.cells.T]
    images = (
        name for name, text in zip(names, first, strict=True) if text.lower().endswith(IMAGES)
    )
    case = None
    if group:
        _, case = order_levels(unify_labels(read_groups(table, table.ids(0), group)).dropna(), None)
    return {
        "group": group,
        "case": case,
        "adjust": list(filter(None, adjust)),
        "images": next(images, None),
    }


def recognise(folder: Folder) -> StudyFiles:
    for path in folder.ending(TABLES)[:MOST_TABLES]:
        try:
            if path.stat().st_size <= MOST_TABLE_BYTES:
                folder.table(path)
        except InputError as error:
            folder.unreadable += [str(error)] * (path.suffix != ".txt")
    genotypes = folder.ending(GENOTYPES)
    tables = dict(folder.tables)
    if not tables:
        return StudyFiles(genotypes=str(genotypes[0]) if genotypes else None)

    def likeness(path: Path) -> tuple[int, int]:
        found = _subject_columns(tables[path])
        return 2 * bool(found["group"]) + bool(found["adjust"] or found["images"]), -len(
            tables[path].header
        )

    subjects_path = max(tables, key=likeness)
    subjects = tables.pop(subjects_path)
    files = StudyFiles(subjects=str(subjects_path), **_subject_columns(subjects))
    regions: list[str] = []
    for path, table in tables.items():
        share, place = _shared_ids(subjects, table)
        if share < 0.5 or path.name.endswith(".coverage.csv"):
            continue
        if _holds_genotypes(table):
            genotypes.append(path)
        elif names := _region_names(table, []):
            files.param.update(features=[*files.features, str(path)], images=None)
            files.id = subjects.header[place] if place != subjects.id_place(None) else files.id
            regions += names
    if not (regions or files.images):
        with suppress(InputError):
            regions = list(read_features(subjects, None, [files.group or "", *files.adjust]).table)
            files = files.replace(features=[str(subjects_path)])
    atlas = _atlas_for(regions) if regions else "aal" if files.images else None
    lock = folder.path / LOCK_NAME
    files = files.replace(test_set=str(lock) if lock.is_file() else None)
    return files.replace(atlas=atlas, genotypes=str(genotypes[0]) if genotypes else None)
