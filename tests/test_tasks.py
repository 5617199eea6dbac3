"""Stopping, resuming, and a real Dask cluster on loopback."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from distributed import LocalCluster

from neurolocus.inference import (
    JointSettings,
    ValidationSettings,
    fit_joint,
    start_validation,
    validate_joint,
)
from neurolocus.inference.tasks import chosen_executor

OPTIONS = ValidationSettings(folds=3, permutations=12)
TASKS = 3 + 2 * 12


class Counting(ThreadPoolExecutor):
    submitted = 0

    def submit(self, *arguments):
        self.submitted += 1
        return super().submit(*arguments)


@pytest.fixture(scope="module")
def on_threads(demo):
    return validate_joint(demo, validation=OPTIONS)


def partway(run, folder):
    while len(list(folder.glob("*.npz"))) < 3:
        assert not run.done, run.error
        time.sleep(0.005)


def assert_same(result, expected):
    assert result.checks.keys() == expected.checks.keys()
    for name, found in result.checks.items():
        pd.testing.assert_frame_equal(found, expected.checks[name], rtol=1e-9)


def test_a_stopped_run_resumes_without_repeating_tasks(demo, on_threads, tmp_path):
    with Counting(1) as first:
        run = start_validation(demo, None, OPTIONS, first, tmp_path)
        partway(run, tmp_path)
        run.cancel()
        with pytest.raises(RuntimeError, match="cancelled"):
            run.wait()
    kept = len(list(tmp_path.glob("*.npz")))
    assert kept < TASKS
    with Counting(2) as second:
        assert_same(start_validation(demo, None, OPTIONS, second, tmp_path).wait(), on_threads)
        assert second.submitted == TASKS - kept
        start_validation(
            demo, JointSettings(e=-3), OPTIONS.replace(permutations=0), second, tmp_path
        ).wait()
        assert second.submitted == TASKS - kept + 3, "other settings must not reuse these answers"


def test_dask_gives_the_same_numbers_when_a_worker_is_killed(
    demo, demo_result, on_threads, tmp_path
):
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        chosen_executor(None, cluster.scheduler_address) as executor,
    ):
        pd.testing.assert_frame_equal(fit_joint(demo, executor=executor).snps, demo_result.snps)
        run = start_validation(demo, None, OPTIONS, executor, tmp_path)
        partway(run, tmp_path)
        os.kill(cluster.workers[0].pid, signal.SIGKILL)
        assert not run.done
        assert_same(run.wait(), on_threads)
