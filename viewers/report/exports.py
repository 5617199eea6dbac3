"""An account's tables, maps and figures as files."""

from pathlib import Path

from neurolocus.inference.io.images import write_image
from neurolocus.inference.io.writing import check_new_file, csv_text, whole_folder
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
        path.write_text(csv_text(account.tables[path.stem]()), encoding="utf-8")
    elif path.suffix == ".gz":
        write_image(account.maps[path.name.removesuffix(".nii.gz")](), path)
    else:
        path.write_bytes(account.pictures[path.stem].render(path.suffix[1:]))


def export_all(account: Account, folder: Path, overwrite: bool) -> int:
    """All the files or none, beside whatever else the folder holds. Returns how many."""
    names = [name for kind in export_names(account).values() for name in kind]
    for name in names:
        check_new_file(folder / name, overwrite)
    with whole_folder(folder, names) as partial:
        for name in names:
            write_export(account, partial / name)
    return len(names)
