"""Run many independent tasks on an executor, keeping each answer so that none is repeated."""

import hashlib
import io
import threading
import zipfile
from collections.abc import Callable, Generator, Iterator, Mapping, MutableMapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import perf_counter
from typing import Any, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.writing import write_bytes
from neurolocus.inference.running import Progress, threads

Answer = dict[str, np.ndarray]
Task = Callable[[], Answer]
IN_FLIGHT = 256


class Checkpoint(Protocol):
    def get(self, key: str, /) -> Answer | None: ...
    def __setitem__(self, key: str, answer: Answer, /) -> None: ...


class CheckpointFolder:
    """Answers as .npz files, which hold arrays and no code."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)

    def get(self, key: str) -> Answer | None:
        try:
            with np.load(self.folder / f"{key}.npz") as stored:
                return dict(stored)
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    def __setitem__(self, key: str, answer: Answer) -> None:
        packed = io.BytesIO()
        np.savez(packed, allow_pickle=False, **answer)
        write_bytes(self.folder / f"{key}.npz", packed.getvalue())

    def remove(self) -> None:
        """Delete the answers, and the folder unless something else is in it."""
        for path in self.folder.glob(f"{'[0-9a-f]' * 32}.npz"):
            path.unlink()
        with suppress(OSError):
            self.folder.rmdir()


def fingerprint(*parts: object) -> str:
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        digest.update(np.ascontiguousarray(part).data if is_array else repr(part).encode())
    return digest.hexdigest()[:32]


def run_id(values: np.ndarray) -> str:
    """Names a result in run.json and in its report."""
    return hashlib.sha256(values.tobytes()).hexdigest()[:10]


class _OneBlasThread:
    """Tasks already fill the cores; BLAS's own threads beside them made small work 7 times slower.

    The limit is the whole process's, so it holds from the first run's start to the last one's end.
    """

    def __init__(self) -> None:
        self._lock, self._runs = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            self._runs += 1
            if self._runs == 1:
                self._limits = threadpool_limits(1, "blas")

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._runs -= 1
            if not self._runs:
                self._limits.restore_original_limits()


ONE_BLAS_THREAD = _OneBlasThread()


def run_tasks(
    tasks: Mapping[str, Task], executor: Executor, checkpoint: Checkpoint
) -> Generator[tuple[None, Progress], None, dict[str, Answer]]:
    """Yield progress, then return the answers by key. A key must name all that its task uses."""
    answers = {key: answer for key in tasks if (answer := checkpoint.get(key)) is not None}
    waiting = [key for key in reversed(list(tasks)) if key not in answers]
    running: MutableMapping[Future, str] = {}
    started, resumed = perf_counter(), len(answers)
    with ONE_BLAS_THREAD, ExitStack() as leaving:
        leaving.callback(lambda: [future.cancel() for future in running])
        while waiting or running:
            while waiting and len(running) < IN_FLIGHT:
                key = waiting.pop()
                running[executor.submit(tasks[key])] = key
            for future in wait(running, 0.1, FIRST_COMPLETED).done:
                key = running.pop(future)
                answers[key] = checkpoint[key] = future.result()
            pace = (perf_counter() - started) / (len(answers) - resumed or np.nan)
            yield None, Progress(len(answers) / len(tasks), pace * (len(tasks) - len(answers)))
    return answers


@contextmanager
def chosen_executor(
    workers: int | None, scheduler: str | None, queue: str = "fits"
) -> Iterator[Executor]:
    """Threads, or the Dask cluster that the user names."""
    if not scheduler:
        yield threads(workers, queue)
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError('--scheduler needs Dask: `pip install "dask[distributed]"`.') from None
    try:
        client: Any = Client(scheduler, timeout="10s", set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Check that it is running."
        ) from None
    with client:
        yield client.get_executor(pure=False)
