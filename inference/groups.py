"""Group labels, and which of them means patient."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.identifiers import as_text

MOST_GROUPS = 12
_PATIENT = {"patient", "case", "affected", "disease", "diseased"}
_CONTROL = {
    "control", "ctrl", "ctl", "hc", "healthy", "healthy control", "healthy controls",
    "unaffected", "cn", "td", "tdc",
}  # fmt: skip
_SAME = {"male": "m", "female": "f", "patients": "patient", "cases": "case", "controls": "control"}


def label_key(label: object) -> str:
    """Labels that differ only in case, spacing or a trailing .0 are one, as are M and male."""
    text = " ".join(unicodedata.normalize("NFKC", as_text(label)).casefold().split())
    text = _SAME.get(text, text)
    whole, _, fraction = text.replace(",", ".").partition(".")
    return whole if whole.lstrip("-").isdigit() and not fraction.strip("0") else text


def unify_labels(labels: pd.Series) -> pd.Series:
    """Give each label its most common spelling."""
    spelling: dict[str, Hashable] = {}
    present = labels.dropna().tolist()
    for label, _ in sorted(Counter(present).items(), key=lambda pair: (-pair[1], str(pair[0]))):
        spelling.setdefault(label_key(label), label.strip() if isinstance(label, str) else label)
    return labels.astype(object).map({label: spelling[label_key(label)] for label in set(present)})


def indicators(
    name: str, column: pd.Series
) -> tuple[Hashable, dict[str, tuple[Hashable, np.ndarray]]]:
    """A text covariate's first level, and by column name each other level and who has it."""
    labels = unify_labels(column)
    first, *others = sorted(labels.unique(), key=str)
    return first, {
        name if len(others) < 2 else f"{name}={level}": (level, (labels == level).to_numpy(float))
        for level in others or [first]
    }


def find_level(levels: Sequence[Hashable], label: object) -> int:
    keys = [label_key(level) for level in levels]
    if label_key(label) not in keys:
        raise InputError(f"There is no group '{label}'. The groups are {listing(levels, 12)}.")
    return keys.index(label_key(label))


def _controls_first(label: object) -> tuple[bool, bool, str]:
    key = label_key(label)
    return key not in _CONTROL, re.match(r"(healthy|normal|controls?)\b", key) is None, key


def order_levels(labels: pd.Series, case: object) -> tuple[tuple[Hashable, ...], Hashable | None]:
    """The groups with controls first and patients last, and the patients' label if known."""
    levels = sorted(set(labels.tolist()), key=_controls_first)
    if not 2 <= len(levels) <= MOST_GROUPS:
        raise InputError(
            f"The group column '{labels.name or 'groups'}' must hold 2 to {MOST_GROUPS} groups "
            f"among the matched subjects, but holds {len(levels)}: {listing(levels)}."
        )
    if case is None:
        named = [level for level in levels if label_key(level) in _PATIENT]
        others = [level for level in levels if label_key(level) not in _CONTROL]
        case = named[0] if len(named) == 1 else others[0] if len(others) == 1 else None
    if case is None:
        return tuple(levels), None
    patients = levels.pop(find_level(levels, case))
    return (*levels, patients), patients
