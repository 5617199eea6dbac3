"""What the shell gives each page."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from typing import Any, NamedTuple

import panel as pn
from bokeh.document import Document

from neurolocus.app.state import Workspace
from neurolocus.viewers.link import Link

RETRY_MS = 20


class Frame(NamedTuple):
    workspace: Workspace
    link: Link
    document: Document
    executor: Executor  # for validation's tasks
    fill: Callable[[dict[str, Any]], None]  # puts parts into the slots that the page's HTML names

    @contextmanager
    def building(self) -> Iterator[None]:
        """Send new models to the browser in one message, once they are complete."""
        with pn.io.hold(self.document), self.document.models.freeze():
            yield

    def after(self, milliseconds: int, work: Callable[[], None]) -> None:
        """Panel drops what changes while the browser loads the page, so work waits that out."""

        def due() -> None:
            connected = self.document.session_context.session.connection_count
            if connected and not self.workspace.on_screen:
                self.after(RETRY_MS, work)
            else:
                work()

        self.document.add_timeout_callback(due, milliseconds)
