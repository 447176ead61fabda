"""Finding the passages that bear on a question, by their words and by their meaning."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import regex
from numpy.typing import NDArray
from tqdm import tqdm

from pickcite.files.documents.document import Document, Excerpt
from pickcite.files.documents.passages import passages
from pickcite.verification.words import terms

if TYPE_CHECKING:
    from pickcite.embeddings import Embed

Scores: TypeAlias = NDArray[np.floating]

_EMBEDDED_AT_ONCE = 32
_SENTENCE_END = regex.compile(r"(?<=\p{STerm})\s|。")


class Search:
    def __init__(self, documents: Sequence[Document], embed: "Embed | None" = None) -> None:
        self.passages = [passage for document in documents for passage in passages(document)]
        self._rankers: list[Callable[[str], Scores]] = [_by_words(self.passages)]
        if embed:
            self._rankers.append(_by_meaning(self.passages, embed))

    def best(self, query: str, count: int) -> list[Excerpt]:
        """Best first. Of passages that score the same, the earlier."""
        scores = np.sum([_standardized(ranker(query)) for ranker in self._rankers], axis=0)
        return [self.passages[at] for at in np.argsort(-scores, kind="stable")[:count]]


def _standardized(scores: Scores) -> Scores:
    """On one scale, on which a ranker that finds nothing says nothing."""
    return np.asarray((scores - scores.mean()) / (scores.std() or 1))


def _named(passage: Excerpt) -> str:
    """A file's name often says what its passages leave unsaid."""
    return f"{passage.document.path.stem.replace('_', ' ')}\n{passage.text}"


def _by_words(found: Sequence[Excerpt]) -> Callable[[str], Scores]:
    from bm25s import BM25

    numbers = {"": 0}
    shown = tqdm(found, "indexing", unit="passage", disable=None, leave=False)
    corpus = [
        [numbers.setdefault(term, len(numbers)) for term in _terms(_named(passage))] or [0]
        for passage in shown
    ]
    index = BM25()
    index.index((corpus, numbers), show_progress=False)
    return lambda query: index.get_scores_from_ids(
        [numbers[term] for term in sorted(terms(query)) if term in numbers]
    )


def _terms(text: str) -> Iterator[str]:
    """A term counts once for each sentence that holds it."""
    for sentence in _SENTENCE_END.split(text):
        yield from terms(sentence)


def _by_meaning(found: Sequence[Excerpt], embed: "Embed") -> Callable[[str], Scores]:
    from pickcite.decisions.fitting.head import vectorize

    batches = []
    with tqdm(total=len(found), desc="embedding", unit="passage", disable=None, leave=False) as bar:
        for start in range(0, len(found), _EMBEDDED_AT_ONCE):
            batch = found[start : start + _EMBEDDED_AT_ONCE]
            batches.append(vectorize(list(map(_named, batch)), embed))
            bar.update(len(batch))
    vectors = np.concatenate(batches)
    return lambda query: vectors @ vectorize([query], embed)[0]
