"""An account's tables, maps and figures as files."""

from pathlib import Path

from neurolocus.inference.io.images import write_image
from neurolocus.inference.io.writing import csv_text
from neurolocus.viewers.figures.picture import FORMATS
from neurolocus.viewers.report.account import Account


def export_names(account: Account) -> dict[str, list[str]]:
    """The files of each kind of export."""
    return {
        "tables": [f"{name}.csv" for name in account.tables],
        "maps": [f"{name}.nii.gz" for name in account.maps],
        "figures": [f"{name}.{kind}" for name in account.pictures for kind in FORMATS],
    }


def write_export(account: Account, path: Path) -> None:
    """`path` ends in one of `export_names`."""
    if path.suffix == ".csv":
        path.write_text(csv_text(account.tables[path.stem]), encoding="utf-8")
    elif path.suffix == ".gz":
        write_image(account.maps[path.name.removesuffix(".nii.gz")](), path)
    else:
        path.write_bytes(account.pictures[path.stem].render(path.suffix[1:]))
