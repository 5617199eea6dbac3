"""Validate a fit, or test its priors. Either gives the result back with tables in `checks`."""

import time
from collections.abc import Callable, Generator
from concurrent.futures import Executor
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from neurolocus.inference.errors import InputError
from neurolocus.inference.joint.fit import joint_data
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.performance import at_shares, group_shares
from neurolocus.inference.running import Progress, Run, threads
from neurolocus.inference.study import Study
from neurolocus.inference.tasks import Checkpoint, CheckpointFolder, run_tasks
from neurolocus.inference.validation.crossvalidation import FoldTasks, model_names
from neurolocus.inference.validation.folds import Fold, splits, units
from neurolocus.inference.validation.locking import Lock
from neurolocus.inference.validation.metrics import Scorer
from neurolocus.inference.validation.permutations import PermutationTasks
from neurolocus.inference.validation.quick import Steps, evidence, fit_steps, study_key
from neurolocus.inference.validation.sensitivity import sensitivity_steps
from neurolocus.inference.validation.settings import ValidationSettings
from neurolocus.inference.validation.tuning import TuningTasks

Tables = dict[str, pd.DataFrame]


def _scorer(study: Study, known: np.ndarray, shares: np.ndarray) -> Scorer:
    if not np.bincount(study.codes[known], minlength=len(shares)).all():
        raise InputError("A group has no held-out subject with enough regions to be predicted.")
    return Scorer(study.codes[known], units(study)[0][known], shares)


def _predictions(
    repeats: list[list[Fold]], held_out: np.ndarray, shares: np.ndarray
) -> pd.DataFrame:
    study, parts = repeats[0][0].study, []
    assert study.groups is not None
    for repeat, folds in enumerate(repeats):
        for number, fold in enumerate(folds):
            chances = at_shares(held_out[repeat, fold.test], shares)
            about = {
                "subject": study.ids[fold.test],
                "group": study.groups.iloc[fold.test].tolist(),
            }
            columns = {f"p_{level}": p for level, p in zip(study.levels, chances.T, strict=True)}
            parts.append(pd.DataFrame(about | {"repeat": repeat + 1, "fold": number + 1} | columns))
    return pd.concat(parts, ignore_index=True)


def validation_steps(
    study: Study, result: JointResult, validation: ValidationSettings, executor: Executor,
    checkpoint: Checkpoint,
) -> Steps[Tables]:  # fmt: skip
    """`study` is the one before quality control, which each fold and shuffle does again."""
    settings, key, models = result.settings, study_key(study), model_names(study)
    if settings.prevalence and study.case is None:
        raise InputError("A prevalence needs to know the patients. Name their group with --case.")
    repeats = splits(study, validation, settings.seed, settings.transform)
    folds = FoldTasks(key, repeats, models, settings)
    shuffles = PermutationTasks(key, study, result, validation.permutations)
    tuning = TuningTasks(key, repeats, result) if validation.suggest else None
    tasks = folds.tasks | shuffles.tasks | (tuning.tasks if tuning else {})
    answers = yield from run_tasks(tasks, executor, checkpoint)

    held_out, tables = folds.evidence(answers), shuffles.tables(answers)
    if tuning:
        held_out = np.insert(held_out, 1, tuning.evidence(answers), axis=0)
        models = [models[0], "joint_tuned", *models[1:]]
        tables["suggestion"] = tuning.suggestion(answers)
    known = ~np.isnan(held_out[0, :, :, 0]).any(axis=0)
    shares = group_shares(study.group_sizes, settings.prevalence)
    scorer = _scorer(study, known, shares)
    how = {"folds": len(repeats[0]), "repeats": len(repeats), "subjects": int(known.sum())}
    return tables | {
        "metrics": scorer.metrics(models, held_out[:, :, known]),
        "calibration": scorer.calibration(study.levels, held_out[0][:, known]),
        "predictions": _predictions(repeats, held_out[0], shares),
        "validation": pd.DataFrame([validation.values() | how | {"prevalence": shares[-1]}]),
    }


def _start(
    study: Study, settings: JointSettings | None, check: Callable[[JointResult], Steps[Tables]]
) -> Run[JointResult]:
    settings = settings.replace() if settings else JointSettings()
    data = joint_data(study, settings)

    def steps() -> Generator[tuple[JointResult | None, Progress], None, None]:
        result = yield from fit_steps(data, settings, threads(), rough=False)
        started = time.perf_counter()
        tables = yield from check(result)
        seconds = result.seconds + time.perf_counter() - started
        yield replace(result, checks=tables, seconds=seconds), Progress(1.0, 0.0)

    return Run(steps())


def _checkpoint(folder: str | Path | None) -> Checkpoint:
    return CheckpointFolder(folder) if folder else {}


def start_validation(
    study: Study, settings: JointSettings | None = None,
    validation: ValidationSettings | None = None, executor: Executor | None = None,
    checkpoint: str | Path | None = None,
) -> Run[JointResult]:  # fmt: skip
    """`checkpoint` is a folder for finished tasks, which a later call does not repeat."""
    import neurolocus.inference.validation.baselines  # noqa: F401  (slow, and not the analysis)

    options = (validation or ValidationSettings(), executor or threads(), _checkpoint(checkpoint))
    return _start(study, settings, lambda result: validation_steps(study, result, *options))


def start_sensitivity(
    study: Study, settings: JointSettings | None = None, executor: Executor | None = None,
    checkpoint: str | Path | None = None,
) -> Run[JointResult]:  # fmt: skip
    options = (executor or threads(), _checkpoint(checkpoint))
    return _start(study, settings, lambda result: sensitivity_steps(result, *options))


def validate_joint(
    study: Study, settings: JointSettings | None = None,
    validation: ValidationSettings | None = None, executor: Executor | None = None,
) -> JointResult:  # fmt: skip
    return start_validation(study, settings, validation, executor).wait()


def prior_sensitivity(
    study: Study, settings: JointSettings | None = None, executor: Executor | None = None
) -> JointResult:
    return start_sensitivity(study, settings, executor).wait()


def open_test_set(result: JointResult) -> pd.DataFrame:
    """Score a result on its study's locked subjects. The look is recorded before it is given."""
    study = result.study
    if not study.lock or not study.locked:
        raise InputError("This study has no locked test set. Make one with `neurolocus lock`.")
    new, called, usable = result.data.place(study.locked, strict=False)
    shares = group_shares(study.group_sizes, result.settings.prevalence)
    scorer, lock = _scorer(study.locked, usable, shares), study.lock
    if lock.path:
        lock.openings = Lock.read(lock.path).openings
    now = datetime.now(UTC).isoformat(timespec="seconds")
    lock.openings.append({"time": now, "settings": result.settings.fitting()})
    lock.write()
    metrics = scorer.metrics(["joint"], evidence(result, new, called)[None, None, usable])
    return metrics.assign(subjects=int(usable.sum()), opening=len(lock.openings))
