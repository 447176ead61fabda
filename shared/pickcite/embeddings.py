"""An embedding model of any framework, as a function."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from pickcite.errors import InputError

Embed: TypeAlias = Callable[[list[str]], Sequence[Sequence[float]]]


def embed_function(embeddings: Any) -> Embed | None:
    """From LangChain's embeddings, LlamaIndex's, a SentenceTransformer or a plain function."""
    if embeddings is None:
        return None
    for name in ("embed_documents", "get_text_embedding_batch", "encode", "__call__"):
        if not isinstance(embeddings, str) and callable(method := getattr(embeddings, name, None)):
            return method  # type: ignore[no-any-return]
    raise InputError(
        f"embeddings must be an embedding model or a function; got {embeddings!r:.99}."
    )
