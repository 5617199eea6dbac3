"""The voxel-wise analysis. Run with -s for figures."""

import json
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from studies import averaged, table

from neurolocus.app.cli import main
from neurolocus.inference import (
    InputError,
    Study,
    VoxelwiseSettings,
    fit_voxelwise,
    load_result,
    save_result,
    start_voxelwise,
)
from neurolocus.inference.atlas import Atlas, Volume
from neurolocus.inference.voxelwise.components import Region
from neurolocus.inference.voxelwise.simulate import FOCAL, UNIFORM, smooth_noise
from neurolocus.inference.voxelwise.voxels import Layout

SHAPE = (16, 8, 8)
LABELS = np.repeat(np.arange(1, 5, dtype=np.uint8), 256).reshape(SHAPE)
NAMES = pd.DataFrame({"index": [1, 2, 3, 4], "name": list("ABCD"), "x": 0.0, "y": 0.0, "z": 0.0})
ATLAS = Atlas("slabs", NAMES, Volume(LABELS, np.eye(4)))
FOCUS = np.zeros(SHAPE, bool)
FOCUS[9:11, 3:6, 3:6] = True
STORED = Path(__file__).parent / "stored" / "voxelwise-1"


def brains(rng, uniform=0.0, focal=0.0, people=60, snps=6, **more):
    """s0 shifts all of region A, and s1 a focus in region C."""
    genotypes = table(rng.binomial(2, 0.35, (people, snps)), "s")
    images = [
        Volume(
            smooth_noise(rng, SHAPE, 1.0) + uniform * s0 * (LABELS == 1) + focal * s1 * FOCUS,
            np.eye(4),
        )
        for s0, s1 in genotypes[["s0", "s1"]].to_numpy()
    ]
    return Study(images=pd.Series(images), genotypes=genotypes, atlas=ATLAS, **more)


def stacked(study):
    return np.array([image.values.ravel() for image in study.images], float)


def test_uniform_and_focal_effects_are_found_and_intervals_cover():
    def one_study(rng):
        result = fit_voxelwise(brains(rng, uniform=0.3, focal=1.0))
        called = result.regions.set_index(["region", "covariate"])["selected"]
        lower, upper, q = (result.map("s1", kind).values for kind in ("lower", "upper", "q"))
        covered = (lower < FOCUS) & (upper > FOCUS)
        return {
            "uniform found": called["A", "s0"],
            "focal found": called["C", "s1"],
            "focal voxels called": np.mean(q[FOCUS] <= 0.05),
            "covered inside": covered[FOCUS].mean(),
            "covered outside": covered[(LABELS == 3) & ~FOCUS].mean(),
        }

    means = averaged("Planted effects", one_study)
    assert means[["uniform found", "focal found"]].min() >= 0.95
    assert means["focal voxels called"] > 0.5
    assert means[["covered inside", "covered outside"]].between(0.93, 0.97).all()


@pytest.mark.long
def test_null_brains_seldom_give_a_call():
    def one_study(rng):
        result = fit_voxelwise(brains(rng))
        return {
            "any voxel": result.regions["voxels_called"].any(),
            "any region": result.regions["selected"].any(),
        }

    assert averaged("Null brains", one_study, 200).max() <= 0.1


@pytest.mark.long
def test_a_rare_variant_is_calibrated_by_permutation():
    def one_study(rng):
        study = brains(rng)
        scales = np.sqrt(3 / rng.chisquare(3, 60))
        images = pd.Series(
            [Volume(v.values * s, v.affine) for v, s in zip(study.images, scales, strict=True)]
        )
        rare = pd.DataFrame({"rare": np.arange(60) < 3}, dtype=float)
        result = fit_voxelwise(Study(images=images, genotypes=rare, atlas=ATLAS))
        return {
            "rejected": np.mean(result.regions["p"] <= 0.05),
            "voxel calls": result.regions["voxels_called"].sum(),
        }

    means = averaged("Three carriers, heavy tails", one_study, 80)
    assert (means["rejected"] <= 0.1, means["voxel calls"]) == (True, 0)


def test_tests_equal_least_squares_with_confounds_and_so_does_full_projection():
    rng = np.random.default_rng(0)
    confounds = pd.DataFrame({"age": rng.normal(size=60), "site": np.tile(list("abc"), 20)})
    study = brains(rng, focal=1.0, confounds=confounds)
    result = fit_voxelwise(study, VoxelwiseSettings(variance=1, g=1e-3))
    design = np.column_stack(
        [study.genotypes, confounds["age"], pd.get_dummies(confounds["site"])]
    ).astype(float)
    slopes, squares = np.linalg.lstsq(design, stacked(study))[:2]
    t = slopes[:6] / np.sqrt(np.outer(np.diag(np.linalg.inv(design.T @ design))[:6], squares / 50))
    q = stats.false_discovery_control(2 * stats.t.sf(np.abs(t), 50), axis=None).reshape(t.shape)
    np.testing.assert_allclose(result.map("s1", "estimate").values.ravel(), slopes[1], atol=1e-5)
    np.testing.assert_allclose(result.map("s1", "q").values.ravel(), q[1], rtol=1e-3)
    np.testing.assert_allclose(result.components["variance_kept"], 1)


@pytest.mark.parametrize("operator", ["balanced", "laplacian", "smoother", "identity"])
def test_components_are_those_of_the_dense_operator(operator):
    z = np.random.default_rng(0).standard_normal((20, 36))
    places = np.argwhere(np.ones((3, 4, 3)))
    near = np.abs(places[:, None] - places).sum(axis=2) == 1
    laplacian, smooth = (
        np.diag(near.sum(axis=1)) - near,
        (near + np.eye(36)) / (1 + near.sum(axis=1))[:, None],
    )

    def size(gram):
        return np.linalg.norm(gram - np.trace(gram) * np.eye(20) / 20)

    r = {
        "balanced": laplacian / size(z @ laplacian @ z.T) + np.eye(36) / size(z @ z.T),
        "laplacian": laplacian,
        "smoother": smooth.T @ smooth,
        "identity": np.eye(36),
    }[operator]
    edges = Layout(["all"], np.array([0, 36]), np.arange(36), (3, 4, 3), np.eye(4)).edges(0)
    scores, shares = Region(z, edges).components(operator, 1.0)
    loadings = z.T @ scores / np.sqrt(shares * np.trace(z @ r @ z.T))
    np.testing.assert_allclose(loadings.T @ r @ loadings, np.eye(20), atol=1e-10)
    np.testing.assert_allclose(scores @ scores.T @ z, z, atol=1e-10)


def test_the_papers_laplacian_loses_a_uniform_effect_that_the_default_keeps():
    study = brains(np.random.default_rng(1), uniform=0.5)
    ours, papers = (
        fit_voxelwise(study, VoxelwiseSettings(model=m)) for m in ("robust", "published")
    )
    slope = np.polyfit(study.genotypes["s0"], stacked(study)[:, :256].mean(axis=1), 1)[0]
    assert ours.regions["effect"][0] == pytest.approx(slope, rel=0.1)
    assert papers.regions["effect"][0] < 0.2
    assert "projected_lower" in set(papers.map_kinds) - set(ours.map_kinds)


def test_awkward_designs_get_clear_answers():
    rng = np.random.default_rng(0)
    x, z = table(rng.standard_normal((30, 3)), "c"), table(rng.standard_normal((30, 2)))
    for extra, message in (
        (x["c0"] + x["c1"], "a combination of 'c0', 'c1'"),
        (-x["c2"], "the same as 'c2'"),
        (1.1, "constant"),
    ):
        with pytest.raises(InputError, match=f"'odd' is {message}"):
            fit_voxelwise(Study(z, covariates=x.assign(odd=extra)))
    snps = table(rng.binomial(2, 0.4, (30, 2)), "s")
    copied = fit_voxelwise(Study(z, genotypes=snps.assign(twin=2 - snps["s1"])))
    assert list(copied.covariates) == ["s0", "s1"]
    assert "the same as 's1'" in " ".join(copied.about["join_lines"])

    wide = table(rng.standard_normal((30, 45)), "c")
    many = fit_voxelwise(
        Study(z.assign(r0=z["r0"] + 3 * wide["c7"]), covariates=wide),
        VoxelwiseSettings(precision=0.02),
    )
    assert many.regions["q"].isna().all()
    assert many.regions["pip"][7] > 0.99
    assert "too many covariates" in many.summary()
    with pytest.raises(InputError, match="at most 32 covariates"):
        fit_voxelwise(Study(z, covariates=wide), VoxelwiseSettings(exact=True))


def test_other_grids_empty_regions_and_the_mask():
    study = brains(np.random.default_rng(0), people=20)
    for image in study.images:
        image.values[LABELS == 1] += 5
        image.values[LABELS == 2] = np.nan
    assert fit_voxelwise(study).layout.regions == list("ACD")
    masked = fit_voxelwise(study, VoxelwiseSettings(mask_threshold=2))
    assert [item["name"] for item in masked.about["exclusions"]] == list("BCD")
    study.images.iloc[3:4] = pd.Series([Volume(study.images[3].values, np.diag([-1.0, 1, 1, 1]))])
    with pytest.raises(InputError, match="The image of 3 is not on the grid"):
        fit_voxelwise(study)


def test_a_stopped_run_keeps_its_finished_regions(tmp_path):
    run = start_voxelwise(
        brains(np.random.default_rng(0), snps=30), VoxelwiseSettings(precision=1e-3)
    )
    run.stop()
    result = run.wait()
    assert not result.finished.all()
    assert result.regions["q"].notna().all()
    save_result(result, tmp_path)
    assert "Stopped" in load_result(tmp_path).notes[0]


def test_the_demo_from_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "maps", "--kind", "voxelwise"]) == 0
    assert main(["voxelwise", "--config", "maps", "--out", "one"]) == 0
    regions = pd.read_csv("one/regions.csv")
    assert list(regions)[:4] == ["region", "covariate", "pip", "q"]
    assert set(regions.query("selected")[["covariate", "region"]].itertuples(False, None)) == {
        UNIFORM[:2],
        FOCAL[:2],
    }
    effect = nibabel.load(f"one/{FOCAL[0]}_effect.nii.gz")
    peak = nibabel.affines.apply_affine(
        effect.affine, np.unravel_index(effect.get_fdata().argmax(), effect.shape)
    )
    assert np.linalg.norm(peak - [40, -8, 52]) < 9
    assert effect.get_data_dtype() == np.float32
    np.testing.assert_array_equal(load_result("one").map(FOCAL[0]).values, effect.get_fdata())
    assert (
        main(["voxelwise", "--config", "one", "--snps", "sim002", "--out", "one", "--overwrite"])
        == 0
    )
    assert not Path(f"one/{FOCAL[0]}_effect.nii.gz").exists()


def test_a_covariates_name_cannot_steer_its_files(tmp_path):
    rng = np.random.default_rng(0)
    names = ["../up", ".._up", "Age", "age"]
    covariates = pd.DataFrame(rng.standard_normal((20, 4)), columns=names)
    save_result(fit_voxelwise(brains(rng, people=20, covariates=covariates)), tmp_path / "out")
    stems = json.loads((tmp_path / "out" / "run.json").read_text())["maps"]
    assert len({stems[name].lower() for name in names}) == 4
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_version_1_folder_still_opens():
    """Never regenerate this folder: it stands for those that users hold."""
    result, written = load_result(STORED), pd.read_csv(STORED / "regions.csv")
    np.testing.assert_allclose(
        result.regions[["pip", "q", "effect"]], written[["pip", "q", "effect"]], rtol=1e-5
    )
    np.testing.assert_array_equal(
        result.map("s0").values, nibabel.load(STORED / "s0_effect.nii.gz").get_fdata()
    )


@pytest.mark.reference
def test_the_wager_maps(reference, tmp_path):
    folder = reference / "wager2008"
    people = pd.read_csv(next(folder.glob("Wager*.txt")), sep="\t").assign(
        map=sorted(folder.glob("con_*.img"))
    )
    people.rename_axis("id").to_csv(tmp_path / "people.csv")
    line = (
        f"voxelwise --subjects {tmp_path}/people.csv --images map --atlas aal --out {tmp_path}/out"
    )
    assert main([*line.split(), "--covariates", "X_RVLPFC,Y_Reappraisal_Success"]) == 0
    result = load_result(tmp_path / "out")
    # The first covariate was measured in the right ventrolateral prefrontal cortex.
    called = result.regions.query("covariate == 'X_RVLPFC'").set_index("region")["voxels_called"]
    assert result.converged
    assert called.filter(regex="Frontal_Inf.*_R").sum() > 20


@pytest.mark.reference
def test_the_bgsmtr_tables(reference, tmp_path):
    folder = reference / "bgsmtr"
    line = f"voxelwise --features {folder}/brain.csv --genotypes {folder}/snps.csv --precision 0.02"
    assert main([*line.split(), "--out", str(tmp_path)]) == 0
    result = load_result(tmp_path)
    left_out = [item for item in result.about["exclusions"] if item["kind"] == "snp"]
    print(f"\nbgsmtr: {len(left_out)} SNPs left out, {result.seconds:.1f} s. {result.summary()}")
    assert result.converged
    assert len(result.regions) == 15 * (486 - len(left_out))
