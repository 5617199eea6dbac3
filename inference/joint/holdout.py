"""Classify a fifth of the subjects with a model fitted to the rest."""

from collections.abc import Generator
from functools import cached_property

import numpy as np

from neurolocus.inference.errors import InputError
from neurolocus.inference.joint.fit import Standard, joint_data, sample_joint
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.performance import Classification
from neurolocus.inference.quality import screen_subjects
from neurolocus.inference.running import Progress
from neurolocus.inference.study import Study
from neurolocus.inference.transforms import name_hashes, scramble

HELD_OUT = 0.2
SMALLEST_GROUP = 5
# Predictions average over draws, and need far less precision than probabilities that are read.
PRECISION, MOST_SWEEPS, ROUGH = 0.025, 10_000, Standard(least_batches=6, rhat=1.1)


def held_out(study: Study, seed: int) -> np.ndarray:
    """A fifth of each group, chosen by seed and ID, so the order of rows cannot matter."""
    lots = scramble(name_hashes(study.ids) ^ scramble(np.array([seed], np.uint64)))
    codes, chosen = study.codes, np.zeros(len(lots), bool)
    for code, size in enumerate(study.group_sizes):
        rows = np.flatnonzero(codes == code)
        chosen[rows[np.argsort(lots[rows])[: round(HELD_OUT * size)]]] = True
    return chosen


class Holdout:
    """One split, prepared once and refitted under any priors."""

    def __init__(self, study: Study, settings: JointSettings) -> None:
        self.study, self.settings = study, settings

    @cached_property
    def parts(self) -> tuple[JointData, Study]:
        study = screen_subjects(self.study)
        if study.group_sizes.min() < SMALLEST_GROUP:
            raise InputError(f"Holding subjects out needs at least {SMALLEST_GROUP} in each group.")
        chosen = held_out(study, self.settings.seed)
        data, test = joint_data(study.subset(~chosen), self.settings), study.subset(chosen)
        if data.adjustment and test.confounds is not None:
            design = data.adjustment.design
            for name in design.levels:
                test.leave_out_subjects(design.codes(test.confounds, name) < 0, f"an unseen {name}")
        return data, test

    def classify(
        self, settings: JointSettings
    ) -> Generator[tuple[Classification | None, Progress], None, None]:
        data, test = self.parts
        quick = settings.replace(precision=PRECISION, max_sweeps=MOST_SWEEPS, prevalence=None)
        for result, progress in sample_joint(data, quick, standard=ROUGH):
            if result is None or result.ending == "stopped":
                yield None, progress
                continue
            chances = result.predict(test)[[f"p_{level}" for level in test.levels]].to_numpy()
            usable = ~np.isnan(chances[:, 0])
            majority = int(data.study.group_sizes.argmax())
            yield Classification(test.codes[usable], chances[usable], majority), progress
