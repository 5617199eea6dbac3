"""One tab's document: the masthead, and a slot for each part of each page."""

import re
from typing import Any

import panel as pn

from neurolocus.app.components import Navigation, Text
from neurolocus.app.pages.model import ModelPage
from neurolocus.app.state import Opened, Workspace
from neurolocus.assets import asset_text
from neurolocus.inference.errors import counted
from neurolocus.viewers.link import Link

PAGES = {"model": "Model"}


def _about(opened: Opened) -> list[tuple[str, ...]]:
    study = opened.data.study
    sizes = [counted(len(study.features), "subject"), counted(study.features.shape[1], "region")]
    sizes += [counted(len(study.snp_names), "SNP")] if len(study.snp_names) else []
    pieces: list[tuple[str, ...]] = [(opened.name, "strong"), (" · " + " · ".join(sizes),)]
    return pieces + [("Simulated data", "badge")] * study.simulated


class _Template(pn.Template):
    def server_doc(self, doc: Any = None, *arguments: Any, **options: Any) -> Any:
        # Bokeh would otherwise walk every model again for each of some forty roots.
        with doc.models.freeze():
            return super().server_doc(doc, *arguments, **options)


class Shell:
    """Each slot is a Bokeh root of its own, so a change in one never lays out the others."""

    def __init__(self, opened: Opened) -> None:
        self.document = pn.state.curdoc
        self.workspace, self.link = Workspace(opened), Link(name="link")
        html = "".join(asset_text(f"pages/{page}.html") for page in PAGES)
        html = asset_text("pages/shell.html").replace("<!-- pages -->", html)
        self.slots = {
            name: pn.Column(margin=0, sizing_mode="stretch_width", styles={"min-height": "0"})
            for name in re.findall(r"roots\.(\w+)", html)
        }
        self.template = _Template(html, items=self.slots)
        self.navigation, self.about = Navigation(pages=PAGES, value="model"), Text()
        self._fill({"navigation": self.navigation, "about": self.about})
        self.model: ModelPage | None = None
        self._show_study()
        pn.state.on_session_destroyed(lambda _: self.workspace.close())

    def _fill(self, parts: dict[str, Any]) -> None:
        with self.document.models.freeze():
            for name, part in parts.items():
                # A slot is as tall as its part, unless the part fills its card.
                self.slots[name].param.update(objects=[part], sizing_mode=part.sizing_mode)

    def _show_study(self) -> None:
        if self.model:
            self.model.close()
        self.about.say(_about(self.workspace.opened))
        self.model = ModelPage(self.workspace, self.link, self.document)
        self._fill(self.model.parts)
