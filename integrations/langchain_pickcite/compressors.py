"""Filters and reranks retrieved documents."""

from collections.abc import Sequence

from langchain_core.callbacks import Callbacks
from langchain_core.documents import BaseDocumentCompressor, Document

from langchain_pickcite.errors import langchain_errors
from pickcite import adapters
from pickcite.adapters import Reranker


class DecisionCompressor(BaseDocumentCompressor, Reranker):
    """Keeps the documents that help to answer the query, best first, with a `relevance_score`."""

    def compress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks = None
    ) -> Sequence[Document]:
        return adapters.run(self.acompress_documents(documents, query))

    async def acompress_documents(
        self, documents: Sequence[Document], query: str, callbacks: Callbacks = None
    ) -> Sequence[Document]:
        passages = [document.page_content for document in documents]
        with langchain_errors():
            ranked = await self._rank(query, passages)
        return [
            documents[i].model_copy(
                update={"metadata": documents[i].metadata | {"relevance_score": p}}
            )
            for i, p in ranked
        ]
