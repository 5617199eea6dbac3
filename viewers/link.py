"""What the views share in the browser, so that they follow each other without the server."""

from collections.abc import Iterable
from typing import Any

from bokeh.core.properties import Bool, Float, Int, List
from bokeh.model import DataModel
from bokeh.models import CustomJS, TapTool
from bokeh.plotting import figure


class Link(DataModel):
    # Bokeh looks for JavaScript beside a model's top package, and ours is only a namespace.
    __view_module__ = "bokeh"

    region = Int(-1)
    snp = Int(-1)
    run = Int(-1)
    threshold = Float(0.5)
    snp_threshold = Float(0.5)
    cell = Int(-1)  # of the voxel-wise result: region * covariates + covariate
    fdr = Float(0.05)
    least_effect = Float(0.0)  # as a share of the map's largest
    point = List(Float, default=[0.0, 0.0, 0.0])  # of the multilevel result, in mm
    voxel = Int(-1)  # the analysed voxel at that point
    gamma = Float(0.0)
    probability = Float(0.95)
    subjects = Float(0)  # how many have been added
    radiological = Bool(False)

    def follow(self, view: str, fields: Iterable[str], callback: CustomJS) -> None:
        """In place of an earlier view of that name, which could otherwise never be freed."""
        callback.name = f"{view}_follower"
        before: dict[str, list[CustomJS]] = self.js_property_callbacks  # type: ignore[has-type]
        kept = {key: [c for c in old if c.name != callback.name] for key, old in before.items()}
        for key in (f"change:{field}" for field in fields):
            kept[key] = [*kept.get(key, []), callback]
        self.js_property_callbacks = kept


def select_on_tap(made: figure, renderers: list[Any], link: Link, field: str) -> None:
    """A click on a mark copies its `field` column to the link."""
    code = """
        const [row] = cb_data.source.inspected.indices
        if (row !== undefined) link[field] = cb_data.source.data[field][row]
    """
    callback = CustomJS(args={"link": link, "field": field}, code=code)
    made.add_tools(TapTool(renderers=renderers, behavior="inspect", callback=callback))
