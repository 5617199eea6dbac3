"""The default model's warrant: what it finds when the truth is known. Run with -s for figures."""

import numpy as np
import pandas as pd
import pytest
from bed_reader import open_bed
from studies import (
    PAPER_REGIONS,
    averaged,
    equicorrelated,
    found,
    paper_simulation,
    table,
    two_groups,
)

from neurolocus.inference import JointSettings, Study, fit_joint
from neurolocus.inference.simulate import DEMO_REGIONS, correlated_regions, linked_genotypes

GROUPS = two_groups(87, 87)
PATIENT = (GROUPS == "patient").to_numpy()[:, None]
FIVE = list(DEMO_REGIONS)


def mistakes(study, regions=(), snps=()):
    result = fit_joint(study)
    chosen = found(result.regions, "region")
    return {
        "found": len(chosen & set(regions)) / max(len(regions), 1),
        "false regions": len(chosen - set(regions)),
        "false SNPs": len(result.snps.query("selected and snp not in @snps")),
        "converged": result.converged,
    }


def assert_few_false(means):
    assert means["false regions"] <= 0.15
    assert means["false SNPs"] <= 0.2
    assert means["converged"] == 1


def rv(first, second):
    return np.sum(first * second) / np.sqrt(np.sum(first**2) * np.sum(second**2))


def test_the_papers_simulation():
    def one_study(rng):
        training, held_out = paper_simulation(rng.integers(2**32))
        result = fit_joint(training)
        chosen = found(result.regions, "region")
        true = sorted(chosen & set(PAPER_REGIONS))
        figures = {
            "found": len(true) / 4,
            "false regions": len(chosen) - len(true),
            "error": np.mean(result.predict(held_out)["predicted"] != held_out.groups.to_numpy()),
        }
        for group in training.levels:
            estimate = result.correlation(group).loc[true, true].to_numpy()
            figures[f"RV {group}"] = rv(estimate, 0.5 + 0.5 * np.eye(len(true)))
        return figures

    means = averaged("The paper's simulation", one_study)
    assert means["found"] >= 0.95
    assert means["false regions"] <= 0.15
    assert means["error"] <= 0.16
    assert means["RV control"] >= 0.98
    assert means["RV patient"] >= 0.98


def correlated_study(rng, genotypes=None, change=lambda features, genotypes: features):
    features = correlated_regions(rng, 174, overall=0.6, nearby=0.85)
    features[FIVE] += 1.0 * PATIENT
    genotypes = linked_genotypes(rng, 174, 81) if genotypes is None else genotypes
    return Study(change(features, genotypes), GROUPS, genotypes, atlas="aal")


def test_correlated_regions_give_few_false_snps():
    means = averaged("Correlated regions", lambda rng: mistakes(correlated_study(rng), FIVE))
    assert_few_false(means)
    assert means["found"] >= 0.95


@pytest.mark.long
def test_rare_variants_with_outliers():
    def one_study(rng):
        rare = table(rng.binomial(2, rng.uniform(0.003, 0.09, 81), (174, 81)), "s")
        tails = np.sqrt(3 / rng.chisquare(3, (174, 1)))
        return mistakes(correlated_study(rng, rare, lambda features, _: features * tails), FIVE)

    assert_few_false(averaged("Rare variants, heavy tails", one_study))


@pytest.mark.long
def test_regions_that_are_mostly_zeros():
    def zeroed(features, _):
        rest = features.columns.difference(FIVE)[::2]
        features[rest] = np.expm1((features[rest] - 1.0).clip(lower=0))
        return features

    def one_study(rng):
        return mistakes(correlated_study(rng, change=zeroed), FIVE)

    assert_few_false(averaged("Mostly zeros", one_study))


@pytest.mark.long
def test_a_snp_that_acts_where_the_groups_do_not_differ():
    def with_snp(features, genotypes):
        features.iloc[:, 40:60] += 0.8 * genotypes[["sim040"]].to_numpy()
        return features

    def one_study(rng):
        return mistakes(
            correlated_study(rng, change=with_snp), FIVE, ["sim039", "sim040", "sim041", "sim042"]
        )

    assert_few_false(averaged("A SNP on other regions", one_study))


@pytest.mark.parametrize(("regions", "shift"), [(5, 1.0), (68, 1.0), (68, "mixed")])
@pytest.mark.long
def test_class_probabilities_are_calibrated(regions, shift):
    def one_study(rng):
        x, groups = equicorrelated(rng, 1174, 68, 0.5), rng.permutation(two_groups(587, 587))
        sizes = rng.uniform(0.7, 1.2, regions) if shift == "mixed" else shift
        x[:, :regions] += sizes * (groups == "patient")[:, None]
        study = Study(table(x), pd.Series(groups))
        new = study.subset(np.arange(174, 1174))
        chance = fit_joint(study.subset(np.arange(174)), JointSettings(precision=0.02)).predict(new)
        return {
            "claimed": np.maximum(chance["p_patient"], chance["p_control"]).mean(),
            "right": np.mean(chance["predicted"] == new.groups.to_numpy()),
        }

    means = averaged(f"Prediction, {regions} regions, shift {shift}", one_study, 20)
    assert means["claimed"] == pytest.approx(means["right"], abs=0.03)


@pytest.fixture(scope="module")
def real(reference):
    """Draw real cortical volumes and real genotypes, paired at random."""
    sides = [reference / "abide" / f"{side}.aparc_table_volume.tsv" for side in ("lh", "rh")]
    volumes = pd.concat([pd.read_csv(path, sep="\t", index_col=0) for path in sides], axis=1)
    with open_bed(reference / "genotypes" / "1000G_eur_chr22.bed") as bed:
        panel = pd.DataFrame(bed.read(), columns=bed.sid)

    def draw(rng, spacing=1):
        start = rng.integers(panel.shape[1] - 81 * spacing)
        snps = panel.iloc[rng.permutation(len(panel))[:174], start : start + 81 * spacing : spacing]
        x = volumes.iloc[rng.permutation(len(volumes))[:174]]
        return ((x - x.mean()) / x.std()).reset_index(drop=True), snps.reset_index(drop=True)

    return draw


def common_snp(rng, snps):
    return rng.choice(snps.columns[(snps.mean() / 2).between(0.2, 0.8)])


@pytest.mark.long
@pytest.mark.reference
@pytest.mark.parametrize("case", ["shuffled", "five differ", "rare", "zeros", "SNP elsewhere"])
def test_real_volumes_and_genotypes(real, case):
    def one_study(rng):
        x, snps = real(rng)
        differ = list(rng.choice(x.columns, 5 * (case == "five differ"), replace=False))
        x[differ] += 1.0 * PATIENT
        if case == "rare":
            snps = table(rng.binomial(2, rng.uniform(0.003, 0.09, 81), (174, 81)), "s")
        elif case == "zeros":
            x.iloc[:, ::2] = (x.iloc[:, ::2] - 0.8).clip(lower=0)
        elif case == "SNP elsewhere":
            x.iloc[:, :20] += 0.7 * snps[[common_snp(rng, snps)]].to_numpy()
        return mistakes(Study(x, GROUPS, snps, atlas="desikan"), differ)

    assert_few_false(averaged(f"Real data, {case}", one_study))


@pytest.mark.long
@pytest.mark.reference
@pytest.mark.parametrize(("spacing", "measure"), [(1, "block found"), (190, "SNP itself")])
def test_a_snp_on_all_68_regions_is_found(real, spacing, measure):
    """Among adjacent SNPs most have near copies, so only the block can be told."""

    def one_study(rng):
        x, snps = real(rng, spacing)
        snp = common_snp(rng, snps)
        x += 1.0 * PATIENT + 0.7 * snps[[snp]].to_numpy()
        result = fit_joint(Study(x, GROUPS, snps, atlas="desikan"), JointSettings(precision=0.01))
        block = result.snps.loc[result.snps["snp"] == snp, "block"].iloc[0]
        return {
            "block found": block in found(result.blocks, "block"),
            "SNP itself": snp in found(result.snps, "snp"),
            "regions": len(result.selected_regions),
            "seconds": result.seconds,
        }

    assert averaged(f"All 68 differ, SNP spacing {spacing}", one_study, 40)[measure] >= 0.9
