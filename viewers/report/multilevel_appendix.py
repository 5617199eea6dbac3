"""The technical appendix of a multilevel result."""

import numpy as np

from neurolocus.inference.errors import counted
from neurolocus.inference.multilevel.result import MultilevelResult
from neurolocus.inference.study import Exclusion
from neurolocus.viewers.report import appendix
from neurolocus.viewers.report.account import Block, Bullets, Section, Table
from neurolocus.viewers.report.multilevel_findings import SMALLEST_CLUSTER, MultilevelFindings
from neurolocus.viewers.report.phrases import amount, heading, joined, number

PAPER = (
    "The source paper: Yang, Fu and Zhou, Multilevel Group Analysis on Bayesian in fMRI Time "
    "Series."
)
MOST_PEAKS = 12
_RESPONSES = {"spm": "SPM’s", "glover": "Glover’s"}
_ESTIMATORS = {
    "full": "The variance between subjects was integrated out numerically",
    "em": "The variance between subjects was estimated by EM and plugged in",
    "sequential": "Subjects updated the posterior one by one, with no variance between them",
}


def adjusted_for(result: MultilevelResult) -> list[str]:
    """The design's other variables, without their levels."""
    *others, term = (column.partition("=")[0] for column in result.design.columns)
    return [name for name in dict.fromkeys(others) if name not in ("mean", term)]


def _effect(row: tuple) -> str:
    mean, lower, upper = (amount(getattr(row, name)) for name in ("mean", "lower", "upper"))
    return f"{mean} ({lower} to {upper})"


def _findings(found: MultilevelFindings) -> Section:
    result = found.result
    blocks: list[Block] = [result.summary()]
    effect = f"Effect{', %' * bool(result.unit)} (95% interval)"
    chosen = result.regions.query("selected").sort_values("Z", key=abs, ascending=False)
    rows = [
        [
            appendix.both_names(heading(found.names[row.region]), row.region),
            _effect(row),
            number(row.q, ".2g"),
            f"{row.voxels_called:,} of {row.voxels:,}",
        ]
        for row in chosen.itertuples()
    ]
    if rows and result.atlas:
        columns = ["Region", effect, "q", "Voxels called"]
        blocks.append(appendix.first_rows("Regions, each fitted as a whole.", columns, rows))
    clusters = result.peaks.drop_duplicates("cluster")
    listed = [each.voxel for each in found.responses if each.voxel is not None]
    points = {tuple(point) for point in result.positions(np.array(listed, int)).round(1)}
    rows = [
        [
            heading(found.names[row.region]) if row.region else "Unnamed",
            ", ".join(number(mm, ".0f") for mm in (row.x, row.y, row.z)),
            f"{row.voxels:,}",
            _effect(row),
            number(row.q, ".2g"),
        ]
        for place, row in enumerate(clusters.itertuples())
        if place < MOST_PEAKS or (row.x, row.y, row.z) in points
    ]
    if rows:
        caption = "The strongest clusters of called voxels. A peak overstates its effect."
        blocks.append(
            appendix.first_rows(caption, ["Peak in", "x, y, z", "Voxels", effect, "q"], rows)
        )
    grading = (
        f"{appendix.GRADING_BY_Q} A cluster outside the selected regions is reliable only if its "
        "peak also passes a Bonferroni correction at 0.05. If it does not, and has under "
        f"{SMALLEST_CLUSTER} voxels, it is not counted. {appendix.SIZES}"
    )
    return Section("Findings in full", [*blocks, grading, *result.notes])


def _cohort(result: MultilevelResult) -> Section:
    if result.by_region:
        return appendix.cohort(result.by_region)
    codes = result.design.codes
    counts = {
        "Subjects": np.bincount(codes),
        "Runs or maps": np.bincount(codes, result.about["runs"]),
    }
    rows = [[name, *(f"{count:,.0f}" for count in each)] for name, each in counts.items()]
    return Section("Cohort", [Table("", ["", *result.about["groups"]], rows)])


def _first_level(result: MultilevelResult) -> str:
    about, settings = result.about, result.settings
    who = counted(len(about["subjects"]), "subject")
    if "contrast" not in about:
        variances = "with" if "variances" in result.arrays else "without"
        maps = counted(sum(about["runs"]), "effect map")
        return f"We analysed {maps}, {variances} variances, from {who}."
    weights = ", ".join(f"{number(w, '+g')} × {name}" for name, w in about["contrast"].items())
    times, nuisance = joined([f"{tr:g}" for tr in about["tr"]]), len(about["confounds"])
    smoothed = f", smoothed by {settings.fwhm:g} mm" * bool(settings.fwhm)
    model = [
        f"{_RESPONSES[settings.hrf]} haemodynamic response",
        *["its derivative"] * settings.derivative,
        f"cosine drifts slower than {settings.high_pass:g} s",
        *[counted(nuisance, "nuisance regressor")] * bool(nuisance),
        "AR(1) noise",
    ]
    return (
        f"We analysed {counted(sum(about['runs']), 'run')} from {who} (TR {times} s). Each run was "
        f"scaled to a global mean of 100{smoothed} and fitted with {joined(model)}. "
        f"The contrast was {weights}."
    ) + " A subject’s runs were pooled by their precision." * (max(about["runs"]) > 1)


def _methods(result: MultilevelResult) -> Section:
    settings, adjusted = result.settings, adjusted_for(result)
    text = (
        f"{_first_level(result)} At each of {counted(len(result.arrays['voxels']), 'voxel')}, a "
        f"Bayesian group model estimated {result.design.effect}"
        f"{f', allowing for {joined(adjusted, 20)}' * bool(adjusted)}. "
    )
    weighted = "variances" in result.arrays
    text += _ESTIMATORS[settings.estimator] if weighted else "The posterior was Student’s t"
    apart = len(result.design.members) > 1 and settings.estimator != "sequential"
    text += ", with a variance for each group. " if apart else ". "
    text += "Effects were shrunk by a normal prior fitted over voxels. " * settings.shrink
    sides = (
        "either direction" if result.direction == "both" else f"the {result.direction} direction"
    )
    text += (
        f"Voxels were called where the effect exceeded {settings.gamma:g}{result.unit} in {sides} "
        f"with a posterior probability of at least {settings.probability:g}"
    )
    text += f" and a Benjamini-Hochberg q of at most {settings.fdr:g}" * (settings.fdr < 1) + "."
    if result.atlas:
        text += f" Each region of {appendix.atlas_name(result.atlas)} was also fitted as a whole."
    departures = {
        "The variance between subjects is modelled. The paper’s sequential updating leaves it out, "
        "and so describes only the subjects at hand.": settings.estimator != "sequential",
        "Calls control the false discovery rate; the paper does not.": settings.fdr < 1,
        "The bias of the autocorrelation estimate is corrected.": "contrast" in result.about,
        "No subject serves as the prior: their order cannot change the result.": True,
    }  # fmt: skip
    lines = [line for line, applies in departures.items() if applies]
    return Section("Methods", [text, appendix.DEPARTS, Bullets(lines)])


def multilevel_appendix(
    found: MultilevelFindings, exclusions: list[Exclusion], subject_ids: bool
) -> list[Section]:
    result = found.result
    runs = sum("which has no event" in line for line in result.about["join_lines"])
    left_out = appendix.exclusions(exclusions, result.about["join_lines"], subject_ids)
    if runs:
        lacking = f"{counted(runs, 'run')} lacked a condition of the contrast, and went unused."
        left_out = left_out._replace(blocks=[*left_out.blocks[not exclusions :], lacking])
    return [
        _findings(found),
        _cohort(result),
        left_out,
        Section("Convergence", ["Nothing is sampled, so there is no Monte Carlo error."]),
        Section("Validation", [appendix.NO_VALIDATION]),
        _methods(result),
        appendix.references(PAPER, result.atlas, slices=True),
        appendix.settings([result.settings], {"direction": result.direction}),
        appendix.repeating({"multilevel": [result.settings]}, result.files, result.hashes),
    ]
