"""The account of a voxel-wise result: which variants or covariates act on which places."""

import re
from functools import partial
from typing import NamedTuple

import numpy as np

from neurolocus.inference.errors import counted
from neurolocus.inference.io.voxelwise_store import file_stems
from neurolocus.inference.plain_names import PlainName, plain_names
from neurolocus.inference.study import Exclusion
from neurolocus.inference.voxelwise.result import VoxelwiseResult
from neurolocus.viewers.figures import brains, charts
from neurolocus.viewers.figures.picture import Picture
from neurolocus.viewers.report import appendix
from neurolocus.viewers.report.account import (
    MOST_FINDINGS,
    Account,
    Answer,
    Check,
    Evidence,
    Finding,
    tables_of,
)
from neurolocus.viewers.report.maps import PALE, SOLID, Overlay, add_maps
from neurolocus.viewers.report.phrases import (
    FALSE_ALARMS,
    NOTHING,
    SMALLER_NEXT_TIME,
    cohort_line,
    colour_of,
    common_measure,
    direction,
    factor,
    false_alarm,
    heading,
    joined,
    not_a_cause,
    nothing_found,
    size_word,
    the,
    weaker_too,
)
from neurolocus.viewers.report.settings import ReportSettings
from neurolocus.viewers.report.standard import (
    CHANCE_ALLOWED,
    NO_PREDICTION,
    NOT_REPLICATED,
    image_doubts,
)
from neurolocus.viewers.report.voxelwise_appendix import voxelwise_appendix
from neurolocus.viewers.theme import shortened

CHARTED_REGIONS, CHARTED_COVARIATES = 14, 12
T_CAP = 4  # one sharp focus would wash out the colours of the rest
ONE_SIDED = 0.9  # of the called voxels, for a focus to have a direction


class Association(NamedTuple):
    region: int
    covariate: int
    finding: Finding


def _gene_summaries(result: VoxelwiseResult) -> list[str]:
    return [name for name in result.covariates if re.search(r"_PC\d+$", name)]


def _variants(result: VoxelwiseResult) -> set[str]:
    """SNPs come after the named covariates, among any summaries of genes."""
    columns = result.covariates.columns.drop(_gene_summaries(result))
    return set(columns[::-1][: result.about["join"]["snps"]])


def _step(result: VoxelwiseResult, j: int) -> tuple[str, float]:
    """What the measure goes with, and by how much of the covariate."""
    column, values = result.covariates.columns[j], result.covariates.iloc[:, j]
    name = shortened(column, 30)
    if column in _variants(result):
        allele = result.about["alleles"].get(column)
        return (
            f"with each copy of {f'allele {allele}' if allele else 'the counted allele'} of {name}",
            1,
        )
    for line in result.about["join_lines"]:
        base, _, labels = line.removeprefix("Effects of ").partition(" are those of ")
        if labels and (column == base or column.startswith(f"{base}=")):
            own, _, first = labels.removesuffix(".").rpartition(" against ")
            own = own[1:-1] if column == base else column.removeprefix(f"{base}=")
            return f"where {shortened(base, 30)} is “{own}” than where it is “{first[1:-1]}”", 1
    return f"with greater {name}", np.ptp(values) if values.nunique() == 2 else values.std()


def _t(result: VoxelwiseResult, region: int, j: int) -> np.ndarray:
    part = result.layout.part(region)
    return result.arrays["estimate"][j, part] / np.maximum(result.arrays["error"][j, part], 1e-30)


def _is_widespread(t: np.ndarray) -> bool:
    return bool(abs(t.mean()) >= t.std() / 2)


def _finding(result: VoxelwiseResult, name: PlainName, region: int, j: int) -> Finding:
    """From least squares, like the calls, so that it holds even if the averaging was stopped."""
    arrays, part, t = result.arrays, result.layout.part(region), _t(result, region, j)
    estimate, called = (
        arrays["estimate"][j, part],
        arrays["voxel_q"][j, part] <= result.settings.fdr,
    )
    (goes_with, step), sign = _step(result, j), 0.0
    statement = f"Changes {goes_with}"
    detail = "The direction is not the same throughout the region."
    if _is_widespread(t):
        sign, sds = t.mean(), estimate.mean() * step / arrays["mean_values"][region].std()
        detail = f"A {size_word(sds)} effect{' on the region as a whole' * result.has_maps}."
    elif called.any() and abs(np.sign(t[called]).mean()) >= 2 * ONE_SIDED - 1:
        sign = np.sign(t[called]).mean()
        sds = estimate[called].mean() * step / arrays["peak_values"][region, j].std()
        share = f"{called.mean():.0%}" if called.mean() >= 0.01 else "under 1%"
        detail = f"A {size_word(sds)} effect, clear in {share} of the region."
    if sign:
        statement = f"{direction(sign).capitalize()} {goes_with}"
    if (column := result.covariates.columns[j]) in _gene_summaries(result):
        statement, sign = f"Linked to {shortened(column, 30)}", 0
        detail = "That is a summary of a gene’s variants, so it has no direction."
    q = arrays["q"][region, j]
    evidence = Evidence.of(q, false_alarm(q))
    return Finding(heading(name), name.lobe, statement, detail, evidence, colour_of(sign))


def _links(result: VoxelwiseResult, names: list[PlainName]) -> list[Association]:
    cells = np.argwhere(result.arrays["q"] <= result.settings.fdr)
    cells = cells[np.argsort(result.arrays["p"][tuple(cells.T)], kind="stable")]
    return [Association(r, j, _finding(result, names[r], r, j)) for r, j in cells.tolist()]


def _answer(
    result: VoxelwiseResult, names: list[PlainName], links: list[Association], measure: str
) -> Answer:
    if result.about["residual_df"] < 1:
        text = "There are too few people for so many variants or factors."
        return Answer(f"{NOTHING[:-1]}, because nothing could be tested.", text, "warn")
    reliable = [link for link in links if link.finding.evidence.reliable]
    weak = len(links) - len(reliable)
    if not reliable:
        return Answer(NOTHING, nothing_found(weak, "there is no link"), "nothing")
    causes = list(dict.fromkeys(result.covariates.columns[link.covariate] for link in reliable))
    regions = list(dict.fromkeys(link.region for link in reliable))
    where = joined([the(names[region]) for region in regions[:2]])
    if len(regions) > 2:
        where = f"{len(regions):,} regions, most clearly {the(names[regions[0]])}"
    variants = _variants(result).issuperset(causes)
    what = joined([shortened(cause, 30) for cause in causes], 3)
    what = f"{counted(len(causes), 'genetic variant')} ({what})" if variants else what
    verb = "is" if len(causes) == 1 else "are"
    sentence = f"{what} {verb} linked to {measure or 'the brain measure'} in {where}."
    return Answer(sentence, weaker_too(weak))


def _checks(result: VoxelwiseResult) -> list[Check]:
    made = image_doubts(result.about["join_lines"])
    if not result.converged:
        why = "ran out of steps" if result.finished.all() else "did not finish"
        text = (
            f"It {why}. The tests for findings do not depend on that, but the exported effects do."
        )
        made.append(Check("warn", "The calculation did not settle (did not converge).", text))
    if rare := int(result.arrays["rare"].sum()):
        title = f"Few people carry {rare:,} of the variants or traits."
        made.append(Check("warn", title, "Their effects are easily missed."))
    made.append(NOT_REPLICATED)
    if result.converged:
        made.append(Check("good", "The calculation settled.", "Every region was analysed in full."))
    if tests := int(np.isfinite(result.arrays["q"]).sum()):
        text = f"Findings must stand out among all {counted(tests, 'comparison')}."
        made.append(Check("good", CHANCE_ALLOWED, text))
    return made


def _overlay(result: VoxelwiseResult, links: list[Association]) -> Overlay:
    """Where links share a region, the strongest is drawn."""
    layout = result.layout
    t, opacity = np.zeros((2, len(layout.voxels)), np.float32)
    for region, j, _ in reversed(links):
        part = layout.part(region)
        t[part] = _t(result, region, j).clip(-T_CAP, T_CAP)
        called = result.arrays["voxel_q"][j, part] <= result.settings.fdr
        opacity[part] = np.where(called, SOLID, PALE)
    values, affine = layout.volume(t)
    return Overlay(values, layout.volume(opacity).values, affine)


def _add_brains(account: Account, result: VoxelwiseResult, links: list[Association]) -> None:
    layout, leading = result.layout, []
    for link in links[:MOST_FINDINGS]:
        point = result.peak_point(link.region, link.covariate)
        if result.atlas and _is_widespread(_t(result, link.region, link.covariate)):
            (row,) = result.atlas.locate([layout.regions[link.region]])
            point = brains.region_point(result.atlas, row)
        leading.append((point, _overlay(result, [link])))
    meaning = "Red is higher and blue is lower; deeper colour is a clearer link."
    scale = f"Clearness of the link (t value, capped at {T_CAP})"
    add_maps(account, _overlay(result, links), leading, result.atlas, meaning, scale)
    account.maps = {
        f"{stem}_{kind}": partial(result.map, name, kind)
        for name, stem in file_stems(result.covariates.columns).items()
        for kind in result.map_kinds
    }


def _heat_map(result: VoxelwiseResult, names: list[PlainName]) -> Picture:
    p, q = np.nan_to_num(result.arrays["p"], nan=1), result.arrays["q"]
    rows = np.argsort(p.min(axis=1), kind="stable")[:CHARTED_REGIONS]
    columns = np.sort(np.argsort(p.min(axis=0), kind="stable")[:CHARTED_COVARIATES])
    q, labels = q[np.ix_(rows, columns)], [heading(names[row]) for row in rows]
    draw = partial(
        charts.heat_map,
        q,
        q <= result.settings.fdr,
        labels,
        list(result.covariates.columns[columns]),
    )
    caption = (
        "The regions that came closest to a finding. Darker squares are harder to put down to "
        "chance (a smaller false-alarm rate, q), and dots mark the findings."
    )
    return Picture("links", caption, draw, result.about["simulated"])


def voxelwise_account(result: VoxelwiseResult, settings: ReportSettings) -> Account:
    names, join = plain_names(result.layout.regions), result.about["join"]
    links, measure = _links(result, names), settings.measure or common_measure(names)
    genes = _gene_summaries(result)
    named = [factor(name) for name in result.covariates.columns.drop([*_variants(result), *genes])]
    tested = [*named[:3], *[counted(len(named) - 3, "other factor")] * (len(named) > 3)]
    variants = [counted(join["snps"], "genetic variant")] * bool(join["snps"])
    variants += [f"{len(genes):,} gene summar{'ies' if len(genes) > 1 else 'y'}"] * bool(genes)
    exclusions = [Exclusion(**item) for item in result.about["exclusions"]]
    asked = joined(
        [*named[:3], *["other factors"] * (len(named) > 3), *["genetic variants"] * bool(variants)]
    )
    account = Account(
        run=result.run_id,
        simulated=result.about["simulated"],
        question=f"Where is {measure or 'the brain'} linked to {asked}?",
        cohort=cohort_line(
            f"{join['subjects']:,} people",
            joined([counted(len(names), "brain region"), *tested, *variants]),
            join["adjusted_for"],
            appendix.people_left_out(exclusions),
        ),
        answer=_answer(result, names, links, measure),
        checks=_checks(result),
        findings=[link.finding for link in links],
        asides=[NO_PREDICTION],
        cautions=[
            *[FALSE_ALARMS] * bool(links),
            not_a_cause("link", bool(join["adjusted_for"])),
            *["A variant named here may just be a marker for another close to it."]
            * bool(links and variants),
            *[SMALLER_NEXT_TIME] * bool(links),
        ],
        details=[_heat_map(result, names)] * (result.about["residual_df"] > 0),
        appendix=voxelwise_appendix(result, names, exclusions, settings.subject_ids),
        tables=tables_of(result, ["regions", "components"]),
    )
    if result.has_maps:
        _add_brains(account, result, links)
    return account
