"""What each browser tab was working on, so that reloading or closing it loses nothing."""

import secrets
from collections.abc import Callable

from neurolocus.app.state import Kept, Workspace

CLOSED_TABS_KEPT = 4


class Tabs:
    """A tab's address holds its name. A tab that goes on from another works on a copy."""

    def __init__(self, launched: Callable[[], Workspace]) -> None:
        self._launched = launched
        self._open: dict[str, Workspace] = {}
        self._closed: dict[str, Kept] = {}
        self._continued: set[str] = set()

    def begin(self, earlier: str | None) -> tuple[str, Workspace]:
        """Go on from the `earlier` tab, or without a name from the last that was closed."""
        abandoned = [name for name in self._closed if name not in self._continued]
        earlier = earlier or (abandoned[-1] if abandoned else "")
        kept = self._open[earlier].kept() if earlier in self._open else self._closed.get(earlier)
        if kept:
            self._continued.add(earlier)
        name = secrets.token_hex(4)
        self._open[name] = Workspace(kept.opened, kept) if kept else self._launched()
        return name, self._open[name]

    def end(self, name: str) -> None:
        self._closed[name] = self._open.pop(name).kept()
        if len(self._closed) > CLOSED_TABS_KEPT:
            # Those that were reloaded go first, as their work lives on.
            older = list(self._closed)[:-1]
            oldest = min(older, key=lambda other: other not in self._continued)
            del self._closed[oldest]
            self._continued.discard(oldest)
