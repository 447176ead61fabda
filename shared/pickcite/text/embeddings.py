"""An embedding model of any framework as a function, and texts as vectors."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from pickcite.errors import InputError

Embed: TypeAlias = Callable[[list[str]], Sequence[Sequence[float]]]
Vectors: TypeAlias = NDArray[np.float32]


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


def embedded(texts: Sequence[str], embed: Embed) -> Vectors:
    """A row of length 1 for each text."""
    vectors = np.asarray(embed(list(texts)), dtype=np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
        raise InputError("The embeddings must give one vector of finite numbers for each text.")
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths, lengths, 1))
