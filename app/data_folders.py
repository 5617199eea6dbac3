"""The folders that a page may name. What a study.toml inside them names is the user's own word."""

from collections.abc import Iterable
from pathlib import Path

from neurolocus.inference.errors import InputError, listing

_folders: list[Path] = []


def confine_to(folders: Iterable[Path]) -> None:
    _folders[:] = dict.fromkeys(folder.expanduser().resolve() for folder in folders)


def permitted(path: str | Path, also: Iterable[Path] = ()) -> Path:
    """The real path, with links followed. `also` are further files and folders to allow."""
    real = Path(path).expanduser().resolve()
    if not any(real.is_relative_to(folder) for folder in (*_folders, *also)):
        raise InputError(
            f"{path} is outside the data folders ({listing(_folders)}). To open it, start the app "
            "with --data and its folder."
        )
    return real
