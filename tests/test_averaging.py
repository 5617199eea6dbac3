"""Model averaging against brute force and R's BMS."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from neurolocus.inference import Study, VoxelwiseSettings, fit_voxelwise
from neurolocus.inference.voxelwise.averaging import Problem, enumerated, sampled


def brute_force(x, z, g):
    freedom, m = x.shape
    models = np.array(list(product([False, True], repeat=m)))
    log_ml, (mean, second) = (
        np.zeros((len(models), z.shape[1])),
        np.zeros((2, len(models), m, z.shape[1])),
    )
    for at, model in enumerate(models):
        inverse = np.linalg.inv(x[:, model].T @ x[:, model])
        b = inverse @ x[:, model].T @ z
        q = (z**2).sum(axis=0) - (b * (x[:, model].T @ z)).sum(axis=0) / (1 + g)
        log_ml[at] = model.sum() / 2 * np.log(g / (1 + g)) - freedom / 2 * np.log(q)
        mean[at, model] = b / (1 + g)
        second[at, model] = (b / (1 + g)) ** 2 + np.outer(np.diag(inverse), q) / (
            (1 + g) * (freedom - 2)
        )
    weights = softmax(log_ml, axis=0)
    first, second = (np.einsum("kr,kjr->rj", weights, moment) for moment in (mean, second))
    return {
        "pip": weights.T @ models,
        "mean": first,
        "variance": second - first**2,
        "log_likelihood": (weights * log_ml).sum(axis=0),
    }


def problem(m, freedom, g, seed=0):
    """Linked covariates; responses from noise to an R2 of 0.999, one seen only by a pair."""
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((freedom, m))
    x[:, 1:2] += 4 * x[:, :1]
    z = rng.standard_normal((freedom, 6)) + x[:, -1:] * [0, 0.2, 0.4, 1, 30, 0]
    z[:, 2] += 0.4 * x[:, 0]
    z[:, 5] += 6 * (x[:, min(1, m - 1)] - 4 * x[:, 0])
    x, z = x / np.linalg.norm(x, axis=0), z / np.linalg.norm(z, axis=0)
    return Problem(x.T @ x, freedom, g), z.T @ x, brute_force(x, z, g)


@pytest.mark.parametrize(("m", "freedom"), [(1, 30), (2, 30), (3, 30), (12, 59), (7, 2000)])
def test_enumeration_equals_brute_force(m, freedom):
    setup, xz, expected = problem(m, freedom, 1 / max(freedom + 1, m * m))
    found = enumerated(setup, xz)
    np.testing.assert_allclose(found["pip"], expected["pip"], atol=1e-3)
    np.testing.assert_allclose(found["mean"], expected["mean"], atol=1e-4)
    np.testing.assert_allclose(found["variance"], expected["variance"], rtol=0.03)
    np.testing.assert_allclose(
        found["log_likelihood"], expected["log_likelihood"], rtol=1e-4, atol=1e-3
    )


def test_sampling_equals_brute_force():
    setup, xz, expected = problem(12, 59, 1 / 144)
    found = sampled(setup, xz, 1e-5, [0])
    np.testing.assert_allclose(found["pip"], expected["pip"], atol=0.006)
    np.testing.assert_allclose(found["mean"], expected["mean"], atol=0.005)
    np.testing.assert_allclose(found["variance"], expected["variance"], rtol=0.1)
    np.testing.assert_allclose(found["log_likelihood"], expected["log_likelihood"], atol=0.2)


@pytest.mark.reference
def test_the_attitude_data_match_bms(reference):
    data = pd.read_csv(reference / "attitude" / "attitude.csv", index_col=0)
    expected = pd.read_csv(reference / "attitude" / "reference_bms.csv", index_col=0)
    result = fit_voxelwise(
        Study(data[["rating"]], covariates=data.drop(columns="rating")), VoxelwiseSettings(g=1 / 30)
    )
    found = result.regions.set_index("covariate").loc[expected.index, ["pip", "effect", "sd"]]
    assert result.exact
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.reference
def test_the_growth_data_match_bms(reference):
    data = pd.read_csv(reference / "growth" / "datafls.csv")
    expected = pd.read_csv(reference / "growth" / "reference_bms_top5.csv", index_col=0)
    result = fit_voxelwise(Study(data[["y"]], covariates=data.drop(columns="y")))
    found = result.regions.set_index("covariate").loc[expected.index]
    assert result.converged and not result.exact
    np.testing.assert_allclose(found["pip"], expected["PIP_mcmc"], atol=0.05)
    np.testing.assert_allclose(found["effect"], expected["post_mean_mcmc"], rtol=0.1)
