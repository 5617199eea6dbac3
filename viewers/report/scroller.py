"""The app's slice viewer, packed as data that a page can show without a server."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from jinja2.utils import htmlsafe_json_dumps

from neurolocus.inference.atlas import Atlas
from neurolocus.inference.plain_names import plain_names
from neurolocus.viewers.link import Link
from neurolocus.viewers.slices import Slices
from neurolocus.viewers.standalone import standalone

# 64 greys look the same as 256, and take half the room. A crowded map leaves room for only 16.
GREY_STEPS, MOST_BYTES = (4, 16), 2_500_000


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
    def packed(self) -> str:
        """JSON, safe to put in a script element."""
        link = Link()
        slices = Slices(link, self.atlas and plainly_named(self.atlas), "report")
        self.fill(slices, link)
        volumes = slices.figure.js_event_callbacks["pan"][0].args["volumes"]
        stops = [point.tolist() for _, point in self.stops]
        for step in GREY_STEPS:
            volumes.data["anatomy"] = volumes.data["anatomy"] // step * step
            text = htmlsafe_json_dumps({"item": standalone(slices.figure), "stops": stops})
            if len(text) <= MOST_BYTES:
                break
        return text
