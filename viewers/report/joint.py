"""The account of a joint result: where groups differ, and which variants act there."""

from functools import partial

import numpy as np

from neurolocus.inference.atlas import Atlas, Volume
from neurolocus.inference.errors import counted
from neurolocus.inference.io.joint_store import TABLES
from neurolocus.inference.joint.person import Person
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.validation.accuracy import Accuracy
from neurolocus.viewers import theme
from neurolocus.viewers.figures import brains, charts
from neurolocus.viewers.figures.picture import Picture
from neurolocus.viewers.link import Link
from neurolocus.viewers.report import appendix
from neurolocus.viewers.report.account import (
    MOST_FINDINGS,
    Account,
    Answer,
    Block,
    Section,
    tables_of,
)
from neurolocus.viewers.report.joint_appendix import joint_appendix
from neurolocus.viewers.report.joint_checks import accuracy_section, checks
from neurolocus.viewers.report.joint_findings import Difference, JointFindings
from neurolocus.viewers.report.person import person_section
from neurolocus.viewers.report.phrases import (
    NOTHING,
    SMALLER_NEXT_TIME,
    capital,
    cohort_line,
    common_measure,
    heading,
    joined,
    not_a_cause,
    nothing_found,
    percent,
    the,
    weaker_too,
)
from neurolocus.viewers.report.scroller import Scroller
from neurolocus.viewers.report.settings import ReportSettings
from neurolocus.viewers.slices import Slices

MOST_VARIANTS, CHARTED, SMALL_GROUP = 3, 15, 25


def _how(found: JointFindings, differences: list[Difference]) -> str:
    """What all of them have in common."""
    means, spreads = {d.mean for d in differences}, {d.spread for d in differences}
    if len(means) == 1 and (mean := means.pop()):
        word, group, other = found.compared(mean, ("higher", "lower"))
        return f"is {word} in {group.among} than in {other.among}"
    if len(spreads) == 1 and (spread := spreads.pop()):
        word, group, other = found.compared(spread, ("more", "less"))
        return f"varies {word} from person to person among {group.among} than among {other.among}"
    return "differs between the groups"


def _answer(found: JointFindings, measure: str) -> Answer:
    result, reliable = found.result, found.reliable
    weak = len(found.regions) - len(reliable)
    if not result.converged:
        text = "The calculation did not settle. Repeat it before relying on anything below."
        return Answer(f"{NOTHING[:-1]}, because the analysis is unfinished.", text, "warn")
    if not reliable:
        return Answer(NOTHING, nothing_found(weak, "the groups are alike"), "nothing")
    first = the(found.names[reliable[0].column])
    where = first if len(reliable) == 1 else f"{len(reliable):,} regions, most clearly {first}"
    sentence = f"{capital(measure or 'the brain measure')} {_how(found, reliable)} in {where}."
    only_spread = all(d.spread and not d.mean for d in reliable)
    detail = (
        "It is the spread of values that sets the groups apart, not the average. " * only_spread
    )
    return Answer(sentence, (detail + weaker_too(weak)).strip())


def _variants(found: JointFindings) -> Section:
    result, title = found.result, "Genetic variants"
    if not len(result.data.snp_names):
        return Section(title, ["No genetic data were analysed."])
    if not result.assessed.any():
        why = "too few people carry them" if found.regions else "no region stood out"
        return Section(title, [f"They were not assessed, because {why}."])
    blocks: list[Block] = [*found.variants[:MOST_VARIANTS]]
    if rest := found.variants[MOST_VARIANTS:]:
        blocks.append(f"And {len(rest):,} more: see the appendix.")
    assessed = int(result.assessed.any(axis=0).sum())
    none = f"No link to these regions was found among the {counted(assessed, 'variant')} assessed."
    return Section(title, blocks or [none])


def _cautions(found: JointFindings) -> list[str]:
    study = found.result.study
    cautions = [
        "A probability here is the model’s confidence in a finding. It is not a person’s chance of "
        "illness."
    ] * bool(found.regions)
    cautions.append(not_a_cause("difference", study.confounds is not None))
    if found.variants:
        cautions.append(
            "The variants are linked to a brain measure. They are not shown to cause illness."
        )
    if (smallest := study.group_sizes.min()) <= SMALL_GROUP:
        cautions.append(
            f"With only {smallest} people in a group, real differences are often missed."
        )
    if found.regions:
        cautions.append(SMALLER_NEXT_TIME)
    return cautions


def _region_map(atlas: Atlas, rows: np.ndarray, values: np.ndarray) -> Volume:
    """Of several measures of one region, the largest."""
    indices = atlas.regions["index"].to_numpy()
    table = np.zeros(indices.max() + 1, np.float32)
    for j in np.argsort(np.abs(values)):
        if rows[j] >= 0:
            table[indices[rows[j]]] = values[j]
    return Volume(table[atlas.volume.values], atlas.volume.affine)


def _add_brains(account: Account, found: JointFindings, atlas: Atlas) -> None:
    result, pip = found.result, found.result.posterior.regions.pip
    rows = atlas.locate(result.study.features.columns)
    spots = [
        brains.Spot(
            f"{number}. {each.finding.name}",
            brains.region_point(atlas, rows[each.column]),
            brains.region_paint(atlas, {rows[each.column]: each.finding.colour}),
        )
        for number, each in enumerate(found.regions[:MOST_FINDINGS], 1)
        if rows[each.column] >= 0
    ]
    if spots:
        caption = "The leading regions on a standard brain, whose left is on the left."
        account.strip = Picture("regions", caption, partial(brains.strip, spots), account.simulated)

    def fill(slices: Slices, link: Link) -> None:
        assert slices.atlas
        link.update(threshold=result.region_cutoff, region=int(result.ranked_regions[0]))
        # A region that is not in the atlas has no name there, and is not drawn.
        slices.show_regions(["" if r < 0 else slices.atlas.regions["name"][r] for r in rows], pip)

    scale = brains.Scale("Probability that the groups differ", theme.PROBABILITY, 0, 1)
    caption = "Colour is the probability that the groups differ in a region."
    account.scroller = Scroller(caption, atlas, fill, [(s.title, s.point) for s in spots])
    colours = theme.probability_colours(pip)
    painted = {rows[j]: colours[j] for j in reversed(result.ranked_regions) if rows[j] >= 0}
    chosen = set(rows[result.selected_regions])
    paint = brains.region_paint(atlas, {r: c for r, c in painted.items() if r in chosen})
    montage = partial(brains.montage, paint, scale, [spot.point[2] for spot in spots])
    caption = "The selected regions, on slices from the base of the brain to its top."
    caption = caption if found.regions else "No region was selected, so none is coloured."
    account.montage = Picture("brain", caption, montage, account.simulated)
    in_mean = np.zeros(len(pip))
    for each in found.regions:
        in_mean[each.column] = result.regions["difference"][each.column] * bool(each.mean)
    account.maps = {
        "probability": partial(_region_map, atlas, rows, pip),
        "difference": partial(_region_map, atlas, rows, in_mean),
    }


def _charts(found: JointFindings, accuracy: Accuracy | str) -> list[Picture]:
    result, groups = found.result, found.result.study.group_names
    top = result.ranked_regions[: np.clip(len(found.regions) + 3, 6, CHARTED)]
    table, spreads = result.regions.iloc[top], found.spreads.iloc[top]
    selected = {each.column: each for each in found.regions}
    solid = [
        [j in selected and bool(getattr(selected[j], a)) for j in top] for a in ("mean", "spread")
    ]
    panels = [
        charts.Intervals(
            "Average", "Difference, in SDs", table[["difference", "lower", "upper"]].to_numpy(),
            np.array(solid[0]),
        ),
        charts.Intervals(
            "Spread", "Ratio of SDs", spreads[["ratio", "lower", "upper"]].to_numpy(),
            np.array(solid[1]), 1.0,
        ),
    ]  # fmt: skip
    names, notes = [heading(found.names[j]) for j in top], [percent(p) for p in table["pip"]]
    pair = f"{found.groups[1].among} against {found.groups[0].among}"
    pair = pair if len(groups) == 2 else "between the two groups that are furthest apart"
    made = [(
        "differences",
        f"The likeliest regions, {pair}. Lines are 95% intervals, and coloured ones are the "
        "findings. An SD (standard deviation) is the usual distance of a person from their group’s "
        "average.",
        partial(charts.forest, names, panels, notes, "Probability"),
    )]  # fmt: skip
    if result.assessed.any():
        snps = (
            result.snp_pip,
            result.acting,
            list(result.data.snp_names),
            groups,
            result.snp_cutoff,
        )
        made.append((
            "variants",
            "The probability that each variant acts on the selected regions, in each group. "
            "Variants that are inherited together share their probability.",
            partial(charts.variant_probabilities, *snps),
        ))  # fmt: skip
    if isinstance(accuracy, Accuracy):
        made.append((
            "accuracy",
            "Tested on people the model had not seen. Left: guessing would follow the dotted "
            "line, and a perfect test would reach the top left corner. Right: honest probabilities "
            "follow the dotted line.",
            partial(charts.performance, accuracy, groups),
        ))  # fmt: skip
    return [Picture(*each, result.study.simulated) for each in made]


def joint_account(
    result: JointResult, settings: ReportSettings, accuracy: Accuracy | str, person: Person | None
) -> Account:
    """In place of `accuracy`, a sentence on why there is none."""
    found, study = JointFindings(result), result.study
    measure = settings.measure or common_measure(found.names)
    sizes = [
        f"{n:,} {group.people}" for n, group in zip(study.group_sizes, found.groups, strict=True)
    ]
    measured = counted(study.features.shape[1], "brain region")
    if len(study.snp_names):
        measured += f" and {counted(len(study.snp_names), 'genetic variant')}"
    between = joined([group.among for group in reversed(found.groups)], 3)
    personal = () if settings.subject_ids else ("predictions",)
    account = Account(
        run=result.run_id,
        simulated=study.simulated,
        question=f"Where does {measure or 'the brain'} differ between {between}?",
        cohort=cohort_line(
            joined(sizes[::-1], 4),
            measured,
            [] if study.confounds is None else list(study.confounds.columns),
            appendix.people_left_out(study.exclusions),
        ),
        answer=_answer(found, measure),
        checks=checks(found, accuracy),
        findings=[each.finding for each in found.regions],
        asides=[accuracy_section(found, accuracy), _variants(found)],
        cautions=_cautions(found),
        details=_charts(found, accuracy),
        appendix=joint_appendix(found, accuracy, settings.subject_ids),
        tables=tables_of(result, TABLES)
        | {name: table.copy for name, table in result.checks.items() if name not in personal},
        person=person_section(found, accuracy, person, settings.subject_ids) if person else None,
    )
    if study.atlas:
        _add_brains(account, found, study.atlas)
    return account
