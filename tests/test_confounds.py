"""Adjustment for age, sex and site. Run with -s for figures."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies import averaged, equicorrelated, found, table

from neurolocus.inference import InputError, JointSettings, Study, fit_joint
from neurolocus.inference.confounds import is_categorical
from neurolocus.inference.prepared import Prepared
from neurolocus.inference.quality import screen


def confounded(rng, people, sites, shift=0.0, regions=68, widest=1.45, ageing=0.0):
    """Patients are 1 SD older, and come more often from the sites with wider spread."""
    patient = np.arange(people) % 2
    lean = np.linspace(0.2, 0.8, sites)
    site = np.array(
        [rng.choice(sites, p=w / w.sum()) for w in np.where(patient[:, None], lean, 1 - lean)]
    )
    age = 40 + 10 * (rng.standard_normal(people) + patient)
    spread = np.geomspace(0.7, widest, sites)[site, None] * np.exp(
        ageing * (age[:, None] - 45) / 10
    )
    x = equicorrelated(rng, people, regions, 0.4) * spread
    x += rng.normal(0, 1, (sites, regions))[site] + np.outer(age, rng.uniform(0.03, 0.1, regions))
    x[:, :5] += shift * patient[:, None]
    confounds = pd.DataFrame({"age": age, "site": [f"site {s}" for s in site]})
    return table(x), pd.Series(np.where(patient, "patient", "control")), confounds


@pytest.mark.parametrize(("people", "sites"), [(174, 4), (600, 4), (60, 17)])
def test_groups_that_differ_only_through_age_and_site(people, sites):
    def one_study(rng):
        x, groups, confounds = confounded(rng, people, sites)
        adjusted = fit_joint(Study(x, groups, confounds=confounds))
        return {"false regions": len(adjusted.selected_regions)}

    assert (
        averaged(f"Confounded, {people} people, {sites} sites", one_study)["false regions"] <= 0.15
    )


@pytest.mark.parametrize(("sites", "spread"), [(17, {"widest": 2.1}), (4, {"ageing": 0.25})])
def test_spread_that_follows_small_sites_or_age(sites, spread):
    def one_study(rng):
        x, groups, confounds = confounded(rng, 174, sites, **spread)
        return {
            "false regions": len(fit_joint(Study(x, groups, confounds=confounds)).selected_regions)
        }

    assert (
        averaged(f"Confounded spread, {sites} sites, {spread}", one_study)["false regions"] <= 0.15
    )


@pytest.mark.parametrize("shape", ["mostly zeros", "one outlier"])
def test_irregular_regions_do_not_inherit_an_age_gap(shape):
    def one_study(rng):
        _, groups, confounds = confounded(rng, 174, 2)
        x = equicorrelated(rng, 174, 68, 0.3)
        x = np.expm1((x - 1).clip(0)) if shape == "mostly zeros" else x + 1e3 * np.eye(174, 1)
        result = fit_joint(Study(table(x), groups, confounds=confounds))
        return {"false regions": len(result.selected_regions)}

    assert averaged(f"Adjusted, {shape}", one_study, 50)["false regions"] <= 0.15


def test_a_real_difference_in_spread_survives_adjustment():
    x, groups, confounds = confounded(np.random.default_rng(0), 400, 4)
    x["r0"] += 2 * np.random.default_rng(1).standard_normal(400) * (groups == "patient")
    regions = fit_joint(Study(x, groups, confounds=confounds)).regions
    assert regions.query("selected")[["region", "differs_in"]].values.tolist() == [["r0", "spread"]]


def test_the_same_groups_differ_until_adjusted():
    x, groups, _ = confounded(np.random.default_rng(0), 174, 4)
    assert len(fit_joint(Study(x, groups)).selected_regions) > 5


@pytest.mark.parametrize(("people", "sites", "least"), [(174, 4, 0.95), (60, 17, 0.2)])
def test_a_real_difference_is_still_found(people, sites, least):
    def one_study(rng):
        x, groups, confounds = confounded(rng, people, sites, shift=1.2)
        regions = fit_joint(Study(x, groups, confounds=confounds)).regions
        hits = found(regions, "region") & set(x.columns[:5])
        return {
            "found": len(hits) / 5,
            "false regions": regions["selected"].sum() - len(hits),
            "size": regions["difference"][:5].mean(),
        }

    means = averaged(f"1.2 SD, {people} people, {sites} sites", one_study, 50)
    assert means["found"] >= least
    assert means["false regions"] <= 0.15


def test_a_plain_comparison_of_adjusted_values_has_the_full_regressions_t():
    x, groups, confounds = confounded(np.random.default_rng(1), 80, 1, shift=0.7, regions=6)
    data = Prepared(screen(Study(x, groups, confounds=confounds[["age"]])), "center")
    patient = (groups == "patient").to_numpy()
    design = np.column_stack([np.ones(80), confounds["age"], patient])
    slopes, squares = np.linalg.lstsq(design, x, rcond=None)[:2]
    expected = slopes[2] / np.sqrt(squares / 77 * np.linalg.inv(design.T @ design)[2, 2])
    adjusted = data.adjustment.keeping_groups(x.to_numpy())
    plain = stats.ttest_ind(adjusted[patient], adjusted[~patient]).statistic
    np.testing.assert_allclose(plain * np.sqrt(77 / 78), expected)
    assert data.adjustment.r2 == pytest.approx(np.corrcoef(confounds["age"], patient)[0, 1] ** 2)


def test_three_groups_keep_the_full_regressions_f():
    rng = np.random.default_rng(2)
    codes = np.arange(90) % 3
    age = rng.standard_normal(90) + codes
    x = table(rng.standard_normal((90, 2)) + age[:, None] + 0.5 * (codes == 1)[:, None])
    study = Study(x, pd.Series(codes), confounds=pd.DataFrame({"age": age}))
    adjusted = Prepared(screen(study), "center").adjustment.keeping_groups(x.to_numpy())
    small = np.column_stack([np.ones(90), age])
    null, full = (
        np.linalg.lstsq(d, x)[1] for d in (small, np.column_stack([small, codes == 1, codes == 2]))
    )
    plain = stats.f_oneway(*(adjusted[codes == k] for k in range(3))).statistic
    np.testing.assert_allclose(plain * 86 / 87, (null - full) / 2 / (full / 86))


def test_confounds_that_determine_the_group_are_refused():
    x, groups, confounds = confounded(np.random.default_rng(0), 40, 2)
    with pytest.raises(InputError, match="determine the group"):
        fit_joint(Study(x, groups, confounds=confounds.assign(site=groups + " clinic")))


def test_a_composite_score_is_an_amount_and_a_numbered_site_is_not():
    names = ["memory_composite", "percent_error", "SITE_ID", "study_centre", "scansite"]
    found = [is_categorical(pd.Series([3, 5, 8, 13], name=name)) for name in names]
    assert found == [False, False, True, True, True]


def test_a_site_with_one_subject_is_named_and_left_out():
    x, groups, confounds = confounded(np.random.default_rng(0), 40, 2)
    confounds.loc[7, "site"] = "Lonely"
    (left,) = fit_joint(Study(x, groups, confounds=confounds)).study.exclusions
    assert (left.name, left.reason) == ("7", "the only one with site Lonely")


def test_prediction_adjusts_new_subjects_as_it_did_the_training_ones():
    x, groups, confounds = confounded(np.random.default_rng(3), 500, 3, shift=1.5)
    study = Study(x, groups, confounds=confounds)
    result = fit_joint(study.subset(np.arange(200)), JointSettings(precision=0.02))
    new = study.subset(np.arange(200, 500))
    together = result.predict(new)
    # The confounds hold a third of the label, and with that removed the Bayes limit is about 68%.
    assert np.mean(together["predicted"] == new.groups.to_numpy()) == pytest.approx(0.68, abs=0.05)
    alone = result.predict(Study(x.iloc[[205], ::-1], confounds=confounds))
    assert alone["p_patient"][0] == pytest.approx(together["p_patient"][5])
    np.testing.assert_allclose(
        result.data.place(result.study)[0].x, result.data.for_prediction.x, atol=1e-8
    )

    with pytest.raises(InputError, match="never seen site 'Mars'"):
        result.predict(Study(x, confounds=confounds.assign(site="Mars")))
    with pytest.raises(InputError, match="adjusted for 'age', 'site'"):
        result.predict(Study(x))
