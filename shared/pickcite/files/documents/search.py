"""The passages of documents that bear on a question."""

from collections.abc import Sequence
from pathlib import PurePath

from pickcite.files.documents.document import Document
from pickcite.text.embeddings import Embedder
from pickcite.text.search import Index
from pickcite.verification import Source


class PassageSearch:
    def __init__(self, documents: Sequence[Document], embed: Embedder | None = None) -> None:
        self.passages = [passage for one in documents for passage in one.passages()]
        self._index = Index(list(map(_searched, self.passages)), embed)

    def best(self, query: str, count: int) -> list[Source]:
        return [self.passages[at] for at in self._index.ranked(query)[:count]]


def _searched(passage: Source) -> str:
    """A file's name and a passage's headings often say what the passage leaves unsaid."""
    name = PurePath(passage.title or "").stem.replace("_", " ")
    return "\n".join(filter(None, (name, passage.headings, passage.text)))
