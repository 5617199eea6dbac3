"""The Model page's views, in three groups that are redrawn at their own times."""

from functools import partial
from typing import Any

import panel as pn
from bokeh.models import CheckboxGroup, CustomJS

from neurolocus.app.components import (
    STYLES,
    Table,
    Text,
    figure_pane,
    placeholder,
    row,
    select,
)
from neurolocus.app.paged_table import PagedTable
from neurolocus.inference.join_report import join_lines
from neurolocus.inference.joint.model import JointData
from neurolocus.inference.joint.result import JointResult
from neurolocus.inference.performance import Classification
from neurolocus.viewers import tables, theme
from neurolocus.viewers.classification import Roc, SubjectProbabilities
from neurolocus.viewers.effects import GroupMeans, SnpEffects
from neurolocus.viewers.inclusion import SnpProbabilities
from neurolocus.viewers.link import Link
from neurolocus.viewers.network import Network
from neurolocus.viewers.slices import Slices
from neurolocus.viewers.traces import Agreement, Traces
from neurolocus.viewers.values import MeasuredValues

COMPARISONS = {"This run": "this", "Pinned run": "pinned", "This minus pinned": "change"}
NEEDS_ATLAS = "Slices need an atlas. Choose one on the Study page, or give --atlas."
NEEDS_GENOTYPES = "This needs genotypes. Add them on the Study page, or give --genotypes."


class LiveViews:
    """Slices, regions, network and traces: these follow the fit as it converges."""

    def __init__(self, link: Link, data: JointData) -> None:
        self.link, study = link, data.study
        self.slices = Slices(link, study.atlas) if study.atlas else None
        self.network, self.traces, self.agreement = Network(link, data), Traces(), Agreement()
        self.regions = PagedTable(picks="region", cut="threshold", css_classes=["regions"])
        self.caption = Text()
        groups = {f"Only {level}": k for k, level in enumerate(study.group_names)}
        self.group = select("Groups drawn", {"All groups": -1} | groups, css_classes=["small"])
        self.extent = select(
            "Regions drawn", {"Selected": False, "Whole brain": True}, css_classes=["small"]
        )
        self.compare = select(
            "Run drawn", COMPARISONS, css_classes=["small", "night"], visible=False
        )
        self._drawn: tuple[object, ...] = (None, None, None)
        radiological = CheckboxGroup(
            labels=["Radiological"], disabled=not study.atlas, margin=0, stylesheets=[STYLES]
        )
        flip = CustomJS(args={"link": link}, code="link.radiological = cb_obj.active.length > 0")
        radiological.js_on_change("active", flip)
        self.parts: dict[str, Any] = {
            "slices": figure_pane(self.slices) if self.slices else placeholder(NEEDS_ATLAS),
            "radiological": pn.pane.Bokeh(radiological, margin=0),
            "compare": self.compare,
            "regions": self.regions,
            "regions_caption": self.caption,
            "network": figure_pane(self.network),
            "network_choices": row(self.group, self.extent),
            "traces": figure_pane(self.traces),
            "agreement": figure_pane(self.agreement),
        }

    def show(self, result: JointResult, pinned: JointResult | None) -> None:
        self.compare.visible = pinned is not None
        mode = self.compare.value if pinned else "this"
        shown = pinned if pinned and mode == "pinned" else result
        key = (mode, result.posterior, pinned and pinned.posterior)
        if any(new is not old for new, old in zip(key, self._drawn, strict=True)):
            self._drawn = key
            self._show_draws(shown, pinned if mode == "change" else None)
        self.regions.show(partial(tables.region_rows, result, self.link.region, pinned))
        group = None if self.group.value < 0 else self.group.value
        self.network.show(shown, group, self.extent.value)
        first, *_, last = result.study.group_names
        pair = (
            f"{last} minus {first}"
            if len(result.study.levels) == 2
            else "the widest between groups"
        )
        self.caption.say(f"Differences: {pair}." + " Ticks: pinned." * bool(pinned))

    def _show_draws(self, result: JointResult, minus: JointResult | None) -> None:
        if self.slices:
            pip = result.posterior.regions.pip - (minus.posterior.regions.pip if minus else 0)
            self.slices.show_regions(result.study.features.columns, pip, signed=bool(minus))
        self.traces.show(result)
        self.agreement.show(result)


class HeldOutViews:
    def __init__(self, data: JointData) -> None:
        self.levels = data.study.group_names
        self.subjects = SubjectProbabilities(self.levels, data.study.case is not None)
        self.roc, self.accuracy = Roc(), Text()
        self.confusion = Table(css_classes=["counts", *["many"] * (len(self.levels) > 2)])
        self.parts: dict[str, Any] = {
            "subjects": figure_pane(self.subjects),
            "roc": figure_pane(self.roc),
            "confusion": self.confusion,
            "accuracy": self.accuracy,
        }

    def show(self, held_out: Classification | str, pinned: Classification | None) -> None:
        if isinstance(held_out, str):
            for drawn in (self.subjects.points, self.roc.curves, self.roc.pinned, self.roc.area):
                theme.fill(drawn, [])
            self.confusion.content = {"columns": [], "rows": []}
            self.accuracy.say(held_out)
            return
        self.subjects.show(held_out)
        self.roc.show(held_out, pinned)
        self.confusion.content = tables.confusion_rows(held_out, self.levels)
        count, largest = len(held_out.codes), theme.shortened(self.levels[held_out.majority], 16)
        self.accuracy.say([
            (f"{held_out.right} of {count} right ({held_out.right / count:.0%}). ", "strong"),
            (f"Always answering “{largest}” gets {held_out.majority_right / count:.0%}.",),
            (f" Pinned (grey): AUC {pinned.mean_auc:.2f}." if pinned else "",),
        ])  # fmt: skip


class DetailViews:
    """SNPs, and the chosen region and SNP in detail."""

    def __init__(self, link: Link, data: JointData) -> None:
        self.link, self.has_snps = link, bool(len(data.snp_names))
        self.values, self.means = MeasuredValues("measured"), GroupMeans()
        self.captions = {
            name: Text() for name in ("effects_caption", "values_caption", "means_caption")
        }
        self._plotted: JointResult | None = None
        self.notes = Text(css_classes=["notes"])
        self.parts: dict[str, Any] = {
            "measured": figure_pane(self.values),
            "means": figure_pane(self.means),
            "notes": self.notes,
            **self.captions,
        }
        if self.has_snps:
            self.probabilities, self.effects = SnpProbabilities(link, data), SnpEffects(link)
            self.snps = PagedTable(picks="snp", cut="snp_threshold")
            self.parts |= {
                "snp_probabilities": figure_pane(self.probabilities),
                "snp_key": Text(lines=[self.probabilities.key]),
                "snps": self.snps,
                "effects": figure_pane(self.effects),
            }
        else:
            self.parts |= {
                n: placeholder(NEEDS_GENOTYPES) for n in ("snp_probabilities", "snps", "effects")
            } | {"snp_key": Text()}

    def show(self, result: JointResult, pinned: JointResult | None) -> None:
        region, snp = self.link.region, self.link.snp
        name = theme.shortened(result.data.short_names[region], 26)
        line = result.regions.iloc[region]
        self.means.show(result, region)
        self.captions["means_caption"].say([(f"{name}: ", "strong"), (_difference(line),)])
        self.values.show(result.data, region, snp if self.has_snps else None)
        by = f"genotype at {result.data.snp_names[snp]} and by group" if self.has_snps else "group"
        self.captions["values_caption"].say([(name, "strong"), (f", by {by}.",)])
        self.notes.say(*result.notes, " ".join(join_lines(result.study)), "For research use only.")
        if self.has_snps:
            # A click on a region or a SNP changes nothing in the thousands of marks.
            if result is not self._plotted:
                self._plotted = result
                self.probabilities.show(result)
            self.snps.show(partial(tables.snp_rows, result, pinned))
            self.effects.show(result, snp)
            self.captions["effects_caption"].say(_effects_caption(result, snp))


def _difference(line: Any) -> str:
    size, lower, upper = (tables.signed(line[name]) for name in ("difference", "lower", "upper"))
    reason = f"selected for its {line['differs_in']}" if line["selected"] else "not selected"
    ratio = f"; SD ratio {line['sd_ratio']:.2f}" if "spread" in line["differs_in"] else ""
    return f"{reason}. Means differ by {size} SD ({lower} to {upper}){ratio}."


def _effects_caption(result: JointResult, snp: int) -> list[tuple[str, ...]]:
    allele, colours = (
        result.data.alleles(snp)[0],
        theme.group_colours(len(result.study.group_names)),
    )
    pieces: list[tuple[str, ...]] = [(result.data.snp_names[snp], "strong")]
    if not len(result.selected_regions) and not result.assessed.any():
        return [*pieces, (": SNPs are not assessed while no region is selected.",)]
    pieces.append(
        (f"{f', allele {allele}' if allele else ''}, if it acts. Probability that it does: ",)
    )
    for k, level in enumerate(result.study.group_names):
        chance = f"{result.snp_pip[k, snp]:.2f}" if result.assessed[k, snp] else "too few carriers"
        pieces.append((f"{', ' * (k > 0)}{chance} in {level}", "", colours[k]))
    return pieces
