"""Result folders: result.nc holds everything, and the other files are for reading."""

import hashlib
import json
import platform
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import (
    CONFIG_NAME,
    FORMAT_VERSION,
    RESULT_NAME,
    Config,
    check_version,
    config_text,
)
from neurolocus.inference.io.study_store import (
    input_hashes,
    stored_study,
    study_dataset,
    texts,
    to_json,
)
from neurolocus.inference.io.writing import csv_text, whole_folder
from neurolocus.inference.join_report import join_report
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.posterior import ESTIMATES, Estimate, Posterior
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.settings import StudyFiles
from neurolocus.inference.validation.wording import check_lines

TABLES = ("regions", "snps", "blocks", "effects", "correlations", "group_means")
CHECKS = (
    "metrics", "calibration", "predictions", "validation", "permutations", "shuffles", "chance",
    "suggestion", "sensitivity", "findings", "test_set",
)  # fmt: skip
OUR_FILES = (*(f"{name}.csv" for name in TABLES + CHECKS), "run.json", CONFIG_NAME, RESULT_NAME)
_DIMENSIONS = {"regions": ("region",), "snps": ("group", "snp"), "blocks": ("group", "block")}


def is_result(folder: Path) -> bool:
    return (folder / RESULT_NAME).is_file()


def check_result_folder(folder: Path, overwrite: bool) -> None:
    """Refuse a place where saving would destroy something."""
    if is_result(folder):
        if not overwrite:
            raise InputError(f"{folder} holds a result. Choose another, or give --overwrite.")
    elif folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the result.")
    elif clash := [name for name in OUR_FILES if (folder / name).exists()]:
        raise InputError(
            f"{folder} is not a result folder, and saving there would replace its {clash[0]}. "
            "Name a new folder."
        )


def _table_dataset(table: pd.DataFrame) -> xr.Dataset:
    """As JSON: column names are users' text, which netCDF would read as paths."""
    packed = np.frombuffer(to_json(table.to_dict("list")).encode(), np.uint8)
    return xr.Dataset({"json": ("byte", packed)})


def _stored_checks(tree: xr.DataTree) -> dict[str, pd.DataFrame]:
    stored = {name: tree[f"checks_{name}/json"] for name in CHECKS if f"checks_{name}" in tree}
    return {name: pd.DataFrame(json.loads(t.to_numpy().tobytes())) for name, t in stored.items()}


def _tree(result: JointResult, folder: Path) -> xr.DataTree:
    posterior, study, data = result.posterior, result.study, result.data
    draw = ("chain", "draw")
    coords = {
        "chain": np.arange(len(posterior.gamma)),
        "draw": np.arange(len(posterior.sweep)),
        "group": texts([str(level) for level in study.levels]),
        "region": texts(study.features.columns),
    }
    draws = {
        "gamma": ((*draw, "region"), posterior.gamma.astype(np.int8)),
        "tau": ((*draw, "group"), posterior.tau),
        "n_regions": (draw, posterior.gamma.sum(axis=2)),
    }
    estimates: dict[str, Any] = {"sweep": ("draw", posterior.sweep)}
    if len(data.snp_names):
        coords["snp"] = texts(data.snp_names)
        draws["delta"] = ((*draw, "group", "snp"), posterior.delta.astype(np.int8))
        draws["n_snps"] = ((*draw, "group"), posterior.delta.sum(axis=3))
        estimates["block_of"] = ("snp", data.block_of)
        estimates["enough_carriers"] = (("group", "snp"), data.enough_carriers.astype(np.int8))
    for name, dimensions in _DIMENSIONS.items():
        if (estimate := getattr(posterior, name)).error.size:
            estimates[name] = (("chain", *dimensions), estimate.by_chain)
            estimates[f"{name}_mcse"] = (dimensions, estimate.error)
    density = {"lp": (draw, posterior.log_density)}
    attributes = {
        "format_version": FORMAT_VERSION,
        "method": "joint",
        "settings": to_json(result.settings.values()),
        "ending": result.ending,
        "seconds": result.seconds,
        "rhat": posterior.rhat,
        "settings_tried": result.settings_tried,
    }
    return xr.DataTree.from_dict({
        "/": xr.Dataset(attrs=attributes),
        "posterior": xr.Dataset(draws, coords),
        "sample_stats": xr.Dataset(density, {name: coords[name] for name in draw}),
        "estimates": xr.Dataset(estimates),
        "study": study_dataset(study, folder),
        **{f"checks_{name}": _table_dataset(table) for name, table in result.checks.items()},
    })  # fmt: skip


def _run_record(result: JointResult, folder: Path) -> dict[str, Any]:
    study = result.study
    packages = ("neurolocus", "numpy", "scipy", "numba", "pandas")
    return {
        "format_version": FORMAT_VERSION,
        "method": "joint",
        "id": hashlib.sha256(result.posterior.log_density.tobytes()).hexdigest()[:10],
        "simulated": study.simulated,
        "seed": result.settings.seed,
        "settings": result.settings.values(),
        "quality": study.quality.values(),
        "settings_tried": result.settings_tried,
        "test_set_opened": study.times_opened,
        "checks": check_lines(result.checks),
        "seconds": result.seconds,
        "convergence": result.convergence,
        "fdr": result.fdr,
        "confound_r2": result.data.adjustment and result.data.adjustment.r2,
        "notes": study.notes + result.notes,
        "join": join_report(study),
        "exclusions": [item._asdict() for item in study.exclusions],
        "inputs": input_hashes(study, folder),
        "versions": {"python": platform.python_version()} | {n: version(n) for n in packages},
    }


def save_result(result: JointResult, folder: str | Path, overwrite: bool = False) -> None:
    folder = Path(folder)
    check_result_folder(folder, overwrite)
    config = Config(result.study.files or StudyFiles(), result.study.quality, result.settings)
    if "validation" in result.checks:
        (used,) = result.checks["validation"][list(config.validation.declared())].to_dict("records")
        config.validation = config.validation.replace(**used)
    tables = {name: getattr(result, name) for name in TABLES} | result.checks
    files = {f"{name}.csv": csv_text(table) for name, table in tables.items()}
    files |= {
        "run.json": to_json(_run_record(result, folder), 2),
        CONFIG_NAME: config_text(config, folder),
    }
    tree = _tree(result, folder)
    packed = {
        node.path: {
            name: {"zlib": True, "complevel": 1} for name, v in node.items() if v.size > 4096
        }
        for node in tree.children.values()
    }
    with whole_folder(folder, OUR_FILES) as partial:
        for name, text in files.items():
            (partial / name).write_text(text, encoding="utf-8")
        tree.to_netcdf(partial / RESULT_NAME, engine="h5netcdf", encoding=packed)


def _result(tree: xr.DataTree, folder: Path) -> JointResult:
    settings = JointSettings(**json.loads(tree.attrs["settings"]))
    data = JointData(stored_study(tree["study"].to_dataset(), folder), settings.transform)
    draws, stored = tree["posterior"].to_dataset(), tree["estimates"].to_dataset()
    tau = draws["tau"].to_numpy()
    chains, _, groups = tau.shape
    nothing = Estimate(np.empty((chains, groups, 0)), np.empty((groups, 0)))
    regions, snps, blocks = (
        Estimate(stored[n].to_numpy(), stored[f"{n}_mcse"].to_numpy()) if n in stored else nothing
        for n in ESTIMATES
    )
    delta = np.empty((*tau.shape, 0), bool)
    if "delta" in draws:
        delta = draws["delta"].to_numpy() > 0
        data.block_of = stored["block_of"].to_numpy()
        data.enough_carriers = stored["enough_carriers"].to_numpy() > 0
    posterior = Posterior(
        regions, snps, blocks, draws["gamma"].to_numpy() > 0, delta, tau,
        tree["sample_stats/lp"].to_numpy(), stored["sweep"].to_numpy(), float(tree.attrs["rhat"]),
    )  # fmt: skip
    ending, seconds = tree.attrs["ending"], float(tree.attrs["seconds"])
    tried = int(tree.attrs.get("settings_tried", 1))
    return JointResult(data, settings, posterior, ending, seconds, _stored_checks(tree), tried)


def load_result(folder: str | Path) -> JointResult:
    path = Path(folder) if Path(folder).is_file() else Path(folder) / RESULT_NAME
    if not path.is_file():
        raise InputError(f"{folder} is not a result folder: it has no {RESULT_NAME}.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            check_version(int(tree.attrs["format_version"]), path)
            return _result(tree.load(), path.parent)
    except InputError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged or is not a NeuroLocus result ({error}). Copy it again, or repeat "
            f"the run with `neurolocus joint --config {path.with_name(CONFIG_NAME)} --out NEW`."
        ) from None
