"""A table that asks the server for one page of its rows at a time."""

from collections.abc import Callable
from typing import Any

import param

from neurolocus.app.components import STYLES, Table
from neurolocus.assets import asset_text
from neurolocus.viewers.paging import Page

Rows = Callable[[Page], dict[str, Any]]


class PagedTable(Table):
    page = param.Integer(0)
    search = param.String()

    def __init__(self, **params: Any) -> None:
        super().__init__(stylesheets=[STYLES, asset_text("styles/paging.css")], **params)
        self._rows: Rows | None = None

    def show(self, rows: Rows) -> "PagedTable":
        self._rows = rows
        self._turn()
        return self

    @param.depends("page", "search", watch=True)
    def _turn(self) -> None:
        if self._rows:
            self.content = self._rows(Page(self.page, self.search))
