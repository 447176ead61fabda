"""Where sentences end, in sources and in answers, whole or as they stream."""

from collections.abc import Iterator
from itertools import pairwise

import regex

from pickcite.citations.markers import GROUP, HALF_MARKER, mask_code

_CJK_STOPS = "。！？"
STOPS = ".!?।॥؟۔" + _CJK_STOPS
CLOSERS = "\"'”’»)）」』*"
ABBREVIATIONS = (
    *("Dr", "Mr", "Mrs", "Ms", "Prof", "St", "Mt", "Jr", "Sr", "Gen", "Gov", "Rev", "Fig"),
    *("Inc", "Ltd", "Co", "Corp", "Ph.D", "vs", "v", "etc", "approx", "e.g", "i.e", "cf", "ca"),
    *("a.m", "p.m", "al", "z", "bzw"),
)
BEFORE_NUMBERS = ("No", "Nr", "Vol", "p", "pp", "c")
GERMAN_ORDINAL = (
    r"\d{1,2}\. (?:Jahrhundert|Januar|Februar|März|April|Mai|Juni|Juli|August|September|Oktober"
    r"|November|Dezember)"
)

STOP = f"[{STOPS}]"
_END = regex.compile(
    rf"(?P<before>{GROUP})?+(?P<stop>{STOP}++)[{CLOSERS}]*+"
    rf"(?:(?P<after>{GROUP}){STOP}?+)?+|(?P<line>\n)|{GROUP}(*SKIP)(*FAIL)"
)
_ABBREVIATED = regex.compile(
    rf"(?<=(?<![\p{{Latin}}0-9])(?:{'|'.join(map(regex.escape, ABBREVIATIONS))}|[A-Z]))\."
    rf"|(?<=(?<![\p{{Latin}}0-9])(?:{'|'.join(BEFORE_NUMBERS)}))\.(?= \d)"
    r"|(?<=(?:\A|\n) {0,8}\d{1,2})\."
)
_ORDINAL = regex.compile(GERMAN_ORDINAL)
_NEXT = regex.compile(r"\s*+(\S)")


def spans(text: str) -> list[tuple[int, int]]:
    """Each sentence's start and end, with its markers and without the blanks around it."""
    found, start = [], 0
    for end in [*_ends(mask_code(text)), len(text)]:
        piece = text[start:end]
        if stripped := piece.strip():
            first = start + len(piece) - len(piece.lstrip())
            found.append((first, first + len(stripped)))
        start = end
    return found


def split(text: str) -> list[str]:
    """The sentences, each with the blanks before it."""
    return [text[a:b] for a, b in pairwise([0, *(end for _, end in spans(text))])]


def _ends(text: str) -> Iterator[int]:
    for match in _END.finditer(text):
        if match["line"]:
            yield match.start()
        elif (following := _NEXT.match(text, match.end())) and _is_end(text, match, following):
            yield match.end()


def _is_end(text: str, match: regex.Match[str], following: regex.Match[str]) -> bool:
    stop = match.start("stop")
    if following[1] in ",;:，、":
        return False
    if match["before"] or match["stop"][-1] in _CJK_STOPS:
        return True
    if match["after"]:
        return not (following[1].islower() and is_abbreviation(text, stop))
    if following[0] == following[1] or following[1].islower():
        return False
    return not (is_abbreviation(text, stop) or _ORDINAL.match(text, max(0, stop - 1)))


class SentenceStream:
    """Cuts streamed text into finished sentences, each with the blanks before it."""

    def __init__(self, *, need_marker: bool) -> None:
        self._need_marker = need_marker
        self.rest = ""

    def feed(self, text: str) -> list[str]:
        finished = []
        # One character at a time, so that the cuts do not depend on how the text was chunked.
        for character in text:
            self.rest += character
            if end := self._finished_at():
                finished.append(self.rest[:end])
                self.rest = self.rest[end:]
        return finished

    def _finished_at(self) -> int | None:
        # A sentence can be known to be over only just after the next one has begun.
        if not regex.search(rf"[\n\]{STOPS}]", self.rest[-24:-1]):
            return None
        text = HALF_MARKER.sub("", self.rest)
        for _, end in spans(text)[:-1]:
            cited = regex.search(GROUP, mask_code(text[:end]))
            if cited or is_code_block(text[:end]):
                return end
            quoting = text[end] != "\n" and len(regex.findall('["“”]', text[:end])) % 2
            # Without a marker, the next word decides whether "18." ended a sentence.
            if not (self._need_marker or quoting) and len(text) - end > len(" Jahrhundert"):
                return end
        return None


def is_abbreviation(text: str, stop: int) -> bool:
    """Whether the full stop at `stop` belongs to the word before it."""
    return _ABBREVIATED.match(text, stop) is not None


def is_code_block(sentence: str) -> bool:
    return sentence.lstrip().startswith("```")
