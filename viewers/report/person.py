"""One person against the cohort, in words and a figure."""

from functools import partial

import numpy as np

from neurolocus.inference.errors import counted
from neurolocus.inference.joint.person import Person
from neurolocus.inference.validation.accuracy import Accuracy
from neurolocus.viewers.figures import charts
from neurolocus.viewers.figures.picture import Picture
from neurolocus.viewers.report.account import Answer, Block, Section, Table
from neurolocus.viewers.report.joint_findings import JointFindings
from neurolocus.viewers.report.phrases import heading, joined, number, per_100, percent, the

CHARTED = 12


def _why_no_probability(found: JointFindings, accuracy: Accuracy | str, person: Person) -> str:
    outside = "This person is far outside the people in the study"
    if person.too_incomplete:
        return "Too many of this person’s regions were not measured."
    if person.far_regions:
        where = joined([the(found.names[j]) for j in person.far_regions], 2)
        return f"{outside}, in {where}. Check the units, and how the scan was processed."
    if person.far_confounds:
        return f"{outside} in {joined(person.far_confounds)}."
    if person.far_pattern:
        return f"{outside}: nobody had such a combination of values."
    if not found.result.converged:
        return "The calculation did not settle."
    if not found.regions:
        return "No region sets the groups apart."
    if isinstance(accuracy, str):
        return "The model’s accuracy has not been tested."
    return "" if accuracy.beats_chance else "The model tells people apart no better than chance."


def _points(pull: float) -> str:
    return counted(round(100 * abs(pull)), "percentage point")


def _probability(found: JointFindings, accuracy: Accuracy, person: Person) -> list[Block]:
    group, share = found.groups[person.group], accuracy.shares[person.group]
    detail = (
        f"That assumes {per_100(share)} in 100 of those tested are {group.people}, and that "
        "everyone belongs to one of the study’s groups. It is not a diagnosis."
    )
    detail += " The model is only a little better than chance." * accuracy.is_weak
    detail += " This person was in the study, which flatters the model." * person.in_cohort
    chance = percent(person.chances[person.group])
    sentence = f"The model’s probability that this person belongs with {group.among} is {chance}."
    pulls, parts = person.regions["pull"].dropna(), []
    for word, side in (("raised", pulls[pulls > 0.005]), ("lowered", -pulls[pulls < -0.005])):
        if len(side):
            name, points = the(found.names[side.idxmax()]), _points(side.max())
            parts.append(f"The region that {word} it most is {name}, by {points}.")
    if abs(genetic := person.genetic_pull or 0) > 0.005:
        word = "raised" if genetic > 0 else "lowered"
        parts.append(f"Genetic variants together {word} it by {_points(genetic)}.")
    start = f"Someone average in every region would get {percent(person.start)}."
    return [Answer(sentence, detail), " ".join([start, *parts])]


def _picture(found: JointFindings, person: Person, with_pulls: bool) -> Picture:
    data, regions = found.result.data, person.regions
    if with_pulls:
        regions = regions.sort_values("pull", key=abs, ascending=False)
    shown, rest = regions.iloc[:CHARTED], regions.iloc[CHARTED:]
    names, pulls = [heading(found.names[j]) for j in shown.index], None
    cohort = data.for_prediction.x[:, shown.index]
    groups = data.study.group_names
    ranges = [
        np.percentile(cohort[data.codes == k], [10, 50, 90], axis=0) for k in range(len(groups))
    ]
    caption = "The diamond is this person. Each bar spans the middle 80 of 100 people in a group."
    if with_pulls:
        others = {"All other regions": person.other_pull + rest["pull"].sum()}
        if person.genetic_pull is not None:
            others["Genetic variants, together"] = person.genetic_pull
        names, pulls = [*names, *others], np.array([*shown["pull"], *others.values()])
        caption += f" On the right, bars above 0 point to {found.groups[person.group].among}."
    scores = shown["score"].where(shown["measured"]).to_numpy()
    draw = partial(
        charts.against_cohort, names, np.array(ranges), scores, groups, pulls, person.group
    )
    return Picture("person", caption, draw, data.study.simulated)


def _table(found: JointFindings, person: Person, with_pulls: bool) -> Table:
    def place(share: float) -> str:
        return {0.0: "below all", 1.0: "above all"}.get(
            share, f"above {np.clip(100 * share, 1, 99):.0f} of 100"
        )

    rows = []
    for j, row in person.regions.iterrows():
        shares = [row[f"below_{k}"] for k in range(len(found.groups))]
        places = [place(share) if row["measured"] else "not measured" for share in shares]
        rows.append(
            [heading(found.names[j]), *places, *[number(100 * row["pull"], "+.0f")] * with_pulls]
        )
    columns = ["Region", *(f"Among {group.among}" for group in found.groups)]
    adjusted = found.result.study.confounds
    caption = "" if adjusted is None else f"After allowing for {joined(list(adjusted.columns))}."
    return Table(caption, columns + ["Percentage points"] * with_pulls, rows)


def person_section(
    found: JointFindings, accuracy: Accuracy | str, person: Person, subject_ids: bool
) -> Section:
    why = _why_no_probability(found, accuracy, person)
    blocks: list[Block] = [Answer("No probability is given for this person.", why, "warn")]
    if not why:
        assert isinstance(accuracy, Accuracy)
        blocks = _probability(found, accuracy, person)
    if len(person.regions) and not person.too_incomplete:
        # The figure would draw someone far outside the cohort at its edge.
        blocks += [] if person.far_regions else [_picture(found, person, not why)]
        blocks.append(_table(found, person, not why))
    who = f"“{person.subject}”" if subject_ids else "One person"
    return Section(f"{who} against the cohort", blocks)
