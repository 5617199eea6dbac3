"""Fit the joint model: run four chains until they agree."""

import math
import time
from collections.abc import Generator
from concurrent.futures import Executor
from typing import NamedTuple

from neurolocus.inference.joint.chains import advance, sampler_ready, start_chains
from neurolocus.inference.joint.kernel.arrays import SWEEPS_PER_BATCH, Prior, new_memo
from neurolocus.inference.joint.model import JointData, block_layout, build_prior, snp_priors
from neurolocus.inference.joint.modes import learn_modes
from neurolocus.inference.joint.posterior import SLOTS, Ledger, Posterior
from neurolocus.inference.joint.result import RHAT_LIMIT, JointResult
from neurolocus.inference.joint.rivals import joined_blocks
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.quality import screen
from neurolocus.inference.running import Progress, Run, is_local, threads
from neurolocus.inference.study import Study

CHUNK_SECONDS = 0.02  # per task; a stop or a new slider value waits for one round of them
REMOTE_CHUNK_SECONDS = 1.0  # each task carries the data with it
SPARE_SNPS = 64
EARLY_LESSONS = (4, 8)  # batches at which chains learn from one another, as they do at each check
SAMPLING_PER_SUMMARY = 8  # between checks, a result is made only after this many times its cost


class Standard(NamedTuple):
    """What counts as converged, beside the settings' precision."""

    least_batches: int = 20
    rhat: float = RHAT_LIMIT


REPORTED = Standard()


def joint_data(study: Study, settings: JointSettings) -> JointData:
    return JointData(screen(study), settings.transform)


def _whole_slots(batches: float) -> int:
    size = 2 ** max(0, math.ceil(math.log2(batches / SLOTS)))
    return math.ceil(batches / size) * size


def _shortfall(posterior: Posterior, precision: float, rhat: float) -> float:
    """About how many times longer the run must be. Below 1, it has converged."""
    return max((posterior.error / precision) ** 2, (posterior.rhat - 1) / (rhat - 1))


def _taught(prior: Prior, data: JointData, posterior: Posterior) -> Prior:
    """Better moves toward the same posterior, from the draws so far."""
    layout = block_layout(data, joined_blocks(data, posterior))
    return prior._replace(modes=learn_modes(posterior), **layout)


def sample_joint(
    data: JointData,
    settings: JointSettings,
    executor: Executor | None = None,
    standard: Standard = REPORTED,
) -> Generator[tuple[JointResult | None, Progress], None, None]:
    """Yield after each round of tasks: the result so far, or None where it would slow the run.

    Clocks decide only how the work is cut into tasks. Where convergence is checked, and so the
    result, depends on the draws alone.
    """
    started = time.perf_counter()
    executor = executor or threads()
    grams, w = data.grams, snp_priors(data, settings)
    prior = build_prior(data, settings)
    walkers = start_chains(grams, prior, w, settings.seed)
    ledger, pace = Ledger(), CHUNK_SECONDS if is_local(executor) else REMOTE_CHUNK_SECONDS
    budget = _whole_slots(settings.max_sweeps / SWEEPS_PER_BATCH)
    check_at, expected, chunk = standard.least_batches, standard.least_batches, 2
    capacity = min(len(w), 2 * int(w.sum()) + SPARE_SNPS)
    if is_local(executor) and not sampler_ready():
        loading = time.perf_counter()
        advance(grams, prior, walkers[0], 0, capacity)
        started += time.perf_counter() - loading
        yield None, Progress(0.0, math.nan)
    # The default model has no joint density, so other moves would give it other answers.
    learns = not prior.robust and len(w) > 0
    learn_at = EARLY_LESSONS if learns and standard == REPORTED else ()
    summary_due, memo = 0.0, new_memo(grams) if is_local(executor) else None
    while True:
        round_started = time.perf_counter()
        pause = min([check_at, *(at for at in learn_at if at > ledger.batches)])
        batches = min(chunk, pause - ledger.batches)
        tasks = [
            executor.submit(advance, grams, prior, one, batches, capacity, memo) for one in walkers
        ]
        outcomes = [task.result() for task in tasks]
        walkers = [walker for walker, _, _ in outcomes]
        ledger.add([record for _, record, _ in outcomes])
        slowest = max(seconds for _, _, seconds in outcomes)
        chunk = max(1, int(batches * pace / slowest))

        posterior, ending, before = None, "stopped", time.perf_counter()
        if ledger.batches == pause or before > summary_due:
            posterior = ledger.posterior()
            summary_due = before + (1 + SAMPLING_PER_SUMMARY) * (time.perf_counter() - before)
        if posterior and ledger.batches == check_at:
            shortfall = _shortfall(posterior, settings.precision, standard.rhat)
            largest = posterior.included.shape[3]
            cramped = largest == capacity < len(w)
            capacity = min(len(w), max(capacity, 2 * largest))
            if shortfall < 1 and not cramped:
                ending = "converged"
            elif check_at >= budget:
                ending = "budget"
            expected = min(budget, math.ceil(check_at * max(1.05 * shortfall, 1.15)))
            check_at = min(budget, _whole_slots(min(expected, 3 * check_at)))
        if posterior and learns and ledger.batches == pause and ending == "stopped":
            prior = _taught(prior, data, posterior)
        now = time.perf_counter()
        left = max(expected, check_at) - ledger.batches if ending == "stopped" else 0
        progress = Progress(
            ledger.batches / (ledger.batches + left), left * (now - round_started) / batches
        )
        seconds = now - started
        yield (
            JointResult(data, settings, posterior, ending, seconds) if posterior else None,
            progress,
        )
        if ending != "stopped":
            return


def start_joint(
    study: Study, settings: JointSettings | None = None, executor: Executor | None = None
) -> Run[JointResult]:
    """Start a fit in the background. The handle has `latest`, `progress`, `stop` and `wait`."""
    settings = settings.replace() if settings else JointSettings()
    return Run(sample_joint(joint_data(study, settings), settings, executor))


def fit_joint(
    study: Study, settings: JointSettings | None = None, executor: Executor | None = None
) -> JointResult:
    """Select the regions that differ between groups and the SNPs that act on them."""
    return start_joint(study, settings, executor).wait()
