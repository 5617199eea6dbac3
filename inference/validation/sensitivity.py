"""Each probability along each of e, f, h and w, and the findings that survive them all."""

from concurrent.futures import Executor
from functools import partial

import numpy as np
import pandas as pd

from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.tasks import Answer, Checkpoint, fingerprint, run_tasks
from neurolocus.inference.validation.findings import findings
from neurolocus.inference.validation.priors import current_priors, variations
from neurolocus.inference.validation.quick import Steps, finished, fit_steps, study_key

POINTS = 7
MOST_SNPS_LISTED = 1000


def _probabilities(result: JointResult) -> Answer:
    posterior = result.posterior
    return {
        "regions": posterior.regions.pip,
        "snps": posterior.snps.pip,
        "blocks": posterior.blocks.pip[:, result.data.block_of],
        "converged": np.array(result.converged),
    }


def refit(data: JointData, settings: JointSettings) -> Answer:
    return _probabilities(finished(fit_steps(data, settings, rough=False)))


def _rows(result: JointResult, answer: Answer, snps: np.ndarray) -> pd.DataFrame:
    regions, levels = result.study.features.columns, result.study.levels
    assessed = result.data.enough_carriers & (answer["regions"] > result.region_cutoff).any()
    assessed |= result.settings.model == "published"
    pip, in_block = (
        np.where(assessed, answer[n], np.nan)[:, snps].ravel() for n in ("snps", "blocks")
    )
    return pd.DataFrame({
        "kind": ["region"] * len(regions) + ["snp"] * len(pip),
        "name": [*regions, *np.tile(result.data.snp_names[snps], len(levels))],
        "group": [""] * len(regions) + [str(level) for level in levels for _ in snps],
        "pip": np.concatenate([answer["regions"], pip]),
        "block_pip": np.concatenate([np.full(len(regions), np.nan), in_block]),
    })  # fmt: skip


def _survivors(result: JointResult, table: pd.DataFrame) -> pd.DataFrame:
    found, keys = findings(result), ["kind", "name", "group"]
    along = table.merge(found[[*keys, "basis"]], on=keys)
    along["pip"] = along["pip"].where(along["basis"] == "itself", along["block_pip"]).fillna(0)
    ends = along.groupby(keys)["pip"].agg(lowest="min", highest="max")
    found = found.join(ends, on=keys)
    cuts = np.where(found["kind"] == "region", result.region_cutoff, result.snp_cutoff)
    return found.assign(
        survives=found["lowest"] > np.where(found["basis"] == "block", result.block_cutoff, cuts)
    )


def sensitivity_steps(
    result: JointResult, executor: Executor, checkpoint: Checkpoint
) -> Steps[dict[str, pd.DataFrame]]:
    data, key = result.data, study_key(result.study)
    tried = variations(data, result.settings, POINTS)
    names = [fingerprint("refit", key, settings.fitting()) for _, settings in tried[1:]]
    tasks = {
        n: partial(refit, data, settings) for n, (_, settings) in zip(names, tried[1:], strict=True)
    }
    done = yield from run_tasks(tasks, executor, checkpoint)
    answers = [_probabilities(result), *(done[name] for name in names)]
    highest = np.max([answer["snps"].max(axis=0, initial=0) for answer in answers], axis=0)
    highest[result.acting.any(axis=0)] = 2
    snps = np.sort(np.argsort(-highest, kind="stable")[:MOST_SNPS_LISTED])
    parts = []
    for (varied, settings), answer in zip(tried, answers, strict=True):
        rows, priors = _rows(result, answer, snps), current_priors(data, settings)
        rows = rows.assign(**priors, varied=varied, converged=bool(answer["converged"]))
        parts.append(rows[[*priors, *rows.columns.drop(list(priors))]])
    table = pd.concat(parts, ignore_index=True)
    return {"sensitivity": table, "findings": _survivors(result, table)}
