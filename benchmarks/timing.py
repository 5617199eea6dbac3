"""What the benchmarks share. They borrow the tests' studies and browser driver."""

import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))


def seconds(work: Callable[[], object], repeats: int = 5) -> list[float]:
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return times


def python(*arguments: object) -> None:
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def neurolocus(*arguments: object) -> None:
    python("-m", "neurolocus.app", *arguments)


def report(name: str, times: Sequence[float], target: float | None = None) -> float:
    """Print and return the median, beside the worst and the target."""
    median = statistics.median(times)
    aim = f"{median / target:5.2f} of the {target:g} s target" if target else ""
    print(f"{name:<58} {median:7.3f} s (worst {max(times):7.3f})  {aim}", flush=True)
    return median


def compare(name: str, ratio: float, at_least: float = 0, at_most: float = math.inf) -> None:
    aim = f"at least {at_least:,g}" if at_least else f"at most {at_most:,g}"
    verdict = f" ({aim}: {'holds' if at_least <= ratio <= at_most else 'FALLS SHORT'})"
    figure = f"{ratio:,.{2 * (ratio < 100)}f} times"
    print(f"  {name} {figure}{verdict if at_least or at_most < math.inf else ''}", flush=True)


def measured_command(*arguments: object) -> tuple[float, float]:
    """A whole command's seconds, and its peak memory in GB."""
    started = time.perf_counter()
    command = [sys.executable, "-m", "neurolocus.app", *map(str, arguments)]
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        log.seek(0)
        assert process.returncode == 0, log.read().decode()
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9
