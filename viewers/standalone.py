"""A Bokeh figure as data for a page that has no server."""

from typing import Any

from bokeh.embed import json_item
from bokeh.models import Plot
from bokeh.resources import Resources
from jinja2.utils import htmlsafe_json_dumps

_PAGE = """<!doctype html><meta charset="utf-8"><script>{bokeh}</script>
<body style="margin: 0"><div id="view" style="height: 100vh"></div>
<script>Bokeh.embed.embed_item({item}, "view")</script>"""


def standalone(figure: Plot) -> dict[str, Any]:
    item = json_item(figure)
    # Its link may be another figure's too, and can be in one document only.
    figure.document.clear()
    # Bokeh would add Panel's models wherever Panel is imported, and they need its scripts.
    item["doc"]["defs"] = [each for each in item["doc"]["defs"] if each["name"] == "Link"]
    return item


def bokeh_script() -> str:
    """Bokeh's own page would bundle Panel's scripts too."""
    return "\n".join(Resources("inline", components=["bokeh"], log_level="warn").js_raw)


def standalone_page(figure: Plot) -> str:
    return _PAGE.format(bokeh=bokeh_script(), item=htmlsafe_json_dumps(standalone(figure)))
