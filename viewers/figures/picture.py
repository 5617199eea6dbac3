"""A figure with its caption, which writes itself as SVG, PDF or PNG and shows in Jupyter."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from matplotlib import font_manager, rc_context, rcParamsDefault
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurolocus.assets import ASSETS
from neurolocus.inference.errors import InputError
from neurolocus.inference.io.writing import check_new_file, write_bytes
from neurolocus.viewers import theme

FORMATS = ("svg", "pdf", "png")
WIDTH = 7.2  # inches: two columns of a journal, and the report's page
DPI, SCREEN_DPI = 300, 150
_STYLE = {
    "font.family": ["Inter", "DejaVu Sans", "sans-serif"],
    "font.size": 8,
    "text.color": theme.INK,
    "text.parse_math": False,  # a name with dollar signs is not a formula
    "axes.edgecolor": theme.FAINT,
    "axes.labelcolor": theme.MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": theme.FAINT,
    "ytick.color": theme.FAINT,
    "xtick.labelcolor": theme.MUTED,
    "ytick.labelcolor": theme.MUTED,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "neurolocus",
    "pdf.fonttype": 42,
}
_UNDATED = {
    "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    "pdf": {"CreationDate": None},
    "png": {},
}
_drawing = threading.RLock()  # Matplotlib's settings are global


@cache
def _add_fonts() -> None:
    for path in (ASSETS / "report").glob("*.ttf"):
        font_manager.fontManager.addfont(path)


@contextmanager
def _styled() -> Iterator[None]:
    """Our style alone, whatever a notebook has set."""
    with _drawing, rc_context({**rcParamsDefault, **_STYLE}), warnings.catch_warnings():
        _add_fonts()
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def label(text: object, most: int = 50) -> str:
    """Users' text on one short line, without the control characters that SVG forbids."""
    return theme.shortened(re.sub(r"[\x00-\x1f\x7f]", " ", str(text)), most)


def axes_at(figure: Figure, left: float, bottom: float, width: float, height: float) -> Axes:
    """Placed in inches, which is far quicker than a layout engine."""
    across, up = figure.get_size_inches()
    return figure.add_axes((left / across, bottom / up, width / across, height / up))


@dataclass(frozen=True, repr=False)
class Picture:
    name: str
    caption: str
    draw: Callable[[], Figure]
    simulated: bool = False

    def __repr__(self) -> str:
        return f"<Picture {self.name}: {self.caption}>"

    @cached_property
    def figure(self) -> Figure:
        """The Matplotlib figure, to adjust before saving."""
        with _styled():
            made = self.draw()
            if self.simulated:
                corner = (1 - 0.05 / WIDTH, 0.04 / made.get_figheight())
                made.text(*corner, "Simulated data", ha="right", size=6, color="#c27c1b")
        return made

    def render(self, kind: str, dpi: int = DPI) -> bytes:
        file = io.BytesIO()
        with _styled():
            self.figure.savefig(file, format=kind, dpi=dpi, metadata=_UNDATED[kind])
        return file.getvalue()

    def save(self, path: str | Path, overwrite: bool = False) -> None:
        """As the path's ending says: .svg, .pdf, or .png at 300 dpi."""
        path = Path(path)
        if (kind := path.suffix[1:].lower()) not in FORMATS:
            raise InputError(f"{path}: a figure's name must end in .svg, .pdf or .png.")
        check_new_file(path, overwrite)
        write_bytes(path, self.render(kind))

    @cached_property
    def inline_svg(self) -> str:
        """For a page that holds several, so without their clashing ids."""
        text = self.render("svg", SCREEN_DPI).decode()
        return re.sub(r'<g id="[\w.]+"', "<g", text[text.index("<svg") :])

    def _repr_png_(self) -> bytes:
        return self.render("png", SCREEN_DPI)
