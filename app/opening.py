"""Open the demo, a study folder or a result folder."""

from collections.abc import Callable
from pathlib import Path

from neurolocus.app.state import Opened
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import CONFIG_NAME, Config, read_config
from neurolocus.inference.joint.fit import joint_data
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.simulate import demo_study


def open_demo() -> Opened:
    study, settings = demo_study(), JointSettings()
    return Opened("Demo study", study, joint_data(study, settings), settings)


def open_config(name: str, config: Config, watch: Callable[[float], None] | None = None) -> Opened:
    from neurolocus.inference.io.studies import load_study

    study = load_study(config.study, config.quality, watch)
    if study.groups is None:
        raise InputError("The study needs a column that holds the diagnosis: set 'group'.")
    return Opened(name, study, joint_data(study, config.joint), config.joint)


def open_path(path: Path) -> Opened:
    from neurolocus.inference.io.results import RESULT_NAME, is_result, load_result

    name = (path.resolve() if path.is_dir() else path.resolve().parent).name
    if is_result(path) or path.name == RESULT_NAME:
        result = load_result(path)
        return Opened(name, result.study, result.data, result.settings, result)
    if path.is_dir() and not (path / CONFIG_NAME).is_file():
        raise InputError(f"{path} has neither a {CONFIG_NAME} nor a {RESULT_NAME}.")
    return open_config(name, read_config(path))
