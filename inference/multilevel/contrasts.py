"""A contrast as typed, such as "(face + house) / 2 - rest", as a weight per condition."""

import re
from collections.abc import Sequence

import numpy as np

from neurolocus.inference.errors import InputError, listing

_ARITHMETIC = re.compile(r"(c\d+_|[\d.]|[-+/()\s]|\*(?!\*))*")


def condition_key(name: str) -> str:
    return " ".join(name.casefold().split())


def contrast_weights(expression: str | None, conditions: Sequence[str]) -> dict[str, float]:
    """For the conditions that it names. Their names may hold spaces, digits and hyphens."""
    from nilearn.glm import expression_to_contrast_vector

    known = f"The conditions are {listing(conditions, 20)}."
    if not expression:
        raise InputError(f"Runs need --contrast, such as 'first - second'. {known}")
    keys = [condition_key(name) for name in conditions]
    names = "|".join(map(re.escape, sorted(keys, key=len, reverse=True)))
    text = condition_key(re.sub("[−–]", "-", re.sub("[`'\"\u2018’“”]", "", expression)))
    plain = re.sub(rf"(?<![\w.])({names})(?![\w.])", lambda m: f"c{keys.index(m[0])}_", text)
    if unknown := [w for w in re.findall(r"\w*[^\W\d]\w*", plain) if not re.fullmatch(r"c\d+_", w)]:
        raise InputError(f"The contrast names {listing(unknown)}, which no event is. {known}")
    named = list(dict.fromkeys(int(number) for number in re.findall(r"c(\d+)_", plain)))
    weights = np.zeros(len(named) + 1)
    if named and _ARITHMETIC.fullmatch(plain):
        try:
            # The last column is in no term, so it shows any constant that was added.
            weights = expression_to_contrast_vector(plain, [*(f"c{k}_" for k in named), "none"])
        except ValueError:
            weights[:] = 0
    if not named or weights[-1] != 0 or not np.all(np.isfinite(weights[:-1]) & (weights[:-1] != 0)):
        raise InputError(
            f"The contrast '{expression}' must add and subtract conditions, each with a weight "
            f"other than 0, as in '0.5 * (a + b) - c'. {known}"
        )
    return {conditions[k]: float(weight) for k, weight in zip(named, weights, strict=False)}
