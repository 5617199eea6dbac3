"""The run and subject levels, against dense least squares, simulated truth and nilearn."""

import tracemalloc

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from nilearn.glm.first_level import FirstLevelModel, compute_regressor
from scipy import linalg, signal, stats

from neurolocus.inference import BoldRun, InputError, MultilevelSettings, Study, fit_multilevel
from neurolocus.inference.atlas import Volume
from neurolocus.inference.multilevel.autoregression import Regression
from neurolocus.inference.multilevel.contrasts import contrast_weights
from neurolocus.inference.running import threads

AFFINE = np.diag([3.0, 3, 3, 1])
BLOCKS = pd.DataFrame({"onset": 12.0 + 24 * np.arange(6), "duration": 12.0, "trial_type": "on"})


def noise(rng, shape, scans=72, rho=0.3):
    return signal.lfilter([1], [1, -rho], rng.standard_normal((*shape, scans + 20)))[..., 20:]


def fit_runs(runs, contrast="on", executor=None, **settings):
    """All of one subject."""
    chosen = MultilevelSettings(contrast=contrast, estimator="sequential", **settings)
    return fit_multilevel(Study(images=pd.Series([list(runs)])), chosen, executor)


def t_map(result):
    return result.volume(result.arrays["mean"] / result.arrays["sd"], np.nan).values


def test_the_whitened_fit_equals_dense_generalised_least_squares():
    rng = np.random.default_rng(0)
    design, y = (
        np.column_stack([rng.standard_normal((50, 4)), np.ones(50)]),
        rng.standard_normal((50, 3)),
    )
    contrast, rho = np.array([1.0, -1, 0, 0, 0]), np.array([-0.2, 0.3, 0.8])
    regression = Regression(design)
    coefficients, variance = regression.fit(regression.sums(y.copy()), rho, contrast)
    for k in range(3):
        precision = np.linalg.inv(linalg.toeplitz(rho[k] ** np.arange(50)))
        covariance = np.linalg.inv(design.T @ precision @ design)
        b = covariance @ design.T @ precision @ y[:, k]
        residual = y[:, k] - design @ b
        assert regression.on_basis(contrast) @ coefficients[:, k] == pytest.approx(contrast @ b)
        assert variance[k] == pytest.approx(
            residual @ precision @ residual / 45 * (contrast @ covariance @ contrast)
        )


def test_false_positives_are_nominal_in_tissues_of_unlike_autocorrelation():
    rng = np.random.default_rng(1)
    parts = [noise(rng, (30, 30, 30), rho=rho) for rho in (0.0, 0.3, 0.55)]
    t = t_map(fit_runs([BoldRun(Volume(100 + np.concatenate(parts), AFFINE), BLOCKS, tr=2)]))
    for tissue in (t[:25], t[35:55], t[65:]):
        assert 0.043 < np.mean(tissue > stats.t.isf(0.05, 68)) < 0.058


@pytest.mark.parametrize(("duration", "derivative"), [(0, False), (1.5, True), (30, False)])
def test_a_contrast_is_in_percent_at_an_events_peak_or_a_blocks_plateau(duration, derivative):
    rng, onsets = np.random.default_rng(2), 5.3 + 70 * np.arange(5)
    fine = np.arange(0, 360, 0.05)
    shape = compute_regressor((onsets, [duration] * 5, [1] * 5), "spm", fine, oversampling=5)[0][
        :, 0
    ]
    shape /= 1 if duration == 30 else shape.max()
    values = 800 + 0.5 * noise(rng, (8, 8, 8), 180)
    values[:4] += 0.02 * 800 * (shape[::40] - shape.mean())
    events = pd.DataFrame({"onset": onsets + 1, "duration": duration})
    result = fit_runs(
        [BoldRun(Volume(values, AFFINE), events, tr=2, start_time=1)],
        "event",
        derivative=derivative,
    )
    assert result.map().values[:4].mean() == pytest.approx(2, rel=0.01)
    curve = result.responses
    expected = np.interp(curve["seconds"] + 5.3, fine, shape)  # half of the voxels respond
    np.testing.assert_allclose(curve["fitted"], expected, atol=0.02)
    np.testing.assert_allclose(curve["measured"], expected, atol=0.03)


def test_runs_are_pooled_by_precision_and_one_without_the_condition_is_left_out():
    rng = np.random.default_rng(3)
    runs = [
        BoldRun(Volume(100 + size * noise(rng, (5, 5, 5)), AFFINE), BLOCKS, tr=2) for size in (1, 3)
    ]
    other = BoldRun(runs[0].bold, BLOCKS.assign(trial_type="off"), tr=2)
    y, v = (
        np.array([fit_runs([run]).arrays[name][0] for run in runs])
        for name in ("effects", "variances")
    )
    pooled = fit_runs([*runs, other])
    np.testing.assert_allclose(pooled.arrays["mean"], (y / v).sum(0) / (1 / v).sum(0), atol=1e-5)
    assert any("which has no event 'on'" in line for line in pooled.about["join_lines"])


def test_confounds_and_smoothing_do_their_work():
    rng = np.random.default_rng(4)
    task = compute_regressor(
        (BLOCKS["onset"], BLOCKS["duration"], [1] * 6), "spm", 2.0 * np.arange(72)
    )[0][:, 0]
    motion = task + rng.standard_normal(72)
    bold = Volume(100 + noise(rng, (12, 12, 12)) + motion, AFFINE)
    table = pd.DataFrame({"trans_x": motion, "framewise_displacement": np.r_[np.nan, task[1:]]})
    assert fit_runs([BoldRun(bold, BLOCKS, tr=2)]).arrays["mean"].mean() > 0.5
    adjusted, smoothed = (fit_runs([BoldRun(bold, BLOCKS, table, 2)], fwhm=fwhm) for fwhm in (0, 8))
    assert abs(adjusted.arrays["mean"].mean()) < 0.05 and adjusted.about["confounds"] == ["trans_x"]
    assert smoothed.arrays["sd"].mean() < 0.3 * adjusted.arrays["sd"].mean()


def test_memory_does_not_grow_with_the_number_of_runs(tmp_path):
    values = (100 + noise(np.random.default_rng(5), (24, 24, 24))).astype(np.float32)
    nibabel.Nifti1Image(values, AFFINE).to_filename(tmp_path / "run.nii.gz")
    peaks = []
    for runs in (1, 2, 12):
        tracemalloc.start()
        fit_runs([BoldRun(tmp_path / "run.nii.gz", BLOCKS, tr=2)] * runs, executor=threads(1))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < peaks[1] + values.nbytes / 10


NAMES = ["face", "face house", "go-left", "go", "2back", "1", "c0_", "Häuser"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.dictionaries(st.sampled_from(NAMES), st.sampled_from([-2.0, -0.5, 0.25, 3.0]), min_size=1)
)
def test_any_weighted_sum_of_conditions_is_read_back(weights):
    text = " ".join(
        f"{'-' if w < 0 else '+'} {abs(w)}*{name.upper()}" for name, w in weights.items()
    )
    assert contrast_weights(text, NAMES) == weights


@pytest.mark.parametrize(
    "text", ["go + 3", "go * face", "go / face", "go - go", "go ** 2", "(go", "go.real", "4"]
)
def test_a_contrast_that_is_no_weighted_sum_is_refused(text):
    with pytest.raises(InputError, match="The conditions are"):
        contrast_weights(text, NAMES)


@pytest.mark.parametrize(
    ("run", "options", "message"),
    [
        ({}, {"tr": 2000}, "milliseconds"),
        ({}, {"tr": 1}, "past the end of the run.*TR of 1 s, from --tr"),
        ({}, {"tr": 4}, "At its recorded TR of 2 s they fill it"),
        ({"tr": None}, {}, "does not record its TR"),
        ({"events": BLOCKS.assign(onset=BLOCKS["onset"] * 1000)}, {}, "6 events past the end"),
        ({}, {"contrast": "on - of"}, "names 'of', which no event is. The conditions are 'on'"),
        ({}, {"contrast": None}, "Runs need --contrast"),
        ({"confounds": pd.DataFrame({"x": range(70)})}, {}, "72 scans, and its confounds have 70"),
        (
            {"events": pd.concat([BLOCKS, BLOCKS.assign(trial_type="twin")])},
            {},
            "cannot be estimated",
        ),
        ({"bold": Volume(np.ones((4, 4, 5, 72)), AFFINE)}, {}, "not on the grid"),
        ({"bold": Volume(np.ones((4, 4, 4)), AFFINE)}, {}, "must be a 4D series"),
        ({"bold": Volume(np.ones((4, 4, 4, 72)), AFFINE)}, {}, "varies in time"),
        ({"bold": Volume(noise(np.random.default_rng(0), (4, 4, 4)), AFFINE)}, {}, "mean near 0"),
    ],
)
def test_a_fault_in_a_run_is_named(run, options, message):
    good = {
        "bold": Volume(100 + noise(np.random.default_rng(0), (4, 4, 4)), AFFINE),
        "events": BLOCKS,
        "tr": 2,
    }
    with pytest.raises(InputError, match=message):
        fit_runs([BoldRun(**good), BoldRun(**good | run)], **options)


@pytest.mark.reference
@pytest.mark.filterwarnings("ignore")
def test_haxby_t_maps_agree_with_nilearn(reference):
    for folder in sorted((reference / "haxby" / "sub001" / "BOLD").iterdir()):
        image, events = (
            nibabel.load(folder / "bold_1slice.nii.gz"),
            pd.read_csv(folder / "bold_events.tsv", sep="\t"),
        )
        ours = t_map(fit_runs([BoldRun(image, events)], "house - face"))
        mask = nibabel.Nifti1Image(np.isfinite(ours).astype(np.uint8), image.affine)
        model = FirstLevelModel(2.5, hrf_model="spm", high_pass=1 / 128, mask_img=mask).fit(
            image, events
        )
        theirs = model.compute_contrast("house - face", output_type="stat").get_fdata()
        assert np.isfinite(ours).sum() > 400
        assert np.corrcoef(ours[np.isfinite(ours)], theirs[np.isfinite(ours)])[0, 1] > 0.95
