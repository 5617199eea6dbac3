"""How far a joint result can be trusted, and how well the model tells people apart."""

import numpy as np

from neurolocus.inference.errors import counted
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.validation.accuracy import Accuracy
from neurolocus.viewers.report.account import Block, Check, Crowd, Section
from neurolocus.viewers.report.joint_findings import LEAST_SHUFFLES, JointFindings
from neurolocus.viewers.report.phrases import Group, factor, in_100, joined, per_100, the
from neurolocus.viewers.report.standard import image_doubts
from neurolocus.viewers.theme import group_colours, shortened

RARE = 0.01
MOST_CROWDS = 3


def _convergence(result: JointResult) -> Check:
    if result.converged:
        return Check(
            "good", "The calculation settled.", "Repeating it on these data gives the same answer."
        )
    why = "was stopped early" if result.ending == "stopped" else "ran out of steps"
    return Check(
        "warn",
        "The calculation did not settle (did not converge).",
        f"It {why}, so a longer run could change every number here.",
    )


def _named(found: JointFindings, keys: set[tuple[str, str, str]]) -> str:
    columns = found.result.study.features.columns
    regions = [d.column for d in found.regions if ("region", columns[d.column], "") in keys]
    snps = sorted({f"variant {shortened(name, 30)}" for kind, name, _ in keys if kind == "snp"})
    return joined([*(the(found.names[j]) for j in regions), *snps], 3)


def _sensitivity(found: JointFindings) -> Check:
    if (table := found.result.checks.get("findings")) is None:
        return Check(
            "open",
            "Not checked:",
            "whether the findings survive a change in the model’s assumptions.",
        )
    if not found.fragile:
        text = "Each survived changes in the model’s assumptions."
        return Check("good", "The findings held.", text)
    return Check(
        "warn",
        f"{len(found.fragile):,} of {counted(len(table), 'finding')} did not survive",
        f"a change in the model’s assumptions: {_named(found, found.fragile)}.",
    )


def _shuffling(found: JointFindings) -> Check:
    if found.shuffles < LEAST_SHUFFLES:
        title = f"Checked too few times ({found.shuffles}):" if found.shuffles else "Not checked:"
        return Check(
            "open", title, "whether such findings also appear when people are shuffled at random."
        )
    if not found.matched_by_chance:
        text = (
            f"In {found.shuffles:,} random shuffles of people, such findings were rare or absent."
        )
        return Check("good", "Chance is an unlikely explanation.", text)
    return Check(
        "warn",
        f"Chance could explain {counted(len(found.matched_by_chance), 'finding')}.",
        f"People shuffled at random often did as well as {_named(found, found.matched_by_chance)}.",
    )


def _classifier(accuracy: Accuracy | str) -> Check:
    if isinstance(accuracy, str):
        return Check("open", "Not checked:", f"how well the model tells people apart. {accuracy}")
    if not accuracy.beats_chance:
        text = "It could not reliably sort people it had not seen."
        return Check("warn", "The model tells people apart no better than chance.", text)
    if accuracy.is_weak:
        text = "It says very little about any one person."
        return Check("warn", "The model tells people apart only a little better than chance.", text)
    text = "It was tested on people it had not seen."
    return Check("good", "The model tells people apart better than chance.", text)


def _confounds_do_as_well(result: JointResult, accuracy: Accuracy | str) -> bool:
    if isinstance(accuracy, str) or "metrics" not in result.checks or not accuracy.beats_chance:
        return False
    rival = result.checks["metrics"].query("model == 'confounds_only' and metric == 'auc'")
    return bool((rival["value"] >= accuracy.auc["value"]).any())


def checks(found: JointFindings, accuracy: Accuracy | str) -> list[Check]:
    result = found.result
    made = [_convergence(result), _classifier(accuracy)]
    if found.regions or found.variants:
        made += [_sensitivity(found), _shuffling(found)]
    if _confounds_do_as_well(result, accuracy):
        names = joined([factor(name) for name in getattr(result.study.confounds, "columns", [])])
        made.append(
            Check("warn", "The brain measures are not needed:", f"{names} alone did as well.")
        )
    if (test := result.checks.get("test_set")) is not None:
        passed = (test.query("metric == 'auc'")["lower"] > 0.5).all()
        times = result.study.times_opened or int(test["opening"].iloc[0])
        title = (
            f"On people set aside at the start, it did {'no ' * (not passed)}better than chance."
        )
        text = f"They were looked at {counted(times, 'time')}."
        made.append(Check("good" if passed and times == 1 else "warn", title, text))
    if result.settings.model == "published":
        text = "It treats regions as unrelated, and so can report chance findings."
        made.append(Check("warn", "The original, less cautious model was used.", text))
    if result.settings_tried > 1:
        title = f"{result.settings_tried:,} settings were tried."
        made.append(Check("warn", title, "Choosing among them can flatter a result."))
    return made + image_doubts(result.study.notes)


def _flagged(accuracy: Accuracy, controls: Group, patients: Group, own_share: float) -> list[Block]:
    hits, false = accuracy.called[1, 1], accuracy.called[0, 1]
    colours, prevalence = group_colours(2), accuracy.shares[1]
    source = ", as in this study" * bool(np.isclose(prevalence, own_share))
    text = (
        f"This assumes {per_100(prevalence)} in 100 of those tested are {patients.people}{source}."
    )
    if hits and accuracy.beats_chance:
        text += f" A flag is then right {in_100(accuracy.truly_patients(prevalence))} times in 100."
        if prevalence > 5 * RARE:
            rarely = in_100(accuracy.truly_patients(RARE))
            text += (
                f" If only 1 person in 100 had the condition, that would fall to {rarely} in 100."
            )
    elif not (hits or false):
        text += " Then nobody looks likely enough to be flagged."
    ends = accuracy.metrics.set_index("metric")[["lower", "upper"]]

    def crowd(group: Group, rate: float, how: str, around: np.ndarray, colour: str) -> Crowd:
        low, high = min(*around, rate), max(*around, rate)
        sentence = f"Of 100 {group.people}, {in_100(rate)} are {how} flagged"
        return Crowd(sentence, round(100 * rate), colour, f"{100 * low:.0f} to {100 * high:.0f}")

    return [
        crowd(patients, hits, "rightly", ends.loc["sensitivity"].to_numpy(), colours[1]),
        crowd(controls, false, "wrongly", 1 - ends.loc["specificity"].to_numpy(), colours[0]),
        text,
    ]


def _sorted_into_groups(accuracy: Accuracy, groups: list[Group]) -> list[Block]:
    right, colours = np.diag(accuracy.called), group_colours(len(groups))
    crowds: list[Block] = [
        Crowd(
            f"Of 100 {group.people}, {in_100(share)} are placed right", round(100 * share), colour
        )
        for group, share, colour in zip(groups, right, colours, strict=True)
    ]
    if len(groups) > MOST_CROWDS:
        low, high = in_100(right.min()), in_100(right.max())
        crowds = [f"Depending on the group, {low} to {high} of 100 people are placed right."]
    shares = joined([f"{100 * share:.0f}" for share in accuracy.shares], len(groups))
    return [*crowds, f"This assumes that of 100 people tested, {shares} are in each group."]


def accuracy_section(found: JointFindings, accuracy: Accuracy | str) -> Section:
    title, study = "Can the model tell people apart?", found.result.study
    if isinstance(accuracy, str):
        return Section(title, [f"Unknown. {accuracy}"])
    lead: list[Block] = [] if accuracy.beats_chance else ["No. It does no better than guessing."]
    if len(found.groups) > 2 or study.case is None:
        return Section(title, lead + _sorted_into_groups(accuracy, found.groups))
    controls, patients = found.groups
    own_share = study.group_sizes[1] / study.group_sizes.sum()
    return Section(title, lead + _flagged(accuracy, controls, patients, own_share))
