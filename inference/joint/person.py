"""One new subject against the cohort: where they fall, and what drove their probability."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtri

from neurolocus.inference.columns import by_column
from neurolocus.inference.confounds import is_categorical
from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.joint.prediction import class_probabilities
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.prepared import Matrices
from neurolocus.inference.study import Study

ORDERS = 16  # each is also taken backwards
MOST_DRIVERS = 100
FAR_MEASURE, FAR_CONFOUND = 2.0, 1.0  # SDs beyond the cohort's most extreme value
IN_USE = 0.1  # a region with this probability bears on predictions


@dataclass(frozen=True)
class Person:
    subject: str
    regions: pd.DataFrame  # by column of the study: score, measured, pull, and below_<group place>
    chances: np.ndarray  # by group
    group: int  # whose probability the pulls explain
    start: float  # that probability for someone at the cohort's average
    other_pull: float  # of the regions not listed
    genetic_pull: float | None  # None without genotypes
    too_incomplete: bool
    far_regions: list[int]
    far_confounds: list[str]
    far_pattern: bool
    in_cohort: bool

    @property
    def is_far(self) -> bool:
        return bool(self.far_regions or self.far_confounds or self.far_pattern)


def one_subject(new: Study, subject: str | None) -> Study:
    if subject is None and len(new.ids) > 1:
        raise InputError(
            f"There are {len(new.ids):,} new subjects ({listing(new.ids, 3)}). Choose one with "
            "--person."
        )
    if subject is not None and subject not in new.ids:
        raise InputError(f"No new subject has the ID '{subject}'. There are {listing(new.ids)}.")
    return new if subject is None else new.subset(np.asarray(new.ids == subject))


def _beyond(value: np.ndarray, cohort: np.ndarray) -> np.ndarray:
    """SDs outside the cohort's range; negative inside it."""
    outside = np.fmax(cohort.min(axis=0) - value, value - cohort.max(axis=0))
    return outside / np.maximum(cohort.std(axis=0), 1e-300)


def _far_regions(result: JointResult, values: np.ndarray) -> list[int]:
    """Judged on raw values, as ranking puts anything extreme at the cohort's edge."""
    beyond = _beyond(values, result.data.values)
    # Other units, or another scanner, move most regions at once.
    if (beyond > 0).sum() > max(len(beyond) / 2, 3):
        return np.flatnonzero(beyond > 0).tolist()
    in_use = result.posterior.regions.pip > min(IN_USE, result.region_cutoff)
    return np.flatnonzero((beyond > FAR_MEASURE) & in_use).tolist()


def _far_confounds(result: JointResult, new: Study) -> list[str]:
    if result.study.confounds is None or new.confounds is None:
        return []
    own = new.confounds.rename(columns=str.casefold).iloc[0]
    return [
        name
        for name, column in result.study.confounds.items()
        if not is_categorical(column)
        and _beyond(np.array(own[name.casefold()], float), column.to_numpy(float)) > FAR_CONFOUND
    ]


def _far_pattern(scores: np.ndarray, cohort: np.ndarray) -> bool:
    """Values that each occur in the cohort, in a combination that does not."""
    people, count = cohort.shape
    if not 2 <= count <= people / 5:
        return False
    centred = np.vstack([scores, cohort]) - cohort.mean(axis=0)
    precision = np.linalg.pinv(np.cov(cohort.T), hermitian=True)
    distances = ((centred @ precision) * centred).sum(axis=1)
    return bool(distances[0] > max(2 * distances[1:].max(), chdtri(count, 1e-6)))


def _switches(players: int) -> tuple[np.ndarray, np.ndarray]:
    """Each player's turn in each order, and for each order and step who has had theirs."""
    turns = np.random.default_rng(0).permuted(np.tile(np.arange(players), (ORDERS, 1)), axis=1)
    turns = np.vstack([turns, players - 1 - turns])
    return turns, turns[:, None] < np.arange(players + 1)[:, None]


def place_person(result: JointResult, new: Study, prevalence: float | None = None) -> Person:
    """`new` holds one subject.

    Pulls are sampled Shapley values: the mean change in probability as each region goes from the
    cohort's average to the subject's own value. They add up to the probability minus `start`.
    """
    new, data = one_subject(new, None), result.data
    settings = result.settings.replace(prevalence=prevalence or result.settings.prevalence)
    own, called, usable = data.place(new)
    values, cohort = data.new_values(new)[0], data.for_prediction.x
    chosen = result.ranked_regions[np.isin(result.ranked_regions, result.selected_regions)]
    drivers = chosen[:MOST_DRIVERS]

    # The last two players are the other regions and the genotypes.
    player_of = np.full(cohort.shape[1], len(drivers))
    player_of[drivers] = np.arange(len(drivers))
    turns, on = _switches(len(drivers) + 2)
    rows = on.reshape(-1, on.shape[2])
    x = np.where(rows[:, player_of], own.x, cohort.mean(axis=0))
    called = np.broadcast_to(called[:, :], (len(x), called.shape[1]))
    z = by_column(np.multiply, np.broadcast_to(rows[:, -1:], called.shape), own.z)
    paths = class_probabilities(data, settings, result.posterior, Matrices(x, z), called)
    paths = paths.reshape(*on.shape[:2], -1)
    chances = paths[0, -1]
    group = 1 if len(chances) == 2 else int(chances.argmax())
    pulls = np.take_along_axis(np.diff(paths[:, :, group], axis=1), turns, axis=1).mean(axis=0)

    scores = own.x[0, chosen]
    below = {
        f"below_{k}": (cohort[data.codes == k][:, chosen] < scores).mean(axis=0)
        for k in range(len(chances))
    }
    pull = np.pad(pulls[:-2], (0, len(chosen) - len(drivers)), constant_values=np.nan)
    regions = {"score": scores, "measured": ~np.isnan(values[chosen]), "pull": pull} | below
    same = np.isclose(data.values, values, rtol=1e-9, atol=0) | np.isnan(values)
    return Person(
        subject=new.ids[0],
        regions=pd.DataFrame(regions, chosen),
        chances=chances,
        group=group,
        start=float(paths[0, 0, group]),
        other_pull=float(pulls[-2]),
        genetic_pull=float(pulls[-1]) if called.any() else None,
        too_incomplete=not usable[0],
        far_regions=_far_regions(result, values),
        far_confounds=_far_confounds(result, new),
        far_pattern=_far_pattern(scores, cohort[:, chosen]),
        in_cohort=bool(usable[0] and same.all(axis=1).any()),
    )
