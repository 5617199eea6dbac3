"""An account as HTML: the sheet that the app shows, and the same sheet as one offline file."""

import base64
from functools import cache
from importlib.metadata import version

from bokeh.resources import Resources
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from neurolocus.assets import ASSETS, asset_text
from neurolocus.viewers.report.account import MOST_FINDINGS, Account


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
    bokeh = Resources("inline", components=["bokeh"], log_level="warn").js_raw
    return (
        _templates()
        .get_template("file.html")
        .render(account=account, font=_encoded("styles/inter.woff2"), bokeh=bokeh)
    )
