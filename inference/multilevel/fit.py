"""Run the multilevel analysis: check the inputs, fit each subject, then the group."""

import time
from collections.abc import Generator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurolocus.inference.atlas import resample
from neurolocus.inference.errors import InputError, counted, listing
from neurolocus.inference.io.images import Space, check_grid, named_volume, read_header
from neurolocus.inference.multilevel.group import GroupModel
from neurolocus.inference.multilevel.group_design import build_design, complete
from neurolocus.inference.multilevel.result import MultilevelResult
from neurolocus.inference.multilevel.runs import RunModel, check_run, run_model
from neurolocus.inference.multilevel.settings import MultilevelSettings
from neurolocus.inference.multilevel.sources import BoldRun, EffectMap
from neurolocus.inference.multilevel.subjects import SubjectLevel
from neurolocus.inference.running import Progress, Run, is_local, threads
from neurolocus.inference.study import Study
from neurolocus.inference.tasks import Answer, run_tasks

MOST_VALUES = 2_000_000_000  # subjects times the grid's voxels
EVERYWHERE = "All analysed voxels"


class _Inputs(NamedTuple):
    sources: dict[str, list[Any]]  # by subject: CheckedRuns or EffectMaps
    space: Space
    model: RunModel | None


def _listed(given: Any) -> list[Any]:
    sources = given if isinstance(given, list) else [given]
    return [s if isinstance(s, BoldRun | EffectMap) else EffectMap(s) for s in sources]


def _checked(study: Study, settings: MultilevelSettings) -> _Inputs:
    """Headers only, so that a fault in the last run is found before the first is fitted."""
    assert study.images is not None
    sources = {
        subject: _listed(given) for subject, given in zip(study.ids, study.images, strict=True)
    }
    every = [source for own in sources.values() for source in own]
    if len({(type(s), getattr(s, "variance", None) is None) for s in every}) != 1:
        raise InputError("Give runs for all subjects, or maps that all have variances, or none do.")
    spaces = []
    for subject, own in sources.items():
        for number, source in enumerate(own):
            name, is_run = f"Image {number + 1} of {subject}", isinstance(source, BoldRun)
            image, beside = (
                (source.bold, source.mask) if is_run else (source.effect, source.variance)
            )
            header = read_header(image, name, 3 + is_run)
            spaces += [header.space, *([] if beside is None else [read_header(beside, name).space])]
            for space in spaces[-2:]:
                check_grid(space, spaces[0])
            own[number] = check_run(source, header, settings) if is_run else source
    if len(sources) * np.prod(spaces[0].shape, dtype=float) > MOST_VALUES:
        raise InputError(
            f"{len(sources):,} subjects on a grid of {spaces[0].shape} are over the limit of "
            f"{MOST_VALUES:,} values. Use larger voxels."
        )
    if isinstance(every[0], EffectMap):
        return _Inputs(sources, spaces[0], None)
    runs = [run for own in sources.values() for run in own]
    model = run_model(runs, settings)
    if untimed := sum(len(s.events) for s in every) - sum(len(run.source.events) for run in runs):
        study.notes.append(f"Left out {counted(untimed, 'event')} with no onset.")
    for subject, own in sources.items():
        lacking = [model.lacking(run) for run in own]
        study.notes += [
            f"Left out {run.name}, which has no event {listing(absent)}."
            for run, absent in zip(own, lacking, strict=True)
            if absent
        ]
        sources[subject] = [run for run, absent in zip(own, lacking, strict=True) if not absent]
    study.leave_out_subjects(
        np.array([not own for own in sources.values()]), "no run with every condition"
    )
    return _Inputs({subject: own for subject, own in sources.items() if own}, spaces[0], model)


def _labels(study: Study, space: Space) -> tuple[np.ndarray, list[str]]:
    """Each voxel's region: one past the last for none, and -1 outside the mask."""
    labels, names = np.zeros(space.shape, np.int32), [EVERYWHERE]
    if study.atlas:
        values, names = (
            resample(study.atlas.volume, space.shape, space.affine),
            study.atlas.regions["name"].tolist(),
        )
        rows = (
            pd.Index(study.atlas.regions["index"]).get_indexer(values.ravel()).reshape(space.shape)
        )
        labels = np.where(rows < 0, len(names), rows).astype(np.int32)
        if not values.any():
            raise InputError(
                f"{space.name} does not overlap the atlas {study.atlas.name}. Register the images "
                "to its space, or leave out --atlas."
            )
    if study.mask is not None:
        mask, name, _ = named_volume(study.mask, "The mask")
        labels[~(resample(mask, space.shape, space.affine) > 0)] = -1
        if labels.max() < 0:
            raise InputError(f"{name} is empty, or does not overlap {space.name}.")
    return labels, names


def _stacked(answers: list[Answer], size: int) -> dict[str, np.ndarray]:
    """Subjects by the voxels that at least half of them have."""
    count = np.zeros(size, np.int32)
    for answer in answers:
        count[answer["voxels"]] += 1
    voxels = np.flatnonzero(2 * count >= len(answers))
    place = np.full(size, len(voxels))
    place[voxels] = np.arange(len(voxels))
    arrays: Answer = {"voxels": voxels}
    for name in answers[0].keys() - {"voxels", "doubts"}:
        if name in ("effects", "variances"):
            table = np.full((len(answers), len(voxels) + 1), np.nan, np.float32)
            for row, answer in zip(table, answers, strict=True):
                row[place[answer["voxels"]]] = answer.pop(name)
            arrays[name] = table[:, :-1]
        else:
            arrays[name] = np.array([answer[name] for answer in answers])
    return arrays


def _run_facts(inputs: _Inputs) -> dict[str, Any]:
    facts: dict[str, Any] = {"runs": [len(own) for own in inputs.sources.values()]}
    if not inputs.model:
        return facts
    runs = [run.source for own in inputs.sources.values() for run in own]
    confounds = [str(name) for run in runs if run.confounds is not None for name in run.confounds]
    return facts | {
        "contrast": inputs.model.weights,
        "lags": inputs.model.lags.tolist(),
        "tr": sorted({run.tr for run in runs}),
        "confounds": list(dict.fromkeys(confounds)),
    }


def multilevel_steps(
    study: Study, settings: MultilevelSettings, executor: Executor
) -> Generator[tuple[MultilevelResult | None, Progress], None, None]:
    study, snps = complete(study, settings)
    inputs = _checked(study, settings)
    if settings.estimator != "full" and not (
        inputs.model or inputs.sources[study.ids[0]][0].variance is not None
    ):
        raise InputError(
            f"The {settings.estimator} estimator needs runs, or maps with --variances."
        )
    build_design(study, snps, settings)
    labels, names = _labels(study, inputs.space)
    level = SubjectLevel(labels, len(names), study.mask is not None, inputs.model)
    started = time.perf_counter()
    tasks = {subject: partial(level.fit, subject, own) for subject, own in inputs.sources.items()}
    answers: dict[str, Answer] = {}
    for _, progress in run_tasks(tasks, executor, answers):
        yield None, Progress(0.9 * progress.done, progress.seconds_left)
    started = started if inputs.model else time.perf_counter()
    empty = np.array([not len(answers[subject]["voxels"]) for subject in study.ids])
    study.leave_out_subjects(empty, "no usable voxel")
    inputs = inputs._replace(sources={subject: inputs.sources[subject] for subject in study.ids})
    doubts = [str(doubt) for answer in answers.values() for doubt in answer["doubts"]]
    study.notes += [f"For {counted(doubts.count(d), 'subject')}, {d}." for d in sorted(set(doubts))]

    arrays = _stacked([answers.pop(subject) for subject in study.ids], labels.size)
    design = build_design(study, snps, settings)
    usable = GroupModel(
        arrays["effects"], arrays.get("variances"), design, settings.estimator
    ).analysable()
    if not usable.any():
        raise InputError(
            "No voxel has differing values from at least half of the subjects. Check that each "
            "row names its own image, and that the images are in one space."
        )
    arrays |= {
        n: arrays[n].compress(usable, -1)
        for n in arrays.keys() & {"voxels", "effects", "variances"}
    }
    arrays["region_of"] = labels.ravel()[arrays["voxels"]]
    facts = _run_facts(inputs) | {"regions": names, "design_snps": snps}
    result = MultilevelResult.of(study, design, inputs.space, settings, arrays, facts)
    # Sending the group level to a cluster would take longer than fitting it.
    result = result.fitted(executor if is_local(executor) else None)
    yield replace(result, seconds=time.perf_counter() - started), Progress(1.0, 0.0)


def start_multilevel(
    study: Study, settings: MultilevelSettings | None = None, executor: Executor | None = None
) -> Run[MultilevelResult]:
    settings = settings.replace() if settings else MultilevelSettings()
    return Run(multilevel_steps(study, settings, executor or threads()))


def fit_multilevel(
    study: Study, settings: MultilevelSettings | None = None, executor: Executor | None = None
) -> MultilevelResult:
    """The posterior of a group effect at each voxel, from subjects' runs or effect maps."""
    return start_multilevel(study, settings, executor).wait()
