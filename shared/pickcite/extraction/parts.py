"""Sources cut into the parts that a model reads, and where in a part some words stand."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, groupby

import regex

from pickcite.extraction.dates import dates
from pickcite.text.languages import language_of
from pickcite.text.sentences import CLOSERS, STOPS
from pickcite.text.terms import UNSPACED, flowed
from pickcite.verification import Span
from pickcite.verification.corpus import Corpus
from pickcite.verification.numbers import numbers

_LETTERS = rf"[[\p{{L}}\p{{M}}]--[{UNSPACED}]]++"
_BREAK = r"[-‐][ \t]*\r?\n[ \t]*"
# A copy begins and ends at the edge of one of these, and so never within a word.
_PIECE = regex.compile(
    rf"(?V1){_LETTERS}(?:(?:\xad\s*|{_BREAK}(?=\p{{Ll}})){_LETTERS})*+|\d++|\s++|\X"
)
_ROW_END = regex.compile(rf"(?<![{STOPS}][{CLOSERS}]*)[ \t\r]*(?:\n|\Z)")
_LINE_BEFORE = regex.compile(r"(?r)(?:\S[^\n]{0,200}\n[ \t]*)?\Z")
# An item that is cut in two is whole in the next part, if it is shorter than this share of it.
_OVERLAP = 1 / 8


@dataclass(frozen=True)
class _Spelling:
    """One way to write a stretch of a source in a value."""

    source_number: int
    pieces: list[str]
    offsets: list[int]
    """Where in the source each piece starts, and where the last one ends."""

    @cached_property
    def _text(self) -> str:
        return "".join(self.pieces)

    @cached_property
    def _edges(self) -> dict[int, int]:
        return dict(zip(accumulate(map(len, self.pieces), initial=0), self.offsets, strict=True))

    def find(self, words: str) -> Iterator[Span]:
        for match in regex.finditer(regex.escape(words), self._text, overlapped=True):
            if match.start() in self._edges and match.end() in self._edges:
                yield Span(self.source_number, *map(self._edges.__getitem__, match.span()))


@dataclass(frozen=True, eq=False)
class Part:
    corpus: Corpus
    passages: Sequence[int]

    @cached_property
    def _stretches(self) -> list[Span]:
        """Its passages and their headings, with those that follow each other as one."""
        corpus, shown = self.corpus, sorted(self.corpus.with_meaning(self.passages))
        runs = groupby(enumerate(shown), lambda one: (one[1] - one[0], corpus.source_of(one[1])))
        spans = ([corpus.spans[at] for _, at in run] for _, run in runs)
        return [Span(run[0].source_number, run[0].start, run[-1].end) for run in spans]

    @cached_property
    def text(self) -> str:
        above = "\n".join(self.corpus.inherited(self.passages))
        return "\n\n".join(filter(None, [above, *map(self.corpus.text, self._stretches)]))

    @cached_property
    def _spellings(self) -> list[_Spelling]:
        """On one line; and with its line breaks, and with a hyphen before one as the word's own."""
        found = []
        for span in self._stretches:
            text = self.corpus.sources[span.source_number].text
            matches = list(_PIECE.finditer(text, span.start, span.end))
            offsets = [*(match.start() for match in matches), span.end]
            joined = [flowed(match[0]) or " " for match in matches]
            broken = [_with_breaks(match[0]) for match in matches]
            ways = [joined] if joined == broken else [joined, broken]
            found += [_Spelling(span.source_number, pieces, offsets) for pieces in ways]
        return found

    @property
    def copies(self) -> list[list[str]]:
        """Any run of the pieces in one of these is a copy."""
        return [spelling.pieces for spelling in self._spellings]

    def find(self, words: str) -> list[Span]:
        """Whole numbers first: "5" is in "2.5" only if it is nowhere else."""
        if not regex.search(r"[\p{L}\p{N}\p{S}]", words):
            return []
        found = sorted({span for one in self._spellings for span in one.find(words.strip())})
        return [span for span in found if not self._cuts_a_number(span)] or found

    def find_number(self, value: Decimal) -> list[Span]:
        return [span for span, _ in self._numbers.get(value, ())]

    def with_its_zeros(self, value: Decimal, place: Span) -> Decimal:
        """12.50 for 12.5, if the text has that there."""
        return next((own for at, own in self._numbers.get(value, ()) if at == place), value)

    def find_date(self, value: str) -> list[Span]:
        return self._dates.get(value, [])

    @cached_property
    def _numbers(self) -> dict[Decimal, list[tuple[Span, Decimal]]]:
        found: dict[Decimal, list[tuple[Span, Decimal]]] = {}
        for span in self._stretches:
            for number in numbers(self.corpus.text(span)):
                at = Span(span.source_number, span.start + number.start, span.start + number.end)
                for value in number.values:
                    found.setdefault(value, []).append((at, value))
        return found

    @cached_property
    def _dates(self) -> dict[str, list[Span]]:
        found: dict[str, list[Span]] = {}
        language = language_of(self.text)
        for span in self._stretches:
            for value, start, end in dates(self.corpus.text(span), language):
                at = Span(span.source_number, span.start + start, span.start + end)
                found.setdefault(value.isoformat(), []).append(at)
        return found

    def _cuts_a_number(self, span: Span) -> bool:
        text = self.corpus.sources[span.source_number].text
        inside = r"(?<=\d[.,:])\d|(?<=\d)[.,:]\d"
        return any(regex.compile(inside).match(text, at) for at in (span.start, span.end))

    def halves(self) -> list["Part"]:
        middle, shared = len(self.passages) // 2, int(len(self.passages) * _OVERLAP)
        halves = self.passages[:middle], self.passages[middle - shared :]
        return [Part(self.corpus, half) for half in halves]


def parts_of(corpus: Corpus, length: Callable[[str], int], room: int) -> Iterator[Part]:
    """Each document is read by itself, so that none hides what another one says."""
    for _, own in groupby(range(len(corpus.spans)), lambda at: document_of(corpus, at)):
        passages = list(own)
        ends = list(accumulate((length(f"{corpus.texts[at]}\n") for at in passages), initial=0))
        end = 0
        while end < len(passages):
            earliest = max(ends[end] - room * _OVERLAP, ends[end + 1] - room)
            start = min(end, bisect_left(ends, earliest))
            end = max(end + 1, bisect_right(ends, ends[start] + room) - 1)
            yield Part(corpus, passages[start:end])


def document_of(corpus: Corpus, passage: int) -> str | int:
    """The pages of one file are one document."""
    number = corpus.source_of(passage)
    return corpus.sources[number].file or number


def passage_at(corpus: Corpus, source_number: int, offset: int) -> int:
    own = corpus.positions[source_number]
    after = bisect_right(corpus.spans, offset, own.start, own.stop, key=lambda span: span.start)
    return max(own.start, after - 1)


def passage_of(corpus: Corpus, span: Span) -> int:
    return passage_at(corpus, span.source_number, span.start)


def around(corpus: Corpus, span: Span) -> Span:
    """The sentences or rows that it stands in. A value alone on its line has the line before."""
    last = passage_at(corpus, span.source_number, span.end - 1)
    start = min(corpus.spans[passage_of(corpus, span)].start, span.start)
    end, text = max(corpus.spans[last].end, span.end), corpus.sources[span.source_number].text
    if is_row(corpus, last):
        start = span.start - len(text[start : span.start].rpartition("\n")[2].lstrip())
        end = span.end + len(text[span.end : end].partition("\n")[0].rstrip())
        if not (text[start : span.start] + text[span.end : end]).strip():
            start = _LINE_BEFORE.search(text, 0, start).start()  # type: ignore[union-attr]
    return Span(span.source_number, start, end)


def is_row(corpus: Corpus, passage: int) -> bool:
    """Whether it ends its line, and not as a sentence does."""
    span = corpus.spans[passage]
    return _ROW_END.match(corpus.sources[span.source_number].text, span.end) is not None


def _with_breaks(piece: str) -> str:
    if piece.isspace():
        return "\n" if "\n" in piece else " "
    return flowed(regex.sub(_BREAK, "-", piece)) or " "
