"""Predict each fold's held-out subjects, with our model and with others."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from neurolocus.inference.errors import InputError
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.performance import Classification, at_shares, group_shares
from neurolocus.inference.prepared import Matrices
from neurolocus.inference.running import Progress, threads
from neurolocus.inference.study import Study
from neurolocus.inference.tasks import Answer, Task, fingerprint
from neurolocus.inference.validation.folds import Fold
from neurolocus.inference.validation.quick import Steps, evidence, finished, fit_steps

MOST_LIVE_WORK = 300_000_000


class TooLarge(InputError):
    """To cross-validate while someone waits."""


def model_names(study: Study) -> list[str]:
    names = ["joint", *["without_genotypes"] * (study.genotypes is not None), "published"]
    return [
        *names,
        "elastic_net",
        "svm",
        *["confounds_only"] * (study.confounds is not None),
        "majority",
    ]


def _without_genotypes(fold: Fold, settings: JointSettings) -> np.ndarray:
    study = fold.data.study.subset(np.arange(len(fold.data.codes)))
    study.genotypes = None
    result = finished(fit_steps(JointData(study, fold.transform), settings.replace(w_by_snp=None)))
    new, called, _ = fold.held_out
    return evidence(result, Matrices(new.x, new.z[:, :0]), called[:, :0])


def _evidence(fold: Fold, model: str | JointSettings, settings: JointSettings) -> np.ndarray:
    if model == "without_genotypes":
        return _without_genotypes(fold, settings)
    if model in ("joint", "published"):
        model = settings if model == "joint" else settings.replace(model="published")
    if isinstance(model, JointSettings):
        return evidence(finished(fit_steps(fold.data, model)), *fold.held_out[:2])
    from neurolocus.inference.validation.baselines import baseline_evidence

    return baseline_evidence(model, fold, settings.seed)


def predict_fold(
    fold: Fold, models: Sequence[str | JointSettings], settings: JointSettings
) -> Answer:
    """Models by held-out subjects by groups; NaN for a subject with too many regions missing."""
    fold = fold.fresh()
    chances = np.array([_evidence(fold, model, settings) for model in models])
    return {"evidence": np.where(fold.held_out[2][:, None], chances, np.nan)}


class FoldTasks:
    """A task per fold, and their answers put back in the order of the study's rows."""

    def __init__(
        self, key: str, repeats: list[list[Fold]], models: Sequence[str | JointSettings],
        settings: JointSettings,
    ) -> None:  # fmt: skip
        named = [model if isinstance(model, str) else model.fitting() for model in models]
        study = repeats[0][0].study
        self.shape = (len(models), len(repeats), len(study.features), len(study.levels))
        self.tasks: dict[str, Task] = {}
        self._places = []
        for repeat, folds in enumerate(repeats):
            for fold in folds:
                name = fingerprint(
                    "fold", key, fold.train, "|", fold.test, named, settings.fitting()
                )
                self.tasks[name] = partial(predict_fold, fold, models, settings)
                self._places.append((name, repeat, fold.test))

    def evidence(self, answers: Mapping[str, Answer]) -> np.ndarray:
        """Models by repeats by subjects by groups; NaN for whoever was not predicted."""
        whole = np.full(self.shape, np.nan)
        for name, repeat, rows in self._places:
            whole[:, repeat, rows] = answers[name]["evidence"]
        return whole


def classify(folds: list[Fold], settings: JointSettings) -> Steps[Classification]:
    """Our model alone, a fold at a time in short steps, so that it can give way to a slider."""
    study = folds[0].study
    # Each fold keeps its own sums of products, and takes as long to prepare as the study.
    if len(study.snp_names) * (len(study.features) + 20 * study.features.shape[1]) > MOST_LIVE_WORK:
        raise TooLarge("Too large to cross-validate at each move. Use the Validate page.")
    chances = np.full((len(study.features), len(study.levels)), np.nan)
    for done, fold in enumerate(folds):
        result = yield from fit_steps(fold.data, settings, threads())
        new, called, usable = fold.held_out
        chances[fold.test[usable]] = evidence(result, new, called)[usable]
        yield None, Progress((done + 1) / len(folds), np.nan)
    known, shares = ~np.isnan(chances[:, 0]), group_shares(study.group_sizes, None)
    return Classification(
        study.codes[known], at_shares(chances[known], shares), int(shares.argmax())
    )
