"""The Study page's form: a widget per setting of a study's files."""

from pathlib import Path
from typing import Any

import panel as pn

from neurolocus.app.components import PLAIN, Picker, select, typed_number
from neurolocus.inference.errors import InputError
from neurolocus.inference.groups import MOST_GROUPS, label_key
from neurolocus.inference.io.recognise import GENOTYPES, IMAGES, TABLES, Folder, group_counts
from neurolocus.inference.io.tables import Table
from neurolocus.inference.settings import QualitySettings, StudyFiles, split_names

ATLASES = {"aal": "AAL-116", "desikan": "Desikan-Killiany", "jhu": "JHU, from $FSLDIR"}
# Settings by row, with the columns that each takes of six.
LAYOUT = {
    "features": 3, "subjects": 2, "id": 1,
    "adjust": 3, "group": 1, "case": 1, "family": 1,
    "genotypes": 1, "snps": 1, "genes": 1, "atlas": 1, "labels": 1, "images": 1,
}  # fmt: skip


def _grid(*children: Any, columns: int) -> pn.Column:
    styles = {
        "display": "grid",
        "grid-template-columns": f"repeat({columns}, minmax(0, 1fr))",
        "gap": "8px 12px",
    }
    return pn.Column(*children, styles=styles, **PLAIN)


class StudyForm:
    def __init__(self) -> None:
        self.folder: Folder | None = None
        self._files, self._filling = StudyFiles(), False
        self.widgets: dict[str, Any] = {}
        for name, span in LAYOUT.items():
            label, place = StudyFiles.param[name].label, {"styles": {"grid-column": f"span {span}"}}
            if name in ("features", "adjust"):
                self.widgets[name] = Picker(title=label, **place)
            elif name == "snps":
                self.widgets[name] = pn.widgets.TextInput(
                    label=label, placeholder="All", **PLAIN | place
                )
            else:
                self.widgets[name] = select(label, {"None": ""}, **place)
        self.limits = {
            name: pn.widgets.TextInput(label=setting.label, **PLAIN)
            for name, setting in QualitySettings.declared().items()
        }
        self.setup, self.quality = (
            _grid(*self.widgets.values(), columns=6),
            _grid(*self.limits.values(), columns=1),
        )
        self.widgets["subjects"].param.watch(
            lambda _: self._refill(
                id=None, group=None, case=None, adjust=[], images=None, family=None, site=None
            ),
            "value",
        )
        self.widgets["group"].param.watch(lambda _: self._refill(case=None), "value")

    def files(self) -> StudyFiles:
        values = {name: widget.value for name, widget in self.widgets.items()}
        snps = split_names(values.pop("snps"))
        if self.folder:
            snps = [str(p) if (p := self.folder.path / item).is_file() else item for item in snps]
        return self._files.replace(
            snps=snps, **{n: None if v == "" else v for n, v in values.items()}
        )

    def quality_settings(self) -> QualitySettings:
        values = {name: typed_number(field) for name, field in self.limits.items()}
        return QualitySettings(**{name: v for name, v in values.items() if v is not None})

    def show_quality(self, quality: QualitySettings) -> None:
        for name, widget in self.limits.items():
            widget.value = f"{getattr(quality, name):g}"

    def show(self, files: StudyFiles, folder: Folder | None) -> None:
        self.folder, self._filling = folder, True
        try:
            table = self._subjects(files)
            if table:
                files = self._spelled_as_in(table, files)
            self._files, choices = files, self._choices(files, table)
            self.widgets["snps"].value = ", ".join(files.snps)
            for name, options in choices.items():
                value = getattr(files, name) or ([] if name in ("features", "adjust") else "")
                chosen = value if isinstance(value, list) else [value]
                options |= {item: Path(item).name for item in chosen if item not in options}
                if not isinstance(value, list):
                    options = {text: item for item, text in options.items()}
                self.widgets[name].param.update(options=options, value=value)
        finally:
            self._filling = False

    def _refill(self, **cleared: Any) -> None:
        if not self._filling:
            self.show(self.files().replace(**cleared), self.folder)

    def _subjects(self, files: StudyFiles) -> Table | None:
        try:
            return (
                self.folder.table(Path(files.subjects)) if self.folder and files.subjects else None
            )
        except InputError:
            return None  # Loading says what is wrong with it.

    @staticmethod
    def _spelled_as_in(table: Table, files: StudyFiles) -> StudyFiles:
        spelling = {name.casefold(): name for name in table.header}
        columns = {
            n: spelling.get(v.casefold(), v)
            for n in ("id", "group", "images", "family")
            if (v := getattr(files, n))
        }
        return files.replace(
            adjust=[spelling.get(n.casefold(), n) for n in files.adjust], **columns
        )

    def _named(self, *suffixes: str) -> dict[str, str]:
        folder = self.folder
        return (
            {str(p): str(p.relative_to(folder.path)) for p in folder.ending(suffixes)}
            if folder
            else {}
        )

    def _choices(self, files: StudyFiles, table: Table | None) -> dict[str, dict[str, str]]:
        """For each setting, its values and what to call them."""
        columns = {name: name for name in table.header if name} if table else {}
        cases = {}
        if table and table.header.count(files.group) == 1:
            counts = group_counts(table, files.group)
            for label, count in counts.items() if len(counts) <= MOST_GROUPS else ():
                same = files.case is not None and label_key(label) == label_key(files.case)
                cases[files.case if same else label] = f"{label} ({count:,} rows)"
        none, choose = {"": "None"}, {"": "Choose…"}
        return {
            "features": self._named(*TABLES),
            "subjects": choose | self._named(*TABLES),
            "id": {"": "Usual name, or first"} | columns,
            "adjust": columns,
            "group": choose | columns,
            "case": {"": "From the labels"} | cases,
            "genotypes": none | self._named(*GENOTYPES, *TABLES),
            "genes": none | self._named(*TABLES),
            "atlas": none | ATLASES | self._named(*IMAGES),
            "labels": none | self._named(".xml", *TABLES),
            "images": none | columns,
            "family": none | columns,
        }
