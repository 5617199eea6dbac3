"""Find a task's runs in a BIDS tree and its fMRIPrep derivatives."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.io.tables import read_text

_DERIVED = ("", "derivatives", "derivatives/*", "fmriprep")
_RAW = ("sourcedata/raw", "sourcedata", "inputs/data")
_FUNC = ("sub-*/func", "sub-*/ses-*/func")


class RunFiles(NamedTuple):
    subject: str
    bold: Path
    events: list[Path]
    confounds: Path | None = None
    mask: Path | None = None
    sidecars: tuple[Path, ...] = ()  # the later ones win


class Tree(NamedTuple):
    runs: list[RunFiles]
    space: str  # empty if the names give none
    preprocessed: bool


def _entities(path: Path) -> dict[str, str]:
    found = dict(re.findall(r"([a-zA-Z]+)-([a-zA-Z0-9+]+)(?=_)", path.name))
    # fMRIPrep drops a run number's leading zeros.
    return found | ({"run": found["run"].lstrip("0")} if "run" in found else {})


def _space(path: Path) -> str:
    named = _entities(path)
    return "_".join(
        [named.get("space", ""), *(f"{k}-{named[k]}" for k in ("cohort", "res") if k in named)]
    )


def _applying(bold: Path, root: Path, home: Path, ending: str) -> list[Path]:
    """The files under `root` that BIDS's inheritance gives this run, the most specific last."""
    own, within = _entities(bold), bold.parent.relative_to(home)
    found = [
        path for folder in (within, *within.parents) for path in (root / folder).glob(f"*{ending}")
    ]
    allowed = own.items() | {("desc", "confounds"), ("desc", "brain")}
    fitting = [p for p in found if not p.name.startswith(".") and _entities(p).items() <= allowed]
    return sorted(fitting, key=lambda path: (len(path.parts), len(_entities(path)), path.name))


def _bolds(home: Path, ending: str) -> list[Path]:
    found = (path for func in _FUNC for path in home.glob(f"{func}/sub-*{ending}.nii*"))
    return sorted(path for path in found if path.name.endswith((".nii", ".nii.gz")))


def _in_one_space(bolds: list[Path], wanted: str | None) -> list[Path]:
    spaces = sorted(set(map(_space, bolds)))
    exact = [space for space in spaces if wanted and space.casefold() == wanted.casefold()]
    start = (wanted or ("MNI" if len(spaces) > 1 else "")).casefold()
    chosen = exact or [space for space in spaces if space.casefold().startswith(start)]
    if len(chosen) != 1:
        raise InputError(
            f"The runs are in the spaces {listing(spaces, 12)}. Choose one with --space."
        )
    if (
        chosen[0].startswith(("T1w", "anat", "boldref"))
        and len({p.name.split("_")[0] for p in bolds}) > 1
    ):
        raise InputError(f"The space {chosen[0]} is each subject's own. A group needs a template.")
    return [path for path in bolds if _space(path) == chosen[0]]


def find_runs(root: Path, task: str | None, space: str | None, derivatives: Path | None) -> Tree:
    if not root.is_dir():
        raise InputError(f"{root} is not a folder. Give the BIDS folder to --bids.")
    homes = (
        [derivatives]
        if derivatives
        else [p for d in _DERIVED for p in (root.glob(d) if d else [root])]
    )
    derived = {home: found for home in homes if (found := _bolds(home, "_desc-preproc_bold"))}
    if len(derived) > 1:
        raise InputError(
            f"{listing(derived)} each hold preprocessed runs. Choose with --derivatives."
        )
    home, bolds = next(iter(derived.items())) if derived else (homes[0], _bolds(homes[0], "_bold"))
    tasks = sorted({_entities(path).get("task", "") for path in bolds})
    if not tasks:
        raise InputError(f"{home} has no run such as sub-01/func/sub-01_task-NAME_bold.nii.gz.")
    wanted = [
        name
        for name in tasks
        if not task or name.casefold() == task.casefold().removeprefix("task-")
    ]
    if len(wanted) != 1:
        raise InputError(f"{home} has the tasks {listing(tasks, 20)}. Choose one with --task.")
    bolds = _in_one_space([p for p in bolds if _entities(p).get("task") == wanted[0]], space)
    if len(
        {(p.parent, *sorted((_entities(p) | {"echo": "", "part": ""}).items())) for p in bolds}
    ) < len(bolds):
        raise InputError(
            f"{home} has several images of one run, such as its echoes. Combine them first."
        )
    roots = list(dict.fromkeys([*(root / raw for raw in _RAW), root, home]))
    if home.parent.name == "derivatives":
        roots.insert(0, home.parent.parent)
    runs = []
    for bold in bolds:
        events, sidecars = (
            [path for folder in roots for path in _applying(bold, folder, home, ending)]
            for ending in ("events.tsv", "bold.json")
        )
        if not events:
            raise InputError(
                f"{bold.name} has no events.tsv under {root}. Give the raw BIDS folder to --bids, "
                "and fMRIPrep's to --derivatives."
            )
        confounds = _applying(bold, home, home, "desc-confounds_*.tsv")
        masks = [
            p
            for p in _applying(bold, home, home, "desc-brain_mask.nii*")
            if _space(p) == _space(bold)
        ]
        subject, mask = f"sub-{_entities(bold)['sub']}", masks[-1] if masks else None
        table = confounds[-1] if confounds else None
        runs.append(RunFiles(subject, bold, events[-1:], table, mask, tuple(sidecars)))
    return Tree(runs, _space(bolds[0]), bool(derived))


def read_timing(sidecars: tuple[Path, ...]) -> dict[str, float]:
    """`tr` and `start_time`, as far as the sidecars give them."""
    timing: dict[str, Any] = {}
    for path in sidecars:
        try:
            given = json.loads(read_text(path))
            keys = {"tr": "RepetitionTime", "start_time": "StartTime"}
            timing |= {name: float(given[key]) for name, key in keys.items() if key in given}
        except (ValueError, TypeError) as error:
            raise InputError(f"{path.name} is not a valid sidecar ({error}). Correct it.") from None
    return timing
