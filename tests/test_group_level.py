"""The multilevel analysis's group level, against quadrature, Student's t and metafor."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from neurolocus.inference import EffectMap, InputError, MultilevelSettings, Study, fit_multilevel
from neurolocus.inference.atlas import Volume
from neurolocus.inference.multilevel.estimators import Grid
from neurolocus.inference.multilevel.exploring import first_subjects, look, tightening
from neurolocus.inference.multilevel.group import GroupModel
from neurolocus.inference.multilevel.group_design import GroupDesign


def null_subjects(rng, subjects, voxels, between=1.0):
    """Unequal, estimated variances. `between` is tau² over their mean."""
    true = rng.lognormal(0, 0.7, (subjects, voxels))
    spread = np.sqrt(true + np.reshape(between, (-1, 1)) * np.exp(0.245))
    return spread * rng.standard_normal(true.shape), true * rng.chisquare(60, true.shape) / 60


def maps(y, v=None, **more):
    def image(values):
        return Volume(np.reshape(values, (-1, 1, 1)), np.eye(4))

    sources = [EffectMap(image(y[i]), None if v is None else image(v[i])) for i in range(len(y))]
    return Study(images=pd.Series(sources), **more)


def diagnoses(controls, patients):
    return pd.Series(["control"] * controls + ["patient"] * patients)


def by_quadrature(y, v, design, codes):
    """Mean, SD and upper tail of the last coefficient, on a dense even grid."""
    axis = (np.arange(240) + 0.5) * 12 / 240
    u = np.stack(np.meshgrid(*[axis] * (codes.max() + 1)), -1).reshape(-1, codes.max() + 1)
    w = 1 / (v + (stats.hmean(v) * np.expm1(u))[:, codes])
    covariance = np.linalg.inv(np.einsum("ia,gi,ib->gab", design, w, design))
    b = np.einsum("gab,gb->ga", covariance, (w * y) @ design)
    log = np.log(w).sum(1) + np.linalg.slogdet(covariance)[1] - (w * (y - b @ design.T) ** 2).sum(1)
    weights = np.exp((log - log.max()) / 2)
    weights, m, s2 = weights / weights.sum(), b[:, -1], covariance[:, -1, -1]
    above = lambda x: weights @ stats.norm.sf(x, m, s2**0.5)  # noqa: E731
    return weights @ m, (weights @ (s2 + m**2) - (weights @ m) ** 2) ** 0.5, above


@pytest.mark.parametrize("two_groups", [False, True])
def test_the_posterior_matches_dense_quadrature(two_groups):
    rng = np.random.default_rng(1)
    y, v = null_subjects(rng, 18, 3)
    y[2, 0], v[5, 1] = np.nan, 0
    age, codes = rng.normal(40, 10, 18), (np.arange(18) >= 8) * two_groups * 1
    study = maps(
        y + 1,
        v,
        covariates=pd.DataFrame({"age": age}),
        groups=diagnoses(8, 10) if two_groups else None,
    )
    result = fit_multilevel(study, MultilevelSettings(gamma=0.3))
    design = np.column_stack([age - age.mean(), np.ones(18), *[codes] * two_groups])
    for voxel in range(3):
        kept = np.isfinite(y[:, voxel]) & (v[:, voxel] > 0)
        mean, sd, above = by_quadrature(
            y[kept, voxel] + 1, v[kept, voxel], design[kept], codes[kept]
        )
        found = {
            kind: result.map(kind).values[voxel, 0, 0]
            for kind in ("mean", "sd", "ppm", "lower", "upper")
        }
        assert [found["mean"], found["sd"], found["ppm"]] == pytest.approx(
            [mean, sd, above(0.3)], abs=2e-4
        )
        assert [above(found["lower"]), above(found["upper"])] == pytest.approx(
            [0.975, 0.025], abs=1e-4
        )


@pytest.mark.parametrize("subjects", [8, 15, 30])
def test_false_positives_are_nominal_and_sequential_updating_inflates_them(subjects):
    y, v = null_subjects(np.random.default_rng(subjects), subjects, 100_000)

    def rates(estimator):
        doubt = GroupModel(y, v, GroupDesign.one_sample(subjects), estimator).summary(0, False)[
            "not_above"
        ]
        return np.mean(doubt < 0.05), np.mean(doubt < 0.001)

    full, em, sequential = map(rates, ("full", "em", "sequential"))
    # The upper limits are nominal plus three standard errors.
    assert (0.035 if subjects == 8 else 0.044) < full[0] < 0.0521 and full[1] < 0.0013
    assert 0.044 < em[0] < 0.056
    assert sequential[0] > 0.13 and sequential[1] > 0.02


def test_groups_keep_their_own_variances():
    rng = np.random.default_rng(0)
    y, v = null_subjects(rng, 30, 20_000, between=[4] * 8 + [0.5] * 22)
    for variances, estimator in ((v, "full"), (v, "em"), (None, "full")):
        result = fit_multilevel(
            maps(y, variances, groups=diagnoses(8, 22)), MultilevelSettings(estimator=estimator)
        )
        assert 0.035 < np.mean(result.map("ppm").values > 0.95) < 0.06
        assert not result.called.any()
    pooled = fit_multilevel(
        maps(y, v, covariates=pd.DataFrame({"x": np.arange(30) >= 8})), MultilevelSettings(term="x")
    )
    assert np.mean(pooled.map("ppm").values > 0.95) > 0.08


@pytest.mark.parametrize("estimator", ["full", "em", "sequential"])
def test_order_and_units_change_nothing(estimator):
    rng = np.random.default_rng(2)
    y, v = null_subjects(rng, 12, 500)
    order, settings = rng.permutation(12), MultilevelSettings(estimator=estimator, gamma=0.2)
    first = fit_multilevel(maps(y, v), settings)
    shuffled = fit_multilevel(maps(y[order], v[order]), settings)
    scaled = fit_multilevel(maps(y * 2**20, v * 2**40), settings.replace(gamma=0.2 * 2**20))
    for other in (shuffled, scaled):
        np.testing.assert_allclose(other.arrays["not_above"], first.arrays["not_above"], atol=1e-7)
    if estimator == "sequential":
        mean, variance = y[0], v[0]
        for estimate, own in zip(y[1:], v[1:], strict=True):
            mean = (mean / variance + estimate / own) / (1 / variance + 1 / own)
            variance = 1 / (1 / variance + 1 / own)
        np.testing.assert_allclose(first.arrays["mean"], mean, atol=1e-6)
        np.testing.assert_allclose(first.arrays["sd"] ** 2, variance, rtol=1e-6)


@pytest.mark.parametrize("subjects", [4, 30, 200])
def test_the_grid_is_fine_enough_and_tends_to_students_t(subjects):
    y, v = null_subjects(np.random.default_rng(3), subjects, 300)
    design = GroupDesign.one_sample(subjects)
    usual, fine = (
        GroupModel(y, v, design, grid=g).summary(0)["not_above"] for g in (None, Grid((1000, 0)))
    )
    np.testing.assert_allclose(usual, fine, atol=1e-6)
    student = stats.ttest_1samp(y, 0, alternative="greater")
    for variances in (None, 1e-12 * v):
        found = GroupModel(y, variances, design).summary(0)
        np.testing.assert_allclose(found["not_above"], student.pvalue, atol=1e-5)
    np.testing.assert_allclose(
        found["upper"], stats.ttest_1samp(y, 0).confidence_interval()[1], atol=1e-3
    )


def test_a_tables_z_is_right_far_into_the_tail():
    y = np.random.default_rng(4).standard_normal((20, 1)) + 3
    peak = fit_multilevel(maps(y, np.full_like(y, 1e-10))).peaks.iloc[0]
    z = stats.norm.isf(stats.ttest_1samp(y[:, 0], 0, alternative="greater").pvalue)
    assert z > 6 and peak["Z"] == pytest.approx(z, abs=0.01)


def test_shrinkage_is_calibrated_where_effects_are_normal_over_voxels():
    rng = np.random.default_rng(5)
    (y, v), truth = null_subjects(rng, 15, 20_000), rng.normal(0, 0.4, 20_000)
    result = fit_multilevel(maps(y + truth, v), MultilevelSettings(shrink=True))
    assert result.prior_variance == pytest.approx(0.16, rel=0.1)
    assert (
        0.94 < np.mean((result.arrays["lower"] < truth) & (truth < result.arrays["upper"])) < 0.965
    )


def test_a_snp_enters_as_a_dosage_or_as_indicators():
    rng = np.random.default_rng(6)
    snps = pd.DataFrame(rng.binomial(2, 0.5, (40, 3)), columns=["a", "b", "c"])
    y = rng.standard_normal((40, 2)) + snps[["b"]].to_numpy()
    slope = stats.linregress(snps["b"], y[:, 0])
    result = fit_multilevel(maps(y, genotypes=snps), MultilevelSettings(term="b"))
    assert result.design.columns == ("mean", "b") and result.direction == "both"
    assert result.arrays["mean"][0] == pytest.approx(slope.slope, rel=1e-5)
    assert 2 * result.arrays["not_above"][0] == pytest.approx(slope.pvalue, rel=1e-3)
    two = fit_multilevel(
        maps(y, genotypes=snps), MultilevelSettings(term="b=2", coding="indicators")
    )
    assert two.arrays["mean"][0] == pytest.approx(
        y[snps["b"] == 2, 0].mean() - y[snps["b"] == 0, 0].mean(), rel=1e-5
    )
    assert fit_multilevel(maps(y, genotypes=snps)).design.columns == ("mean",)
    assert fit_multilevel(maps(y, genotypes=snps[["a"]])).design.columns == ("a", "mean")


def test_the_pages_quick_answers_equal_a_fit():
    rng = np.random.default_rng(7)
    y, v = null_subjects(rng, 20, 3000)
    y[10:, :600] += rng.normal(0, 3, 600)
    result = fit_multilevel(maps(y, v, groups=diagnoses(10, 10)))
    for changes in (
        {"gamma": 0.5},
        {"gamma": 1.0, "fdr": 1.0, "probability": 0.9},
        {"gamma": 0.3, "direction": "negative"},
    ):
        called = result.select(**changes).called
        assert called.any() and np.array_equal(
            look(result, result.settings.replace(**changes)).called, called
        )
    part = first_subjects(result, 12)
    rows = [int(name) for name in part.about["subjects"]]
    again = fit_multilevel(maps(y[rows], v[rows], groups=diagnoses(6, 6)))
    np.testing.assert_allclose(part.arrays["not_above"], again.arrays["not_above"], atol=1e-8)
    assert tightening(result, 5).at[12, "upper"] == pytest.approx(
        again.arrays["upper"][5], abs=1e-3
    )


@pytest.mark.parametrize(
    ("subjects", "more", "settings", "message"),
    [
        (3, {}, {}, "at least 4 subjects"),
        (10, {"groups": diagnoses(8, 2)}, {}, "'patient' has 2 usable"),
        (12, {"groups": pd.Series(list("abc") * 4)}, {}, "compares two groups"),
        (
            10,
            {"covariates": pd.DataFrame({"a": range(10), "b": range(0, 20, 2)})},
            {},
            "'b' is constant, or",
        ),
        (10, {}, {"term": "age"}, "no term 'age'"),
        (10, {}, {"estimator": "em"}, "needs runs, or maps with --variances"),
    ],
)
def test_a_design_that_cannot_be_fitted_is_named(subjects, more, settings, message):
    y = np.random.default_rng(0).standard_normal((subjects, 5))
    with pytest.raises(InputError, match=message):
        fit_multilevel(maps(y, **more), MultilevelSettings(**settings))


@pytest.mark.reference
def test_em_reproduces_metafor(reference):
    def em(table, y, v, moderators=(), term=None):
        study = maps(
            table[[y]].to_numpy(), table[[v]].to_numpy(), covariates=table[list(moderators)]
        )
        found = fit_multilevel(study, MultilevelSettings(estimator="em", term=term)).arrays
        return found["tau"].item() ** 2, found["mean"].item(), found["sd"].item()

    tau2, mean, _ = em(pd.read_csv(reference / "metafor" / "bcg_logrr.csv"), "yi", "vi")
    assert (tau2, mean) == pytest.approx((0.3132, -0.7145), abs=1e-4)
    samples = pd.read_csv(reference / "metafor" / "metafor_small_sample.csv")
    cases = json.loads((reference / "metafor" / "metafor_reference.json").read_text())["cases"]
    cases = [case for case in cases if (case["method"], case["test"]) == ("REML", "z")]
    assert len(cases) == 12
    for case in cases:
        table = samples[samples["case"] == case["design"]].reset_index()
        design = table.assign(one=1.0)[["one", "mod1", "mod2"][: len(case["beta"])]].to_numpy()
        # Straight to the engine: five studies with two moderators are too few for a whole fit.
        layout = GroupDesign(np.ascontiguousarray(design), np.zeros(len(table), np.int64))
        found = GroupModel(table[["y"]].to_numpy(), table[["v"]].to_numpy(), layout, "em").summary(
            0, False
        )
        ours = (found["tau"].item() ** 2, found["mean"].item(), found["sd"].item())
        assert ours == pytest.approx(
            (case["tau2"], case["beta"][-1], case["se"][-1]), rel=1e-4, abs=1e-4
        )
