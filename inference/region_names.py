"""Recognise one region under the names that FreeSurfer, ENIGMA and atlases give it."""

import re
from functools import lru_cache

_SIDES = {"l": "l", "lh": "l", "left": "l", "r": "r", "rh": "r", "right": "r"}
_NOT_ANATOMY = {
    "ctx", "proper", "area", "volume", "vol", "thickness", "thicknessstd", "thickavg", "surfavg",
    "grayvol", "surfarea", "meancurv", "gauscurv", "foldind", "curvind",
}  # fmt: skip
_SPELLINGS = {
    "thal": "thalamus", "caud": "caudate", "put": "putamen", "pal": "pallidum",
    "hippo": "hippocampus", "amyg": "amygdala", "accumb": "accumbens",
    "latvent": "lateralventricle",
    "thalamusproper": "thalamus", "accumbensarea": "accumbens", "cerebellum": "cerebelum",
    "entorhil": "entorhinal", "supramargil": "supramarginal",
}  # fmt: skip
_ENIGMA = re.compile(r"([lr])(thal|caud|put|pal|hippo|amyg|accumb|latvent)")
_TOTAL = re.compile(
    r"e?icv|s?e?tiv|(estimatedtotal)?intracranialvol|[lr](thickness|surfarea)"
    r"|brainseg.*|maskvol.*|supratentorial.*|(total|subcort)grayvol|([lr]h)?surfaceholes"
    r"|([lr]h)?(cortex|(cerebral|cortical)whitematter)vol"
    r"|[lr]h(meanthickness|whitesurfarea|pialsurfarea).*"
)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def is_total(name: str) -> bool:
    """Whole-brain and whole-hemisphere measures, which are not regions."""
    return _TOTAL.fullmatch("".join(_words(name))) is not None


@lru_cache(maxsize=2**15)
def region_key(name: str) -> tuple[str, str]:
    """Side ("l", "r" or "") and structure, whatever was measured."""
    words = _words(name)
    if words and (short := _ENIGMA.fullmatch(words[0])):
        words[:1] = short.groups()
    side = next((_SIDES[word] for word in words if word in _SIDES), "")
    parts = [_SPELLINGS.get(w, w) for w in words if w not in _SIDES and w not in _NOT_ANATOMY]
    return side, "".join(parts)
