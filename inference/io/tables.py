"""Read tables as people save them: find the separator, the header and the IDs."""

import csv
import io
import re
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.identifiers import as_text

Row = tuple[int, list[str]]  # line number, cells

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
ID_NAMES = (
    "participantid", "subjectid", "subjid", "subid", "iid", "subject", "participant", "subj", "id",
    "patientid", "sampleid", "eid", "ptid", "rid",
)  # fmt: skip
FAM_COLUMNS = ("FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE")
FREESURFER_ID = re.compile(r"[lr]h\.(aparc|BA)|measure:", re.IGNORECASE)
HEADER_SEARCH = 30
MOST_TEXT_BYTES, MOST_WORKBOOK_BYTES = 500_000_000, 100_000_000
_ABOUT_THE_SUBJECT = re.compile(
    "|".join(ID_NAMES)
    + r"|fid|pat|mat|unnamed\d+|index|age(atscan|years)?|sex|gender|site(id)?|scanner|dx(group)?"
    r"|diagnosis|group|phenotype|handedness|session(id)?|visit|[fvp]?iq|education|mmse"
)
_ESCAPED_FORMULA = re.compile(r"^'(?=[=+\-@])")


def column_key(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())


def about_the_subject(name: str) -> bool:
    """Columns that people keep beside their data, and that are neither regions nor SNPs."""
    return _ABOUT_THE_SUBJECT.fullmatch(column_key(name)) is not None


def unescaped(text: str) -> str:
    """Undo the apostrophe that keeps exported text from being a formula."""
    return _ESCAPED_FORMULA.sub("", text)


@dataclass(frozen=True)
class Table:
    """A table's cells as text. Columns without a header are named ""."""

    name: str
    header: list[str]
    cells: np.ndarray
    lines: np.ndarray
    separator: str

    def find(self, column: str) -> int | None:
        """A column's place, whatever its letter case."""
        for form in (str, str.casefold, column_key):
            places = [i for i, name in enumerate(self.header) if form(name) == form(column.strip())]
            if len(places) > 1:
                raise InputError(f"{self.name}: more than one column is named '{column}'.")
            if places:
                return places[0]
        return None

    def require(self, column: str) -> int:
        if (place := self.find(column)) is None:
            names = listing(filter(None, self.header), 14)
            numbered = any(name.lstrip("-").isdigit() for name in self.header)
            fix = " If those are data, add a first line of column names." if numbered else ""
            raise InputError(f"{self.name} has no column '{column}'. Its columns are {names}.{fix}")
        return place

    def id_place(self, wanted: str | None) -> int:
        """The column named, else one with a usual name, else the first."""
        if wanted and (place := self.find(wanted)) is not None:
            return place
        keys = [column_key(name) for name in self.header]
        usual = [keys.index(name) for name in ID_NAMES if name in keys]
        usual += [place for place, name in enumerate(self.header) if FREESURFER_ID.match(name)]
        return usual[0] if usual else 0

    def ids(self, place: int) -> pd.Index:
        return pd.Index(map(unescaped, self.cells[:, place]), dtype=object, name=self.header[place])

    def where(self, row: int, place: int) -> str:
        return f"{self.name}, line {self.lines[row]}, column '{self.header[place]}'"


def existing(path: str | Path, most_bytes: float = np.inf) -> Path:
    path = Path(path).expanduser()
    if not path.is_file():
        problem = "is a folder, not a file" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path.")
    if (size := path.stat().st_size) > most_bytes:
        raise InputError(
            f"{path.name} holds {size / 1e6:,.0f} MB, over the limit of {most_bytes / 1e6:,.0f} MB "
            "for its kind. Keep only the columns you need; give a genome as PLINK bed or VCF."
        )
    return path


def typed_in(folder: Path, name: str) -> Path:
    """A path in a table's cell, which may have been typed on Windows."""
    return folder / Path(name.replace("\\", "/")).expanduser()


def read_text(path: Path) -> str:
    if path.suffix.lower() in (".gz", ".zip", ".nii", ".sav", ".dta", ".mat", ".rds", ".rdata"):
        raise InputError(
            f"{path.name} is compressed or binary, and a text file is needed here. Check that it "
            "is the right file, then unpack it or export it as CSV."
        )
    try:
        text = existing(path, MOST_TEXT_BYTES).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path.name}, line {line}: this is not UTF-8 text. Save it as 'CSV UTF-8'."
        ) from None
    if "\0" in text:
        raise InputError(f"{path.name} is not UTF-8 text. Save it as 'CSV UTF-8'.")
    return text


def _split(text: str, separator: str) -> Iterable[Row]:
    if separator == " ":
        text = text.replace("\t", " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield reader.line_num, cells[:-1] if separator == " " and not cells[-1] else cells


def _all_rows(text: str, separator: str, name: str) -> list[Row]:
    # An open quote swallows every later row, and with them this end mark.
    *rows, (line, last) = _split(f"{text}\n\0", separator)
    if last != ["\0"]:
        line -= last[-1].count("\n")
        raise InputError(f'{name}, line {line}: a quote (") is never closed. Remove or close it.')
    return rows


def _text_rows(path: Path) -> tuple[list[Row], str]:
    text = read_text(path)
    try:
        for separator in "\t;,| ":
            widths = [len(cells) for _, cells in islice(_split(text, separator), HEADER_SEARCH)]
            if 2 * sum(width > 1 for width in widths) > len(widths) or separator == " ":
                return _all_rows(text, separator, path.name), separator
    except csv.Error as error:
        raise InputError(f"{path.name} is not a table ({error}). Check its quotes.") from None
    raise AssertionError


def _sheet_rows(path: Path, expected: set[str]) -> list[Row]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(existing(path, MOST_WORKBOOK_BYTES)) as book:
            grids = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in book.sheet_names
            }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path.name} is not a workbook ({error}). Save it again.") from None
    sheets = {}
    for name, grid in grids.items():
        rows = [(line, [as_text(cell) for cell in cells]) for line, cells in enumerate(grid, 1)]
        if rows := [row for row in rows if any(row[1])]:
            sheets[name] = rows
    for keys in (expected, set(ID_NAMES)):
        sheets = {n: r for n, r in sheets.items() if _row_naming(r, keys) is not None} or sheets
    if len(sheets) > 1:
        raise InputError(
            f"{path.name} has tables on the sheets {listing(sheets)}. Save the right one alone."
        )
    return next(iter(sheets.values()), [])


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _row_naming(rows: list[Row], keys: set[str]) -> int | None:
    typical = np.median([_filled(cells) for _, cells in rows[:HEADER_SEARCH]])
    for place, (_, cells) in enumerate(rows[:HEADER_SEARCH]):
        if _filled(cells) >= typical - 1 and keys.intersection(map(column_key, cells)):
            return place
    return None


def _header_row(rows: list[Row], expected: set[str]) -> int:
    """The first full row with a known name; else the first full row, below any title."""
    for keys in (expected, set(ID_NAMES)):
        if (place := _row_naming(rows, keys)) is not None:
            return place
    filled = [_filled(cells) for _, cells in rows[:HEADER_SEARCH]]
    # The cell above the IDs may be empty.
    least = max(np.median(filled) - 1, 1)
    return next(
        (
            i
            for i, n in enumerate(filled)
            if n >= max(least, 2) or (n >= least and not rows[i][1][0])
        ),
        0,
    )


def _width(cells: list[str]) -> int:
    width = len(cells)
    while not cells[width - 1]:
        width -= 1
    return width


def read_table(path: str | Path, expected: Sequence[str | None] = ()) -> Table:
    """`expected` are column names that help to tell the header from a title."""
    path, keys = Path(path), {column_key(name) for name in expected if name}
    if path.suffix.lower() in WORKBOOKS:
        rows, separator = _sheet_rows(path, keys), ""
    else:
        rows, separator = _text_rows(path)
    if path.suffix.lower() == ".fam":
        rows.insert(0, (0, list(FAM_COLUMNS)))
    start = _header_row(rows, keys) if rows else 0
    body = [row for row in rows[start + 1 :] if row[1] != rows[start][1]]
    body = [row for row in body if not (row[1][0].startswith("#") and _filled(row[1]) == 1)]
    if not body:
        raise InputError(f"{path.name} has no rows of data below a header.")
    header = [unescaped(name) for name in rows[start][1][: _width(rows[start][1])]]
    widths = [_width(cells) for _, cells in body]
    # R writes no header cell above the row names.
    if (
        np.median(widths)
        == len(header) + 1
        == len(rows[start][1]) + 1
        == min(len(r[1]) for r in body)
    ):
        header = ["", *header]
    for (line, cells), width in zip(body, widths, strict=True):
        if width > len(header) or (width > 1 and len(cells) < len(header)):
            count = max(width, min(len(cells), len(header)))
            raise InputError(
                f"{path.name}, line {line}: {count} cells, but the "
                f"header on line {rows[start][0]} has {len(header)}. Look for a missing cell or a "
                "stray separator."
            )
    padding = [""] * len(header)
    grid = np.array([(row + padding)[: len(header)] for _, row in body], dtype=object)
    used = [place for place, name in enumerate(header) if name or any(grid[:, place])]
    lines = np.array([line for line, _ in body])
    return Table(path.name, [header[place] for place in used], grid[:, used], lines, separator)
