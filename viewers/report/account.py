"""Everything that a report says, as plain text and figures. The template only lays it out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

import pandas as pd

from neurolocus.inference.atlas import Volume
from neurolocus.viewers.figures.picture import Picture
from neurolocus.viewers.report.scroller import Scroller

MOST_FINDINGS = 5


class Check(NamedTuple):
    tone: Literal["good", "warn", "open"]  # open: it was not done
    title: str
    text: str


class Evidence(NamedTuple):
    grade: Literal["Strong", "Moderate", "Weak"]
    basis: str

    @classmethod
    def of(cls, doubt: float, basis: str, flaw: str = "") -> "Evidence":
        """`doubt` is one minus a probability, or a q value. A `flaw` outweighs it."""
        if flaw or not doubt <= 0.05:
            return cls("Weak", flaw or basis)
        return cls("Strong" if doubt <= 0.01 else "Moderate", basis)

    @property
    def reliable(self) -> bool:
        return self.grade != "Weak"


class Finding(NamedTuple):
    name: str
    place: str  # a region's lobe, or a variant's allele
    statement: str
    detail: str
    evidence: Evidence
    colour: str = ""


class Table(NamedTuple):
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


class Command(NamedTuple):
    line: str


class Bullets(NamedTuple):
    lines: Sequence[str]


class Crowd(NamedTuple):
    """A hundred people, of whom some are marked."""

    text: str
    marked: int
    colour: str
    plausible: str = ""  # the 95% interval


class Answer(NamedTuple):
    sentence: str
    detail: str = ""
    tone: Literal["found", "nothing", "warn"] = "found"


Block = str | Table | Command | Bullets | Picture | Answer | Finding | Crowd


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]


def tables_of(result: object, names: Sequence[str]) -> dict[str, Callable[[], pd.DataFrame]]:
    """Made only if they are exported, as some are large."""
    return {name: partial(getattr, result, name) for name in names}


@dataclass
class Account:
    run: str
    simulated: bool
    question: str
    cohort: str
    answer: Answer
    checks: list[Check]
    findings: list[Finding]  # every one, the best supported first
    asides: list[Section]  # the rest of the first page
    cautions: list[str]
    details: list[Picture]
    appendix: list[Section]
    tables: Mapping[str, Callable[[], pd.DataFrame]]
    maps: Mapping[str, Callable[[], Volume]] = field(default_factory=dict)
    strip: Picture | None = None  # the first findings on slices
    scroller: Scroller | None = None
    montage: Picture | None = None  # takes the scroller's place on paper
    person: Section | None = None
    title: str = ""
    personal: bool = False  # whether it holds IDs, or any one person's values

    def __post_init__(self) -> None:
        self.checks.sort(key=lambda check: ("warn", "open", "good").index(check.tone))

    @property
    def pictures(self) -> dict[str, Picture]:
        blocks = [self.strip, self.montage, *self.details]
        of_person = self.person.blocks if self.person else ()
        return {each.name: each for each in (*blocks, *of_person) if isinstance(each, Picture)}
