"""Split a study. Splits follow the seed and the IDs, so the order of rows cannot matter."""

from functools import cached_property

import numpy as np
import pandas as pd

from neurolocus.inference.confounds import names_a_site
from neurolocus.inference.errors import InputError
from neurolocus.inference.groups import label_key
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.quality import SMALLEST_GROUP, screen
from neurolocus.inference.study import Study
from neurolocus.inference.transforms import name_hashes, scramble
from neurolocus.inference.validation.settings import ValidationSettings


class Fold:
    """Everything in `data`, from quality control on, is learned from the training rows alone."""

    def __init__(self, study: Study, train: np.ndarray, test: np.ndarray, transform: str) -> None:
        self.study, self.train, self.test, self.transform = study, train, test, transform

    @cached_property
    def data(self) -> JointData:
        try:
            return JointData(screen(self.study.subset(self.train)), self.transform)
        except InputError as error:
            raise InputError(f"With some subjects held out, no fit is possible. {error}") from None

    @cached_property
    def held_out(self) -> tuple:
        return self.data.place(self.study.subset(self.test), strict=False)

    def fresh(self) -> "Fold":
        """A copy that has prepared nothing, and so holds no memory."""
        return Fold(self.study, self.train, self.test, self.transform)


def units(study: Study) -> tuple[np.ndarray, pd.Index]:
    """Each subject's family as a number, and the families' names. Most are families of one."""
    names = pd.Series([f"subject {name}" for name in study.ids])
    if study.families is not None:
        families = pd.Series(study.families.map(label_key, na_action="ignore").to_numpy())
        names = ("family " + families.astype(str)).where(families.notna(), names)
    return pd.factorize(names, sort=True)


def stratified(study: Study, folds: int, seed: int, repeat: int = 0) -> np.ndarray:
    """Each subject's fold. Largest first, a family joins the fold that most lacks its groups."""
    unit_of, names = units(study)
    if len(names) < folds:
        raise InputError(
            f"{folds} folds need {folds} subjects or families; there are {len(names)}."
        )
    members = np.zeros((len(names), len(study.levels)))
    np.add.at(members, (unit_of, study.codes), 1)
    salt = scramble(scramble(np.array([seed], np.uint64)) + np.uint64(repeat))
    lots = scramble(name_hashes(names) ^ salt)
    filled, fold_of = np.zeros((folds, members.shape[1])), np.empty(len(names), int)
    shares = members / np.maximum(members.sum(axis=0), 1)
    for unit in np.lexsort((lots, -members.sum(axis=1))):
        fold_of[unit] = np.argmin(filled @ shares[unit] + 1e-9 * filled.sum(axis=1))
        filled[fold_of[unit]] += members[unit]
    return fold_of[unit_of]


def site_column(study: Study) -> pd.Series | None:
    confounds = {} if study.confounds is None else study.confounds
    named = (column for name, column in confounds.items() if names_a_site(name))
    return next(named, None) if study.sites is None else study.sites


def _by_site(study: Study) -> np.ndarray:
    if (sites := site_column(study)) is None or sites.isna().any():
        raise InputError("Leaving a site out needs everyone's site. Name the column with --site.")
    fold_of, names = pd.factorize(sites.map(label_key), sort=True)
    if len(names) < 2:
        raise InputError("Leaving a site out needs two sites or more, and there is one.")
    return fold_of


def splits(
    study: Study, validation: ValidationSettings, seed: int, transform: str
) -> list[list[Fold]]:
    """Folds by repeat. Relatives of those held out never train, even at another site."""
    if (smallest := study.group_sizes.min()) <= SMALLEST_GROUP:
        raise InputError(
            f"Cross-validation needs over {SMALLEST_GROUP} subjects in each group, and one has "
            f"{smallest}."
        )
    if validation.leave_site_out:
        assignments = [_by_site(study)]
    else:
        repeats = range(validation.repeats)
        assignments = [stratified(study, validation.folds, seed, repeat) for repeat in repeats]
    unit_of = units(study)[0]

    def fold(held: np.ndarray) -> Fold:
        train = ~np.isin(unit_of, unit_of[held])
        return Fold(study, np.flatnonzero(train), np.flatnonzero(held), transform)

    return [[fold(fold_of == number) for number in np.unique(fold_of)] for fold_of in assignments]
