"""The command line, and the folders that it writes."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from studies import abide_options, left_phantom

from neurolocus.app.cli import main
from neurolocus.inference import InputError, fit_joint, load_result, load_study, save_result
from neurolocus.inference.io import folders
from neurolocus.inference.io.joint_store import TABLES
from neurolocus.inference.io.recognise import recognise, scan

FILES = "--features demo/features.csv --subjects demo/subjects.csv --group diagnosis"
STORED = Path(__file__).parent / "stored"


def run(line):
    return main(line.split())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("demo demo") == 0
    return tmp_path


def test_the_command_gives_what_python_gives_and_its_config_repeats_it(folder, demo_result, capsys):
    assert run(f"joint {FILES} --genotypes demo/genotypes.bed --atlas aal --out one") == 0
    assert "'patient' is taken as patient" in capsys.readouterr().err
    assert run("joint --config one/study.toml --workers 1 --out two") == 0
    for name in TABLES:
        assert Path(f"one/{name}.csv").read_text() == Path(f"two/{name}.csv").read_text()
    for name in ("regions", "snps"):
        np.testing.assert_allclose(
            pd.read_csv(f"one/{name}.csv")["pip"], getattr(demo_result, name)["pip"]
        )
    record = json.loads(Path("one/run.json").read_text())
    assert record["convergence"]["converged"]
    assert record["join"]["by_group"] == {"control": 118, "patient": 92}
    assert len(record["inputs"]) == 5


def test_a_result_opens_whole_without_its_inputs(folder, demo, demo_result):
    assert run("joint --config demo/study.toml --out result") == 0
    assert (
        run("predict result --features demo/features.csv --genotypes demo/genotypes --out p.csv")
        == 0
    )
    shutil.rmtree("demo")
    stored = load_result("result")
    for name in TABLES:
        pd.testing.assert_frame_equal(
            getattr(stored, name), getattr(demo_result, name), check_dtype=False
        )
    pd.testing.assert_frame_equal(
        pd.read_csv("p.csv"), demo_result.predict(demo), check_dtype=False
    )
    assert stored.study.simulated


def test_arviz_opens_the_draws(tmp_path, demo_result):
    from arviz_stats.base import array_stats

    save_result(demo_result, tmp_path)
    with xr.open_datatree(tmp_path / "result.nc") as tree:
        assert tree["posterior/gamma"].dims == ("chain", "draw", "region")
        assert array_stats.rhat(tree["sample_stats/lp"].to_numpy()) < 1.03


def test_a_version_1_folder_still_opens():
    """Never regenerate this folder: it stands for those that users hold."""
    result = load_result(STORED / "joint-1" / "result")
    for name in TABLES:
        written = pd.read_csv(STORED / "joint-1" / "result" / f"{name}.csv")
        written = written.select_dtypes("number").dropna(axis=1, how="all")
        np.testing.assert_allclose(
            getattr(result, name)[written.columns].astype(float), written, atol=1e-9
        )
    study = load_study(STORED / "joint-1" / "result")
    written = pd.read_csv(STORED / "joint-1" / "predicted.csv")
    np.testing.assert_allclose(result.predict(study)["p_patient"], written["p_patient"], atol=1e-6)


def test_a_newer_or_damaged_result_is_refused_by_name(tmp_path, demo_result, monkeypatch):
    monkeypatch.setattr(folders, "FORMAT_VERSION", 99)
    save_result(demo_result, tmp_path)
    with pytest.raises(InputError, match="format version 99"):
        load_result(tmp_path)
    (tmp_path / "result.nc").write_bytes((tmp_path / "result.nc").read_bytes()[:5000])
    with pytest.raises(InputError, match="damaged"):
        load_result(tmp_path)


def test_replacing_a_result_needs_overwrite_and_keeps_other_files(folder, capsys):
    assert run(f"joint {FILES} --out result") == 0
    Path("result/notes.txt").write_text("mine")
    assert run(f"joint {FILES} --out result") == 2
    assert "--overwrite" in capsys.readouterr().err
    assert run(f"joint {FILES} --fdr 0.2 --out result --overwrite") == 0
    assert load_result("result").settings.fdr == 0.2
    assert Path("result/notes.txt").read_text() == "mine"
    assert run(f"joint {FILES} --out demo --overwrite") == 2
    assert sorted(path.name for path in folder.iterdir()) == ["demo", "result"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--group dx", "subjects.csv has no column 'dx'. Its columns are 'subject', 'diagnosis'"),
        ("--genotypes none.bed", "none.bed does not exist"),
        ("--case ill", "no group 'ill'"),
        ("--atlas desikan2", "no atlas 'desikan2'"),
        ("--h -1", "'h' must be at least"),
        ("--threshold 0.5 --fdr 0.1", "not both"),
        ("--id code", "No table has the ID column 'code'"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(folder, capsys, options, message):
    assert run(f"joint {FILES} {options} --out result") == 2
    assert message in capsys.readouterr().err
    assert not Path("result").exists()


def test_help_imports_nothing_slow():
    code = "import sys, neurolocus.app.cli as c; c.build_parser(); "
    code += "print({'pandas', 'numba', 'panel'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_images_go_to_a_table_or_straight_to_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, phantom = np.random.default_rng(0), left_phantom()
    Path("study/maps").mkdir(parents=True)
    rows = [(f"{i:03d}", ["control", "patient"][i % 2], f"maps/{i}.nii") for i in range(30)]
    for i, (_, _, name) in enumerate(rows):
        values = rng.standard_normal(phantom.shape) + (i % 2) * (phantom.get_fdata() > 2)
        nibabel.Nifti1Image(values.astype(np.float32), phantom.affine).to_filename(f"study/{name}")
    pd.DataFrame(rows, columns=["id", "dx", "map"]).to_csv("study/people.csv", index=False)
    common = "--subjects study/people.csv --atlas aal"
    assert run(f"extract {common} --images map --out table.csv") == 0
    assert run(f"joint {common} --images map --group dx --out direct") == 0
    assert run(f"joint {common} --features table.csv --group dx --out through") == 0
    assert run("predict direct --subjects study/people.csv --out p.csv") == 0
    assert Path("table.csv").read_text().startswith("subject,Precentral_L,Precentral_R")
    assert Path("direct/regions.csv").read_text() == Path("through/regions.csv").read_text()
    regions = pd.read_csv("direct/regions.csv").set_index("region")
    assert regions.filter(regex="_L$", axis=0)["difference"].min() > 2
    assert regions.filter(regex="_R$", axis=0)["difference"].median() < 0.5
    assert list(pd.read_csv("p.csv")["predicted"]) == [row[1] for row in rows]
    proposed = recognise(scan(tmp_path / "study"))
    assert (proposed.images, proposed.group, proposed.case) == ("map", "dx", "patient")


@pytest.mark.reference
def test_abide_runs_as_it_is(reference, tmp_path, capsys):
    line = f"joint {abide_options(reference)} --out {tmp_path}"
    assert run(line) == 2
    assert "Give --id FILE_ID" in capsys.readouterr().err
    assert run(f"{line} --id FILE_ID --case 1") == 0
    result = load_result(tmp_path)
    assert result.converged
    assert (result.study.features.shape, list(result.study.group_sizes)) == ((1035, 68), [530, 505])
    assert fit_joint(load_study(tmp_path)).regions.equals(result.regions)


@pytest.mark.reference
def test_public_folders_are_recognised(reference):
    enigma = recognise(scan(reference / "enigma"))
    assert [Path(name).name[:5] for name in enigma.features] == ["metr1", "metr2", "metr3"]
    assert (enigma.group, enigma.case, enigma.adjust, enigma.atlas) == (
        "Dx",
        None,
        ["Age", "Sex"],
        "desikan",
    )


def test_a_report_is_the_same_from_a_fresh_process(tmp_path, demo_result):
    from neurolocus.app.publishing import write_report

    save_result(demo_result, tmp_path / "result")
    words = ["-m", "neurolocus.app", "report", "result", "--out", "apart.html"]
    subprocess.run([sys.executable, *words], cwd=tmp_path, check=True)
    here = write_report(load_result(tmp_path / "result"), tmp_path / "here.html")
    apart, own = (
        re.findall(r"Of 100 \w+, \d+ are", path.read_text("utf-8"))
        for path in (tmp_path / "apart.html", here)
    )
    assert apart == own and len(own) >= 2
