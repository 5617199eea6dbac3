"""What the views share in the browser, so that they follow each other without the server."""

from typing import Any

from bokeh.core.properties import Bool, Float, Int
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
    radiological = Bool(False)


def select_on_tap(made: figure, renderers: list[Any], link: Link, field: str) -> None:
    """A click on a mark copies its `field` column to the link."""
    code = """
        const [row] = cb_data.source.inspected.indices
        if (row !== undefined) link[field] = cb_data.source.data[field][row]
    """
    callback = CustomJS(args={"link": link, "field": field}, code=code)
    made.add_tools(TapTool(renderers=renderers, behavior="inspect", callback=callback))
