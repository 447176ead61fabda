"""Where sentences end, in any language."""

from collections.abc import Iterator

import regex
import sentencex

UNSPACED_STOPS = "。！？"
STOPS = ".!?।॥؟۔" + UNSPACED_STOPS
CLOSERS = "\"'”’»)）」』*_"

_END = regex.compile(
    # French sets its closing mark off with a blank.
    rf"(?<![{STOPS}])(?P<stop>[{STOPS}]++)(?:\p{{Zs}}»(?!\w))?+[{CLOSERS}]*+"
    r"(?=(?P<blank>\s*+)(?P<next>[^,;:，、]))"
)
# The text's language is unknown, so a word that one of these abbreviates ends no sentence.
_LANGUAGES = ("en", "de", "es", "fr", "ru")
# sentencex 1.0 splits at these.
_UNKNOWN = regex.compile(r"(?<=\b(?:Dr|Mrs?|Ms|Prof))\.|(?<=\b\d{1,2})\. Jahrhundert")
_AROUND = 24


def ends(text: str) -> Iterator[int]:
    """The offset after each sentence that another follows."""
    for match in _END.finditer(text):
        if match["stop"][-1] in UNSPACED_STOPS:
            yield match.end()
        elif match["blank"] and not match["next"].islower():
            following = text[match.end("blank") : match.end("blank") + _AROUND]
            if match["stop"] != "." or not abbreviates(text, match.start(), following):
                yield match.end()


def abbreviates(text: str, stop: int, following: str = "Xyz") -> bool:
    """Whether the full stop at `stop` belongs to the word before it."""
    before = regex.sub(r"[^\w.]+", " ", text[max(0, stop - _AROUND) : stop])
    if not before[-1:].isalnum():
        return False
    after = regex.sub(r"\A\W+", "", following) or "Xyz"
    probe = f"{before}. {after}"
    if _UNKNOWN.match(probe, len(before)):
        return True
    # A word such as "The" starts a sentence even after an abbreviation, as in "vitamin C. The".
    if _splits("en", f"Dr. {after}", len("Dr")):
        return False
    return not all(_splits(language, probe, len(before)) for language in _LANGUAGES)


def _splits(language: str, text: str, stop: int) -> bool:
    found = sentencex.get_sentence_boundaries(language, text)
    return any(stop < sentence["start_index"] <= stop + 2 for sentence in found)
