"""The app's figures outside the app, for Jupyter."""

import html
import time
from dataclasses import dataclass
from typing import Any

from bokeh.document import Document
from bokeh.models import Plot

from neurolocus.app.pages.activation_views import ActivationViews
from neurolocus.app.pages.frame import Frame
from neurolocus.app.pages.model_views import DetailViews, HeldOutViews, LiveViews
from neurolocus.app.pages.study_views import StudyViews
from neurolocus.app.pages.validate_views import CheckViews
from neurolocus.app.pages.voxels_views import VoxelViews
from neurolocus.app.state import Opened, Workspace
from neurolocus.inference.multilevel.exploring import look, strongest_point
from neurolocus.inference.running import threads
from neurolocus.viewers.link import Link
from neurolocus.viewers.standalone import standalone_page
from neurolocus.viewers.voxels import cell_strength

WIDE = ("cells", "side_by_side")


@dataclass
class View:
    """Shows in a notebook by itself, with no server and no network."""

    figure: Plot
    width: int = 760
    height: int = 320

    def _repr_html_(self) -> str:
        page = standalone_page(self.figure)
        size = f"width: {self.width}px; max-width: 100%; height: {self.height}px; border: 0"
        return f'<iframe style="{size}" srcdoc="{html.escape(page)}"></iframe>'


def _joint(result: Any, link: Link) -> dict[str, Any]:
    workspace = Workspace(Opened("", result.study, result.data, result.settings, result))
    while workspace.busy:
        time.sleep(0.01)
        workspace.poll(unfinished=False)
    settings, data = workspace.settings, workspace.data
    link.region, link.snp = workspace.strongest()
    link.update(threshold=settings.threshold, snp_threshold=settings.snp_threshold)
    study, live, details = StudyViews(link, data), LiveViews(link, data), DetailViews(link, data)
    held_out = HeldOutViews(data)
    study.show()
    live.show(workspace.result, None)
    details.show(workspace.result, None)
    held_out.show(workspace.held_out, None)
    parts = live.parts | held_out.parts | details.parts | study.parts
    checks = CheckViews(Frame(workspace, link, Document(), threads(), parts.update))
    checks.show(result.checks, {"region": link.threshold, "snp": link.snp_threshold})
    return parts


def _voxelwise(result: Any, link: Link) -> dict[str, Any]:
    link.update(cell=int(cell_strength(result).argmin()), fdr=result.settings.fdr)
    shown = VoxelViews(link, result)
    shown.show(result, running=False)
    return shown.parts


def _multilevel(result: Any, link: Link) -> dict[str, Any]:
    link.point, whole = strongest_point(result), result.select(gamma=0.0)
    shown = ActivationViews(link, whole)
    shown.show(whole, look(whole, result.settings))
    return shown.parts


def views(result: Any) -> dict[str, View]:
    """Every figure that the app's pages draw for this result, on its strongest finding."""
    link = Link()
    build = {"joint": _joint, "voxelwise": _voxelwise, "multilevel": _multilevel}[result.method]
    drawn = {name: getattr(part, "object", None) for name, part in build(result, link).items()}
    # Each figure stands alone, and would otherwise carry all the others along through the link.
    link.js_property_callbacks = {}
    figures = {name: f for name, f in drawn.items() if isinstance(f, Plot) and f.visible}
    return {name: View(f, 1060 if name in WIDE else View.width) for name, f in figures.items()}
