"""The account of a multilevel fMRI result: where the brain responds, or responds differently."""

from functools import partial

import numpy as np

from neurolocus.inference.errors import counted
from neurolocus.inference.multilevel.result import MAP_KINDS, MultilevelResult
from neurolocus.inference.study import Exclusion
from neurolocus.viewers.figures import brains, charts
from neurolocus.viewers.figures.picture import Picture
from neurolocus.viewers.report import appendix
from neurolocus.viewers.report.account import MOST_FINDINGS, Account, Answer, Check, tables_of
from neurolocus.viewers.report.maps import SOLID, Overlay, add_maps
from neurolocus.viewers.report.multilevel_appendix import adjusted_for, multilevel_appendix
from neurolocus.viewers.report.multilevel_findings import MultilevelFindings
from neurolocus.viewers.report.phrases import (
    FALSE_ALARMS,
    NOTHING,
    SMALLER_NEXT_TIME,
    capital,
    cohort_line,
    direction,
    factor,
    heading,
    joined,
    not_a_cause,
    nothing_found,
    number,
    weaker_too,
)
from neurolocus.viewers.report.settings import ReportSettings
from neurolocus.viewers.report.standard import (
    CHANCE_ALLOWED,
    NO_PREDICTION,
    NOT_REPLICATED,
    image_doubts,
)

CHARTED, CURVES, FEW_PEOPLE = 12, 3, 15


def _question(found: MultilevelFindings, measure: str) -> str:
    added, subtracted = found.conditions
    if found.term == "mean" and added:
        return f"Where does {measure or 'brain activity'} differ between {added} and {subtracted}?"
    if found.term == "mean":
        return f"Where does {measure or 'the brain’s response'} differ from zero?"
    what = measure or "the brain’s response" + f" to {added} (against {subtracted})" * bool(added)
    if found.term == "group":
        return (
            f"Where does {what} differ between {found.groups[1].among} and {found.groups[0].among}?"
        )
    return f"Where is {what} linked to {factor(found.term)}?"


def _answer(found: MultilevelFindings, measure: str) -> Answer:
    reliable = [each for each in found.responses if each.finding.evidence.reliable]
    weak = len(found.responses) - len(reliable)
    if found.result.settings.estimator == "sequential":
        text = "This run describes only the people who were scanned."
        return Answer(f"{NOTHING[:-1]} about people in general.", text, "warn")
    if not reliable:
        return Answer(NOTHING, nothing_found(weak, "there is no effect"), "nothing")
    usual = "activity" if found.term == "mean" and found.conditions[0] else "the response"
    parts: list[str] = []
    for sign in dict.fromkeys(each.sign for each in reliable):
        places = [each.where for each in reliable if each.sign == sign]
        where = (
            places[0] if len(places) == 1 else f"{len(places):,} areas, most clearly {places[0]}"
        )
        compared = "" if parts else f" {found.goes_with(full=True)}"
        parts.append(f"{direction(sign)}{compared} in {where}")
    return Answer(f"{capital(measure or usual)} is {', and '.join(parts)}.", weaker_too(weak))


def _checks(result: MultilevelResult) -> list[Check]:
    settings, made = result.settings, []
    if settings.estimator == "sequential":
        text = "Read as facts about other people, many of these findings would be false."
        made.append(Check("warn", "Differences between people were ignored.", text))
    if settings.fdr > 0.05:
        text = "Many coloured spots on the slices may be chance."
        made.append(Check("warn", "The maps make little or no allowance for chance.", text))
    if settings.shrink:
        made.append(
            Check("warn", "The maps were shrunk toward zero,", "and may understate effects.")
        )
    if any("same units" in note for note in result.notes):
        text = "They may not be in the same units."
        made.append(Check("warn", "People’s maps differ greatly in size.", text))
    made += image_doubts(result.about["join_lines"])
    made.append(NOT_REPLICATED)
    if result.direction != "both":
        untested = "lower" if result.direction == "positive" else "higher"
        made.append(Check("open", "Not checked:", f"where the response is {untested}."))
    if not result.atlas:
        text = "that the images line up with the standard brain that they are drawn on."
        made.append(Check("open", "Not checked:", text))
    if settings.estimator != "sequential":
        text = "The findings are about people like those studied."
        made.append(Check("good", "Differences between people were allowed for.", text))
    if settings.fdr <= 0.05 and settings.estimator != "sequential":
        made.append(
            Check("good", CHANCE_ALLOWED, "Findings must stand out among all places tested.")
        )
    return made


def _overlay(result: MultilevelResult, shown: np.ndarray) -> Overlay:
    values, affine = result.volume(result.arrays["mean"])
    return Overlay(values, result.volume(SOLID * shown).values, affine)


def _add_brains(account: Account, found: MultilevelFindings) -> None:
    result = found.result
    leading: list[tuple[np.ndarray, Overlay | brains.Paint]] = []
    whole = _overlay(result, result.called != 0)
    for each in found.responses[:MOST_FINDINGS]:
        if result.atlas and each.region is not None:
            point = brains.region_point(result.atlas, each.region)
            leading.append(
                (point, brains.region_paint(result.atlas, {each.region: each.finding.colour}))
            )
        else:
            own = _overlay(result, result.called == each.sign)
            leading.append((result.positions(np.array([each.voxel]))[0], own))
    meaning = f"Red is higher {found.goes_with()}, and blue is lower. Lone specks may be chance."
    scale = "Size of the effect" + ", % of the scanner’s signal" * bool(result.unit)
    add_maps(account, whole, leading, result.atlas, meaning, scale)


def _charts(found: MultilevelFindings) -> list[Picture]:
    result, simulated = found.result, found.result.about["simulated"]
    if not result.atlas:
        return []
    table = result.regions.dropna(subset="Z").sort_values("Z", key=abs, ascending=False)
    table = table.head(np.clip(table["selected"].sum() + 3, 6, CHARTED))
    names = [heading(found.names[region]) for region in table["region"]]
    unit = "% of the scanner’s signal" if result.unit else "In the maps’ units"
    ends = table[["mean", "lower", "upper"]].to_numpy()
    panel = charts.Intervals("Effect", unit, ends, table["selected"].to_numpy())
    notes = ["< 0.001" if q < 0.001 else number(q, ".3f") for q in table["q"]]
    caption = (
        f"The regions that came closest to a finding, for {result.design.effect}. Lines are 95% "
        "intervals, coloured ones are the findings, and q is the false-alarm rate."
    )
    made = [
        Picture("effects", caption, partial(charts.forest, names, [panel], notes, "q"), simulated)
    ]
    chosen = table.query("selected").head(CURVES)["region"]
    if len(chosen) and "contrast" in result.about:
        condition = max(result.about["contrast"], key=result.about["contrast"].get)
        curves = result.responses[result.responses["condition"] == condition]
        by_name = {heading(found.names[r]): curves[curves["region"] == r] for r in chosen}
        caption = (
            f"The average response after “{condition}” begins. Lines are fitted, with 95% bands; "
            "dots are the measured averages."
        )
        draw = partial(charts.responses, by_name, result.about["groups"])
        made.append(Picture("responses", caption, draw, simulated))
    return made


def multilevel_account(result: MultilevelResult, settings: ReportSettings) -> Account:
    found, about, measure = MultilevelFindings(result), result.about, settings.measure or ""
    sizes, adjusted = np.bincount(result.design.codes), adjusted_for(result)
    people = f"{sizes[0]:,} {'person' if sizes[0] == 1 else 'people'}"
    if len(sizes) > 1:
        people = joined(
            [f"{n:,} {g.people}" for n, g in zip(sizes, found.groups, strict=True)][::-1]
        )
    exclusions = [Exclusion(**item) for item in about["exclusions"]]
    scans = counted(sum(about["runs"]), "functional MRI scan" if result.unit else "brain map")
    tables = ["regions", "peaks", *["responses"] * ("responses" in result.arrays)]
    tables += ["subjects"] * settings.subject_ids
    account = Account(
        run=result.run_id,
        simulated=about["simulated"],
        question=_question(found, measure),
        cohort=cohort_line(people, scans, adjusted, appendix.people_left_out(exclusions)),
        answer=_answer(found, measure),
        checks=_checks(result),
        findings=[each.finding for each in found.responses],
        asides=[NO_PREDICTION],
        cautions=[
            *[FALSE_ALARMS] * bool(found.responses),
            *["Functional MRI follows blood oxygen, an indirect sign of activity."]
            * bool(result.unit),
            *[not_a_cause("difference", bool(adjusted))] * (found.term != "mean"),
            *["With so few people, real effects are often missed."] * int(sizes.min() < FEW_PEOPLE),
            *[SMALLER_NEXT_TIME] * bool(found.responses),
        ],
        details=_charts(found),
        appendix=multilevel_appendix(found, exclusions, settings.subject_ids),
        tables=tables_of(result, tables),
        maps={kind: partial(result.map, kind) for kind in MAP_KINDS},
        # The average of one or two people is their own data.
        personal=bool(sizes.min() < 3),
    )
    _add_brains(account, found)
    return account
