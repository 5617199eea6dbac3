"""A joint result as a folder."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from neurolocus.inference.io.config import (
    Config,
)
from neurolocus.inference.io.folders import json_dataset, stored_json, write_result
from neurolocus.inference.io.study_store import (
    input_hashes,
    stored_study,
    study_dataset,
    texts,
    to_json,
)
from neurolocus.inference.join_report import join_report
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.posterior import ESTIMATES, Estimate, Posterior, included_snps
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.settings import StudyFiles
from neurolocus.inference.validation.wording import check_lines

TABLES = ("regions", "snps", "blocks", "effects", "correlations", "group_means")
CHECKS = (
    "metrics", "calibration", "predictions", "validation", "permutations", "shuffles", "chance",
    "suggestion", "sensitivity", "findings", "test_set",
)  # fmt: skip
_DIMENSIONS = {"regions": ("region",), "snps": ("group", "snp"), "blocks": ("group", "block")}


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
        draws["delta"] = ((*draw, "group", "snp"), posterior.delta.view(np.int8))
        draws["n_snps"] = ((*draw, "group"), posterior.snp_counts)
        estimates["block_of"] = ("snp", data.block_of)
        estimates["enough_carriers"] = (("group", "snp"), data.enough_carriers.astype(np.int8))
    for name, dimensions in _DIMENSIONS.items():
        if (estimate := getattr(posterior, name)).error.size:
            estimates[name] = (("chain", *dimensions), estimate.by_chain)
            estimates[f"{name}_mcse"] = (dimensions, estimate.error)
    density = {"lp": (draw, posterior.log_density)}
    checks = {f"checks_{n}": json_dataset(t.to_dict("list")) for n, t in result.checks.items()}
    attributes = {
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
        **checks,
    })  # fmt: skip


def _run_record(result: JointResult, folder: Path) -> dict[str, Any]:
    study = result.study
    return {
        "id": result.run_id,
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
        "inputs": input_hashes(study.hashes, folder),
    }


def save(result: JointResult, folder: Path, overwrite: bool) -> None:
    config = Config(result.study.files or StudyFiles(), result.study.quality, result.settings)
    if "validation" in result.checks:
        (used,) = result.checks["validation"][list(config.validation.declared())].to_dict("records")
        config.validation = config.validation.replace(**used)
    tables = {name: getattr(result, name) for name in TABLES} | result.checks
    write_result(
        folder, overwrite, config, _run_record(result, folder), _tree(result, folder), tables
    )


def load(tree: xr.DataTree, folder: Path) -> JointResult:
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
    included = np.empty((*tau.shape, 0), np.int32)
    if "delta" in draws:
        included = included_snps(draws["delta"].to_numpy())
        data.block_of = stored["block_of"].to_numpy()
        data.enough_carriers = stored["enough_carriers"].to_numpy() > 0
    posterior = Posterior(
        regions, snps, blocks, draws["gamma"].to_numpy() > 0, included, tau,
        tree["sample_stats/lp"].to_numpy(), stored["sweep"].to_numpy(), float(tree.attrs["rhat"]),
    )  # fmt: skip
    names = [name for name in CHECKS if f"checks_{name}" in tree]
    checks = {name: pd.DataFrame(stored_json(tree, f"checks_{name}")) for name in names}
    ending, seconds = tree.attrs["ending"], float(tree.attrs["seconds"])
    tried = int(tree.attrs.get("settings_tried", 1))
    return JointResult(data, settings, posterior, ending, seconds, checks, tried)
