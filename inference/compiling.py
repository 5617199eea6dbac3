"""How kernels are compiled. They allocate nothing: the caller passes every array in."""

import hashlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from neurolocus.inference.numba_shortcuts import LinkedOnly, QuickCache

F = TypeVar("F", bound=Callable[..., Any])

# Without numba's runtime there is no reference counting, which would otherwise cost more than
# the arithmetic. The fast-math flags let sums vectorise and leave infinities meaningful.
_OPTIONS: dict[str, Any] = {
    "_nrt": False,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}
_HELPER = _OPTIONS | {"no_cpython_wrapper": True, "pipeline_class": LinkedOnly}
_SHARED = ("compiling", "by_reference", "bits", "elementary")


def helper(function: F) -> F:
    """Compile a function that only other compiled functions call."""
    return cast(F, numba.njit(**_HELPER)(function))


def inlined(function: F) -> F:
    """A helper that is always compiled into its caller, whose loops can then vectorise."""
    return cast(F, numba.njit(forceinline=True, **_HELPER)(function))


def kernel(function: F) -> F:
    """Compile an entry point that releases the GIL and is cached on disk."""
    # numba's cache misses edits to helpers in other files, but it files entries by name.
    sources = [Path(__file__).with_name(f"{name}.py") for name in _SHARED]
    if (own := Path(inspect.getfile(function))) not in sources:
        sources += sorted(own.parent.glob("*.py"))
    checked = bytes([bool(numba.config.BOUNDSCHECK)])
    digest = hashlib.sha256(checked + b"".join(path.read_bytes() for path in sources))
    function.__qualname__ += "_" + digest.hexdigest()[:12]
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither the package nor the home folder can be written.
        compiled._cache = QuickCache(function)
    return cast(F, compiled)


_idle_generators: list[np.random.Generator] = []


@contextmanager
def generator_at(state: Mapping[str, Any]) -> Iterator[np.random.Generator]:
    """Lends one for a kernel, which never frees a generator that it was given."""
    try:
        rng = _idle_generators.pop()
    except IndexError:
        rng = np.random.default_rng()
    rng.bit_generator.state = state
    yield rng
    _idle_generators.append(rng)
