"""Save and load a result of any method. result.nc holds everything; the rest is for reading."""

from importlib import import_module
from pathlib import Path
from typing import Any

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import SECTIONS_OF
from neurolocus.inference.io.folders import is_result, opened_result

__all__ = ["is_result", "load_result", "result_method", "save_result"]


def _store(method: str) -> Any:
    """Loaded when needed, as each brings its method's code with it."""
    if method not in SECTIONS_OF:
        raise InputError(
            f"This NeuroLocus has no method '{method}'. Upgrade it to open the result."
        )
    return import_module(f"neurolocus.inference.io.{method}_store")


def save_result(result: Any, folder: str | Path, overwrite: bool = False) -> None:
    _store(result.method).save(result, Path(folder), overwrite)


def result_method(folder: str | Path) -> str:
    with opened_result(folder) as (tree, _):
        return str(tree.attrs["method"])


def load_result(folder: str | Path) -> Any:
    """A JointResult, a VoxelwiseResult or a MultilevelResult."""
    with opened_result(folder) as (tree, home):
        return _store(tree.attrs["method"]).load(tree.load(), home)
