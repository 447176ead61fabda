"""Filters and reranks retrieved documents."""

from collections.abc import Sequence

from langchain_core.callbacks import Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document
from pydantic import Field

from langchain_pickcite.errors import langchain_errors
from pickcite import concurrency
from pickcite.decisions import Reader
from pickcite.decisions.relevance import rank_passages
from pickcite.engines.fields import EngineFields


class DecisionCompressor(BaseDocumentCompressor, EngineFields):
    """Keeps the documents that help to answer the query, best first, with a `relevance_score`."""

    threshold: float = Field(default=0.5, ge=0, le=1)
    """The probability that a document needs. 0 only reranks."""
    top_n: int | None = Field(default=None, ge=1)
    """The most documents to keep."""

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks = None
    ) -> Sequence[Document]:
        return concurrency.run(self.acompress_documents(documents, query))

    async def acompress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks = None
    ) -> Sequence[Document]:
        reader = Reader(await self._source.aget())
        passages = [document.page_content for document in documents]
        with langchain_errors():
            ranked = await rank_passages(reader, query, passages, self.threshold, self.top_n)
        return [
            documents[i].model_copy(update={"metadata": documents[i].metadata | {"relevance_score": p}})
            for i, p in ranked
        ]
