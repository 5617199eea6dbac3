"""What the app writes: result folders and a locked test set."""

from dataclasses import replace
from pathlib import Path

from neurolocus.app.state import Opened, Workspace
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import LOCK_NAME, Config, save_config
from neurolocus.inference.io.folders import unused_folder
from neurolocus.inference.io.results import save_result
from neurolocus.inference.joint.fit import joint_data
from neurolocus.inference.validation.locking import Lock


def save_current(workspace: Workspace) -> Path:
    """To a new folder: in the study's, beside an opened result, or where the app was started."""
    if workspace.result is None:
        raise InputError("There is no result to save yet.")
    folder = unused_folder(workspace.opened.home or Path.cwd())
    tried = workspace.history.count
    save_result(replace(workspace.result, checks=workspace.checks, settings_tried=tried), folder)
    return folder


def with_test_set(workspace: Workspace) -> Opened:
    """Lock a fifth away. In a study's folder the lock is a file, which study.toml then names."""
    opened, settings = workspace.opened, workspace.settings
    lock = Lock.choose(opened.study, settings.seed)
    path = opened.home and opened.home / LOCK_NAME
    if path and path.exists():
        lock = Lock.read(path)
    study = lock.apply(opened.study)
    data = joint_data(study, settings)
    if path and study.files:
        lock.path = path
        lock.write()
        study.files = data.study.files = study.files.replace(test_set=str(path))
        save_config(Config(study.files, study.quality, settings, opened.validation), path.parent)
    return opened._replace(study=study, data=data, settings=settings, result=None)
