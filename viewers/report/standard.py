"""Checks and sentences that several analyses share."""

import re
from collections.abc import Iterable

from neurolocus.viewers.report.account import Check, Section

CHANCE_ALLOWED = "Chance was allowed for."
NOT_REPLICATED = Check("open", "Not checked:", "whether the findings recur in other people.")
NO_PREDICTION = Section(
    "Can the model tell people apart?",
    ["That was not tested. This analysis describes groups, and says nothing of any one person."],
)
_DOUBTS = {
    "do not record left and right|sides were guessed|left and right were not checked": Check(
        "warn", "Left and right could be swapped.", "The files do not settle which side is which."
    ),
    "taken as already preprocessed": Check(
        "open", "Not checked:", "that the scans were corrected for movement and lined up."
    ),
}


def image_doubts(notes: Iterable[str]) -> list[Check]:
    """From a study's notes, which are not quoted, as they name files."""
    text = " ".join(notes)
    return [check for sign, check in _DOUBTS.items() if re.search(sign, text)]
