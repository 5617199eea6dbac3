"""A Bokeh figure as data for a page that has no server."""

from typing import Any

from bokeh.embed import json_item
from bokeh.models import Plot


def standalone(figure: Plot) -> dict[str, Any]:
    item = json_item(figure)
    # Its link may be another figure's too, and can be in one document only.
    figure.document.clear()
    # Bokeh would add Panel's models wherever Panel is imported, and they need its scripts.
    item["doc"]["defs"] = [each for each in item["doc"]["defs"] if each["name"] == "Link"]
    return item
