"""Whether a sentence states anything, by its wording alone.

Remarks are formulaic, and a small model tells them from facts no better than by chance.
"""

from functools import cache
from typing import Any

from pickcite.text.passages import passages
from pickcite.verification.calibration import Reads
from pickcite.verification.shipped import bundled

_VERDICTS = ("supported", "contradicted", "partly_supported", "not_found")


def read_wording(sentence: str) -> Reads:
    """Nothing for one that is mostly unfamiliar, which would be judged by its few known parts."""
    vectorizer = _classifier()[0]
    known = [gram in vectorizer.vocabulary_ for gram in vectorizer.build_analyzer()(sentence)]
    if 2 * sum(known) <= len(known):
        return {}
    return {"wording": float(_classifier().decision_function([sentence])[0])}


@cache
def _classifier() -> Any:
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    facts, remarks = list(bundled("wording")["facts"]), bundled("wording")["remarks"]
    # Longer ones, or any unfamiliar sentence would be a close call.
    for source in bundled("examples")["sources"]:
        facts += (claim for verdict in _VERDICTS for claim in source.get(verdict, ()))
        sentences = (source["text"][start:end] for start, end in passages(source["text"]))
        facts += (one for one in sentences if one.endswith("."))
    grams = TfidfVectorizer(analyzer="char", ngram_range=(1, 5), preprocessor=_with_ends)
    truth = [True] * len(facts) + [False] * len(remarks)
    return make_pipeline(grams, LogisticRegression(C=30)).fit(facts + remarks, truth)


def _with_ends(sentence: str) -> str:
    return f"^{sentence.casefold()}$"
