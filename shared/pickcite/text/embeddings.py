"""An embedding model of any framework, and whole texts as its vectors."""

import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property, partial
from typing import Any, TypeAlias

import numpy as np
import regex
from numpy.typing import NDArray

from pickcite.errors import InputError

Embed: TypeAlias = Callable[[list[str]], Sequence[Sequence[float]]]
Vectors: TypeAlias = NDArray[np.float32]

# The methods of LangChain, LlamaIndex and sentence-transformers, and a function.
_PLAIN = ("embed_documents", "get_text_embedding_batch", "encode", "__call__")
_ONE_QUERY = ("embed_query", "get_query_embedding")
# These models' files do not state the prompts that they were trained with, for a query and a text.
_PROMPTS = {
    r"\be5-(small|base|large)(?!-instruct)": ("query: ", "passage: "),
    r"\bbge-(small|base|large)-en": (
        "Represent this sentence for searching relevant passages: ",
        "",
    ),
}
_PROBE = "When does the ferry leave?"
# No model takes fewer tokens than this, and a token has at least one byte.
_ALWAYS_FITS = 120
# Two vectors of one text differ by less than this, whatever else was in their batches.
_NOISE = 1e-4
_TOKENIZING = threading.Lock()


class Embedder:
    """Gives a row of length 1 for each text."""

    def __init__(self, model: Any = None, load: Callable[[], Any] | None = None) -> None:
        """Without a model, `load` gives one on first use."""
        self._given, self._load = model, load

    @classmethod
    def of(cls, embeddings: Any) -> "Embedder | None":
        """From LangChain's embeddings, LlamaIndex's, a SentenceTransformer or a plain function."""
        if embeddings is None or isinstance(embeddings, Embedder):
            return embeddings
        if isinstance(embeddings, str) or not _method(embeddings, _PLAIN):
            raise InputError(
                f"embeddings must be an embedding model or a function; got {embeddings!r:.99}."
            )
        return cls(embeddings)

    def queries(self, texts: Sequence[str]) -> Vectors:
        """Of what someone asks."""
        with self._turn():
            return self._whole(texts, *self._ways[0])

    def documents(self, texts: Sequence[str]) -> Vectors:
        """Of what is searched."""
        with self._turn():
            return self._whole(texts, *self._ways[1])

    def plain(self, texts: Sequence[str]) -> Vectors:
        """With no prompt, and of only as much as the model takes."""
        with self._turn():
            return _rows(_method(self._model, _PLAIN), texts)

    def _turn(self) -> AbstractContextManager[object]:
        """A tokenizer's settings change with each call, so it serves one thread at a time."""
        return _TOKENIZING if self._load or hasattr(self._given, "tokenizer") else nullcontext()

    @cached_property
    def _model(self) -> Any:
        return self._load() if self._load else self._given

    @cached_property
    def _ways(self) -> tuple[tuple[Embed, str], tuple[Embed, str]]:
        """For queries and for documents, a function and what to put before a text."""
        model = self._model
        queries = documents = _method(model, ("encode_document", *_PLAIN))
        if one := _method(model, _ONE_QUERY):
            queries = partial(_one_by_one, one)
        queries = _method(model, ("encode_query",)) or queries
        if queries is not documents and not _same(
            *(_rows(f, [_PROBE]) for f in (queries, documents))
        ):
            return (queries, ""), (documents, "")
        tokenizer = getattr(model, "tokenizer", None)
        name = str(getattr(model, "model_name", None) or getattr(tokenizer, "name_or_path", ""))
        query, document = next((p for n, p in _PROMPTS.items() if regex.search(n, name)), ("", ""))
        return (documents, query), (documents, document)

    def _whole(self, texts: Sequence[str], embed: Embed, prompt: str) -> Vectors:
        """A text that the model would cut gets the mean of its halves."""
        vectors = _rows(embed, [prompt + text for text in texts])
        long = [row for row, text in enumerate(texts) if len(text.encode()) > _ALWAYS_FITS]
        if long:
            cut = self._are_cut([prompt + texts[row] for row in long], vectors[long], embed)
            if rows := np.array(long)[cut].tolist():
                halves = self._whole(
                    [h for row in rows for h in _halves(texts[row])], embed, prompt
                )
                vectors[rows] = unit(halves[::2] + halves[1::2])
        return vectors

    def _are_cut(self, texts: list[str], vectors: Vectors, embed: Embed) -> NDArray[np.bool_]:
        if limit := getattr(self._model, "max_seq_length", None):
            prompts = getattr(self._model, "prompts", {}).values()
            longest = max(filter(None, prompts), key=len, default="")
            tokens = self._model.tokenizer([longest + text for text in texts], verbose=False)
            return np.array([len(ids) > limit for ids in tokens["input_ids"]])
        # Other frameworks do not state the limit, but a text past it is the same with more words.
        return _same(vectors, _rows(embed, [f"{text} {_PROBE}" for text in texts]))


def unit(vectors: Vectors) -> Vectors:
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.asarray(vectors / np.where(lengths, lengths, 1))


def _method(model: object, names: Sequence[str]) -> Any:
    return next(filter(callable, (getattr(model, name, None) for name in names)), None)


def _one_by_one(embed: Callable[[str], Any], texts: list[str]) -> list[Any]:
    return list(map(embed, texts))


def _rows(embed: Embed, texts: Sequence[str]) -> Vectors:
    vectors = np.asarray(embed(list(texts)), dtype=np.float32)
    if vectors.ndim != 2 or len(vectors) != len(texts) or not np.isfinite(vectors).all():
        raise InputError("The embeddings must give one vector of finite numbers for each text.")
    return unit(vectors)


def _same(first: Vectors, second: Vectors) -> NDArray[np.bool_]:
    return np.asarray(np.linalg.norm(first - second, axis=1) < _NOISE)


def _halves(text: str) -> tuple[str, str]:
    """Parted at a blank, if there is one near the middle."""
    middle = len(text) // 2
    at = max(text.find(" ", middle, middle + middle // 2), middle)
    return text[:at], text[at:]
