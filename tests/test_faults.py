"""Killed saves, full disks, Ctrl-C, damaged files, degenerate studies and oversized input."""

import gzip
import os
import shutil
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest
from studies import paper_study, table, two_groups

from neurolocus.app.cli import main
from neurolocus.inference import (
    InputError,
    JointSettings,
    Study,
    fit_joint,
    fit_voxelwise,
    load_result,
    save_result,
)

STORED = Path(__file__).parent / "stored"
RESULTS = ["joint-1/result", "voxelwise-1", "multilevel-1"]
JOINT = ["joint", "--config", "demo", "--out", "result"]
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's process limits")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "demo"]) == 0
    return tmp_path


def apart(prelude, words):
    """The command, in a process that first runs `prelude`."""
    script = (
        f"{prelude}\nimport sys\nfrom neurolocus.app.cli import main\nsys.exit(main({words!r}))"
    )
    return subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=200
    )


def threshold_of(folder):
    """Which must be the same wherever the folder records it."""
    stored = load_result(folder)
    written = tomllib.loads((folder / "study.toml").read_text())["joint"]["threshold"]
    assert stored.settings.threshold == written
    assert pd.read_csv(folder / "regions.csv")["selected"].equals(stored.regions["selected"])
    return written


# Each child of the saving process dies at a later change to the file system than the one before.
KILLED_SAVES = """
import os, shutil, signal, sys
from neurolocus.inference import load_result, save_result
result = load_result("before").select(threshold=0.1)
for step in range(200):
    shutil.copytree("before", f"{step}/result")
    if not os.fork():
        left = [step]
        def count(event, arguments):
            writes = event == "open" and arguments[1] == "w"
            if writes or event.startswith(("os.re", "os.mk", "os.rm")):
                left[0] -= 1
                if left[0] < 0:
                    os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(count)
        save_result(result, f"{step}/result", overwrite=True)
        os._exit(0)
    if not os.wait()[1]:
        break
"""


@linux
def test_a_save_killed_at_any_step_leaves_one_whole_result(tmp_path):
    save_result(load_result(STORED / RESULTS[0]), tmp_path / "before")
    (tmp_path / "before" / "notes.txt").write_text("mine")
    subprocess.run([sys.executable, "-c", KILLED_SAVES], cwd=tmp_path, check=True, timeout=200)
    steps = sorted(tmp_path.glob("[0-9]*"), key=lambda path: int(path.name))
    found = [threshold_of(step / "result") for step in steps]
    assert found.count(0.5) > 5 and found[-1] == 0.1 and found == sorted(found, reverse=True)
    assert all(list(step.rglob("notes.txt")) for step in steps)


@linux
def test_a_full_disk_leaves_the_previous_result(folder):
    assert main(JOINT) == 0
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))"
    done = apart(prelude, [*JOINT, "--threshold", "0.1", "--overwrite"])
    assert (
        done.returncode == 2 and "File too large" in done.stderr and "Traceback" not in done.stderr
    )
    assert threshold_of(folder / "result") == 0.5
    assert sorted(path.name for path in folder.iterdir()) == ["demo", "result"]


@linux
def test_ctrl_c_keeps_the_draws_marked_unconverged(folder):
    prelude = f"""
import os, signal
signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs start deaf to it
from neurolocus.inference.running import Run
wait = Run.wait
def interrupted(run, watch):
    return wait(run, lambda progress: run.latest and os.kill(os.getpid(), {signal.SIGINT}))
Run.wait = interrupted"""
    done = apart(prelude, [*JOINT, "--precision", "0.00001", "--max-sweeps", "10000000"])
    assert done.returncode == 130 and "Stopped early" in done.stdout
    result = load_result("result")
    assert not result.converged and result.regions["pip"].max() > 0.99


@pytest.mark.parametrize("name", RESULTS)
def test_a_truncated_result_is_refused_by_name(tmp_path, name):
    whole = (STORED / name / "result.nc").read_bytes()
    for size in (0, 100, len(whole) // 2, len(whole) - 1):
        (tmp_path / "result.nc").write_bytes(whole[:size])
        with pytest.raises(InputError, match=r"result\.nc is damaged"):
            load_result(tmp_path)


def test_a_newer_study_toml_is_refused_by_name(folder, capsys):
    path = folder / "demo" / "study.toml"
    path.write_text(path.read_text().replace("format_version = 1", "format_version = 2"))
    assert main(JOINT) == 2
    assert "study.toml has format version 2" in capsys.readouterr().err


@pytest.mark.parametrize(
    "name", ["genotypes.bed", "genotypes.bim", "genotypes.fam", "features.csv"]
)
def test_a_truncated_input_is_refused_by_name(folder, capsys, name):
    path = folder / "demo" / name
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2 + 3])
    assert main(JOINT) == 2
    assert path.stem in capsys.readouterr().err and not (folder / "result").exists()


@pytest.mark.parametrize("suffix", [".nii", ".nii.gz"])
@pytest.mark.parametrize(
    "command", ["extract --images", "voxelwise --covariates x --images", "multilevel --effects"]
)
def test_a_truncated_image_is_refused_by_name(tmp_path, capsys, command, suffix):
    rng, paths = np.random.default_rng(0), [tmp_path / f"map{n}{suffix}" for n in range(8)]
    for path in paths:
        nibabel.Nifti1Image(rng.random((9, 9, 9), np.float32), np.diag([5, 5, 5, 1])).to_filename(
            path
        )
    paths[5].write_bytes(paths[5].read_bytes()[:1500])
    pd.DataFrame({"id": range(8), "map": paths, "x": rng.random(8)}).to_csv(
        tmp_path / "s.csv", index=False
    )
    options = ["--subjects", f"{tmp_path}/s.csv", "--atlas", "aal", "--out", f"{tmp_path}/out"]
    assert main([*command.split(), "map", *options]) == 2
    assert f"map5{suffix} is damaged, cut short" in capsys.readouterr().err


def finite(result):
    tables = (result.regions, result.effects, result.snps.dropna(subset="pip"))
    return all(np.isfinite(t.select_dtypes("number")).all(axis=None) for t in tables)


@pytest.mark.parametrize("model", ["robust", "published"])
def test_constant_and_duplicate_regions_and_monomorphic_snps_change_no_answer(model):
    study = paper_study(np.random.default_rng(0))
    features = study.features.assign(
        flat=3.0, twin=study.features["r0"], null_twin=study.features["r50"]
    )
    padded = Study(features, study.groups, study.genotypes.assign(one_allele=2))
    plain, result = (fit_joint(s, JointSettings(model=model)) for s in (study, padded))
    reasons = {item.name: item.reason for item in result.study.exclusions}
    assert reasons == {
        "flat": "the same in every subject", "twin": "a copy of 'r0'",
        "null_twin": "a copy of 'r50'", "one_allele": "only one allele",
    }  # fmt: skip
    assert finite(result) and result.regions.equals(plain.regions)


@pytest.mark.parametrize("model", ["robust", "published"])
def test_more_regions_than_people_and_a_group_of_two(model):
    rng = np.random.default_rng(1)
    values, groups = rng.standard_normal((30, 600)), two_groups(15, 15)
    values[15:, :2] += 4
    study = Study(table(values), groups, table(rng.binomial(2, 0.5, (30, 5)), "s"))
    result = fit_joint(study, JointSettings(model=model, e=-6))
    assert finite(result) and result.selected_regions.tolist() == [0, 1]
    assert np.isfinite(result.predict(study)["p_patient"]).all()
    assert np.isfinite(fit_voxelwise(study).regions.select_dtypes("number")).all(axis=None)
    with pytest.raises(InputError, match="'patient' has 2 usable subjects"):
        fit_joint(Study(table(values), two_groups(28, 2)))


@linux
def test_input_past_the_limits_is_refused_under_a_memory_cap(folder):
    """The files are sparse, or headers that promise more than they hold."""
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    Path("huge.nii.gz").write_bytes(gzip.compress(header.binaryblock + bytes(4)))
    maps = [shutil.copy("huge.nii.gz", f"huge{n}.nii.gz") for n in range(9)]
    pd.DataFrame({"map": maps}).to_csv("maps.csv", index_label="id")
    for name in ("huge.csv", "huge.xlsx"):
        Path(name).touch()
        os.truncate(name, 5_000_000_000)
    Path("huge.fam").write_text("".join(f"{n} {n} 0 0 0 -9\n" for n in range(200_000)))
    Path("huge.bim").write_text("".join(f"1 s{n} 0 {n} A G\n" for n in range(100_000)))
    shutil.copy("demo/genotypes.bed", "huge.bed")
    os.truncate("huge.bed", 3 + 50_000 * 100_000)
    pd.DataFrame(np.eye(6, 20_001)).add_prefix("r").assign(dx=two_groups(3, 3)).to_csv(
        "wide.csv", index_label="id"
    )
    commands = [
        [*JOINT, "--features", "huge.csv"],
        [*JOINT, "--subjects", "huge.xlsx"],
        [*JOINT, "--genotypes", "huge.bed"],
        [*JOINT, "--atlas", "huge.nii.gz"],
        [*JOINT, "--features", "wide.csv"],
        ["multilevel", "--subjects", "maps.csv", "--effects", "map", "--out", "result"],
    ]
    prelude = f"""
import resource
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
from neurolocus.app.cli import main
assert [main(words) for words in {commands[1:]!r}] == [2] * {len(commands) - 1}"""
    done = apart(prelude, commands[0])
    assert done.returncode == 2 and done.stderr.count("over the limit") == len(commands), (
        done.stderr
    )


def test_a_button_that_fails_unexpectedly_says_so():
    from neurolocus.app.components import Status

    status = Status()
    status.say("good", "Checked.")
    status.attempt(lambda: {}["missing"])
    assert status.content["tone"] == "warn" and "KeyError" in status.content["text"]
