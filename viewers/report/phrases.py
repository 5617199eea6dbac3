"""Numbers, groups and lists in words that need no statistics."""

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

from neurolocus.inference.errors import counted
from neurolocus.inference.plain_names import PlainName
from neurolocus.viewers.theme import shortened

NOTHING = "Nothing reliable was found."
SMALLER_NEXT_TIME = "The clearest findings of one study tend to look smaller in the next."
FALSE_ALARMS = (
    "The false-alarm rate says how many findings this clear turn out to be chance. It is not a "
    "person’s chance of illness."
)
LOWER, HIGHER, NEITHER = "#4393c3", "#d6604d", "#b58fd6"
_ROLE = re.compile(r"(?i)(patient|control|case)s?( \(\d+\))?")


class Group(NamedTuple):
    among: str  # "lower in ..."
    people: str  # "of 100 ..."
    one: str  # "a typical ..."

    @classmethod
    def all_of(cls, names: Sequence[str]) -> list["Group"]:
        def one(name: str) -> Group:
            if role := _ROLE.fullmatch(name):
                return cls(f"{role[1].lower()}s", f"{role[1].lower()}s", role[1].lower())
            name = shortened(name, 48)
            group = name if re.fullmatch(r"group \d+", name) else f"the “{name}” group"
            return cls(group, f"people in {group}", f"person in {group}")

        return [one(name) for name in names]


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def heading(plain: PlainName) -> str:
    """The user's own names keep their spelling."""
    return capital(plain.name) if plain.lobe else plain.name


def the(plain: PlainName) -> str:
    return f"the {plain.name}" if plain.lobe else f"“{shortened(plain.name, 60)}”"


def joined(items: Sequence[str], most: int = 6) -> str:
    items = [*items[:most], f"{len(items) - most:,} more"] if len(items) > most else items
    separator = "; " if any("," in item for item in items) else ", "
    return f"{separator.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def percent(chance: float) -> str:
    """Never 0 or 100, which no model can promise."""
    if not 0.01 <= chance <= 0.99:
        return "over 99%" if chance > 0.5 else "under 1%"
    # Rounding must not lift a probability to the grade above its own.
    return f"{int(100 * chance) if chance > 0.94 else round(100 * chance)}%"


def in_100(share: float) -> str:
    """For "... in 100" where the share may be tiny."""
    return "fewer than 1" if 0 < share < 0.005 else f"{100 * share:.0f}"


def per_100(share: float) -> str:
    """A share that the user chose, however near 0 or 100."""
    return amount(100 * share, 2 if share < 0.99 else 4)


def number(value: float, form: str = ".2f") -> str:
    if not math.isfinite(value):
        return "–"
    text = format(value, form)
    return text.lstrip("-+") if float(text) == 0 else text.replace("-", "−")


def amount(value: float, figures: int = 2) -> str:
    """Rounded to significant figures, for the data's own units."""
    if not math.isfinite(value):
        return "–"
    return f"{float(f'{value + 0.0:.{figures}g}'):,.10g}".replace("-", "−")


def interval(value: float, lower: float, upper: float, form: str = ".2f") -> str:
    return f"{number(value, form)} ({number(lower, form)} to {number(upper, form)})"


def size_word(sds: float) -> str:
    sds = abs(sds)
    return "large" if sds >= 0.8 else "medium" if sds >= 0.5 else "small"


def direction(value: float) -> str:
    return "higher" if value > 0 else "lower"


def colour_of(sign: float) -> str:
    return HIGHER if sign > 0 else LOWER if sign < 0 else NEITHER


def false_alarm(q: float) -> str:
    return f"false-alarm rate {'under 1%' if q < 0.01 else f'{q:.0%}'}"


def common_measure(names: Sequence[PlainName]) -> str:
    measures = {plain.measure for plain in names}
    return measures.pop() if len(measures) == 1 else ""


def factor(column: str) -> str:
    """AGE_AT_SCAN becomes "age at scan". A name that is not such words stays as it is."""
    usual = re.fullmatch(r"(?i)(age|sex|gender|site|scanner)(_[a-z]+)*", column)
    return column.lower().removesuffix("_id").replace("_", " ") if usual else shortened(column, 30)


def cohort_line(people: str, measured: str, adjusted: Sequence[str], left_out: int) -> str:
    line = f"The study looked at {measured} in {people}."
    if adjusted:
        line += f" It allowed for {joined([factor(name) for name in adjusted])}."
    others = f"{left_out:,} other {'person' if left_out == 1 else 'people'}"
    return line + f" It left out {others}." * bool(left_out)


def nothing_found(weak: int, absence: str) -> str:
    """`absence` is what a reader might wrongly conclude."""
    signs = f"The analysis gave {counted(weak, 'weak sign')}, which may be chance. " * bool(weak)
    return f"{signs}This does not show that {absence}: a real effect can be missed."


def weaker_too(weak: int) -> str:
    return f"The analysis also gave {counted(weak, 'sign')} too weak to rely on." * bool(weak)


def not_a_cause(noun: str, adjusted: bool) -> str:
    if adjusted:
        return f"A {noun} is not a cause. Factors that were not allowed for can make or hide one."
    return (
        f"A {noun} is not a cause. Age, sex, scanner or medication can make or hide one, and were "
        "not allowed for."
    )
