"""The technical appendix of a voxel-wise result."""

from neurolocus.inference.errors import counted
from neurolocus.inference.plain_names import PlainName
from neurolocus.inference.study import Exclusion
from neurolocus.inference.voxelwise.result import VoxelwiseResult
from neurolocus.viewers.report import appendix
from neurolocus.viewers.report.account import Block, Bullets, Section
from neurolocus.viewers.report.phrases import amount, heading, joined, number

PAPER = (
    "The source paper: Integrative Bayesian analysis of neuroimaging-genetic data through "
    "hierarchical dimension reduction."
)


def _findings(result: VoxelwiseResult, names: list[PlainName]) -> Section:
    called, count = result.regions.query("selected").sort_values("p"), result.covariates.shape[1]
    rows = [
        [
            appendix.both_names(heading(names[row.Index // count]), row.region),
            row.covariate,
            row.allele,
            amount(row.effect),
            number(row.q, ".2g"),
            *([f"{row.voxels_called:,}"] if result.has_maps else []),
        ]
        for row in called.head(appendix.MOST_ROWS).itertuples()
    ]
    columns = ["Region", "Covariate", "Allele", "Effect", "q", *["Voxels called"] * result.has_maps]
    caption = "Region calls. The effect is the region’s mean, per unit or allele, after averaging."
    table: list[Block] = [appendix.first_rows(caption, columns, rows, len(called))] * bool(rows)
    return Section(
        "Findings in full",
        [result.summary(), *table, f"{appendix.GRADING_BY_Q} {appendix.SIZES}", *result.notes],
    )


def _cohort(result: VoxelwiseResult) -> Section:
    rows = [
        [name, result.about["alleles"].get(name, ""), amount(column.mean()), amount(column.std())]
        for name, column in result.covariates.items()
    ]
    caption = f"{counted(len(result.covariates), 'subject')}. A variant’s mean is in allele copies."
    return Section(
        "Cohort", [appendix.first_rows(caption, ["Covariate", "Allele", "Mean", "SD"], rows)]
    )


def _convergence(result: VoxelwiseResult) -> Section:
    errors = result.arrays["mcse"][result.finished]
    how = "Every model was enumerated, so there is no Monte Carlo error."
    if not result.exact:
        how = (
            f"Models were sampled. The largest Monte Carlo error is {errors.max(initial=0):.2g}, "
            f"against a target of {result.settings.precision:g}."
        )
    done = f"{len(errors):,} of {counted(len(result.finished), 'region')} finished."
    return Section(
        "Convergence", [f"{'Converged' if result.converged else 'Not converged'}: {done} {how}"]
    )


def _methods(result: VoxelwiseResult) -> Section:
    settings, join, layout = result.settings, result.about["join"], result.layout
    source = f" of {appendix.atlas_name(result.atlas)}" if result.atlas else ""
    text = f"We related {counted(result.covariates.shape[1], 'covariate')} to "
    text += f"{counted(len(layout.voxels), 'voxel')} in " * result.has_maps
    text += f"{counted(len(layout.regions), 'region')}{source}, in {join['subjects']:,} subjects. "
    if join["adjusted_for"]:
        text += f"Every model held {joined(join['adjusted_for'], 20)}. "
    if result.has_maps:
        if settings.mask_threshold is not None:
            text += f"Voxels needed a mean above {settings.mask_threshold:g}. "
        text += (
            "Each region’s voxels were reduced by generalised principal components, with the "
            f"{settings.operator_used} operator, keeping {100 * settings.variance:g}% of the "
            f"variance ({counted(int(result.arrays['components'].sum()), 'component')} in all). "
        )
    text += (
        f"Each {'component' if result.has_maps else 'region'} was regressed on the covariates by "
        f"Bayesian model averaging, under a g-prior (g = {result.g:.3g}) with equal weight on each "
        f"model, by {'enumeration' if result.exact else f'Gibbs sampling (seed {settings.seed})'}. "
    )
    text += "Averaged coefficients were projected back to voxels. " * result.has_maps
    if result.about["residual_df"] > 0:
        correction = "Benjamini-Hochberg" if settings.correction == "fdr" else "Bonferroni"
        text += (
            f"Regions{' and voxels' * result.has_maps} were called from t tests of the model with "
            f"every covariate ({result.about['residual_df']:,} degrees of freedom), with the "
            f"{correction} correction at {settings.fdr:g}. A region’s test used permutations "
            "where a covariate had under 10 carriers."
        )
    departures = [
        "Calls come from t tests, as projected intervals and high inclusion probabilities also "
        "arise from noise.",
        "aDIC and BIC only describe the fit: averaging beats the full model on noise too.",
    ]
    if result.has_maps:
        departures.append("Scores map back through U’Z, as the printed projection has no inverse.")
    if result.has_maps and settings.operator_used != "laplacian":
        departures.append("The paper’s operator, the Laplacian, cannot see a uniform shift.")
    return Section("Methods", [text.strip(), appendix.DEPARTS, Bullets(departures)])


def voxelwise_appendix(
    result: VoxelwiseResult, names: list[PlainName], exclusions: list[Exclusion], subject_ids: bool
) -> list[Section]:
    parts = [result.settings, result.quality]
    used = {"g": result.g, "operator": result.settings.operator_used}
    return [
        _findings(result, names),
        _cohort(result),
        appendix.exclusions(exclusions, result.about["join_lines"], subject_ids),
        _convergence(result),
        Section("Validation", [appendix.NO_VALIDATION]),
        _methods(result),
        appendix.references(PAPER, result.atlas, result.has_maps),
        appendix.settings(parts, used),
        appendix.repeating({"voxelwise": parts}, result.files, result.hashes),
    ]
