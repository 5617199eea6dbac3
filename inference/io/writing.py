"""Write files whole or not at all, and keep users' text from becoming formulas."""

import ctypes
import os
import re
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from neurolocus.inference.errors import InputError

_SWAP = 2  # RENAME_EXCHANGE, and RENAME_SWAP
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


def _exchange(first: Path, second: Path) -> None:
    """Swap two folders: in one step on Linux and macOS, where the file system allows it."""
    system, one, other = (
        ctypes.CDLL(None) if os.name == "posix" else None,
        bytes(first),
        bytes(second),
    )
    if system and hasattr(system, "renameat2") and not system.renameat2(0, one, 0, other, _SWAP):
        return
    if system and hasattr(system, "renamex_np") and not system.renamex_np(one, other, _SWAP):
        return
    second.rename(aside := _beside(second, "previous"))
    first.rename(second)
    aside.rename(first)


@contextmanager
def whole_folder(folder: Path, ours: Sequence[str]) -> Iterator[Path]:
    """Fill a new folder whose files then replace `ours` in `folder`, the last name last."""
    folder = folder.resolve()
    partial = _beside(folder, "partial")
    partial.mkdir()
    try:
        yield partial
        replacing = any((folder / name).exists() for name in ours)
        # Swapping would strand the user's shell in the old folder, or mix up folders within it.
        fixed = Path.cwd().is_relative_to(folder) or os.path.ismount(folder) or "/" in "".join(ours)
        if not folder.exists():
            partial.rename(folder)
        elif replacing and not fixed:
            shutil.copymode(folder, partial)
            # Renamed first, so that the clean-up below can never reach the user's own files.
            previous = partial.rename(_beside(folder, "previous"))
            _exchange(previous, folder)
            for item in previous.iterdir():
                if item.name not in ours:
                    item.rename(folder / item.name)
            shutil.rmtree(previous)
        else:
            for name in ours:
                if (partial / name).exists():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.move(partial / name, folder / name)
                else:
                    (folder / name).unlink(missing_ok=True)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
