"""Numbers and files. These names are the public Python interface."""

from importlib import import_module
from typing import Any

# Loaded on first use, so that `neurolocus --help` does not wait for pandas and numba.
_HOMES = {
    "BoldRun": "multilevel.sources",
    "EffectMap": "multilevel.sources",
    "InputError": "errors",
    "JointResult": "joint.result",
    "JointSettings": "joint.settings",
    "Lock": "validation.locking",
    "MultilevelResult": "multilevel.result",
    "MultilevelSettings": "multilevel.settings",
    "QualitySettings": "settings",
    "Study": "study",
    "StudyFiles": "settings",
    "ValidationSettings": "validation.settings",
    "VoxelwiseResult": "voxelwise.result",
    "VoxelwiseSettings": "voxelwise.settings",
    "demo_study": "simulate",
    "extract_regions": "extraction",
    "fit_joint": "joint.fit",
    "fit_multilevel": "multilevel.fit",
    "fit_voxelwise": "voxelwise.fit",
    "load_atlas": "io.atlases",
    "load_result": "io.results",
    "load_study": "io.studies",
    "open_test_set": "validation.checks",
    "prior_sensitivity": "validation.checks",
    "save_result": "io.results",
    "start_joint": "joint.fit",
    "start_multilevel": "multilevel.fit",
    "start_sensitivity": "validation.checks",
    "start_validation": "validation.checks",
    "start_voxelwise": "voxelwise.fit",
    "validate_joint": "validation.checks",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
