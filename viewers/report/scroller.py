"""The app's slice viewer, packed as data that a page can show without a server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from bokeh.embed import json_item

from neurolocus.inference.atlas import Atlas
from neurolocus.inference.plain_names import plain_names
from neurolocus.viewers.link import Link
from neurolocus.viewers.slices import Slices

GREY_STEP = 4  # 64 greys look the same as 256, and take half the room


def plainly_named(atlas: Atlas) -> Atlas:
    names = [plain.name for plain in plain_names(atlas.regions["name"])]
    return replace(atlas, regions=atlas.regions.assign(name=names))


@dataclass(frozen=True)
class Scroller:
    caption: str
    atlas: Atlas | None
    fill: Callable[[Slices, Link], None]  # its `atlas` has plain names
    stops: Sequence[tuple[str, np.ndarray]]  # names and points in mm to jump to

    @cached_property
    def packed(self) -> dict[str, Any]:
        link = Link()
        slices = Slices(link, self.atlas and plainly_named(self.atlas), "report")
        self.fill(slices, link)
        volumes = slices.figure.js_event_callbacks["pan"][0].args["volumes"]
        volumes.data["anatomy"] = volumes.data["anatomy"] // GREY_STEP * GREY_STEP
        item = json_item(slices.figure)
        # In the app, Bokeh would add Panel's models, which a saved file cannot load.
        item["doc"]["defs"] = [each for each in item["doc"]["defs"] if each["name"] == "Link"]
        return {"item": item, "stops": [point.tolist() for _, point in self.stops]}
