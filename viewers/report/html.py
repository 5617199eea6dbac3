"""An account as HTML: the sheet that the app shows, and the same sheet as one offline file."""

import base64
from functools import cache
from importlib.metadata import version

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from neurolocus.assets import ASSETS, asset_text
from neurolocus.inference.running import threads
from neurolocus.viewers.report.account import MOST_FINDINGS, Account
from neurolocus.viewers.standalone import bokeh_script


def _encoded(name: str) -> str:
    return base64.b64encode((ASSETS / name).read_bytes()).decode()


@cache
def _templates() -> Environment:
    """Everything is escaped unless a template says otherwise."""
    templates = Environment(
        loader=FileSystemLoader(ASSETS / "report"), autoescape=True, undefined=StrictUndefined,
        trim_blocks=True, lstrip_blocks=True,
    )  # fmt: skip
    templates.filters["kind"] = lambda block: type(block).__name__
    templates.globals |= {
        "asset": asset_text,
        "logo": f"data:image/svg+xml;base64,{_encoded('styles/logo.svg')}",
        "most_findings": MOST_FINDINGS,
        "version": version("neurolocus"),
    }
    return templates


def sheet_html(account: Account) -> str:
    return _templates().get_template("sheet.html").render(account=account)


def file_html(account: Account) -> str:
    # Packing the slices is mostly array work, which can go on while the figures are drawn.
    packing = threads().submit(getattr, account.scroller, "packed", None)
    for picture in account.pictures.values():
        _ = picture.inline_svg
    packing.result()
    template = _templates().get_template("file.html")
    return template.render(
        account=account, font=_encoded("styles/inter.woff2"), bokeh=bokeh_script()
    )
