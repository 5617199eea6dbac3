"""The Voxel maps page's views of one result."""

from typing import Any

from neurolocus.app.components import Table, Text, figure_pane, placeholder, select
from neurolocus.app.pages.drawn import Drawn
from neurolocus.inference.errors import counted
from neurolocus.inference.voxelwise.result import VoxelwiseResult
from neurolocus.viewers.link import Link
from neurolocus.viewers.slices import Slices
from neurolocus.viewers.voxels import CellMap, CellValues, RegionScatter, cell_rows

COLOURS = {"Colour: −log₁₀ p of the region": False, "Colour: largest probability": True}


class VoxelViews:
    def __init__(self, link: Link, result: VoxelwiseResult) -> None:
        self.link = link
        self.cells, self.values, self.table = (
            CellMap(link),
            CellValues(),
            Table(picks="cell", css_classes=["cells"]),
        )
        self.slices = Slices(link, result.atlas, "effect") if result.has_maps else None
        self.kept = RegionScatter("kept", "Components", "Share of variance")
        self.criteria = RegionScatter("criteria", "Components", "BIC, full minus averaged")
        self.colour = select(
            "Colour of cells", COLOURS, value=result.about["residual_df"] < 1, css_classes=["small"]
        )
        self.texts = {name: Text() for name in ("cells_caption", "map_caption", "cell_caption")}
        self.texts["voxel_notes"] = Text(css_classes=["notes"])
        no_maps = placeholder("Maps need images. This analysis is of a table of regions.")
        self.parts: dict[str, Any] = {
            "cells": figure_pane(self.cells),
            "cell_colour": self.colour,
            "effect_map": figure_pane(self.slices) if self.slices else no_maps,
            "cell_values": figure_pane(self.values),
            "cell_table": self.table,
            "variance_kept": figure_pane(self.kept),
            "criteria": figure_pane(self.criteria),
            **self.texts,
        }
        self._changed = Drawn().changed

    def show(self, result: VoxelwiseResult, running: bool) -> None:
        region, j = divmod(max(self.link.cell, 0), result.covariates.shape[1])
        done = int(result.finished.sum())
        if self._changed("cells", done, self.colour.value):
            self.cells.show(result, self.colour.value)
            hidden = zip(self.cells.hidden, ("region", "covariate"), strict=True)
            left = " and ".join(counted(count, f"weaker {noun}") for count, noun in hidden if count)
            self.texts["cells_caption"].say(
                "● region called; × only some voxels." + f" Not shown: {left}." * bool(left)
            )
        self.table.content = cell_rows(result, self.link.fdr)
        if self.slices and self._changed("map", j, bool(result.finished[region]), running):
            self._show_map(self.slices, result, j)
        if self.slices and self._changed("cursor", region, j):
            self.slices.look_at(region, result.peak_point(region, j), result.covariates.shape[1])
        self._show_values(result, region, j)
        parts, names = result.components, result.layout.regions
        count = parts["components"].to_numpy()
        self.kept.show(names, count, parts["variance_kept"].to_numpy(), region)
        self.criteria.show(names, count, (parts["bic_full"] - parts["bic"]).to_numpy(), region)
        notes = [] if running else result.notes
        self.texts["voxel_notes"].say(
            *notes, " ".join(result.about["join_lines"]), "For research use only."
        )

    def _show_map(self, slices: Slices, result: VoxelwiseResult, j: int) -> None:
        name = result.covariates.columns[j]
        regions = (result.layout.regions, result.arrays["q"][:, j])
        slices.show_map(result.map(name), result.map(name, "q"), regions)
        allele = result.about["alleles"].get(name)
        per = f"per {allele} allele of" if allele else "per unit of"
        self.texts["map_caption"].say(
            f"{per} {name}. Solid: called voxels. Pale: called regions, and the one chosen."
        )

    def _show_values(self, result: VoxelwiseResult, region: int, j: int) -> None:
        name, arrays = result.covariates.columns[j], result.arrays
        # A focus is lost in its region's mean, and a uniform shift in any one voxel's noise.
        voxels = result.voxels_called(self.link.fdr)[region, j]
        size = result.layout.bounds[region + 1] - result.layout.bounds[region]
        effect = arrays["effect"][j, result.layout.part(region)]
        focal = bool(voxels) and size > 1 and abs(effect.mean()) < effect.std()
        values = arrays["peak_values"][region, j] if focal else arrays["mean_values"][region]
        self.values.show(
            result.covariates[name].to_numpy(), values, name in result.about["alleles"]
        )
        what = " Its strongest voxel, which overstates the effect." if focal else " Its mean."
        self.texts["cell_caption"].say(
            [(result.layout.regions[region], "strong"), (f" by {name}.{what * result.has_maps}",)]
        )
