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
_MARKUP = regex.compile(
    r"!?\[(?P<label>[^\[\]]*+)\]\([^()\s]*+(?: \"[^\"]*+\")?\)|(?<!\w)\*\*(?=\S)|(?<=\S)\*\*(?!\w)"
)
LETTER = rf"[^\W{UNSPACED}]"
_EDGE = rf"(?:(?<!{LETTER})|(?!{LETTER}))(?<!\d[.,](?=\d))(?!(?<=\d)[.,]\d)"
_STEM = 6


def flowed(text: str) -> str:
    """On one line, with hyphenated words whole and ligatures spelt out."""
    spelt = regex.sub(r"[ﬀ-ﬆ]", lambda match: unicodedata.normalize("NFKC", match[0]), text)
    return " ".join(unicodedata.normalize("NFC", _HYPHENATION.sub("", spelt)).split())


def plain(text: str) -> str:
    """Flowed, and without Markdown's bold type or the targets of its links."""
    return flowed(_MARKUP.sub(lambda match: match["label"] or "", text))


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


def standing_alone(words: str) -> str:
    """A pattern for just these words, which "safe" within "unsafe" or "5" within "2.5" is not."""
    return _EDGE + regex.escape(words) + _EDGE


def refers_back(text: str) -> bool:
    """Whether it begins with a pronoun, and so says nothing without the sentence before it."""
    return _PRONOUN.match(text) is not None


def is_about_another(text: str) -> bool:
    """Whether its subject is an "it", a "he" or a "they", which only the sentence before names."""
    found = _PRONOUN.match(text)
    return found is not None and not regex.search(
        r"(?i)th(?:is|ese|at|ose)|both|dies|эт|这", found[0]
    )


def is_terse(text: str) -> bool:
    """Whether it is a few words, such as "In 1902.", that say nothing without their question."""
    return len(terms(text)) < CLAUSE_WORDS
