"""What the benchmarks share. They borrow the tests' studies and browser driver."""

import statistics
import subprocess
import sys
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
