"""The Present page's own parts: the sheet, and the files that it hands to the browser."""

import base64
import io
import tempfile
import zipfile
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import param
from panel.custom import JSComponent

from neurolocus.app.components import PLAIN
from neurolocus.assets import asset_text
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.results import save_result
from neurolocus.viewers.report.account import Account
from neurolocus.viewers.report.exports import export_names, write_export
from neurolocus.viewers.report.html import file_html, sheet_html

_LACKING = {
    "maps": "Maps need an atlas or images, and this result has neither.",
    "figures": "This result has nothing to draw.",
}


class File(NamedTuple):
    name: str
    content: bytes
    to_print: bool = False


class ReportView(JSComponent):
    """Shows the report's own HTML, in which the template has escaped users' text."""

    content = param.Dict({})
    _esm = asset_text("report/scroller.js") + asset_text("scripts/sheet.js")

    def __init__(self) -> None:
        super().__init__(**PLAIN | {"stylesheets": [asset_text("report/sheet.css")]})

    def hand_over(self, file: File) -> None:
        self._send_msg(file._asdict() | {"content": base64.b64encode(file.content).decode()})


class FullScreen(JSComponent):
    """A browser allows it only in the click itself, so the server takes no part."""

    _esm = asset_text("scripts/fullscreen.js")

    def __init__(self) -> None:
        super().__init__(**PLAIN)


def sheet_content(account: Account) -> dict[str, str]:
    scroller = str(account.scroller.packed) if account.scroller else ""
    return {"html": sheet_html(account), "scroller": scroller}


def _zipped(name: str, write: Callable[[Path], None]) -> File:
    archive = io.BytesIO()
    with tempfile.TemporaryDirectory(prefix="neurolocus-") as home:
        (folder := Path(home) / name).mkdir()
        write(folder)
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as packed:
            for path in sorted(folder.iterdir()):
                packed.write(path, path.relative_to(home))
    return File(f"{name}.zip", archive.getvalue())


def exported(kind: str, account: Account, result: Any) -> File:
    """`kind` is report, print, result, or one of `export_names`."""
    name = f"{kind}-{account.run}"
    if kind in ("report", "print"):
        shown = replace(account, scroller=None) if kind == "print" else account
        return File(f"{name}.html", file_html(shown).encode(), kind == "print")
    if kind == "result":
        return _zipped(name, lambda folder: save_result(result, folder))
    if not (names := export_names(account)[kind]):
        raise InputError(_LACKING[kind])

    def write(folder: Path) -> None:
        for file in names:
            write_export(account, folder / file)

    return _zipped(name, write)
