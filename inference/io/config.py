"""study.toml: a study's files and settings, which the app and the command line share."""

import os
import shutil
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import tomli_w

from neurolocus.inference.atlas import NAMED_ATLASES
from neurolocus.inference.errors import InputError, listing
from neurolocus.inference.io.tables import read_text
from neurolocus.inference.io.writing import write_text
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.multilevel.settings import MultilevelSettings
from neurolocus.inference.settings import (
    File,
    Files,
    Names,
    QualitySettings,
    StudyFiles,
    split_names,
)
from neurolocus.inference.validation.settings import ValidationSettings
from neurolocus.inference.voxelwise.settings import VoxelwiseSettings

FORMAT_VERSION = 1
CONFIG_NAME, RESULT_NAME, LOCK_NAME = "study.toml", "result.nc", "test-set.json"
SECTIONS = {
    "study": StudyFiles,
    "quality": QualitySettings,
    "joint": JointSettings,
    "validation": ValidationSettings,
    "voxelwise": VoxelwiseSettings,
    "multilevel": MultilevelSettings,
}
SECTIONS_OF = {
    "joint": ("study", "quality", "joint", "validation"),
    "voxelwise": ("study", "quality", "voxelwise"),
    "multilevel": ("study", "quality", "multilevel"),
}


@dataclass
class Config:
    study: StudyFiles = field(default_factory=StudyFiles)
    quality: QualitySettings = field(default_factory=QualitySettings)
    joint: JointSettings = field(default_factory=JointSettings)
    validation: ValidationSettings = field(default_factory=ValidationSettings)
    voxelwise: VoxelwiseSettings = field(default_factory=VoxelwiseSettings)
    multilevel: MultilevelSettings = field(default_factory=MultilevelSettings)
    method: str = "joint"


def check_version(version: object, name: object) -> None:
    if not isinstance(version, int) or not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"{name} has format version {version}, and this NeuroLocus reads up to version "
            f"{FORMAT_VERSION}. Upgrade NeuroLocus to open it."
        )


def _is_path(name: str, item: str, folder: Path) -> bool:
    """An item of `snps` is a path if `folder` has that file."""
    if name == "snps":
        return (folder / item).is_file()
    named = name == "atlas" and item.lower() in NAMED_ATLASES
    return isinstance(StudyFiles.param[name], File | Files) and bool(item) and not named


def named_paths(files: StudyFiles) -> list[Path]:
    listed = {
        n: value if isinstance(value, list) else [value] for n, value in files.values().items()
    }
    return [
        Path(item) for name, items in listed.items() for item in items
        if isinstance(item, str) and _is_path(name, item, Path())
    ]  # fmt: skip


def with_paths(files: StudyFiles, change: Callable[[str], str], folder: Path) -> StudyFiles:
    def changed(name: str, value: Any) -> Any:
        if isinstance(value, list):
            return [changed(name, item) for item in value]
        return change(value) if isinstance(value, str) and _is_path(name, value, folder) else value

    return StudyFiles(**{name: changed(name, value) for name, value in files.values().items()})


def absolute(files: StudyFiles, folder: Path) -> StudyFiles:
    return with_paths(files, lambda path: str((folder / Path(path).expanduser()).resolve()), folder)


def read_config(path: str | Path) -> Config:
    path = Path(path) / CONFIG_NAME if Path(path).is_dir() else Path(path)
    try:
        sections = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None
    check_version(sections.pop("format_version", FORMAT_VERSION), path)
    if unknown := [n for n, s in sections.items() if n not in SECTIONS or not isinstance(s, dict)]:
        raise InputError(
            f"{path}: {listing(unknown)} is not one of the sections {listing(SECTIONS)}."
        )
    study = sections.get("study", {})
    # As people type it: case = 1, features = "one.csv", adjust = "age,sex".
    if "case" in study:
        study["case"] = str(study["case"])
    for section, values in sections.items():
        for name, kind in SECTIONS[section].declared().items():
            if isinstance(kind, Files | Names) and isinstance(text := values.get(name), str):
                values[name] = [text] if isinstance(kind, Files) else split_names(text)
    try:
        config = Config(**{name: SECTIONS[name](**values) for name, values in sections.items()})
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if "multilevel" in sections or config.study.names_scans:
        config.method = "multilevel"
    elif "voxelwise" in sections or config.study.covariates:
        config.method = "voxelwise"
    config.study = absolute(config.study, path.parent)
    return config


def portable(text: str, folder: Path) -> str:
    """A path as `folder` records it: relative if under its parent, so that they move together."""
    path, folder = Path(text).resolve(), folder.resolve()
    near = path.is_relative_to(folder.parent)
    return (Path(os.path.relpath(path, folder)) if near else path).as_posix()


def relative(files: StudyFiles, folder: Path) -> StudyFiles:
    return with_paths(files, lambda path: portable(path, folder), Path())


def config_text(config: Config, folder: Path) -> str:
    """For a study.toml in `folder`."""
    parts = {name: getattr(config, name) for name in SECTIONS_OF[config.method]}
    parts |= {"study": relative(config.study, folder)}
    sections = {
        name: {key: value for key, value in part.values().items() if value not in (None, [])}
        for name, part in parts.items()
    }
    return tomli_w.dumps({"format_version": FORMAT_VERSION, **sections})


def save_config(config: Config, folder: Path) -> Path:
    """Write the folder's study.toml. A different one already there becomes study.toml.bak."""
    path, text = folder / CONFIG_NAME, config_text(config, folder)
    if path.exists() and path.read_bytes() != text.encode():
        shutil.copyfile(path, path.with_name(f"{CONFIG_NAME}.bak"))
    write_text(path, text)
    return path
