"""Finding the texts that bear on a query, by their words and by their meaning."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from pickcite.text.embeddings import Embedder
from pickcite.text.terms import terms, terms_in_order

Scores: TypeAlias = NDArray[np.floating]
T = TypeVar("T")

_EMBEDDED_AT_ONCE = 32


class Index:
    """A text is known by its position in `texts`."""

    def __init__(self, texts: Sequence[str], embed: Embedder | None = None) -> None:
        from bm25s import BM25

        self._count, self._embed, self._numbers = len(texts), embed, {"": 0}
        corpus = [
            [self._numbers.setdefault(term, len(self._numbers)) for term in terms_in_order(text)]
            or [0]
            for text in _shown(texts, "indexing")
        ]
        self._holders = Counter(number for text in corpus for number in set(text))
        self._bm25 = BM25()
        self._bm25.index((corpus or [[0]], self._numbers), show_progress=False)
        self._vectors = None
        if embed and texts:
            starts = _shown(range(0, len(texts), _EMBEDDED_AT_ONCE), "embedding")
            self._vectors = np.concatenate(
                [embed.documents(texts[at : at + _EMBEDDED_AT_ONCE]) for at in starts]
            )

    def rarity(self, term: str) -> float:
        holders = self._holders[self._numbers.get(term, -1)]
        return math.log(1 + (self._count + 1) / max(1, holders))

    def by_words(self, query: str) -> Scores:
        known = [self._numbers[term] for term in sorted(terms(query)) if term in self._numbers]
        return np.asarray(self._bm25.get_scores_from_ids(known))[: self._count]

    def by_meaning(self, query: str) -> Scores | None:
        """Cosines, or None without embeddings."""
        if self._embed is None or self._vectors is None:
            return None
        return np.asarray(self._vectors @ self._embed.queries([query])[0])

    def ranked(self, query: str) -> list[int]:
        """Best first, by words and meaning together. Of texts that score the same, the earlier."""
        found = (self.by_words(query), self.by_meaning(query))
        scores = np.sum([_standardized(one) for one in found if one is not None], axis=0)
        return list(np.argsort(-scores, kind="stable").tolist())


def _standardized(scores: Scores) -> Scores:
    """On one scale, on which a search that finds nothing says nothing."""
    return np.asarray((scores - scores.mean()) / (scores.std() or 1)) if len(scores) else scores


def _shown(items: Sequence[T], doing: str) -> Iterator[T]:
    return iter(tqdm(items, doing, disable=None, leave=False, delay=1))
