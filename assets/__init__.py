"""Atlases, scripts and styles that ship with the package."""

from pathlib import Path

ASSETS = Path(__file__).parent


def asset_text(name: str) -> str:
    return (ASSETS / name).read_text(encoding="utf-8")
