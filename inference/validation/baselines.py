"""Ordinary classifiers from scikit-learn, on the same prepared folds as the joint model."""

from collections.abc import Callable

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from neurolocus.inference.columns import column_chunks
from neurolocus.inference.performance import at_shares
from neurolocus.inference.validation.folds import Fold

MOST_SNPS = 500
Inputs = tuple[np.ndarray, np.ndarray]  # training and held-out


def _standardised(train: np.ndarray, test: np.ndarray) -> Inputs:
    mean, sd = train.mean(axis=0), np.maximum(train.std(axis=0), 1e-12)
    return (train - mean) / sd, (test - mean) / sd


def _regions(fold: Fold) -> Inputs:
    return _standardised(fold.data.for_prediction.x, fold.held_out[0].x)


def _regions_and_snps(fold: Fold) -> Inputs:
    """Of a large panel, the SNPs that differ most between the training groups."""
    z, dummies = fold.data.for_prediction.z, np.eye(len(fold.study.levels))[fold.data.codes]
    between = np.empty(z.shape[1])
    for part in column_chunks(*z.shape):
        values = z[:, part]
        sums = dummies.T @ _standardised(values, values[:0])[0]
        between[part] = (sums**2 / dummies.sum(axis=0)[:, None]).sum(axis=0)
    best, regions = np.sort(np.argsort(-between, kind="stable")[:MOST_SNPS]), _regions(fold)
    train, test = _standardised(z[:, best], fold.held_out[0].z[:, best])
    return np.hstack([regions[0], train]), np.hstack([regions[1], test])


def _confounds(fold: Fold) -> Inputs:
    adjustment, confounds = fold.data.adjustment, fold.study.confounds
    assert adjustment and confounds is not None
    return adjustment.matrix, adjustment.design.matrix(confounds.iloc[fold.test])


def _elastic_net(seed: int) -> LogisticRegressionCV:
    return LogisticRegressionCV(
        Cs=np.geomspace(0.01, 1, 6), l1_ratios=[0.8], solver="saga", scoring="neg_log_loss",
        cv=StratifiedKFold(3, shuffle=True, random_state=seed), tol=5e-3, max_iter=2000,
        random_state=seed, use_legacy_attributes=False,
    )  # fmt: skip


def _svm(seed: int) -> CalibratedClassifierCV:
    inner = StratifiedKFold(3, shuffle=True, random_state=seed)
    return CalibratedClassifierCV(SVC(), cv=inner, ensemble=False)


BASELINES: dict[str, tuple[Callable[[int], object], Callable[[Fold], Inputs]]] = {
    "elastic_net": (_elastic_net, _regions_and_snps),
    "svm": (_svm, _regions),
    "confounds_only": (lambda _: LogisticRegression(max_iter=1000), _confounds),
    "majority": (lambda _: DummyClassifier(), _regions),
}


def baseline_evidence(name: str, fold: Fold, seed: int) -> np.ndarray:
    """Class probabilities as if the groups were equally common."""
    make, inputs = BASELINES[name]
    train, test = inputs(fold)
    model: DummyClassifier = make(seed % 2**32)
    chances = model.fit(train, fold.data.codes).predict_proba(test)
    return at_shares(chances, 1 / fold.data.study.group_sizes)
