"""Keep a document's list of models up to date in one walk."""

from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace

from bokeh.document import Document
from bokeh.document.models import DocumentModelManager
from bokeh.model.util import collect_models


class ModelIndex(DocumentModelManager):
    """Bokeh walks from each root in turn. Here every root reaches most models, through the link."""

    def __init__(self, document: Document) -> None:
        super().__init__(document)
        document.models = self

    def recompute(self) -> None:
        if (document := self._document()) is None:
            return
        roots = document._roots
        document._roots = [SimpleNamespace(references=lambda: set(collect_models(*roots)))]
        try:
            super().recompute()
        finally:
            document._roots = roots

    @contextmanager
    def freeze(self) -> Iterator[None]:
        """Bokeh's would stay frozen for good after an error."""
        self._push_freeze()
        try:
            yield
        finally:
            self._pop_freeze()
