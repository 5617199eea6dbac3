"""The many short fits that validation makes, and what identifies each."""

from collections.abc import Generator
from concurrent.futures import Executor
from importlib.metadata import version
from typing import TypeVar

import numpy as np

from neurolocus.inference.columns import Columns
from neurolocus.inference.joint.fit import Standard, sample_joint
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.prediction import class_probabilities
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.packed import PackedCalls
from neurolocus.inference.performance import at_shares
from neurolocus.inference.prepared import Matrices
from neurolocus.inference.running import INLINE, Progress
from neurolocus.inference.study import Study
from neurolocus.inference.tasks import fingerprint

T = TypeVar("T")
Steps = Generator[tuple[None, Progress], None, T]

# Predictions average over draws, and need far less precision than probabilities that are read.
PRECISION, MOST_SWEEPS, ROUGH = 0.025, 2048, Standard(least_batches=6, rhat=1.1)


def finished(steps: Steps[T]) -> T:
    while True:
        try:
            next(steps)
        except StopIteration as end:
            return end.value


def fit_steps(
    data: JointData, settings: JointSettings, executor: Executor = INLINE, rough: bool = True
) -> Steps[JointResult]:
    if rough:
        settings = settings.replace(precision=PRECISION, max_sweeps=MOST_SWEEPS)
    for result, progress in sample_joint(data, settings, executor, ROUGH if rough else Standard()):
        if result and result.ending != "stopped":
            return result
        yield None, progress
    raise AssertionError


def evidence(result: JointResult, new: Matrices, called: Columns) -> np.ndarray:
    """Class probabilities as if the groups were equally common."""
    settings = result.settings.replace(prevalence=None)
    chances = class_probabilities(result.data, settings, result.posterior, new, called)
    return at_shares(chances, 1 / result.study.group_sizes)


def study_key(study: Study) -> str:
    """Changes when anything that a fit reads does."""
    numbers = []
    for table in (study.features, study.genotypes, study.network):
        if isinstance(table, PackedCalls):
            numbers += [table.words, table.slots, table.snps]
        elif table is not None:
            numbers.append(table.to_numpy())
    labels = (study.confounds, study.genes, study.families, study.sites)
    texts = [None if table is None else table.to_csv() for table in labels]
    names = [list(index) for index in (study.ids, study.features.columns, study.snp_names)]
    centroids = study.atlas and study.atlas.centroids(study.features.columns).tolist()
    about = (version("neurolocus"), study.quality.values(), study.screened, centroids)
    return fingerprint(*numbers, study.codes, texts, names, about)
