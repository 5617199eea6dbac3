"""Open the demo, a study folder or a result folder."""

from collections.abc import Callable
from pathlib import Path

from neurolocus.app.state import Opened, as_thresholds
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.config import CONFIG_NAME, RESULT_NAME, Config, read_config
from neurolocus.inference.joint.fit import fit_joint, joint_data
from neurolocus.inference.joint.settings import JointSettings
from neurolocus.inference.simulate import demo_study

Watch = Callable[[float], None] | None


def open_demo() -> Opened:
    study, settings = demo_study(), JointSettings()
    return Opened("Demo study", study, joint_data(study, settings), settings)


def open_config(name: str, config: Config, folder: Path, watch: Watch = None) -> Opened:
    from neurolocus.inference.io.studies import load_study

    study = load_study(config.study, config.quality, watch)
    if study.groups is None:
        raise InputError("No diagnosis column is chosen. Choose one ('group' in study.toml).")
    settings = as_thresholds(fit_joint(study, config.joint)) if config.joint.fdr else config.joint
    data = joint_data(study, settings)
    return Opened(name, study, data, settings, folder=folder, validation=config.validation)


def open_path(path: Path, watch: Watch = None) -> Opened:
    from neurolocus.inference.io.results import is_result, load_result

    folder = path.resolve() if path.is_dir() else path.resolve().parent
    if (method := method_of(path)) != "joint":
        raise InputError(f"This is a {method} study, whose images need their folder. Open that.")
    if is_result(path) or path.name == RESULT_NAME:
        result = load_result(path)
        return Opened(folder.name, result.study, result.data, result.settings, result, folder)
    return open_config(folder.name, read_config(path), folder, watch)


def method_of(path: Path) -> str:
    """Bare files are for the joint model, whose page sets them up."""
    from neurolocus.inference.io.results import is_result, result_method

    if is_result(path) or path.name == RESULT_NAME:
        return result_method(path)
    return read_config(path).method if is_set_up(path) else "joint"


def is_set_up(path: Path) -> bool:
    """False for a folder of bare files, whose roles the user must first confirm."""
    return path.suffix in (".toml", ".nc") or any(
        (path / name).is_file() for name in (CONFIG_NAME, RESULT_NAME)
    )
