"""Text as it is compared, whatever its line breaks, ligatures and normal form."""

import unicodedata
from collections.abc import Iterator

import regex

UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
CLAUSE_WORDS = 3
"""Fewer words than this make no claim of their own."""

_WORD = regex.compile(rf"([{UNSPACED}]+)|\d+(?:[.,]\d+)*|[^\W\d_{UNSPACED}]+")
_HYPHENATION = regex.compile(r"\xad\s*|(?<=\p{L})[-‐][ \t]*\r?\n[ \t]*(?=\p{Ll})")
_PRONOUN = regex.compile(
    r"(?i)\W*(?:(?:and|but|also|however|then),? )?(?:its?|they|their|he|his|she|her|this|these|that"
    r"|those|both|es|er|sie|diese[rs]?|ils?|elles?|ellos?|ellas?|он[аои]?|это)\b|[它他她这]"
)
_STEM = 6


def flowed(text: str) -> str:
    """On one line, with hyphenated words whole and ligatures spelt out."""
    spelt = regex.sub(r"[ﬀ-ﬆ]", lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return " ".join(unicodedata.normalize("NFC", _HYPHENATION.sub("", spelt)).split())


def terms(text: str) -> set[str]:
    return set(terms_in_order(text))


def terms_in_order(text: str) -> Iterator[str]:
    """Crude stems, whole numbers, and pairs of characters in scripts that have no spaces."""
    # A hyphen at a line's end may also be the word's own.
    both = f"{text} {flowed(text)}" if _HYPHENATION.search(text) else text
    for match in _WORD.finditer(unicodedata.normalize("NFKC", both).casefold()):
        if run := match[1]:
            yield from (run[i : i + 2] for i in range(max(1, len(run) - 1)))
        elif match[0][0].isdigit():
            yield match[0].replace(",", "")
        else:
            yield match[0].removesuffix("s")[:_STEM] or match[0]


def refers_back(text: str) -> bool:
    """Whether it begins with a pronoun, and so says nothing without the sentence before it."""
    return _PRONOUN.match(text) is not None


def needs_context(claim: str) -> bool:
    """Whether it is a few words, such as "In 1902.", or refers back."""
    return refers_back(claim) or len(terms(claim)) < CLAUSE_WORDS
