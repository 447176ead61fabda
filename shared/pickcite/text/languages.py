"""Which language a text is in."""

from collections.abc import Collection
from functools import cache
from typing import Any

# The start of a text tells its language.
_SAMPLE = 2000
_NO_LANGUAGE = "zxx"


def language_of(text: str) -> str:
    """The likeliest, as an ISO 639 code."""
    return str(_identifier().classify(text[:_SAMPLE])[0])


def is_foreign(text: str, known: Collection[str]) -> bool:
    """Whether it is more likely than not in some other language. A few words are in none."""
    # The likeliest two together, as relatives such as Danish and Norwegian share their probability.
    likeliest = dict(_identifier().rank(text[:_SAMPLE])[:2])
    return likeliest.keys().isdisjoint([*known, _NO_LANGUAGE]) and sum(likeliest.values()) > 0.5


@cache
def _identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
