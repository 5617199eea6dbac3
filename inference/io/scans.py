"""Gather each subject's runs or effect maps, from the subjects table or a BIDS tree."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.groups import label_key
from neurolocus.inference.identifiers import loose_ids, refuse_rounded
from neurolocus.inference.io.bids import RunFiles, find_runs, read_timing
from neurolocus.inference.io.cells import is_missing, labels
from neurolocus.inference.io.events import read_events, read_run_confounds
from neurolocus.inference.io.tables import Table, typed_in
from neurolocus.inference.multilevel.sources import BoldRun, EffectMap
from neurolocus.inference.settings import StudyFiles


class Scans(NamedTuple):
    images: pd.Series  # a list per subject
    notes: list[str]
    in_mni: bool = False


def _bold_run(files: RunFiles) -> BoldRun:
    confounds = read_run_confounds(files.confounds) if files.confounds else None
    timing = read_timing(files.sidecars)
    return BoldRun(files.bold, read_events(files.events), confounds, mask=files.mask, **timing)


def _by_subject(subjects: Sequence[str], sources: Sequence[object]) -> pd.Series:
    gathered: dict[str, list[object]] = {}
    for subject, source in zip(subjects, sources, strict=True):
        gathered.setdefault(subject, []).append(source)
    return pd.Series(list(gathered.values()), pd.Index(gathered, dtype=object), dtype=object)


def scans_of_bids(files: StudyFiles) -> Scans:
    derivatives = Path(files.derivatives) if files.derivatives else None
    tree = find_runs(Path(files.bids), files.task, files.space, derivatives)
    if not (tree.preprocessed or tree.space or derivatives):
        raise InputError(
            f"{files.bids} has no fMRIPrep output, and raw runs would give a wrong map. Preprocess "
            "them first. If these files are preprocessed, give the folder to --derivatives too."
        )
    notes = [] if tree.preprocessed else [
        "The runs are not fMRIPrep's, and were taken as already preprocessed."
    ]  # fmt: skip
    images = _by_subject([run.subject for run in tree.runs], [_bold_run(run) for run in tree.runs])
    return Scans(images, notes, tree.space.startswith(("MNI152", "MNI305", "MNIColin")))


def _listed_run(
    subject: str, folder: Path, bold: str, events: str, confounds: str | None = None
) -> BoldRun:
    path = typed_in(folder, bold)
    sidecar = path.with_name(re.sub(r"(\.\w+)?(\.gz)?$", ".json", path.name, count=1))
    tables = [typed_in(folder, name.strip()) for name in events.split(";") if name.strip()]
    nuisance = typed_in(folder, confounds) if confounds else None
    return _bold_run(
        RunFiles(subject, path, tables, nuisance, None, (sidecar,) * sidecar.is_file())
    )


def scans_of_table(files: StudyFiles, table: Table) -> Scans:
    if bool(files.effects) == bool(files.bold) or bool(files.bold) != bool(files.events):
        raise InputError("Give --effects, or else --bold with --events.")
    wanted = (
        [files.effects, files.variances]
        if files.effects
        else [files.bold, files.events, files.confounds]
    )
    places = [table.require(name) for name in wanted if name]
    cells, ids = (
        [labels(table, place) for place in places],
        table.ids(id_place := table.id_place(files.id)),
    )
    rows = [row for row, name in enumerate(cells[0]) if name]
    if not rows:
        raise InputError(f"{table.name}: the column '{wanted[0]}' is empty.")
    refuse_rounded(ids, table.name)
    if (alike := loose_ids(ids.unique()).duplicated(keep=False)).any():
        raise InputError(
            f"{table.name}: are {listing(ids.unique()[alike])} one subject? Spell each ID one way."
        )
    folder, sources, seen = Path(files.subjects).parent, list[object](), set()
    for row in rows:
        names = [column[row] or "" for column in cells]
        if empty := [
            place
            for place, name in zip([id_place, *places], [ids[row], *names], strict=True)
            if not name
        ]:
            raise InputError(f"{table.where(row, empty[0])} is empty, though the row has an image.")
        if (path := typed_in(folder, names[0])) in seen:
            raise InputError(f"{table.where(row, places[0])}: '{names[0]}' is named twice.")
        seen.add(path)
        maps = (typed_in(folder, name) for name in names)
        sources.append(EffectMap(*maps) if files.effects else _listed_run(ids[row], folder, *names))
    without = ids.difference([*ids[rows], ""])
    notes = [f"{table.name}: no image is named for {listing(without)}."] if len(without) else []
    return Scans(_by_subject(ids[rows], sources), notes)


def row_per_subject(table: Table, id_column: str | None, columns: Sequence[str]) -> Table:
    """A subject's runs share their `columns`, which need be filled in on one row only."""
    codes, ids = pd.factorize(table.ids(table.id_place(id_column)))
    first = np.unique(codes, return_index=True)[1]
    cells = table.cells[first]
    for place in map(table.require, columns):
        for row, (code, text) in enumerate(zip(codes, table.cells[:, place], strict=True)):
            if is_missing(kept := cells[code, place]):
                cells[code, place] = text or kept
            elif not is_missing(text) and label_key(text) != label_key(kept):
                raise InputError(
                    f"{table.where(row, place)}: '{ids[code]}' has '{text}' here and '{kept}' on "
                    "another row. A subject's runs must agree."
                )
    return replace(table, cells=cells, lines=table.lines[first])
