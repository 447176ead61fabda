"""The passages of documents that bear on a question."""

from collections.abc import Sequence

from pickcite.files.documents.document import Document, Excerpt
from pickcite.text.embeddings import Embedder
from pickcite.text.passages import chunks
from pickcite.text.search import Index


class Search:
    def __init__(self, documents: Sequence[Document], embed: Embedder | None = None) -> None:
        self.passages = [Excerpt(one, *chunk) for one in documents for chunk in chunks(one.text)]
        # A file's name often says what its passages leave unsaid.
        named = [f"{one.document.path.stem.replace('_', ' ')}\n{one.text}" for one in self.passages]
        self._index = Index(named, embed)

    def best(self, query: str, count: int) -> list[Excerpt]:
        return [self.passages[at] for at in self._index.ranked(query)[:count]]
