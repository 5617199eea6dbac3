"""The Activation page's views. They are made once, and show one result after another."""

from typing import Any

import numpy as np

from neurolocus.app.components import Table, Text, figure_pane, select
from neurolocus.app.pages.drawn import Drawn
from neurolocus.inference.multilevel.exploring import Look, tightening, voxel_at
from neurolocus.inference.multilevel.result import MultilevelResult
from neurolocus.viewers.activation import PER_PAGE, GlassBrain, SideBySide, group_colours
from neurolocus.viewers.activation_tables import coordinates, number, peak_rows, region_rows
from neurolocus.viewers.activation_voxel import Density, Responses, SubjectEstimates, Tightening
from neurolocus.viewers.link import Link
from neurolocus.viewers.slices import Slices

COLOURS = ("Effect where called", "Probability where called", "Effect everywhere")
OWN_MAPS = {"t maps": "t", "Effects": "effect", "Variances": "variance"}
_CAPTIONS = ("activation_caption", "voxel_caption", "density_caption", "response_caption")


class ActivationViews:
    def __init__(self, link: Link, result: MultilevelResult) -> None:
        self.link, self.slices = link, Slices(link, result.atlas, "activation", points=True)
        self.glass, self.subjects, self.responses = GlassBrain(link), SideBySide(), Responses()
        self.estimates, self.density, self.tightening = SubjectEstimates(), Density(), Tightening()
        self.peaks, self.regions = (Table(picks="voxel", css_classes=["cells"]) for _ in range(2))
        self.colour = select("Colour of voxels", list(COLOURS), css_classes=["small", "night"])
        kinds = OWN_MAPS if "variances" in result.arrays else {"Effects": "effect"}
        total = len(result.subjects)
        pages = {
            f"{at + 1} to {min(at + PER_PAGE, total)}": at // PER_PAGE
            for at in range(0, total, PER_PAGE)
        }
        self.kind = select("Maps drawn", kinds, css_classes=["small"])
        self.page = select("Subjects drawn", pages, css_classes=["small"])
        self.page.visible = len(pages) > 1
        self.texts = {name: Text() for name in _CAPTIONS}
        self.texts["activation_notes"] = Text(css_classes=["notes"])
        figures = {
            "activation_map": self.slices, "glass": self.glass, "side_by_side": self.subjects,
            "estimates": self.estimates, "density": self.density, "tightening": self.tightening,
            "responses": self.responses,
        }  # fmt: skip
        self.parts: dict[str, Any] = {name: figure_pane(view) for name, view in figures.items()}
        self.parts |= self.texts | {"peaks": self.peaks, "activation_regions": self.regions}
        self.parts |= {
            "activation_colour": self.colour,
            "own_kind": self.kind,
            "own_page": self.page,
        }
        self._changed = Drawn().changed

    def show(self, whole: MultilevelResult, look: Look) -> None:
        """`look` may be of only the first of `whole`'s subjects."""
        if self._changed("maps", look.result, look.settings, self.colour.value):
            self._show_maps(whole, look)
        if self._changed("notes", whole, look.settings.fdr):
            self._show_notes(whole.select(fdr=look.settings.fdr))
        voxel = voxel_at(whole, self.link.point)
        # One voxel takes no time, so it follows the slider while the maps are refitted.
        count = int(self.link.subjects) or len(whole.subjects)
        if self._changed("voxel", whole, count, look.settings, voxel):
            self._show_voxel(whole, look, voxel, count)
        if self._changed("responses", look.result, region := self._region(whole, voxel)):
            self._show_responses(look.result, region)
        z = self.link.point[2]
        if self._changed(
            "subjects", whole.arrays["voxels"].size, z, self.kind.value, self.page.value
        ):
            self.subjects.show(whole, z, self.kind.value, self.page.value)

    def _show_maps(self, whole: MultilevelResult, look: Look) -> None:
        result, called = look.result, look.called != 0
        sizes = np.abs(whole.arrays["mean"])
        limit = float(f"{np.quantile(sizes, 0.999):.2g}") or 1.0
        effect = result.volume(result.arrays["mean"] * called)
        if self.colour.value == COLOURS[1]:
            self.slices.show_range(
                result.volume((1 - look.doubt) * called), look.settings.probability, 1
            )
        else:
            shown = effect if self.colour.value == COLOURS[0] else result.map("mean")
            self.slices.show_range(shown, -limit, limit)
        self.glass.show(effect, look.settings.signs(result.design.columns[-1]), limit)
        self.peaks.content, self.regions.content = peak_rows(look), region_rows(look)
        unit = ", in % signal change" * bool(result.unit)
        self.texts["activation_caption"].say(f"{result.design.effect}{unit}")

    def _show_notes(self, result: MultilevelResult) -> None:
        unplaced = "No atlas was given. The anatomy is right only for maps in MNI space."
        self.texts["activation_notes"].say(
            " ".join(result.notes),
            " ".join(result.about["join_lines"]),
            unplaced * (not result.atlas),
            "For research use only.",
        )

    @staticmethod
    def _region(result: MultilevelResult, voxel: int) -> str:
        names = [*result.about["regions"], ""]
        return "" if voxel < 0 else names[result.arrays["region_of"][voxel]]

    def _show_voxel(self, whole: MultilevelResult, look: Look, voxel: int, count: int) -> None:
        for view in (self.estimates, self.density, self.tightening):
            for renderer in view.figure.renderers:
                renderer.visible = voxel >= 0
        if voxel < 0:
            self.texts["voxel_caption"].say("This voxel was not analysed.")
            self.texts["density_caption"].say()
            return
        gamma = look.settings.gamma
        groups = list(zip(whole.about["groups"], group_colours(whole), strict=True))
        key = [(f" ● {name}", "", colour) for name, colour in groups if len(groups) > 1]
        self.texts["voxel_caption"].say(
            [(coordinates(whole.positions(np.array([voxel]))[0]) + "\u2002",), *key]
        )
        if self._changed("steps", whole, voxel):
            self._steps = tightening(whole, voxel)
        if self._changed("estimates", whole, voxel, count):
            self.estimates.show(whole, voxel, count)
            self.tightening.show(self._steps, count)
        signs = look.settings.signs(whole.design.columns[-1])
        sign = (
            -1
            if signs == "negative" or (signs == "both" and whole.arrays["mean"][voxel] < 0)
            else 1
        )
        beyond = self.density.show(whole, voxel, count, self._steps, sign * gamma + 0.0, sign)
        if beyond is None:
            self.texts["density_caption"].say("Too few of these subjects have this voxel.")
            return
        chance = (
            "over 0.999" if beyond > 0.999 else "under 0.001" if beyond < 0.001 else f"{beyond:.3f}"
        )
        side = f"{'above' if sign > 0 else 'below'} {number(sign * gamma + 0.0)}"
        self.texts["density_caption"].say(
            [("Group effect", "strong"), (f" is {side} with probability {chance}",)]
        )

    def _show_responses(self, result: MultilevelResult, region: str) -> None:
        caption = self.texts["response_caption"]
        self.responses.figure.visible = "responses" in result.arrays
        if "responses" not in result.arrays:
            caption.say("Responses need the runs. This analysis is of ready effect maps.")
            return
        key = self.responses.show(result, region)
        text = [(region, "strong"), (f". Lines are fitted ({key}), and dots measured.",)]
        caption.say(text if region else "Responses are by region. Choose a voxel that is in one.")
