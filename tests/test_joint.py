"""The joint model through the Python interface."""

import time

import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from scipy import signal
from sklearn.metrics import roc_auc_score
from studies import equicorrelated, found, table, two_groups

from neurolocus.inference import InputError, JointSettings, Study, fit_joint, start_joint
from neurolocus.inference.diagnostics import batch_error, split_rhat
from neurolocus.inference.joint import fit
from neurolocus.inference.network import nearest_network
from neurolocus.inference.performance import Classification
from neurolocus.inference.running import threads
from neurolocus.inference.selection import bayesian_fdr, cutoff
from neurolocus.inference.simulate import DEMO_REGIONS, DEMO_SNPS, linked_genotypes


def test_the_demo_has_clear_and_borderline_findings(demo, demo_result):
    pip = demo_result.regions.set_index("region")["pip"]
    assert demo_result.converged
    assert demo.features.shape == (210, 116)
    assert found(demo_result.regions, "region") == set(DEMO_REGIONS) - {"Frontal_Sup_Orb_L"}
    assert 0.3 < pip["Frontal_Sup_Orb_L"] < 0.5
    assert found(fit_joint(demo, JointSettings(f=1)).regions, "region") == set(DEMO_REGIONS)
    chosen = demo_result.snps.query("selected")
    assert dict(zip(chosen["snp"], chosen["group"], strict=True)) == {
        s: g for s, (g, _) in DEMO_SNPS.items()
    }


def test_the_seed_alone_decides_the_result(demo, monkeypatch):
    settings = JointSettings(seed=3, precision=0.002)
    first = fit_joint(demo, settings, threads(1))
    monkeypatch.setattr(fit, "CHUNK_SECONDS", 0.002)
    second = fit_joint(demo, settings, threads(3))
    assert first.convergence["sweeps"] > 2048, "long enough for the draws to be thinned"
    pd.testing.assert_frame_equal(first.regions, second.regions, check_exact=True)
    pd.testing.assert_frame_equal(first.snps, second.snps, check_exact=True)
    np.testing.assert_array_equal(first.posterior.delta, second.posterior.delta)
    assert not first.regions.equals(fit_joint(demo, settings.replace(seed=4)).regions)


def test_order_units_and_the_counted_allele_change_nothing(demo):
    features = (np.exp(demo.features) * 1000).sample(frac=1, random_state=0).iloc[:, ::-1]
    genotypes = (
        (2 - demo.genotypes).sample(frac=1, random_state=1).sample(frac=1, axis=1, random_state=2)
    )
    settings = JointSettings(precision=0.002)
    one = fit_joint(demo, settings)
    other = fit_joint(Study(features, demo.groups[::-1], genotypes, atlas="aal"), settings)
    for name, keys in (("regions", ["region"]), ("snps", ["snp", "group"])):
        ours, theirs = (getattr(r, name).set_index(keys)["pip"] for r in (one, other))
        assert (ours - theirs).abs().max() < 0.01


def test_the_stated_error_is_the_real_one(demo):
    results = [fit_joint(demo, JointSettings(seed=seed)) for seed in range(24)]
    pips = np.array([r.snps["pip"] for r in results])
    uncertain = (pips.mean(axis=0) > 0.2) & (pips.mean(axis=0) < 0.9)
    stated = np.mean([r.snps["mcse"] for r in results], axis=0)
    assert np.mean(pips.std(axis=0, ddof=1)[uncertain] / stated[uncertain]) == pytest.approx(
        1, abs=0.3
    )


def test_a_run_can_be_watched_and_stopped(demo):
    run = start_joint(demo, JointSettings(precision=1e-6, max_sweeps=10**9))
    while run.latest is None:
        time.sleep(0.01)
    assert not run.done
    run.stop()
    result = run.wait()
    assert (result.ending, result.converged) == ("stopped", False)
    assert "Rectus_L" in found(result.regions, "region")


def test_a_spent_budget_is_reported(demo):
    assert fit_joint(demo, JointSettings(precision=1e-6, max_sweeps=1000)).ending == "budget"


def test_effect_intervals_cover_the_truth():
    covered = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        groups, snps = two_groups(120, 120), linked_genotypes(rng, 240, 6, run=1)
        slopes = np.where(groups == "patient", -0.7, 0.5)[:, None]
        x = equicorrelated(rng, 240, 3, 0.3) + slopes * (snps[["sim002"]] - 0.6).to_numpy()
        x += 1.5 * (groups == "patient").to_numpy()[:, None]
        effects = fit_joint(
            Study(table(x), groups, snps), JointSettings(transform="center")
        ).effects
        effects = effects.query("snp == 'sim002'")
        truth = np.where(effects["group"] == "patient", -0.7, 0.5)
        covered += list((effects["lower"] < truth) & (truth < effects["upper"]))
    assert len(covered) > 220
    assert 0.91 <= np.mean(covered) <= 0.99


def test_a_region_is_selected_for_its_mean_or_its_spread():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((600, 5))
    x[300:, 0] -= 0.8
    x[300:, 1] *= 2
    result = fit_joint(Study(table(x), two_groups(300, 300)), JointSettings(transform="zscore"))
    regions = result.regions
    assert list(regions["differs_in"]) == ["mean", "spread", "", "", ""]
    cohen = (x[300:, 0].mean() - x[:300, 0].mean()) / np.sqrt(
        (x[300:, 0].var() + x[:300, 0].var()) / 2
    )
    # The prior shrinks each mean by tau / (tau + 1/300), and tau is about 0.08 here.
    assert regions["difference"][0] == pytest.approx(cohen * 0.96, abs=0.01)
    assert regions["upper"][0] - regions["lower"][0] == pytest.approx(
        2 * 1.96 * (2 / 300) ** 0.5, rel=0.05
    )
    assert regions["sd_ratio"][1] == pytest.approx(x[300:, 1].std() / x[:300, 1].std(), rel=0.03)
    assert "f has no effect" in result.notes[0]


def test_three_groups():
    rng = np.random.default_rng(0)
    groups = pd.Series(np.tile(["control", "early", "late"], 200))
    x = rng.standard_normal((600, 10))
    x[:, 0] += 3 * (groups == "early")
    x[:, 1] += 3 * (groups == "late")
    study = Study(table(x), groups)
    result = fit_joint(study.subset(np.arange(150)))
    predicted = result.predict(study.subset(np.arange(150, 600)))
    assert found(result.regions, "region") == {"r0", "r1"}
    assert list(predicted) == ["subject", "predicted", "p_control", "p_early", "p_late"]
    assert np.mean(predicted["predicted"] == groups[150:].to_numpy()) > 0.87


def test_snps_are_not_assessed_when_rare_or_when_no_region_is_selected(demo):
    rare = demo.genotypes.assign(sim001=(np.arange(210) < 12).astype(float), sim002=0.0)
    result = fit_joint(Study(demo.features, demo.groups, rare))
    snps = result.snps.set_index(["snp", "group"])
    assert snps.loc[["sim001", "sim002"], "pip"].isna().all()
    assert set(snps.loc["sim001", "note"]) == {"not assessed: too few carriers"}
    assert set(snps.loc["sim002", "note"]) == {"not assessed: only one allele"}
    nothing = result.select(threshold=1.0)
    assert nothing.snps["pip"].isna().all()
    assert nothing.effects.empty
    assert nothing.correlation("patient").empty


def test_a_block_of_identical_snps_is_selected_although_no_member_is(demo):
    copies = demo.genotypes.assign(**{f"copy{i}": demo.genotypes["sim017"] for i in range(3)})
    result = fit_joint(Study(demo.features, demo.groups, copies))
    members = result.snps.query(
        "group == 'patient' and (snp == 'sim017' or snp.str.startswith('copy'))"
    )
    np.testing.assert_allclose(members["pip"], 0.25, atol=0.02)
    block = (
        result.blocks.query("group == 'patient'").set_index("block").loc[members["block"].iloc[0]]
    )
    assert block["selected"]
    assert block["prior"] == pytest.approx(1 - 0.98 ** block["snps"])
    assert block["lead"] in set(result.effects["snp"])


def test_prevalence_shifts_the_odds(demo, demo_result):
    usual, rare = (demo_result.predict(demo, p)["p_patient"] for p in (None, 0.01))
    np.testing.assert_allclose(rare / (1 - rare), usual / (1 - usual) * (1 / 99) / (92 / 118))


def test_prediction_aligns_alleles_by_letter(demo, demo_result):
    swapped = demo.alleles.rename(columns={"counted": "other", "other": "counted"})
    new = Study(demo.features, genotypes=2 - demo.genotypes, alleles=swapped)
    pd.testing.assert_frame_equal(demo_result.predict(new), demo_result.predict(demo))
    swapped.loc["sim017"] = ["A", "T"]
    with pytest.raises(InputError, match="sim017"):
        demo_result.predict(Study(demo.features, genotypes=demo.genotypes, alleles=swapped))


def test_subjects_without_genotypes_or_regions_are_not_lost_in_prediction(demo, demo_result):
    features = demo.features.copy()
    features.iloc[1, :80] = np.nan
    predicted = demo_result.predict(Study(features, genotypes=demo.genotypes.iloc[1:]))
    without = demo_result.predict(Study(demo.features))
    assert predicted["p_patient"][0] == pytest.approx(without["p_patient"][0])
    assert np.isnan(predicted["p_patient"][1])
    assert predicted["note"][1] == "too many regions missing"
    np.testing.assert_allclose(
        predicted["p_patient"][2:], demo_result.predict(demo)["p_patient"][2:]
    )


def test_gene_summaries_find_the_gene(demo):
    genes = pd.DataFrame(
        {"snp": demo.snp_names[:78], "gene": [f"G{i // 3 + 1}" for i in range(78)]}
    )
    result = fit_joint(Study(demo.features, demo.groups, demo.genotypes, genes=genes))
    assert "G6_PC1" in found(result.snps.query("group == 'patient'"), "snp")
    assert {"sim079", "sim081"} < set(result.snps["snp"])
    first = np.linalg.svd(demo.genotypes.iloc[:, 15:18] - demo.genotypes.iloc[:, 15:18].mean())[0][
        :, 0
    ]
    ours = result.data.z[:, result.data.snp_names.get_loc("G6_PC1")]
    assert abs(np.corrcoef(first, ours)[0, 1]) == pytest.approx(1, abs=1e-5)
    assert roc_auc_score(demo.groups == "patient", result.predict(demo)["p_patient"]) > 0.85


@pytest.mark.parametrize("model", ["robust", "published"])
@pytest.mark.parametrize(
    "ends", [{"e": -8, "f": 0, "h": 0.1, "w": 0.001}, {"e": 0, "f": 2, "h": 10, "w": 0.5}]
)
def test_sliders_at_their_ends_give_finite_answers(demo, model, ends):
    small = demo.subset(np.arange(40))
    result = fit_joint(small, JointSettings(model=model, max_sweeps=640, **ends))
    assert np.isfinite(result.regions.select_dtypes("number")).all(axis=None)
    assert np.isfinite(result.predict(demo)["p_patient"]).all()
    assert np.isfinite(result.effects[["mean", "lower", "upper"]].to_numpy(float)).all()


def test_bayesian_fdr():
    pip = np.array([0.77, 1, 1, 1, 0.99, 0.3, np.nan])
    assert bayesian_fdr(pip, pip > 0.5) == pytest.approx(0.048)
    assert [np.sum(pip > cutoff(pip, 0.5, q)) for q in (0.001, 0.04, 0.05, 0.2)] == [3, 4, 5, 6]


def test_diagnostics_match_arviz():
    noise = np.random.default_rng(0).standard_normal((4, 20_480))
    draws = signal.lfilter([1], [1, -0.9], noise, axis=1)
    assert batch_error(draws.reshape(4, -1, 64).mean(axis=2)) == pytest.approx(
        array_stats.mcse(draws, method="mean"), rel=0.1
    )
    apart = draws[:, :200] + np.arange(4)[:, None]
    assert split_rhat(apart) == pytest.approx(array_stats.rhat(apart, method="split"))


def test_auc_matches_scikit_learn():
    rng = np.random.default_rng(0)
    codes = rng.integers(2, size=80)
    chance = (0.3 * codes + 0.7 * rng.random(80)).round(1)
    ours = Classification(codes, np.column_stack([1 - chance, chance]), 0)
    assert ours.auc(1) == pytest.approx(roc_auc_score(codes, chance))


def test_aal_neighbours_are_within_the_papers_distance(demo):
    centroids = demo.atlas.centroids(demo.features.columns)
    linked = nearest_network(centroids) > 0
    assert linked.sum(axis=1).mean() == 5
    assert np.linalg.norm(centroids[:, None] - centroids, axis=2)[linked].max() == pytest.approx(
        27.7, abs=0.1
    )


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"w": 1.5}, "'w' must be less than 1"),
        ({"q": 1}, "no setting 'q'"),
        ({"model": "x"}, "robust"),
    ],
)
def test_bad_settings_are_named(values, message):
    with pytest.raises(InputError, match=message):
        JointSettings(**values)
