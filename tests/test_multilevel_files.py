"""The multilevel command on BIDS trees, tables of runs and real maps."""

import json
import shutil
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurolocus.app.cli import main
from neurolocus.inference import InputError, StudyFiles, load_result, load_study
from neurolocus.inference.io.bids import find_runs, read_timing
from neurolocus.inference.io.events import read_events, read_run_confounds
from neurolocus.inference.multilevel.run_design import chosen_confounds
from neurolocus.inference.multilevel.simulate import IN_PATIENTS, SHARED, SNP

STORED = Path(__file__).parent / "stored" / "multilevel-1"


def run(*words):
    return main([str(word) for word in words])


def values(path):
    return nibabel.load(path).get_fdata()


def test_a_bids_tree_goes_from_runs_to_the_planted_regions_and_snp(tmp_path):
    study, out = tmp_path / "study", tmp_path / "out"
    assert run("demo", study, "--kind", "multilevel") == 0
    options = [
        "--contrast",
        "Task - rest",
        "--group",
        "diagnosis",
        "--genotypes",
        study / "genotypes.bed",
    ]
    assert (
        run(
            "multilevel",
            "--bids",
            study / "bids",
            "--task",
            "blocks",
            *options,
            "--joint",
            "--out",
            out,
        )
        == 0
    )
    regions = pd.read_csv(out / "regions.csv", index_col="region")
    assert set(regions.query("selected").index) == set(IN_PATIENTS)
    for name, size in IN_PATIENTS.items():
        assert regions.at[name, "lower"] < size < regions.at[name, "upper"]
    peaks = pd.read_csv(out / "peaks.csv")
    assert peaks.at[0, "region"] in IN_PATIENTS and peaks.at[0, "x"] < 0
    assert set(SHARED) <= set(
        load_result(out).select(term="mean").regions.query("selected")["region"]
    )
    assert set(pd.read_csv(out / "joint" / "regions.csv").query("selected")["region"]) == set(
        IN_PATIENTS
    )
    snps = pd.read_csv(out / "joint" / "snps.csv")
    assert snps.query("selected")[["snp", "group"]].to_numpy().tolist() == [[SNP, "patient"]]
    assert run("joint", "--config", out / "joint" / "study.toml", "--out", tmp_path / "again") == 0
    np.testing.assert_allclose(
        pd.read_csv(tmp_path / "again" / "snps.csv")["pip"], snps["pip"], atol=0.02
    )


@pytest.fixture
def listed(tmp_path):
    """Five subjects with two runs each, and the command that reads them."""
    rng, rows = np.random.default_rng(0), []
    (tmp_path / "events.tsv").write_text(
        "onset\tduration\ttrial_type\n-2\t10\tgo\n30\t0\tstop\n50\t10\tgo\n70\tn/a\tstop\n"
    )
    for number in range(10):
        image = nibabel.Nifti1Image(
            rng.normal(500, 5, (6, 5, 4, 45)).astype(np.float32), np.diag([3, 3, 3, 1])
        )
        image.header.set_xyzt_units("mm", "msec")
        image.header["pixdim"][4] = 2000
        image.to_filename(tmp_path / f"run{number}.nii.gz")
        rows.append((f"s{number // 2}", f"run{number}.nii.gz", "events.tsv", 20 + number // 2))
    table = pd.DataFrame(rows, columns=["subject", "bold", "events", "age"])

    def command(table, *more):
        table.to_csv(tmp_path / "runs.csv", index=False)
        options = [
            "--bold",
            "bold",
            "--events",
            "events",
            "--contrast",
            "go - stop",
            "--covariates",
            "age",
        ]
        return run(
            "multilevel",
            "--subjects",
            tmp_path / "runs.csv",
            *options,
            "--out",
            tmp_path / "out",
            "--overwrite",
            *more,
        )

    return table, command


def test_runs_give_the_same_maps_however_they_are_listed(listed, tmp_path):
    table, command = listed
    assert command(table) == 0
    first = values(tmp_path / "out" / "ppm.nii.gz")
    assert pd.read_csv(tmp_path / "out" / "subjects.csv")["runs"].tolist() == [2] * 5
    (tmp_path / "ev").mkdir()
    (tmp_path / "ev" / "Go.txt").write_text("-2 10 1\r\n50\t10\t1\r\n")
    (tmp_path / "ev" / "stop.txt").write_text("30 0 1\n70 0 1\n\n")
    (tmp_path / "ev" / "error.txt").write_text("0 0 0\n")
    typed = table.assign(events=["ev", "ev\\*.txt", "ev/Go.txt; ev/stop.txt", *["events.tsv"] * 7])
    typed["age"] = typed["age"].mask(typed.index % 2 == 1)
    assert command(typed.sample(frac=1, random_state=0)) == 0
    np.testing.assert_allclose(values(tmp_path / "out" / "ppm.nii.gz"), first, atol=1e-5)
    assert (
        run("multilevel", "--config", tmp_path / "out" / "study.toml", "--out", tmp_path / "again")
        == 0
    )
    np.testing.assert_allclose(values(tmp_path / "again" / "ppm.nii.gz"), first, atol=1e-5)
    for number in range(10):
        (tmp_path / f"run{number}.json").write_text('{"RepetitionTime": 2.2}')
    for more, tr in (([], 2.2), (["--tr", "2.1"], 2.1)):
        assert command(table, *more) == 0
        assert json.loads((tmp_path / "out" / "run.json").read_text())["tr"] == [tr]


@pytest.mark.parametrize(
    ("column", "text", "message"),
    [
        ("bold", "run0.nii.gz", "'run0.nii.gz' is named twice"),
        ("bold", "gone.nii.gz", "gone.nii.gz does not exist"),
        ("events", "", "line 5, column 'events' is empty"),
        ("age", "70", "'s1' has '70' here and '21' on another row"),
        ("subject", "S1", "one subject?"),
    ],
)
def test_a_fault_in_the_table_is_named(listed, tmp_path, capsys, column, text, message):
    table, command = listed
    table = table.astype(str)
    table.loc[3, column] = text
    assert command(table) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.integers(-40, 4000),
            st.integers(0, 200),
            st.sampled_from(["go", "no go", "2back", "null"]),
        ),
        min_size=1,
    ),
    st.sampled_from(["\t", ",", ";"]),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_events_are_read_back_however_they_were_saved(tmp_path_factory, rows, separator, end, mark):
    events = pd.DataFrame(
        [(o / 4, d / 4, n) for o, d, n in rows], columns=["onset", "duration", "trial_type"]
    )
    text = events.to_csv(
        sep=separator, decimal=".,"[separator == ";"], lineterminator=end, index=False
    )
    (path := tmp_path_factory.getbasetemp() / "events.tsv").write_bytes((mark + text).encode())
    assert read_events([path]).to_numpy().tolist() == events.to_numpy().tolist()


def test_a_run_takes_the_most_specific_files_of_its_own_space(tmp_path):
    stem = "sub-01/ses-a/func/sub-01_ses-a_task-x"
    derived = f"derivatives/fmriprep/{stem}_run-1"
    files = {
        "task-x_events.tsv": "", f"{stem}_run-01_events.tsv": "", f"{stem}_run-02_events.tsv": "",
        "task-x_bold.json": '{"RepetitionTime": 2}', "task-y_bold.json": '{"RepetitionTime": 9}',
        f"{derived}_space-MNI152Lin_desc-preproc_bold.json": '{"StartTime": 0.5}',
        f"{derived}_desc-confounds_timeseries.tsv": "", f"{derived}_desc-brain_mask.nii.gz": "",
    }  # fmt: skip
    for space in ("T1w", "MNI152Lin"):
        files |= {
            f"{derived}_space-{space}_desc-{end}.nii.gz": ""
            for end in ("preproc_bold", "brain_mask")
        }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    for root in (tmp_path, tmp_path / "derivatives" / "fmriprep"):
        (found,), space, _ = find_runs(root, "x", None, None)
        assert space == "MNI152Lin" and space in found.mask.name and found.confounds
        assert found.events == [tmp_path / f"{stem}_run-01_events.tsv"]
        assert read_timing(found.sidecars) == {"tr": 2, "start_time": 0.5}
    with pytest.raises(InputError, match="has the tasks 'x'"):
        find_runs(tmp_path, "z", None, None)


def test_the_stored_result_opens_whole(tmp_path):
    result = load_result(STORED)
    for name in ("regions", "peaks", "responses", "subjects"):
        stored = pd.read_csv(STORED / f"{name}.csv").select_dtypes("number")
        table = getattr(result, name)
        assert len(table) == len(stored) > 0
        shared = stored.columns.intersection(table.columns)
        np.testing.assert_allclose(
            table[shared].to_numpy(float), stored[shared], rtol=1e-4, atol=1e-6
        )
    for kind in ("mean", "sd", "ppm", "q", "tau", "called"):
        np.testing.assert_allclose(
            result.map(kind).values, values(STORED / f"{kind}.nii.gz"), atol=1e-6
        )
    np.testing.assert_allclose(
        result.fitted().arrays["not_above"], result.arrays["not_above"], atol=1e-5
    )
    features = pd.read_csv(STORED / "features.csv", index_col=0)
    np.testing.assert_allclose(result.joint_study().features, features)
    assert result.joint_study().genotypes.shape == (10, 2)


@pytest.mark.reference
def test_real_trees_and_confounds_are_understood(reference, tmp_path):
    bids = reference / "bids"
    raw = find_runs(bids / "ds003", None, None, None)
    assert len(raw.runs) == 13 and read_timing(raw.runs[0].sidecars) == {"tr": 2}
    assert set(read_events(raw.runs[0].events)["trial_type"]) == {"word", "pseudoword"}
    with pytest.raises(InputError, match="raw runs would give a wrong map"):
        load_study(StudyFiles(bids=str(bids / "ds003")))
    vouched = StudyFiles(bids=str(bids / "ds003"), derivatives=str(bids / "ds003"))
    assert len(load_study(vouched).images) == 13
    with pytest.raises(InputError, match=r"has no events\.tsv"):
        find_runs(bids / "ds000001-fmriprep", None, None, None)
    shutil.copy(raw.runs[0].events[0], tmp_path / "task-balloonanalogrisktask_events.tsv")
    derived = find_runs(tmp_path, None, None, bids / "ds000001-fmriprep")
    assert derived.space == "MNI152NLin2009cAsym_res-2"
    assert all(
        f"run-{k}" in r.confounds.name and f"run-{k}" in r.mask.name
        for k, r in enumerate(derived.runs, 1)
    )
    for path in (bids / "fmriprep_confounds").glob("*.tsv"):
        chosen = chosen_confounds(read_run_confounds(path), [], "a run")
        assert sum(name.startswith(("trans", "rot")) for name in chosen) == 6
        assert np.isfinite(
            chosen_confounds(read_run_confounds(path), ["*derivative1"], "a run")
        ).all(axis=None)


@pytest.mark.reference
def test_haxbys_runs_pool_the_same_from_bids_and_fsl_events(reference, tmp_path):
    home, key = reference / "haxby" / "sub001", {"house": "cond001", "face": "cond008"}
    runs = sorted((home / "BOLD").iterdir())
    table = pd.DataFrame(
        {
            "id": "1",
            "bold": [r / "bold_1slice.nii.gz" for r in runs],
            "motion": [r / "bold_moest.txt" for r in runs],
        }
    )
    table["tsv"] = [r / "bold_events.tsv" for r in runs]
    table["fsl"] = [home / "model" / "model001" / "onsets" / r.name for r in runs]
    table.to_csv(tmp_path / "runs.csv", index=False)
    for events, contrast in (("tsv", " - ".join(key)), ("fsl", " - ".join(key.values()))):
        options = [
            "--events",
            events,
            "--confounds",
            "motion",
            "--contrast",
            contrast,
            "--estimator",
            "sequential",
        ]
        assert (
            run(
                "multilevel",
                "--subjects",
                tmp_path / "runs.csv",
                "--bold",
                "bold",
                *options,
                "--out",
                tmp_path / events,
            )
            == 0
        )
    t = values(tmp_path / "tsv" / "subject_t.nii.gz")
    assert t.max() > 6
    np.testing.assert_allclose(values(tmp_path / "fsl" / "subject_t.nii.gz"), t, atol=1e-3)


@pytest.mark.reference
def test_the_wager_maps_peak_where_published(reference, tmp_path):
    paths = sorted((reference / "wager2008").glob("*.img"))
    pd.DataFrame({"id": range(1, 31), "con": paths}).to_csv(tmp_path / "maps.csv", index=False)
    assert (
        run(
            "multilevel",
            "--subjects",
            tmp_path / "maps.csv",
            "--effects",
            "con",
            "--atlas",
            "aal",
            "--out",
            tmp_path / "out",
        )
        == 0
    )
    mean, sd = (nibabel.load(tmp_path / "out" / f"{name}.nii.gz") for name in ("mean", "sd"))
    ratio = mean.get_fdata() / np.where(sd.get_fdata() > 0, sd.get_fdata(), np.inf)
    point = nibabel.affines.apply_affine(mean.affine, np.unravel_index(ratio.argmax(), ratio.shape))
    assert (np.abs(point - (7, 24, 54)) <= mean.header.get_zooms()).all()
    # A Student t's SD is wider than its scale.
    assert ratio.max() * (29 / 27) ** 0.5 == pytest.approx(7.25, abs=0.01)
    assert pd.read_csv(tmp_path / "out" / "peaks.csv").at[0, "region"] == "Supp_Motor_Area_R"


@pytest.mark.reference
@pytest.mark.parametrize("estimator", ["full", "em"])
def test_pain21_runs_with_its_zero_variances(reference, tmp_path, estimator):
    home = reference / "pain21"
    table = pd.DataFrame({"y": sorted(home.glob("contrast*")), "v": sorted(home.glob("var*"))})
    table.rename_axis("id").to_csv(tmp_path / "maps.csv")
    options = [
        "--effects",
        "y",
        "--variances",
        "v",
        "--mask",
        home / "mask.nii.gz",
        "--atlas",
        "aal",
        "--estimator",
        estimator,
    ]
    assert (
        run("multilevel", "--subjects", tmp_path / "maps.csv", *options, "--out", tmp_path / "out")
        == 0
    )
    result, counts = load_result(tmp_path / "out"), sum(values(path) > 0 for path in table["v"])
    assert np.isnan(result.arrays["effects"]).any()
    assert np.array_equal(
        result.map("sd").values > 0, (counts > 10) & (values(home / "mask.nii.gz") > 0)
    )
    assert all(
        np.isfinite(result.arrays[name]).all() for name in ("mean", "lower", "upper", "not_above")
    )
    assert {"Insula_L", "Insula_R"} <= set(result.regions.query("selected")["region"])
