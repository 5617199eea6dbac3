"""Run the voxel-wise analysis: tests and components by region, then averaging by block."""

import time
from collections.abc import Generator
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial

import numpy as np

from neurolocus.inference.errors import InputError
from neurolocus.inference.running import Progress, Run, threads
from neurolocus.inference.selection import q_values
from neurolocus.inference.study import Study
from neurolocus.inference.tasks import Answer, Task, run_tasks
from neurolocus.inference.voxelwise.averaging import Problem, enumerated, sampled
from neurolocus.inference.voxelwise.calls import least_squares, p_values, region_p
from neurolocus.inference.voxelwise.components import Region
from neurolocus.inference.voxelwise.design import FEW_CARRIERS, Design, build_design, complete
from neurolocus.inference.voxelwise.kernel.enumeration import BLOCK, MOST_COVARIATES
from neurolocus.inference.voxelwise.result import VoxelwiseResult
from neurolocus.inference.voxelwise.settings import VoxelwiseSettings
from neurolocus.inference.voxelwise.voxels import Layout, read_voxels

SAMPLED_PER_TASK = 64


def reduce_region(
    design: Design, values: np.ndarray, edges: np.ndarray, settings: VoxelwiseSettings, number: int
) -> Answer:
    z = design.space.T @ (values - values.mean(axis=0, dtype=float))
    if np.linalg.norm(z) <= 1e-7 * np.linalg.norm(values - values.mean(axis=0)):
        raise InputError("The confounds determine a region's values. Do not adjust for a region.")
    region, m = Region(z, edges), design.x.shape[1]
    scores, shares = region.components(settings.operator_used, settings.variance)
    back = scores.T @ z
    estimate, error, voxel_p = np.full((3, m, z.shape[1]), np.nan)
    p, peak = np.full(m, np.nan), np.zeros(m, int)
    if design.residual_df > 0:
        estimate, error = least_squares(design, z)
        voxel_p = p_values(estimate, error, design.residual_df)
        p, peak = region_p(design, region, [settings.seed, number]), voxel_p.argmin(axis=1)
    return {
        "xz": scores.T @ design.x,
        "back": back.astype(np.float32 if z.shape[1] > 1 else float),
        "estimate": estimate.astype(np.float32),
        "error": error.astype(np.float32),
        "voxel_p": voxel_p.astype(np.float32),
        "p": p,
        "components": np.array(len(shares)),
        "operator_share": shares.sum(),
        "variance_kept": np.sum(back**2) / np.sum(z**2),
        "mean_values": values.mean(axis=1),
        "peak_values": values[:, peak].T,
        "peak": peak,
    }


def _tested(
    study: Study, design: Design, layout: Layout, settings: VoxelwiseSettings, parts: list[Answer]
) -> VoxelwiseResult:
    """The result before any averaging: it has the calls, and NaN for the rest."""
    m, regions = design.x.shape[1], len(parts)
    by_voxel = {n: np.hstack([part[n] for part in parts]) for n in ("estimate", "error", "voxel_p")}
    names = (
        "p",
        "components",
        "operator_share",
        "variance_kept",
        "mean_values",
        "peak_values",
        "peak",
    )
    arrays = {name: np.array([part[name] for part in parts]) for name in names}
    # No permutation test reaches the p-values that thousands of voxels demand.
    rare = design.carriers < min(FEW_CARRIERS, len(design.values) / 5)
    by_voxel["voxel_p"][rare] = np.nan
    arrays |= by_voxel | {"rare": rare, "q": q_values(arrays["p"], settings.correction)}
    arrays["voxel_q"] = q_values(arrays.pop("voxel_p"), settings.correction)
    arrays |= {
        n: np.full_like(by_voxel["estimate"], np.nan, parts[0]["back"].dtype)
        for n in ("effect", "sd")
    }
    arrays |= {"pip": np.full((regions, m), np.nan), "criteria": np.full((regions, 4), np.nan)}
    arrays["mcse"] = np.full(regions, np.nan)
    return VoxelwiseResult.of(study, design, layout, settings, arrays)


def _criteria(problem: Problem, xz: np.ndarray, averaged: Answer) -> list[float]:
    """aDIC and BIC, summed over components: averaged, then of the full model."""
    m, log_n = len(problem.xx), np.log(problem.freedom + 1)
    full = np.full(len(xz), np.nan)
    if m < problem.freedom:
        explained = (xz * np.linalg.solve(problem.xx, xz.T).T).sum(axis=1)
        full = problem.log_likelihood(m, np.log1p(-explained / (1 + problem.g)))
    fits = ((averaged["pip"].sum(axis=1), averaged["log_likelihood"]), (m, full))
    return [np.sum(cost * (size + 1) - 2 * fit) for size, fit in fits for cost in (2, log_n)]


def _project(
    result: VoxelwiseResult, region: int, design: Design, problem: Problem, part: Answer,
    averaged: Answer,
) -> None:  # fmt: skip
    """Carry a region's averaged coefficients back to its voxels."""
    arrays, voxels, lengths = result.arrays, result.layout.part(region), design.lengths[:, None]
    arrays["effect"][:, voxels] = averaged["mean"].T @ part["back"] / lengths
    arrays["sd"][:, voxels] = np.sqrt(averaged["variance"].T @ part["back"] ** 2) / lengths
    arrays["criteria"][region] = _criteria(problem, part["xz"], averaged)
    arrays["mcse"][region] = averaged["error"].max()
    arrays["pip"][region] = averaged["pip"].max(axis=0)  # last: it marks the region as done


def _enumerates(problem: Problem, settings: VoxelwiseSettings, responses: int) -> bool:
    m = len(problem.xx)
    possible = m <= MOST_COVARIATES and m < problem.freedom
    if settings.exact and not possible:
        raise InputError(
            f"Enumeration takes at most {MOST_COVARIATES} covariates, and fewer than subjects; "
            f"there are {m}. Leave out --exact to sample."
        )
    return possible and (settings.exact or problem.quick_to_enumerate(responses))


def voxelwise_steps(
    study: Study, settings: VoxelwiseSettings, executor: Executor
) -> Generator[tuple[VoxelwiseResult | None, Progress], None, None]:
    study = complete(study)
    design = build_design(study)
    m = design.x.shape[1]
    problem = Problem(
        design.x.T @ design.x, design.freedom, settings.g or 1 / max(design.freedom + 1, m * m)
    )
    _enumerates(problem, settings, 1)
    layout, values = yield from read_voxels(study, settings.mask_threshold)
    started, regions = time.perf_counter(), range(len(layout.regions))
    tasks: dict[str, Task] = {
        str(r): partial(
            reduce_region, design, values[:, layout.part(r)], layout.edges(r), settings, r
        )
        for r in regions
    }
    reduced: dict[str, Answer] = {}
    for _, progress in run_tasks(tasks, executor, reduced):
        yield None, Progress(0.2 + 0.2 * progress.done, np.nan)
    parts = [reduced[str(r)] for r in regions]
    result = _tested(study, design, layout, settings, parts)

    xz = np.vstack([part["xz"] for part in parts])
    ends, exact = np.cumsum(result.arrays["components"]), _enumerates(problem, settings, len(xz))
    size = BLOCK if exact else SAMPLED_PER_TASK if m < 100 else 1
    tasks = {
        str(at): partial(enumerated, problem, xz[at : at + size])
        if exact
        else partial(sampled, problem, xz[at : at + size], settings.precision, [settings.seed, at])
        for at in range(0, len(xz), size)
    }
    result = replace(result, g=problem.g, exact=exact)
    blocks: dict[str, Answer] = {}
    waiting = list(regions)
    for _, progress in run_tasks(tasks, executor, blocks):
        for region in list(waiting):
            start = ends[region] - len(parts[region]["xz"])
            keys = [str(at) for at in range(start // size * size, ends[region], size)]
            if all(key in blocks for key in keys):
                rows = slice(start % size, ends[region] - int(keys[0]))
                averaged = {
                    n: np.concatenate([blocks[k][n] for k in keys])[rows] for n in blocks[keys[0]]
                }
                _project(result, region, design, problem, parts[region], averaged)
                waiting.remove(region)
        snapshot = replace(result, seconds=time.perf_counter() - started)
        yield snapshot, Progress(0.4 + 0.6 * progress.done, progress.seconds_left)


def start_voxelwise(
    study: Study, settings: VoxelwiseSettings | None = None, executor: Executor | None = None
) -> Run[VoxelwiseResult]:
    settings = settings.replace() if settings else VoxelwiseSettings()
    return Run(voxelwise_steps(study, settings, executor or threads()))


def fit_voxelwise(
    study: Study, settings: VoxelwiseSettings | None = None, executor: Executor | None = None
) -> VoxelwiseResult:
    """Estimate and test each covariate's and SNP's effect at each voxel, or in each column."""
    return start_voxelwise(study, settings, executor).wait()
