"""Long tables go to the browser a page at a time."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

ROWS_PER_PAGE = 60


class Page(NamedTuple):
    number: int = 0
    search: str = ""


FIRST_PAGE = Page()


def paged(order: np.ndarray, names: pd.Index, page: Page) -> tuple[list[int], dict[str, Any]]:
    """This page's part of `order`, which indexes `names`, and what the table's footer needs."""
    if len(order) <= ROWS_PER_PAGE:
        return order.tolist(), {}
    if search := page.search.strip():
        order = order[names.str.contains(search, case=False, regex=False)[order]]
    last = max(len(order) - 1, 0) // ROWS_PER_PAGE
    number = min(max(page.number, 0), last)
    start = number * ROWS_PER_PAGE
    shown = order[start : start + ROWS_PER_PAGE].tolist()
    text = f"{start + 1:,}–{start + len(shown):,} of {len(order):,}" if shown else "No match"
    return shown, {"paging": {"number": number, "last": last, "text": text}}
