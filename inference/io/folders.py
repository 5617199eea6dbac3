"""What every method's result folder shares: how it is checked, written and opened."""

import io
import json
import platform
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import wait
from contextlib import contextmanager, suppress
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import (
    CONFIG_NAME,
    FORMAT_VERSION,
    RESULT_NAME,
    Config,
    check_version,
    config_text,
)
from neurolocus.inference.io.study_store import to_json
from neurolocus.inference.io.writing import csv_text, whole_folder
from neurolocus.inference.running import threads

RECORD_NAME = "run.json"
_ALWAYS = (RECORD_NAME, CONFIG_NAME, RESULT_NAME, "regions.csv")


def is_result(folder: Path) -> bool:
    return (folder / RESULT_NAME).is_file()


def _written_before(folder: Path) -> list[str]:
    """The files of the result that is there, which a new one replaces."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        return [str(name) for name in json.loads((folder / RECORD_NAME).read_bytes())["files"]]
    return []


def check_result_folder(folder: Path, overwrite: bool, names: tuple[str, ...] = _ALWAYS) -> None:
    """Refuse a place where saving would destroy something."""
    if is_result(folder):
        if not overwrite:
            raise InputError(f"{folder} holds a result. Choose another, or give --overwrite.")
    elif folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the result.")
    elif clash := [name for name in names if (folder / name).exists()]:
        raise InputError(
            f"{folder} is not a result folder, and saving there would replace its {clash[0]}. "
            "Name a new folder."
        )


def json_dataset(value: object) -> xr.Dataset:
    """For what has users' text as keys, which netCDF would read as paths."""
    return xr.Dataset({"json": ("byte", np.frombuffer(to_json(value).encode(), np.uint8))})


def stored_json(tree: xr.DataTree, group: str) -> Any:
    return json.loads(tree[f"{group}/json"].to_numpy().tobytes())


def array_dataset(arrays: Mapping[str, np.ndarray]) -> xr.Dataset:
    return xr.Dataset(
        {n: ([f"{n}_{axis}" for axis in range(v.ndim)], v) for n, v in arrays.items()}
    )


def stored_arrays(tree: xr.DataTree, group: str) -> dict[str, np.ndarray]:
    return {str(name): values.to_numpy() for name, values in tree[group].to_dataset().items()}


def write_result(
    folder: Path, overwrite: bool, config: Config, record: dict[str, Any], tree: xr.DataTree,
    tables: Mapping[str, pd.DataFrame], others: Mapping[str, Callable[[Path], None]] | None = None,
) -> None:  # fmt: skip
    """`others` maps more files' names to what writes them."""
    others = others or {}
    names = (*(f"{name}.csv" for name in tables), *others, RECORD_NAME, CONFIG_NAME, RESULT_NAME)
    check_result_folder(folder, overwrite, names)
    packages = ("neurolocus", "numpy", "scipy", "numba", "pandas")
    versions = {"python": platform.python_version()} | {name: version(name) for name in packages}
    kind = {"format_version": FORMAT_VERSION, "method": config.method}
    tree.attrs |= kind
    texts = {f"{name}.csv": csv_text(table) for name, table in tables.items()}
    texts[RECORD_NAME] = to_json(kind | record | {"versions": versions, "files": names}, 2)
    texts[CONFIG_NAME] = config_text(config, folder)
    packing = {"zlib": True, "complevel": 1}
    encoding = {
        node.path: {name: packing for name, array in node.items() if array.size > 4096}
        for node in tree.children.values()
    }
    earlier = [name for name in _written_before(folder) if Path(name).name == name]
    with whole_folder(folder, [*(n for n in earlier if n not in names), *names]) as partial:
        writing = [threads().submit(write, partial / name) for name, write in others.items()]
        try:
            for name, text in texts.items():
                (partial / name).write_text(text, encoding="utf-8")
            # HDF5 crashes the process if the disk fills while it writes, so it writes to memory.
            tree.to_netcdf(packed := io.BytesIO(), engine="h5netcdf", encoding=encoding)
            (partial / RESULT_NAME).write_bytes(packed.getbuffer())
        finally:
            wait(writing)
        for future in writing:
            future.result()


@contextmanager
def opened_result(folder: str | Path) -> Iterator[tuple[xr.DataTree, Path]]:
    """A folder's result.nc and the folder. Whatever is missing from it reads as damage."""
    path = Path(folder) if Path(folder).is_file() else Path(folder) / RESULT_NAME
    if not path.is_file():
        raise InputError(f"{folder} is not a result folder: it has no {RESULT_NAME}.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as tree:
            check_version(int(tree.attrs["format_version"]), path)
            yield tree, path.parent
    except InputError:
        raise
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is damaged or is not a NeuroLocus result ({error}). Copy it again, or repeat "
            f"the run with --config {path.with_name(CONFIG_NAME)}."
        ) from None


def unused_folder(home: Path) -> Path:
    """result-1, result-2 and so on: in `home`, or beside it if it is itself a result."""
    home = home.parent if is_result(home) else home
    return next(path for number in count(1) if not (path := home / f"result-{number}").exists())
