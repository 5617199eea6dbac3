"""Regions as a clinician names them: "left gyrus rectus" for Rectus_L."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from neurolocus.assets import asset_text
from neurolocus.inference.region_names import region_key

_SIDES = {"l": "left ", "r": "right ", "": ""}
_MEASURES = {
    "volume": r"volume|vol|grayvol",
    "thickness": r"thickness|thickavg",
    # The supplementary motor area and the accumbens area are places.
    "surface area": r"surfavg|surfarea|(?<!motor.)(?<!accumbens.)area",
}


class PlainName(NamedTuple):
    name: str
    lobe: str = ""  # empty for a region that no shipped atlas has, which keeps its own name
    measure: str = ""


@cache
def _structures() -> dict[str, tuple[str, str]]:
    rows = (line.split("\t") for line in asset_text("atlases/plain-names.tsv").splitlines()[1:])
    return {region_key(structure)[1]: (name, lobe) for structure, name, lobe in rows}


def _plain_name(column: str) -> PlainName:
    side, structure = region_key(column)
    if structure not in _structures():
        return PlainName(column)
    name, lobe = _structures()[structure]
    named = (m for m, words in _MEASURES.items() if re.search(rf"(?i)[\W_]({words})$", column))
    return PlainName(_SIDES[side] + name, lobe, next(named, ""))


def plain_names(columns: Iterable[str]) -> list[PlainName]:
    """Distinct columns get distinct names: two measures of one region say which they are."""
    columns = list(columns)
    names = [_plain_name(column) for column in columns]
    places = Counter(plain.name for plain in names)
    measures = Counter(names)

    def distinct(plain: PlainName, column: str) -> PlainName:
        if places[plain.name] == 1 or not plain.lobe:
            return plain
        which = plain.measure if plain.measure and measures[plain] == 1 else column
        return plain._replace(name=f"{plain.name} ({which})")

    return [distinct(plain, column) for plain, column in zip(names, columns, strict=True)]
