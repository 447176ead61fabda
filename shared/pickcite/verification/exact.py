"""The checks that need no model: a claim's quotations, identifiers and numbers, in a source.

They can fail a claim, and name the words. They never pass one.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from functools import cached_property

import regex

from pickcite.text.languages import language_of
from pickcite.text.terms import LETTER, UNSPACED, flowed, plain, standing_alone
from pickcite.verification.numbers import Number, numbers, spellings
from pickcite.verification.source import Source

_CODE = regex.compile(r"(`++)(?P<code>.+?)\1")
_QUOTATION = regex.compile(
    r'(?<!\d)"(?P<text>[^"]*+)"|[“„](?P<text>[^“”„]*+)[”“]|«(?P<text>[^«»]*+)»|»(?P<text>[^«»]*+)«'
    r"|「(?P<text>[^「」]*+)」|『(?P<text>[^『』]*+)』"
    # Single marks count only where they cannot be apostrophes, as those of rock 'n' roll are.
    r"|(?<![\w.,])['‘](?P<text>(?:[^'‘’]|(?<=\w)['’](?=\w)){2,}+)['’](?!\w)"
)
_OMISSION = regex.compile(r"…|\.\.\.|\[[^\[\]]*+\]")
ADDRESS = r"""\b(?:https?://|www\.)[^\s<>"`()\[\]]*[^\s<>"`()\[\].,;:!?*']|\b[\w.+-]++@[\w-]++(?:\.[\w-]++)++"""
_IDENTIFIER = regex.compile(
    rf"(?a){ADDRESS}|(?<![\w-])--[a-z][\w-]*+|(?<![\w.])(?:[A-Za-z]\w*+\.)*+"
    r"(?:[A-Za-z]\w*+(?=\(\))|[A-Za-z][A-Za-z0-9]*+(?:_[A-Za-z0-9]++)++|[A-Z]?[a-z]{2,}+[A-Z][a-z]{2}\w*+)"
)
_CODE_NAME = regex.compile(
    rf"(?a){ADDRESS}|(?<![\w-])--?[A-Za-z][\w-]*+|(?<!\w)[A-Za-z_]\w*+(?:[.-][A-Za-z_]\w*+)*+"
)
PLACEHOLDER = regex.compile(r"<[^<>]*+>")
# What counts the answer's own parts or its sources, and is no quantity.
_COUNTING = regex.compile(
    r"(?i)\b(?:source|passage|document|step|option|method)s? #?\d{1,2}\b(?:(?:,| and|, and) \d\b)*"
    r"|(?<![^\s])\(?\d\)(?= )|\A[#* ]*\d{1,2}\.(?= )"
)
_CAPITALISED = regex.compile(r"(?<=[\w,;)] [(*\"“]*)\p{Lu}[\w-]*\w")
_SPELT = (*range(2, 21), *range(30, 101, 10))
_THOUSAND = 1000


class Holdings:
    """What one source holds, with its name and whatever else the model was shown of it."""

    def __init__(self, source: Source) -> None:
        shown = (source.title, source.file, source.url, source.page, source.context)
        self._text = "\n".join(filter(None, (*shown, source.headings, source.text)))

    @cached_property
    def _folded(self) -> str:
        # A hyphen at a line's end may be the word's own, and Markdown escapes underscores.
        joined = regex.sub(r"-[ \t\r]*\n\s*", "-", self._text)
        both = self._text if joined == self._text else f"{self._text} {joined}"
        return _fold(both.replace("\\_", "_"))

    @cached_property
    def _letters(self) -> str:
        return _words_of(plain(self._folded))

    @cached_property
    def _values(self) -> set[Decimal]:
        text = unicodedata.normalize("NFKC", self._text)
        return {value for one in numbers(text) for value in (*one.values, *one.parts)}

    @cached_property
    def _language(self) -> str:
        return language_of(self._text)

    def has_quotation(self, text: str) -> bool:
        """Word for word, whatever the letter case, the punctuation and the line breaks."""
        parts = filter(None, map(_words_of, _OMISSION.split(plain(text))))
        return all(_stands_in(part, self._letters) for part in parts)

    def has_word(self, word: str) -> bool:
        return _stands_in(_fold(word), self._folded)

    def has_name(self, name: str) -> bool:
        return holds_name(self._folded, _fold(regex.sub(r"\Ahttps?://|/\Z", "", name)))

    def has_number(self, number: Number, written: str) -> bool:
        if not number.values:
            return self.has_word(written) or self._values.issuperset(number.parts)
        if number.parts and self._values.issuperset(filter(None, number.parts)):
            return True
        return any(map(self._has_value, number.values))

    def _has_value(self, value: Decimal) -> bool:
        if value in self._values:
            return True
        if value == int(value) and 0 <= value < _THOUSAND**3:
            words = spellings(int(value), "en") | spellings(int(value), self._language)
            if any(map(self.has_word, words)):
                return True
        # "1.2 million" may be 1,234,567, and "5 GB" 5,000 MB. Only a judge can tell.
        return any(_differs_in_scale(value, other) for other in self._values)


def holds_name(text: str, name: str) -> bool:
    """`lib.dump` is also held where `dump` stands alone as code, but not by `json.dump`.

    `.dump`, of an object that we cannot name, is held by either.
    """
    owner, dot, last = name.rpartition(".")
    if last not in text:
        return False
    before = "" if dot and not owner else r"(?<![A-Za-z0-9_]-?)"
    if _occurs(rf"{before}{regex.escape(name)}(?!-?[A-Za-z0-9_]|(?<=\d)\.\d)", text):
        return True
    if not dot or not regex.fullmatch(r"[\w.]*\.[^\W\d]\w*", name):
        return False
    # A plain word in a sentence is no function.
    as_code = r"(?:(?<=`|# )|(?=\w+[(=]))" * (last.isalpha() and last.islower())
    return _occurs(rf"(?<!\w\.?){as_code}{regex.escape(last)}(?!\w)", text)


def quotations(claim: str) -> list[str]:
    prose = _CODE.sub(lambda match: regex.sub(r"[^\w\s]", " ", match[0]), claim)
    found = (claim[slice(*match.span("text"))].strip() for match in _QUOTATION.finditer(prose))
    return [text for text in found if _words_of(text)]


def missing(claim: str, sources: Sequence[Holdings]) -> list[str]:
    """The claim's quotations, identifiers and numbers that none of the sources holds."""
    quoted = [text for text in quotations(claim) if not any(s.has_quotation(text) for s in sources)]
    named = [name for name in _identifiers(claim) if not any(s.has_name(name) for s in sources)]
    counted = [
        written
        for number, written in _quantities(claim)
        if not any(source.has_number(number, written) for source in sources)
    ]
    return list(dict.fromkeys([*quoted, *named, *counted]))


def changed_number(claim: str, lacking: Iterable[str], evidence: str) -> bool:
    """Whether the evidence gives another number of the same unit in place of one that it lacks."""
    units = {number.unit for number, written in _quantities(claim) if written in lacking}
    return any(number.unit in units - {""} for number in numbers(evidence))


def suspects(claim: str, evidence: str, sources: Sequence[Holdings]) -> list[str]:
    """Of a claim that the judges reject: names that no source has, and numbers that its evidence
    lacks. A true claim may well count for itself or give a fuller name, so these fail none.
    """
    shown, language = Holdings(Source(evidence)), language_of(f"{claim} {evidence}")
    counts = [
        match[0]
        for value in _SPELT
        for word in sorted(spellings(value, "en") | spellings(value, language))
        if (match := regex.search(rf"(?i)\b{regex.escape(word)}\b", claim))
        and not shown.has_number(next(numbers(str(value))), str(value))
    ]
    figures = [text for number, text in _quantities(claim) if not shown.has_number(number, text)]
    names = [name for name in capitalised(claim) if not any(s.has_word(name) for s in sources)]
    return list(dict.fromkeys([*names, *counts, *figures]))


def capitalised(claim: str) -> list[str]:
    """The words that have a capital though they start no sentence."""
    return _CAPITALISED.findall(claim)


def _identifiers(claim: str) -> Iterator[str]:
    for match in _CODE.finditer(claim):
        yield from _CODE_NAME.findall(PLACEHOLDER.sub(" ", match["code"]))
    yield from _IDENTIFIER.findall(_CODE.sub(" ", claim))


def _quantities(claim: str) -> Iterator[tuple[Number, str]]:
    text = _COUNTING.sub(" ", regex.sub(ADDRESS, " ", claim))
    for number in numbers(text):
        # The 2 of CO2 is part of a word.
        if not regex.match(LETTER, text[max(0, number.start - 1) : number.start]):
            yield number, text[number.start : number.end]


def _differs_in_scale(value: Decimal, other: Decimal) -> bool:
    """Whether one is about a thousand, a million or a myriad times the other, or more."""
    if value * other <= 0 or abs(value.adjusted() - other.adjusted()) < 3:
        return False
    digits = len(value.normalize().as_tuple().digits)
    own, others = (one.scaleb(-one.adjusted()) for one in (value, other))
    return own == others or (digits > 1 and abs(own - others) < Decimal(1).scaleb(1 - digits))


def _fold(text: str) -> str:
    return unicodedata.normalize("NFKC", flowed(text)).casefold()


def _words_of(text: str) -> str:
    words = " ".join(regex.findall(r"[^\W_]+", _fold(text)))
    return regex.sub(rf" (?=[{UNSPACED}])|(?<=[{UNSPACED}]) ", "", words)


def _stands_in(part: str, whole: str) -> bool:
    return part in whole and _occurs(standing_alone(part), whole)


def _occurs(pattern: str, text: str) -> bool:
    return regex.compile(pattern, cache_pattern=False).search(text) is not None
