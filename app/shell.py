"""One tab's document: the masthead, and a slot for each part of each page."""

import re
from concurrent.futures import Executor
from importlib import import_module
from typing import Any

import panel as pn
from bokeh.models import Spacer

from neurolocus.app.components import Navigation, Text
from neurolocus.app.model_index import ModelIndex
from neurolocus.app.pages.frame import Frame
from neurolocus.app.state import METHOD_OF_PAGE, Workspace
from neurolocus.app.tabs import Tabs
from neurolocus.assets import asset_text
from neurolocus.inference.errors import counted
from neurolocus.viewers.link import Link

PAGES = {
    "study": "Study",
    "model": "Model",
    "validate": "Validate",
    "voxels": "Voxel maps",
    "activation": "Activation",
    "present": "Present",
}


def _about(workspace: Workspace) -> list[tuple[str, ...]]:
    method = METHOD_OF_PAGE.get(workspace.page)
    if method == "joint":
        study = workspace.data.study
        name, simulated = workspace.opened.name, study.simulated
        sizes = (*study.features.shape, len(study.snp_names))
    elif shown := workspace.others.get(method):
        name, about = shown.name, shown.fitted.about
        simulated, sizes = (
            about["simulated"],
            (about["join"]["subjects"], about["join"]["regions"], 0),
        )
    else:
        return []  # The Present page may show any of the analyses, and describes its own.
    nouns = ("subject", "region", "SNP")
    text = "".join(f" · {counted(n, noun)}" for n, noun in zip(sizes, nouns, strict=True) if n)
    pieces: list[tuple[str, ...]] = [(name, "strong"), (text,)]
    return pieces + [("Simulated data", "badge")] * simulated


def _slot_names(html: str) -> list[str]:
    return re.findall(r"roots\.(\w+)", html)


class _Template(pn.Template):
    def __repr__(self) -> str:
        # Panel describes every slot again as it adds each one.
        return "NeuroLocus"

    def server_doc(self, doc: Any = None, *arguments: Any, **options: Any) -> Any:
        # Bokeh would otherwise walk every model again for each of some forty roots.
        with doc.models.freeze():
            return super().server_doc(doc, *arguments, **options)


class Shell:
    """Each slot is a Bokeh root of its own, so a change in one never lays out the others."""

    def __init__(self, tabs: Tabs, executor: Executor) -> None:
        self.document, self.link = pn.state.curdoc, Link(name="link")
        ModelIndex(self.document)
        earlier = pn.state.session_args.get("tab", [b""])[0].decode(errors="replace")
        self.tabs, (self.name, self.workspace) = tabs, tabs.begin(earlier)
        self.workspace.on_screen = False
        html = "".join(asset_text(f"pages/{page}.html") for page in PAGES)
        html = asset_text("pages/shell.html").replace("<!-- pages -->", html)
        self.slots = {
            name: pn.Column(margin=0, sizing_mode="stretch_width", styles={"min-height": "0"})
            for name in _slot_names(html)
        }
        self.template = _Template(html, items=self.slots)
        self.frame = Frame(self.workspace, self.link, self.document, executor, self._fill)
        self.navigation = Navigation(pages=PAGES, value=self.workspace.page, tab=self.name)
        self.about, self._closed = Text(), False
        # The link stays in the document while the views that use it come and go.
        holder = pn.pane.Bokeh(Spacer(tags=[self.link]))
        self._fill({"navigation": self.navigation, "about": self.about, "link_holder": holder})
        self.pages: dict[str, Any] = {}
        self.navigation.link(self.workspace, value="page", bidirectional=True)
        self.workspace.param.watch(self._follow, ["opened", "page", "on_screen"])
        self.workspace.param.watch(lambda _: self.about.say(_about(self.workspace)), "others")
        self.document.on_event(
            "document_ready", lambda _: self.workspace.param.update(on_screen=True)
        )
        # The session outlives its tab by some seconds, in case the connection comes back.
        self.navigation.param.watch(lambda _: self._close(), "left")
        pn.state.on_session_destroyed(lambda _: self._close())
        self._follow()

    def _fill(self, parts: dict[str, Any]) -> None:
        with self.frame.building():
            for name, part in parts.items():
                # A slot is as tall as its part, unless the part fills its card.
                self.slots[name].param.update(objects=[part], sizing_mode=part.sizing_mode)

    def _follow(self, *events: Any) -> None:
        # Panel does not keep a loading page in step with new parts, so an early click waits.
        if [event.name for event in events] == ["page"] and not self.workspace.on_screen:
            return
        with self.frame.building():
            if any(event.name == "opened" for event in events):
                self._forget_study()
            self._show_page()

    def _show_page(self) -> None:
        """A page's code and views wait until it is first shown."""
        name = self.workspace.page
        self.about.say(_about(self.workspace))
        if name not in self.pages:
            module = import_module(f"neurolocus.app.pages.{name}")
            self.pages[name] = getattr(module, f"{name.title()}Page")(self.frame)
        self.pages[name].show()

    def _forget_study(self) -> None:
        """The Study page stays, as it is where the next study comes from."""
        for name in self.pages.keys() - {"study"}:
            self.pages.pop(name).close()
            for slot in _slot_names(asset_text(f"pages/{name}.html")):
                self.slots[slot].clear()
        self.link.js_property_callbacks = {}
        self.link.update(region=-1, snp=-1, run=-1, cell=-1, least_effect=0.0, radiological=False)

    def _close(self) -> None:
        if self._closed:
            return
        self._closed = True
        self.tabs.end(self.name)
        self.workspace.close()
        for page in self.pages.values():
            page.close()
