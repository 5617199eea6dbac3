"""Small page parts. They write users' text as text, and redraw without a new page layout."""

import base64
from collections.abc import Callable
from pathlib import Path, PureWindowsPath
from typing import Any

import panel as pn
import param
from panel.custom import JSComponent

from neurolocus.app.data_folders import permitted
from neurolocus.app.state import explained
from neurolocus.assets import asset_text
from neurolocus.inference.errors import InputError
from neurolocus.inference.running import Progress

MOST_UPLOAD_BYTES = 50_000_000
STYLES = asset_text("styles/components.css")
PLAIN: dict[str, Any] = {"margin": 0, "sizing_mode": "stretch_width", "stylesheets": [STYLES]}


class _Part(JSComponent):
    _debounce = 0  # Panel would hold each event for 50 ms

    def __init__(self, **params: Any) -> None:
        super().__init__(**PLAIN | params)


class Text(_Part):
    """A paragraph per line. A line is text, or a list of (text, style, colour) pieces."""

    lines = param.List()
    _esm = asset_text("scripts/text.js")

    def say(self, *lines: str | list[tuple[str, ...]]) -> None:
        self.lines = [line for line in lines if line]


class Slider(_Part):
    """`value` changes on release. While dragging, it sets the link's field named in `follows`."""

    title = param.String()
    symbol = param.String()
    help = param.String()
    hint = param.String()
    value = param.Number()
    start = param.Number()
    end = param.Number()
    step = param.Number(0.01)
    log = param.Boolean(False)
    mark = param.Number(None, doc="Shades the track from here to its end.")
    follows = param.String()
    disabled = param.Boolean(False)
    _esm = asset_text("scripts/slider.js")


class Table(_Part):
    """`content` comes from viewers.tables. Rows follow the link's fields `picks` and `cut`."""

    content = param.Dict({"columns": [], "rows": []})
    picks = param.String()
    cut = param.String()
    _esm = asset_text("scripts/table.js")

    def __init__(self, **params: Any) -> None:
        super().__init__(sizing_mode="stretch_both", **params)


class Status(_Part):
    """The verdict or the progress, with Stop. `flags` become data attributes of the page's body."""

    content = param.Dict({})
    flags = param.Dict({})
    stops = param.Integer(0)
    _esm = asset_text("scripts/status.js")

    def say(self, tone: str, title: str, text: str = "", **more: Any) -> None:
        self.content = {"tone": tone, "title": title, "text": text, **more}

    def refuse(self, problem: str) -> None:
        self.say("warn", "Nothing was changed.", problem)

    def attempt(self, action: Callable[[], object]) -> None:
        """Do it, or say here why it cannot be done."""
        try:
            action()
        except Exception as error:
            self.refuse(explained(error))

    def button(self, label: str, action: Callable[[], object], primary: bool = False) -> Any:
        return button(label, primary, on_click=lambda _: self.attempt(action))


class Navigation(_Part):
    pages = param.Dict({})
    value = param.String()
    tab = param.String(doc="The name that goes into the address.")
    left = param.Boolean(False, doc="Whether the tab was closed or reloaded.")
    _esm = asset_text("scripts/navigation.js")


class Checkbox(_Part):
    """Bokeh's own ignores a click on its words, and has no name for a screen reader."""

    title = param.String()
    value = param.Boolean(False)
    disabled = param.Boolean(False)
    _esm = asset_text("scripts/checkbox.js")


class Picker(_Part):
    """Several of `options`, which maps each value to its name."""

    title = param.String()
    options = param.Dict({})
    value = param.List()
    _esm = asset_text("scripts/picker.js")


class Upload(_Part):
    most_bytes = param.Integer(MOST_UPLOAD_BYTES)
    _esm = asset_text("scripts/upload.js")

    def __init__(
        self, on_files: Callable[[dict[str, bytes]], None], on_problem: Callable[[str], None]
    ) -> None:
        super().__init__()
        self._on_files, self._on_problem = on_files, on_problem

    def _handle_msg(self, data: Any) -> None:
        if "files" not in data:
            self._on_problem(
                f"Those files hold {data['size'] / 1e6:,.0f} MB, and an upload takes "
                f"{self.most_bytes / 1e6:.0f} MB. Open their folder instead."
            )
            return
        # Only the last part of a name counts, whichever slash it is written with.
        self._on_files(
            {PureWindowsPath(n).name: base64.b64decode(text) for n, text in data["files"]}
        )


def select(label: str, options: Any, **params: Any) -> pn.widgets.Select:
    return pn.widgets.Select(label=label, options=options, **PLAIN | params)


def button(label: str, primary: bool = False, **params: Any) -> pn.widgets.Button:
    return pn.widgets.Button(label=label, css_classes=["primary"] * primary, **PLAIN | params)


def row(*parts: Any) -> pn.Row:
    return pn.Row(*parts, styles={"gap": "8px"}, **PLAIN)


def column(*parts: Any) -> pn.Column:
    return pn.Column(*parts, styles={"gap": "8px"}, **PLAIN)


def typed_number(field: pn.widgets.TextInput, unit: str = "") -> float | None:
    """None if the field is empty."""
    text = field.value.strip().removesuffix(unit).replace(",", ".")
    try:
        return float(text) if text else None
    except ValueError:
        raise InputError(f"{field.label}: '{field.value}' is not a number.") from None


def prevalence_field(prevalence: float | None = None, **params: Any) -> pn.widgets.TextInput:
    value = f"{100 * prevalence:g}" if prevalence else ""
    return pn.widgets.TextInput(label="Patients per 100 tested", value=value, **PLAIN | params)


def typed_prevalence(field: pn.widgets.TextInput) -> float | None:
    per_100 = None if field.disabled else typed_number(field, "%")
    if per_100 is not None and not 0 < per_100 < 100:
        raise InputError(f"{field.label} must be above 0 and under 100.")
    return per_100 and per_100 / 100


def typed_path(field: pn.widgets.TextInput) -> Path:
    if not (typed := (field.value_input or field.value).strip().strip("\"'")):
        raise InputError("Type the path of a folder first.")
    return permitted(typed)


def figure_pane(view: Any) -> pn.pane.Bokeh:
    return pn.pane.Bokeh(view.figure, margin=0, sizing_mode="stretch_both")


def placeholder(text: str) -> Text:
    """Stands in for a view, and says what it needs."""
    return Text(lines=[text], css_classes=["placeholder"], sizing_mode="stretch_both")


def time_left(progress: Progress) -> str:
    seconds = progress.seconds_left
    if not seconds > 0:
        return ""
    amount = f"{seconds / 60:.0f} min" if seconds > 90 else f"{max(seconds, 1):.0f} s"
    return f"About {amount} left. "
