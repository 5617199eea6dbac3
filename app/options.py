"""Command-line options, made from the settings classes."""

import argparse
from collections.abc import Collection
from typing import Any

import param

from neurolocus.inference.settings import File, Files, Names, Settings, split_names


def _form(parameter: param.Parameter) -> dict[str, Any] | None:
    if isinstance(parameter, Files):
        return {"action": "extend", "nargs": 1, "metavar": "FILE"}
    if isinstance(parameter, Names):
        return {"action": "extend", "type": split_names, "metavar": "A,B"}
    if isinstance(parameter, param.List):
        return {"nargs": 2, "type": float, "metavar": "X"}
    if isinstance(parameter, param.Selector):
        return {"choices": parameter.objects}
    if isinstance(parameter, param.Boolean):
        return {"action": "store_true"}
    if isinstance(parameter, param.Integer):
        return {"type": int, "metavar": "N"}
    if isinstance(parameter, param.Number):
        return {"type": float, "metavar": "X"}
    if isinstance(parameter, param.String):
        return {"metavar": "FILE" if isinstance(parameter, File) else "NAME"}
    return None


def add_options(
    parser: argparse.ArgumentParser,
    title: str,
    settings: type[Settings],
    only: Collection[str] = (),
) -> None:
    group = parser.add_argument_group(title)
    for name, parameter in settings.declared().items():
        if (form := _form(parameter)) and (name in only or not only):
            default = parameter.default
            shown = f" Default: {default}." if default or type(default) is int else ""
            text = f"{parameter.doc}{shown}".replace("%", "%%")
            group.add_argument(f"--{name.replace('_', '-')}", default=None, help=text, **form)


def given(arguments: argparse.Namespace, settings: type[Settings]) -> dict[str, Any]:
    """The settings that the user typed."""
    values = {name: getattr(arguments, name, None) for name in settings.declared()}
    return {name: value for name, value in values.items() if value is not None}
