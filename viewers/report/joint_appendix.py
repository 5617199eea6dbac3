"""The technical appendix of a joint result."""

from neurolocus.inference.errors import counted
from neurolocus.inference.joint.model import LEAST_CARRIERS
from neurolocus.inference.joint.result import RHAT_LIMIT, JointResult
from neurolocus.inference.joint.wording import verdict
from neurolocus.inference.settings import Settings
from neurolocus.inference.validation.accuracy import Accuracy
from neurolocus.inference.validation.priors import current_priors
from neurolocus.inference.validation.wording import MODEL_NAMES, check_lines
from neurolocus.viewers.report import appendix
from neurolocus.viewers.report.account import Block, Bullets, Section, Table
from neurolocus.viewers.report.joint_findings import JointFindings
from neurolocus.viewers.report.phrases import heading, interval, joined, number, per_100, percent

PAPER = "The source paper: An Integrative Bayesian Modeling Approach to Imaging Genetics."
_TRANSFORMS = {"rank": "rank-normalised", "zscore": "standardised", "center": "centred"}
_CORRECTIONS = (
    "The SNPs’ marginal covariance is I + hZZ’, in place of the printed I/h + ZZ’.",
    "Of the paper’s two forms of the network prior, the one that reproduces its figures is used.",
    "Correlations between regions come from residuals, not from draws of the group means.",
    "The sampler differs from the paper’s pseudo-priors and random walk.",
)
_ROBUST = (
    "Only a group difference selects a region; a SNP’s effect alone cannot.",
    "Predictions allow for the correlation between regions.",
    "So does the evidence for a SNP.",
    f"Groups share evidence on a SNP, which needs {LEAST_CARRIERS} carriers in a group.",
    "The region and SNP steps are not conditionals of one joint density, so their "
    "warrant is simulation.",
)


def _findings(found: JointFindings) -> Section:
    result, blocks = found.result, list[Block]()
    several = len(found.groups) > 2
    rows = []
    for each in found.regions[: appendix.MOST_ROWS + 1]:
        row, spread = result.regions.iloc[each.column], found.spreads.iloc[each.column]
        name = heading(found.names[each.column])
        rows.append([
            appendix.both_names(name, row["region"]),
            number(row["pip"], ".3f"),
            row["differs_in"],
            interval(*row[["difference", "lower", "upper"]]) + f"\n{row['contrast']}" * several,
            interval(*spread[["ratio", "lower", "upper"]]),
            each.finding.evidence.grade,
        ])  # fmt: skip
    if rows:
        columns = ["Region", "Probability", "Differs in", "Difference, SD", "SD ratio", "Evidence"]
        pair = "the two groups furthest apart" if several else result.regions["contrast"][0]
        caption = (
            f"Selected regions, {pair}, with 95% intervals. The model expects "
            f"{percent(result.fdr['regions'])} of them to be false."
        )
        blocks.append(appendix.first_rows(caption, columns, rows, len(found.regions)))
    rows = [
        [
            v.name,
            v.place.removeprefix("alleles "),
            f"{v.statement} {v.detail}",
            f"{v.evidence.grade}: {v.evidence.basis}",
        ]
        for v in found.variants
    ]
    if rows:
        columns = ["Variant", "Alleles", "Effect", "Evidence"]
        blocks.append(appendix.first_rows("Selected variants.", columns, rows))
    grading = (
        "Evidence is strong at a probability of 0.99, and moderate at 0.95; both count as "
        "reliable. It is weak below that, or if the run did not converge, the finding failed the "
        "sensitivity range or a permutation test, or a region’s own mean and spread show no "
        "difference at a false discovery rate of 5%."
    )
    return Section(
        "Findings in full", [*(blocks or ["Nothing was selected."]), grading, *result.notes]
    )


def _convergence(result: JointResult) -> Section:
    run = result.convergence
    text = (
        f"{' '.join(verdict(result))} Each chain ran {run['sweeps']:,} sweeps, of which the first "
        f"fifth were discarded. The largest Monte Carlo error is {run['mcse']:.2g}. Convergence "
        f"needs it under {result.settings.precision:g}, and split R-hat under {RHAT_LIMIT}."
    )
    return Section("Convergence", [text])


def _folds(accuracy: Accuracy) -> str:
    how = accuracy.held_out.validation
    split = "leave-one-site-out" if how.leave_site_out else f"stratified {how.folds}-fold"
    return f"{split} cross-validation" + f", repeated {how.repeats} times" * (how.repeats > 1)


def _validation(result: JointResult, accuracy: Accuracy | str) -> Section:
    blocks: list[Block] = []
    if isinstance(accuracy, str):
        blocks.append(f"There is no cross-validation. {accuracy}")
    else:
        metrics, share = accuracy.metrics, accuracy.shares[-1]
        stored = result.checks.get("validation")
        if stored is not None and abs(stored["prevalence"].iloc[0] - share) < 1e-3:
            metrics = result.checks["metrics"]
        titles = {"auc": "AUC", "sensitivity": "Sensitivity", "specificity": "Specificity"}
        titles["brier"] = "Brier score"
        cells = metrics.set_index(["model", "metric"])[["value", "lower", "upper"]]
        rows = [
            [MODEL_NAMES[model], *(interval(*cells.loc[(model, name)]) for name in titles)]
            for model in metrics["model"].unique()
        ]
        caption = (
            f"{len(accuracy.held_out.codes):,} subjects in {_folds(accuracy)}, with "
            f"{per_100(share)}% taken to be in “{result.study.group_names[-1]}”. Intervals are "
            "95%, from a Bayesian bootstrap; half a hit and half a miss are added to each rate."
        )
        blocks.append(Table(caption, ["Model", *titles.values()], rows))
    blocks += check_lines(result.checks, result.study.times_opened).values()
    if (varied := result.checks.get("sensitivity")) is not None:
        ranges = [
            f"{name} from {number(varied[name].min(), 'g')} to {number(varied[name].max(), 'g')}"
            for name in "efhw"
            if varied[name].nunique() > 1
        ]
        unsettled = " Some of those fits did not converge." * (not varied["converged"].all())
        blocks.append(f"The sensitivity range took, one at a time, {joined(ranges)}.{unsettled}")
    wanted = {"metrics": "baseline classifiers", "permutations": "permutations"}
    wanted["findings"] = "prior sensitivity"
    if absent := [text for name, text in wanted.items() if name not in result.checks]:
        blocks.append(f"Not run: {joined(absent)}.")
    return Section("Validation", blocks)


def _methods(result: JointResult, accuracy: Accuracy | str) -> Section:
    study, settings, data = result.study, result.settings, result.data
    priors = {name: number(value, ".3g") for name, value in current_priors(data, settings).items()}
    snps, robust = len(data.snp_names), settings.model == "robust"
    source = f" of {appendix.atlas_name(study.atlas)}" if study.atlas else ""
    text = f"We analysed {counted(study.features.shape[1], 'regional measure')}{source}"
    text += f" and {counted(len(study.snp_names), 'SNP')}" * bool(snps)
    text += f" in {len(study.features):,} subjects from {len(study.levels)} groups. "
    text += "Each gene’s SNPs were summarised by principal components. " * bool(data.genes)
    if study.confounds is not None:
        text += (
            f"The effects of {joined(list(study.confounds.columns), 20)} on mean and spread were "
            "removed by regression. "
        )
    text += (
        f"Measures were {_TRANSFORMS[settings.transform]}. A Bayesian mixture model, "
        f"{'adapted from' if robust else 'as in'} the source paper, selected the regions whose "
        "mean or variance differs between groups"
        f"{', and the SNPs that act on them in each' * bool(snps)}. "
        f"A region’s prior log odds were e = {priors['e']}"
    )
    if data.network is not None:
        network = "the atlas" if study.network is None else "the study’s own network"
        text += f", plus f = {priors['f']} for each selected neighbour in {network}"
    if snps:
        learned = ", learned under a beta prior" * bool(settings.w_beta)
        own = ", or its own where one was given" * bool(settings.w_by_snp)
        text += (
            f". A SNP’s prior probability was w = {priors['w']}{learned}{own}, and its effects had "
            f"a prior variance of h = {priors['h']} residual variances"
        )
    run = result.convergence
    text += (
        f". {run['chains']} Markov chains of {run['sweeps']:,} sweeps (seed {settings.seed}) "
        f"{'converged' if result.converged else 'did not converge'}. "
    )
    if settings.fdr:
        text += f"Findings were selected at a Bayesian false discovery rate of {settings.fdr:g}."
    else:
        text += f"Regions were selected above a posterior probability of {result.region_cutoff:.3g}"
        text += f", and SNPs or linked blocks above {result.snp_cutoff:.3g}" * bool(snps) + "."
    if isinstance(accuracy, Accuracy):
        text += (
            f" Classification was assessed by {_folds(accuracy)}, with adjustment, scaling and "
            "selection learned again in each fold."
        )
    departures = [line for line in (*_ROBUST * robust, *_CORRECTIONS) if snps or "SNP" not in line]
    return Section("Methods", [text, appendix.DEPARTS, Bullets(departures)])


def joint_appendix(
    found: JointFindings, accuracy: Accuracy | str, subject_ids: bool
) -> list[Section]:
    result, study = found.result, found.result.study
    parts: list[Settings] = [result.settings, study.quality]
    commands = {}
    if isinstance(accuracy, Accuracy) and "validation" in result.checks:
        commands["validate"] = [*parts, accuracy.held_out.validation]
    if "sensitivity" in result.checks:
        commands["sensitivity"] = parts
    return [
        _findings(found),
        appendix.cohort(study),
        appendix.exclusions(study.exclusions, study.notes, subject_ids),
        _convergence(result),
        _validation(result, accuracy),
        _methods(result, accuracy),
        appendix.references(PAPER, study.atlas, slices=bool(study.atlas)),
        appendix.settings(parts, current_priors(result.data, result.settings)),
        appendix.repeating(commands or {"joint": parts}, study.files, study.hashes),
    ]
