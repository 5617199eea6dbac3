"""Cross-validation, permutations, sensitivity and the locked test set. Run with -s for figures."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as reference
from studies import averaged, paper_study, table, two_groups

from neurolocus.app.cli import main
from neurolocus.inference import (
    InputError,
    JointSettings,
    Study,
    ValidationSettings,
    fit_joint,
    load_result,
    prior_sensitivity,
    validate_joint,
)
from neurolocus.inference.validation.crossvalidation import model_names, predict_fold
from neurolocus.inference.validation.folds import Fold, splits, stratified
from neurolocus.inference.validation.metrics import Scorer
from neurolocus.inference.validation.permutations import exchange


def values(result, metric):
    return result.checks["metrics"].query("metric == @metric").set_index("model")["value"]


def noise(rng, people=80, regions=1000):
    return Study(
        table(rng.standard_normal((people, regions))), two_groups(people // 2, people // 2)
    )


@pytest.mark.long
def test_noise_is_classified_at_chance():
    def one_study(rng):
        result = validate_joint(noise(rng))
        lower = result.checks["metrics"].query("model == 'joint' and metric == 'auc'")["lower"]
        return values(result, "auc").to_dict() | {"called better than chance": lower.item() > 0.5}

    means = averaged("80 subjects, 1,000 noise regions", one_study, 12)
    assert means["joint"] == pytest.approx(0.5, abs=0.06)
    assert means["majority"] == 0.5
    assert means["called better than chance"] <= 1 / 12


def test_a_held_out_subject_cannot_change_its_folds_model(demo):
    rng = np.random.default_rng(0)
    confounds = pd.DataFrame(
        {"age": rng.normal(40, 9, 210), "site": rng.choice(list("ab"), 210)}, demo.ids
    )
    genes = pd.DataFrame({"snp": demo.snp_names[:6], "gene": "G"})
    features = demo.features.mask(rng.random(demo.features.shape) < 0.01)
    parts = [features, demo.groups.copy(), demo.genotypes.copy(), confounds]
    train, test = np.arange(40, 210), np.arange(40)

    def predictions():
        study = Study(*parts, atlas="aal", genes=genes)
        return predict_fold(Fold(study, train, test, "rank"), model_names(study), JointSettings())[
            "evidence"
        ]

    before = predictions()
    parts[0].iloc[:10] = 1e3
    parts[1].iloc[:10] = parts[1].iloc[:10].map({"patient": "control", "control": "patient"})
    parts[2].iloc[:10, :70] = np.nan
    parts[3].iloc[:10] = [99.0, "elsewhere"]
    after = predictions()
    assert len(after) == 7
    np.testing.assert_allclose(after[:, 10:], before[:, 10:], rtol=1e-12)
    assert not np.allclose(after[0, :10], before[0, :10])


@pytest.mark.long
def test_our_brier_score_is_the_best_on_the_papers_simulation():
    means = averaged(
        "Brier, the paper's simulation",
        lambda rng: values(validate_joint(paper_study(rng)), "brier"),
        15,
    )
    assert means["joint"] == means.min()


def test_folds_are_stratified_keep_families_and_follow_ids(demo):
    fold_of = stratified(demo, 5, seed=0)
    assert np.ptp(pd.crosstab(fold_of, demo.codes).to_numpy(), axis=0).max() <= 1
    np.testing.assert_array_equal(
        stratified(demo.subset(np.arange(210)[::-1]), 5, 0), fold_of[::-1]
    )
    assert (stratified(demo, 5, 0, repeat=1) != fold_of).mean() > 0.6

    families, sites = (pd.Series(np.arange(210) // size, demo.ids) for size in (3, 50))
    study = Study(demo.features, demo.groups, families=families, sites=sites)
    for options in ({"repeats": 2}, {"leave_site_out": True}):
        for folds in splits(study, ValidationSettings(**options), 0, "rank"):
            assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(210))
            assert not any(set(fold.train // 3) & set(fold.test // 3) for fold in folds)
    assert [set(fold.test // 50) for fold in folds] == [{site} for site in range(5)]


def test_repeat_scans_do_not_leak():
    rng = np.random.default_rng(0)
    people = np.repeat(np.arange(30), 4)
    scans = table(rng.standard_normal((30, 60))[people] + 0.1 * rng.standard_normal((120, 60)))
    groups = pd.Series(np.where(people % 2, "patient", "control"))
    assert values(validate_joint(Study(scans, groups)), "auc")["svm"] > 0.95
    assert (
        values(validate_joint(Study(scans, groups, families=pd.Series(people))), "auc").max() < 0.75
    )


def test_leaving_out_a_site_that_is_adjusted_for(demo):
    sites = pd.DataFrame({"site": np.arange(210) % 3}, demo.ids)
    study = Study(demo.features + 0.3 * sites.to_numpy(), demo.groups, confounds=sites)
    result = validate_joint(study, validation=ValidationSettings(leave_site_out=True))
    assert result.checks["validation"][["folds", "subjects"]].iloc[0].tolist() == [3, 210]
    assert values(result, "auc")["joint"] > 0.75


@pytest.mark.parametrize("shares", [[0.9, 0.1], [0.2, 0.3, 0.5]])
def test_metrics_match_scikit_learn(shares):
    rng, groups, shares = np.random.default_rng(0), len(shares), np.array(shares)
    codes = rng.integers(groups, size=150)
    evidence = rng.dirichlet(np.ones(groups), 150) + 0.4 * np.eye(groups)[codes]
    ours = (
        Scorer(codes, np.arange(150), shares)
        .metrics(["m"], evidence[None, None])
        .set_index("metric")["value"]
    )
    chances = evidence * shares / (evidence @ shares)[:, None]
    weight = {"sample_weight": (shares / np.bincount(codes))[codes]}
    scores = chances[:, 1] if groups == 2 else chances
    assert ours["auc"] == pytest.approx(
        reference.roc_auc_score(codes, scores, multi_class="ovr", **weight)
    )
    assert ours["brier"] == pytest.approx(
        reference.brier_score_loss(codes, scores, scale_by_half=True, **weight)
    )
    assert ours["balanced_accuracy"] == pytest.approx(
        reference.balanced_accuracy_score(codes, chances.argmax(axis=1))
    )
    average = "binary" if groups == 2 else "macro"
    assert ours["sensitivity"] == pytest.approx(
        reference.recall_score(codes, chances.argmax(axis=1), average=average)
    )


def test_intervals_cover_a_known_classifiers_performance():
    truth = {"auc": 0.8556, "sensitivity": 0.7734, "balanced_accuracy": 0.7734}  # a 1.5 SD shift

    def one_study(rng):
        codes = np.arange(100) % 2
        odds = np.exp(1.5 * (rng.standard_normal(100) + 1.5 * codes - 0.75))
        evidence = np.column_stack([np.ones(100), odds])[None, None]
        rows = (
            Scorer(codes, np.arange(100), np.array([0.5, 0.5]))
            .metrics(["m"], evidence)
            .set_index("metric")
        )
        return {
            name: rows.at[name, "lower"] < value < rows.at[name, "upper"]
            for name, value in truth.items()
        }

    assert averaged("Coverage of 95% intervals", one_study, 400).between(0.91, 0.98).all()


def test_three_groups_are_validated():
    rng, groups = np.random.default_rng(0), pd.Series(np.tile(list("abc"), 40))
    x = rng.standard_normal((120, 8)) + 2.5 * np.eye(3, 8)[np.arange(120) % 3]
    result = validate_joint(
        Study(table(x), groups), validation=ValidationSettings(repeats=2, permutations=9)
    )
    assert values(result, "auc")["joint"] > 0.95
    assert values(result, "balanced_accuracy")["majority"] == pytest.approx(1 / 3)
    assert set(result.checks["calibration"]["group"]) == set("abc")
    assert len(result.checks["predictions"]) == 240


def test_shuffles_keep_what_they_must(demo):
    families = pd.Series(np.arange(210) // 2, demo.ids)
    labels = pd.Series(np.where(families % 3, "control", "patient"), demo.ids)
    sites = pd.Series(np.arange(210) // 70, demo.ids)
    study, rng = (
        Study(demo.features, labels, demo.genotypes, families=families, sites=sites),
        np.random.default_rng(0),
    )
    for what, kept in (("labels", sites.to_numpy()), ("genotypes", study.codes)):
        rows = exchange(study, what, rng)
        assert sorted(rows) == list(range(210))
        assert (rows // 2 != np.arange(210) // 2).mean() > 0.8
        np.testing.assert_array_equal(rows[::2] // 2, rows[1::2] // 2)
        np.testing.assert_array_equal(kept[rows], kept)


def test_permutations_tell_real_findings_from_noise(demo):
    options = ValidationSettings(permutations=19, folds=2)
    checks = validate_joint(demo, validation=options).checks
    assert checks["permutations"].set_index("shuffled")["p"].to_dict() == {
        "labels": 0.05,
        "genotypes": 0.05,
    }
    assert checks["chance"].set_index("name").at["Rectus_L", "p"] == 0.05

    def one_study(rng):
        return {
            "p": validate_joint(noise(rng, 40, 10), validation=options)
            .checks["permutations"]["p"]
            .item()
        }

    assert averaged("Permutation p on noise", one_study, 15)["p"] == pytest.approx(0.525, abs=0.2)


def test_sensitivity_is_the_fits_themselves(demo):
    checks = prior_sensitivity(demo).checks
    curves = checks["sensitivity"]
    assert list(curves)[:8] == ["e", "f", "h", "w", "kind", "name", "group", "pip"]
    assert curves.groupby(list("efhw")).ngroups == 25
    np.testing.assert_array_equal(
        curves.query("e == -2 and kind == 'region'")["pip"],
        fit_joint(demo, JointSettings(e=-2)).regions["pip"],
    )
    survives = checks["findings"].set_index("name")["survives"]
    assert survives[["Rectus_L", "sim017"]].all()
    assert not survives[["sim044", "sim063"]].any()


@pytest.mark.long
def test_suggested_settings_rescue_a_bad_prior_but_not_noise():
    rng, options = np.random.default_rng(0), ValidationSettings(suggest=True)
    x = rng.standard_normal((160, 30))
    x[80:, :12] += 0.4
    result = validate_joint(Study(table(x), two_groups(80, 80)), JointSettings(e=-6), options)
    assert result.checks["suggestion"]["e"].item() == -4
    assert values(result, "brier")["joint_tuned"] < values(result, "brier")["joint"]

    def one_study(rng):
        return values(validate_joint(noise(rng, 60, 40), JointSettings(e=-2), options), "auc")

    assert averaged("Tuning on noise", one_study, 8)["joint_tuned"] < 0.56


def test_too_few_subjects_are_named():
    with pytest.raises(InputError, match="one has 3"):
        validate_joint(noise(np.random.default_rng(0), 6, 4))


def test_commands_and_the_locked_test_set(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "demo"]) == 0
    assert main(["lock", "--config", "demo", "--out", "locked.json"]) == 0
    locked = json.loads(Path("locked.json").read_text())["subjects"]
    common = ["--config", "demo", "--test-set", "locked.json", "--overwrite", "--out", "out"]
    for times in (1, 2):
        assert main(["validate", *common, "--folds", "3", "--open-test-set"]) == 0
        assert json.loads(Path("out/run.json").read_text())["test_set_opened"] == times
    stored = load_result("out")
    assert len(locked) == 42
    assert not set(locked) & {*stored.study.ids, *stored.checks["predictions"]["subject"]}
    pd.testing.assert_frame_equal(stored.checks["metrics"], pd.read_csv("out/metrics.csv"))
    assert stored.checks["test_set"].set_index("metric").at["auc", "value"] > 0.7
    assert main(["validate", "--config", "out", "--out", "again"]) == 0
    assert Path("again/metrics.csv").read_text() == Path("out/metrics.csv").read_text()
    assert main(["sensitivity", *common]) == 0
    assert set(load_result("out").checks) == {"sensitivity", "findings"}
    assert not Path("out/metrics.csv").exists()
    assert not Path("out.unfinished").exists()
