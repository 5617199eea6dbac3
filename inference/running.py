"""Background work that can be watched and stopped, and the executor that it shares."""

import os
import threading
from collections.abc import Callable, Generator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

T = TypeVar("T")


class Progress(NamedTuple):
    done: float  # 0 to 1, an estimate
    seconds_left: float


class _Inline(Executor):
    def submit(self, work: Callable[..., T], /, *arguments: Any, **options: Any) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(work(*arguments, **options))
        return future


# For work inside a task, which must never submit another.
INLINE = _Inline()


def is_local(executor: Executor) -> bool:
    return isinstance(executor, ThreadPoolExecutor | _Inline)


def threads(workers: int | None = None, queue: str = "fits") -> Executor:
    """Long tasks take another `queue` where they would otherwise keep a slider waiting."""
    return _pool(workers, queue)


@cache
def _pool(workers: int | None, queue: str) -> Executor:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return ThreadPoolExecutor(workers or cores, thread_name_prefix=f"neurolocus-{queue}")


def answered(
    steps: Generator[tuple[None, Progress], None, T],
) -> Generator[tuple[T | None, Progress], None, None]:
    """Steps that return their answer, as steps for `Run`."""
    answer = yield from steps
    yield answer, Progress(1.0, 0.0)


def once(work: Callable[[], T]) -> Generator[tuple[T, Progress], None, None]:
    """Work with a single answer, as steps for `Run`."""
    yield work(), Progress(1.0, 0.0)


class Run(Generic[T]):
    """Drives a generator of ever better answers on a thread of its own.

    The generator yields None until it has a first answer.
    """

    def __init__(self, steps: Generator[tuple[T | None, Progress], None, None]) -> None:
        self.latest: T | None = None
        self.progress = Progress(0.0, float("nan"))
        self.error: Exception | None = None
        self._stopping, self._ended = threading.Event(), threading.Event()
        self._cancelled = False
        threading.Thread(target=self._drive, args=(steps,), daemon=True).start()

    def _drive(self, steps: Generator[tuple[T | None, Progress], None, None]) -> None:
        try:
            for answer, self.progress in steps:
                self.latest = self.latest if answer is None else answer
                if self._cancelled or (self._stopping.is_set() and self.latest is not None):
                    break
        except Exception as error:
            self.error = error
        finally:
            steps.close()
            self._ended.set()

    @property
    def done(self) -> bool:
        return self._ended.is_set()

    def stop(self) -> None:
        """End as soon as there is an answer to keep."""
        self._stopping.set()

    def cancel(self) -> None:
        """End after the current step, with or without an answer."""
        self._cancelled = True

    def wait(self, watch: Callable[[Progress], None] | None = None) -> T:
        """Block until the end. Ctrl-C stops the work and returns the answer so far."""
        try:
            while not self._ended.wait(0.1):
                if watch:
                    watch(self.progress)
        except KeyboardInterrupt:
            if self.latest is None:
                self.cancel()
                raise
            self.stop()
            self._ended.wait()
        if self.error:
            raise self.error
        if self.latest is None:
            raise RuntimeError("The run was cancelled before it had an answer.")
        return self.latest
