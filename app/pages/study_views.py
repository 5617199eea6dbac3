"""The Study page's views of the study that is open."""

from functools import partial
from typing import Any

from neurolocus.app.components import Table, Text, figure_pane, placeholder
from neurolocus.app.paged_table import PagedTable
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.images import load_image
from neurolocus.inference.join_report import join_lines
from neurolocus.inference.joint.model import JointData
from neurolocus.viewers import study_tables
from neurolocus.viewers.link import Link
from neurolocus.viewers.overview import Heatmap, Linkage
from neurolocus.viewers.slices import Slices
from neurolocus.viewers.theme import shortened
from neurolocus.viewers.values import MeasuredValues


def _atlas_parts(link: Link, data: JointData) -> dict[str, Any]:
    study, background, caption = data.study, None, "Over the MNI template. Click or drag."
    if study.atlas is None:
        return {
            "atlas": placeholder("Choose an atlas above to see the regions."),
            "atlas_caption": Text(),
        }
    if study.example_image:
        try:
            background = load_image(study.example_image)[0]
            caption = f"Over {study.example_image.name}: check that the two line up."
        except InputError as error:
            caption = str(error)
    slices = Slices(link, study.atlas, "atlas", background, outlines=True)
    slices.show_regions(study.features.columns, study.features.notna().mean().to_numpy())
    return {"atlas": figure_pane(slices), "atlas_caption": Text(lines=[caption])}


class StudyViews:
    def __init__(self, link: Link, data: JointData) -> None:
        self.link, self.data, study = link, data, data.study
        lines = join_lines(study)
        if data.adjustment:
            lines.insert(
                2 + (study.case is not None),
                f"The confounds explain {data.adjustment.r2:.0%} of the diagnosis (R²).",
            )
        self.by_group, self.captions = MeasuredValues("region_values"), (Text(), Text())
        self.parts: dict[str, Any] = {
            "join_report": Text(lines=lines, css_classes=["notes"]),
            "cohort": Table(
                content=study_tables.cohort_rows(study), css_classes=["counts", "cohort"]
            ),
            "left_out": PagedTable(css_classes=["left-out"]).show(
                partial(study_tables.left_out_rows, study)
            ),
            "heatmap": figure_pane(Heatmap(link, data)),
            "region_values": figure_pane(self.by_group),
            "region_caption": self.captions[0],
            "snp_caption": self.captions[1],
            **_atlas_parts(link, data),
        }
        if len(data.snp_names):
            self.linkage, self.by_genotype = Linkage(link, data), MeasuredValues("snp_values")
            self.parts |= {
                "linkage": figure_pane(self.linkage),
                "snp_values": figure_pane(self.by_genotype),
                "snp_quality": PagedTable(picks="snp").show(
                    partial(study_tables.snp_quality_rows, data)
                ),
            }
        else:
            for name in ("linkage", "snp_values", "snp_quality"):
                self.parts[name] = placeholder("This needs genotypes. Choose a file above.")
        self.show()

    def show(self) -> None:
        region, snp, data = max(self.link.region, 0), max(self.link.snp, 0), self.data
        name = (shortened(data.short_names[region], 26), "strong")
        self.by_group.show(data, region)
        self.captions[0].say([name])
        if len(data.snp_names):
            self.linkage.show(snp)
            self.by_genotype.show(data, region, snp)
            self.captions[1].say([name, (f" at {data.snp_names[snp]}",)])
