"""Write files whole or not at all, and keep users' text from becoming formulas."""

import os
import re
import shutil
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from neurolocus.inference.errors import InputError

_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]*$)")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


def csv_text(table: pd.DataFrame) -> str:
    safe = table.copy()
    for name in table.columns[[kind.kind not in "fiub" for kind in table.dtypes]]:
        texts = table[name].dropna().unique()
        safe[name] = table[name].replace({t: _as_text(t) for t in texts if _as_text(t) is not t})
    return safe.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")


def _beside(path: Path, purpose: str) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path.with_name(f".{path.name}.{purpose}-{uuid.uuid4().hex[:8]}")


def check_new_file(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not overwrite:
        raise InputError(f"{path} exists. Choose another name, or replace it with --overwrite.")


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode())


def write_bytes(path: Path, content: bytes) -> None:
    partial = _beside(path, "partial")
    try:
        partial.write_bytes(content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def whole_folder(folder: Path, ours: Collection[str]) -> Iterator[Path]:
    """Fill a new folder that then takes `folder`'s place. Files not in `ours` are carried over."""
    folder = folder.resolve()
    partial, previous = _beside(folder, "partial"), _beside(folder, "previous")
    partial.mkdir()
    try:
        yield partial
        if folder.exists() and (Path.cwd().is_relative_to(folder) or os.path.ismount(folder)):
            # Swapping this folder would strand the user's shell in the old one.
            for name in ours:
                if (partial / name).exists():
                    shutil.move(partial / name, folder / name)
                else:
                    (folder / name).unlink(missing_ok=True)
        elif folder.exists():
            shutil.copymode(folder, partial)
            folder.rename(previous)
            partial.rename(folder)
            for item in previous.iterdir():
                if item.name not in ours:
                    item.rename(folder / item.name)
            shutil.rmtree(previous)
        else:
            partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
