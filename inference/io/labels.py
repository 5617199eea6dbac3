"""Read an atlas's region names, keyed by voxel value."""

import re
from collections.abc import Collection
from pathlib import Path
from xml.etree import ElementTree

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.tables import WORKBOOKS, column_key, read_table, read_text

_VALUE_COLUMNS = ("index", "id", "value", "number", "labelid", "roiid", "label")
_NAME_COLUMNS = ("name", "labelname", "roiname", "region", "label")
_WHOLE = re.compile(r"\d+(\.0*)?")
_BACKGROUND = {"background", "unknown", "unclassified"}


def _fsl_xml(path: Path) -> list[tuple[int, str]]:
    try:
        root = ElementTree.parse(path).getroot()
        # A probabilistic atlas lists volumes from 0, and its label image keeps 0 for background.
        shift = root.findtext("header/type", "").strip().lower().startswith("probab")
        labels = root.iter("label")
        return [
            (int(label.attrib["index"]) + shift, (label.text or "").strip()) for label in labels
        ]
    except (ElementTree.ParseError, KeyError, ValueError) as error:
        raise InputError(f"{path.name} is not an FSL atlas description: {error}") from None


def _headed_table(path: Path) -> list[tuple[int, str]]:
    table = read_table(path, _NAME_COLUMNS)
    present = [(name, table.find(name)) for name in _VALUE_COLUMNS + _NAME_COLUMNS]
    columns = {name: table.cells[:, place] for name, place in present if place is not None}
    whole = {name for name, cells in columns.items() if all(map(_WHOLE.fullmatch, cells))}
    value = next((name for name in _VALUE_COLUMNS if name in whole), None)
    label = next((name for name in _NAME_COLUMNS if name in columns and name not in whole), None)
    if not (value and label):
        raise InputError(f"{path.name} needs a column 'index' of voxel values and a column 'name'.")
    names = columns[label]
    if (side := table.find("hemisphere")) is not None and len(set(names)) < len(names):
        names = names + "_" + table.cells[:, side]
    return [(int(float(text)), name) for text, name in zip(columns[value], names, strict=True)]


def _numbered_line(line: str) -> tuple[int, str] | None:
    """`3 name`, with any codes or colours after the name, as in FreeSurfer's tables."""
    found = re.fullmatch(r"\"?(\d+)(?:\.0*)?\"?[\s,;]+(.+)", line)
    if not found:
        return None
    name = found[2]
    if delimited := re.match(r'"([^"]+)"|([^\t,;]+)[\t,;]', name):
        return int(found[1]), (delimited[1] or delimited[2]).strip()
    # One small number ends a name such as "Area 44"; a code or a colour is more than that.
    return int(found[1]), re.sub(r"(\s+\d+){3,}$|\s+\d{4,}$", "", name)


def _without_codes(pairs: list[tuple[int, str]]) -> list[tuple[int, str]]:
    """MRIcron's lists end every line with a code of its own, which the names do not need."""
    parts = [re.fullmatch(r"(.+?)\s+(\d+)", name) for _, name in pairs]
    names, codes = ([part[group] for part in parts if part] for group in (1, 2))
    if len(set(names)) == len(set(codes)) == len(pairs):
        return [(value, name) for (value, _), name in zip(pairs, names, strict=True)]
    return pairs


def read_labels(path: Path, values: Collection[int]) -> dict[int, str]:
    """`values` are the image's own, other than 0."""
    if path.suffix.lower() == ".xml":
        return dict(_fsl_xml(path))
    if path.name.lower().endswith(".nii.lut"):
        raise InputError(f"{path.name} holds MRIcron's colours. Its names are in a .nii.txt file.")
    if path.suffix.lower() in WORKBOOKS:
        return dict(_headed_table(path))
    lines = [line.strip() for line in read_text(path).splitlines()]
    lines = [line for line in lines if line.strip(",;") and not line.startswith("#")]
    heads = [set(map(column_key, re.split(r"[\s,;]+", line))) for line in lines[:5]]
    if any(len(keys & {*_VALUE_COLUMNS, *_NAME_COLUMNS}) > 1 for keys in heads):
        pairs = _headed_table(path)
    elif 2 * len(pairs := [pair for pair in map(_numbered_line, lines) if pair]) <= len(lines):
        names = lines[bool(lines) and lines[0].casefold() in {*_BACKGROUND, *_NAME_COLUMNS} :]
        if max(values) != len(names):
            raise InputError(
                f"{path.name} lists {len(names)} names without numbers, but the atlas's values run "
                f"to {max(values)}. Put each region's voxel value before its name."
            )
        pairs = list(enumerate(names, 1))
    else:
        pairs = _without_codes(pairs)
    if len(labels := dict(pairs)) < len(set(pairs)):
        twice = next(value for value, name in pairs if labels[value] != name)
        raise InputError(f"{path.name} gives the value {twice} two names. Keep one.")
    return labels
