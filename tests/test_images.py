"""Images, atlases and extraction."""

from itertools import permutations, product

import nibabel
import numpy as np
import pandas as pd
import pytest
from nibabel.processing import resample_from_to
from studies import left_phantom, reoriented

from neurolocus.assets import ASSETS
from neurolocus.inference import InputError, extract_regions, load_atlas
from neurolocus.inference.atlas import Volume, resample, shipped_volume
from neurolocus.inference.io.images import load_image


def saved(image, path):
    image.to_filename(path)
    return pd.Series([path], ["one"])


def test_a_one_sided_phantom_stays_on_its_side_in_every_axis_order(tmp_path):
    orientations = list(product(permutations(range(3)), product([1, -1], repeat=3)))
    paths = pd.Series([tmp_path / f"{number}.nii" for number in range(48)])
    for path, orientation in zip(paths, orientations, strict=True):
        reoriented(left_phantom(), *orientation).to_filename(path)
    for atlas in ("aal", "desikan"):
        values = extract_regions(paths, atlas).values
        assert (values.filter(regex="_L$") == 5).all(axis=None)
        assert (values.filter(regex="_R$") == 1).all(axis=None)
    assert len(extract_regions(paths, "aal", "mean").values.drop_duplicates()) == 1
    template = shipped_volume("template")
    for path in paths[::5]:
        shown = resample(load_image(path)[0], template.values.shape, template.affine)
        assert (shown[30, 90, 80], shown[120, 90, 80]) == (5, 1)


@pytest.mark.parametrize(
    ("summary", "strategy"), [("median",) * 2, ("mean",) * 2, ("max", "maximum")]
)
def test_summaries_match_nilearn(tmp_path, summary, strategy):
    from nilearn.maskers import NiftiLabelsMasker

    affine = left_phantom().affine.copy()
    affine[0, 3] = -79
    image = nibabel.Nifti1Image(np.random.default_rng(0).standard_normal((54, 66, 54)), affine)
    ours = extract_regions(saved(image, tmp_path / "map.nii"), "aal", summary).values
    masker = NiftiLabelsMasker(
        ASSETS / "atlases" / "aal.nii.gz", strategy=strategy, standardize=None
    )
    np.testing.assert_allclose(
        ours.to_numpy().ravel(), masker.fit_transform(image).ravel(), atol=1e-6
    )


@pytest.fixture
def boxes(tmp_path):
    """An atlas with values 3 (left), 10 (right) and a single voxel of 12."""
    labels, affine = np.zeros((20, 10, 10), np.int16), np.eye(4)
    labels[:10], labels[10:], labels[11, 1, 1], affine[0, 3] = 3, 10, 12, -9.5
    nibabel.Nifti1Image(labels, affine).to_filename(tmp_path / "boxes.nii.gz")
    return tmp_path / "boxes.nii.gz"


def test_only_finite_voxels_count_and_a_lost_region_stays(boxes, tmp_path):
    values, affine = np.full((10, 5, 5, 1), 7, np.float32), np.diag([2.0, 2, 2, 1])
    values[:3], affine[0, 3] = np.nan, -9.5
    found = extract_regions(
        saved(nibabel.Nifti1Image(values, affine), tmp_path / "a.nii"), load_atlas(str(boxes))
    )
    np.testing.assert_array_equal(found.values, [[7, 7, np.nan]])
    assert found.coverage.loc["one", "region_3"] == pytest.approx(0.4 * 0.81, abs=0.08)


def test_scaled_integers_and_analyze(boxes, tmp_path):
    grid = nibabel.load(boxes)
    values = np.linspace(0, 1, 2000).reshape(20, 10, 10)
    for image, name in (
        (nibabel.Nifti1Image(values, grid.affine, dtype=np.int16), "a.nii"),
        (nibabel.Spm2AnalyzeImage(values, grid.affine), "b.img"),
    ):
        found = extract_regions(saved(image, tmp_path / name), load_atlas(str(boxes)), "mean")
        assert found.values.loc["one", "region_3"] == pytest.approx(values[:10].mean(), abs=1e-4)


NAMES = ["Left box", "Right box", "Dot"]
LABEL_FILES = {
    "list.txt": "10 Right box\n3 Left box\n12 Dot\n",
    "list.csv": "3,Left box\n10,Right box\n12,Dot\n",
    "floats.csv": "3.0,Left box\n10.0,Right box\n12.0,Dot\n",
    "mricron.txt": "3 Left box 4\n10 Right box 11\n12 Dot 13\n",
    "dseg.tsv": "index\tname\tcolor\n12\tDot\t#fff\n3\tLeft box\t#fff\n10\tRight box\t#fff\n",
    "lut.txt": "# No. Name R G B A\n0 Unknown 0 0 0 0\n"
    "3  Left box  1 2 3 0\n10 Right box 1 2 3 0\n12 Dot 1 2 3 0\n",
    "bare.txt": "\n".join(
        {3: NAMES[0], 10: NAMES[1], 12: NAMES[2]}.get(v, f"spare {'x' * v}") for v in range(1, 13)
    ),
    "fsl.xml": "<atlas><header><type>Probabilistic</type></header><data>"
    + "".join(f'<label index="{i}">{n}</label>' for i, n in zip((2, 9, 11), NAMES, strict=True))
    + "</data></atlas>",
}


@pytest.mark.parametrize("name", LABEL_FILES)
def test_names_are_keyed_by_voxel_value(boxes, tmp_path, name):
    (tmp_path / name).write_text(LABEL_FILES[name])
    regions = load_atlas(str(boxes), str(tmp_path / name)).regions
    assert dict(zip(regions["index"], regions["name"], strict=True)) == dict(
        zip((3, 10, 12), NAMES, strict=True)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "3 Right box\n10 Left box\n12 Dot",
            "2 of 2 regions named left or right are on the other side",
        ),
        ("Left box\nRight box\nDot", "values run to 12"),
        ("1 Left box\n2 Right box\n3 Dot", "no name for the value '10', '12'"),
    ],
)
def test_wrong_names_are_caught(boxes, tmp_path, text, message):
    (tmp_path / "names.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        load_atlas(str(boxes), str(tmp_path / "names.txt"))


@pytest.mark.parametrize("name", ["aal", "desikan"])
def test_shipped_centroids_and_sides_are_those_of_the_images(name):
    own = load_atlas(str(ASSETS / "atlases" / f"{name}.nii.gz"))
    pd.testing.assert_frame_equal(
        own.regions, load_atlas(name).regions, atol=0.006, check_dtype=False
    )


def test_sides_are_checked_when_qform_and_sform_differ_only_in_z(boxes, tmp_path):
    image = nibabel.load(boxes)
    image.header.set_qform(image.affine @ np.diag([1, 1, -1, 1]), 1)
    image.to_filename(tmp_path / "z.nii")
    doubt, unnamed = load_atlas(str(tmp_path / "z.nii")).notes
    assert "disagree" in doubt and "left and right were not checked" in unnamed
    (tmp_path / "z.txt").write_text("3 Right box\n10 Left box\n12 Dot")
    with pytest.raises(InputError, match="mirrored"):
        load_atlas(str(tmp_path / "z.nii"))


def test_a_scan_and_unused_names_are_refused(tmp_path):
    scan = np.random.default_rng(0).integers(1, 200, (50, 50, 50), np.uint8)
    nibabel.Nifti1Image(scan, np.eye(4)).to_filename(tmp_path / "t1.nii")
    with pytest.raises(InputError, match="looks like a scan"):
        load_atlas(str(tmp_path / "t1.nii"))
    with pytest.raises(InputError, match="has its own names"):
        load_atlas("aal", "names.txt")


def test_jhu_is_found_under_fsldir(boxes, tmp_path, monkeypatch):
    monkeypatch.setenv("FSLDIR", str(tmp_path))
    with pytest.raises(InputError, match="does not ship"):
        load_atlas("jhu")
    folder = tmp_path / "data" / "atlases"
    (folder / "JHU").mkdir(parents=True)
    boxes.rename(folder / "JHU" / "JHU-ICBM-labels-1mm.nii.gz")
    (folder / "JHU-labels.xml").write_text(LABEL_FILES["fsl.xml"])
    assert list(load_atlas("jhu").regions["name"]) == NAMES


def test_doubtful_and_damaged_images_are_reported(tmp_path):
    image, path = left_phantom(), tmp_path / "map.nii"
    image.set_qform(image.affine + np.eye(4, k=3), 1)
    image.to_filename(path)
    assert "disagree" in load_image(path)[1]
    image.header.set_qform(np.diag([-1, 1, 1, 1]) @ image.affine, 1)
    image.to_filename(path)
    with pytest.raises(InputError, match="left and right"):
        load_image(path)
    nibabel.Nifti1Image(np.ones((4, 4, 4), np.float32), None).to_filename(path)
    assert "neither" in load_image(path)[1]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cut short"):
        load_image(path)


def test_resampling_an_oblique_grid_matches_scipy():
    from scipy.ndimage import affine_transform

    rng = np.random.default_rng(0)
    values, affine = rng.integers(1, 9, (12, 13, 14)), np.eye(4)
    affine[:3] += rng.normal(0, 0.1, (3, 4))
    expected = affine_transform(values, affine, order=0, mode="grid-constant")
    assert np.mean(resample(Volume(values, np.eye(4)), values.shape, affine) == expected) > 0.99


@pytest.mark.reference
def test_the_wager_maps_load_as_they_are(reference):
    maps = pd.Series(sorted((reference / "wager2008").glob("con_*.img")))
    found = extract_regions(maps, "aal")
    atlas = nibabel.load(ASSETS / "atlases" / "aal.nii.gz")
    image = nibabel.funcs.squeeze_image(nibabel.load(maps[0]))
    labels = resample_from_to(atlas, image, order=0).get_fdata()
    medians = pd.Series(image.get_fdata()[labels > 0]).groupby(labels[labels > 0]).median()
    assert found.values.shape == (30, 116)
    # Points halfway between two of the atlas's voxels may go to either.
    assert found.values.iloc[0].set_axis(np.arange(1.0, 117)).corr(medians) > 0.995
    # The voxel-wise peak is at (7, 24, 54).
    assert (found.values.mean() / found.values.sem())["Frontal_Sup_Medial_R"] > 3


@pytest.mark.parametrize("shape", [(9, 14, 11), (1, 20, 6), (25, 5, 1)])
def test_resampling_axis_by_axis_equals_the_general_way(shape):
    values = np.random.default_rng(0).integers(1, 99, (12, 10, 8))
    affine = np.diag([-1.5, 0.7, 2, 1])
    affine[:3, 3] = [9.2, -2, 1]
    turned = Volume(values.transpose(2, 0, 1), np.eye(4)[:, [2, 0, 1, 3]])
    barely_oblique = resample(Volume(values, np.eye(4)), shape, affine + 1e-7 * np.eye(4, k=1))
    assert barely_oblique.any() and not barely_oblique.all()
    for volume in (Volume(values, np.eye(4)), turned):
        assert (resample(volume, shape, affine) == barely_oblique).all()
