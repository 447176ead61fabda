"""A piece of an answer, taken apart at its markers so that only they are changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import regex

from pickcite.citations import markers
from pickcite.citations.markdown import masked
from pickcite.citations.options import MarkerStyle
from pickcite.citations.pieces import Piece
from pickcite.citations.results import CheckedClaim, Citation, CitedText, Marker
from pickcite.text import sentences
from pickcite.text.sentences import STOPS
from pickcite.text.terms import CLAUSE_WORDS, terms
from pickcite.verification import Finding, Source

_TAILS = {
    "row": regex.compile(r"(?r)\s*(?:(?<!\\)\|\s*)*"),
    "sentence": regex.compile(rf"(?r)\s*(?:[{STOPS}]+|[:：,;\\])?"),
}
_TAILS["header"] = _TAILS["row"]


@dataclass(frozen=True)
class Clause:
    """A claim: prose, with a run of markers between each two parts."""

    parts: list[str]
    groups: list[tuple[int, ...]]

    @property
    def text(self) -> str:
        *cited, last = self.parts
        return "".join([*(part.removesuffix(" ") for part in cited), last]).strip(" ,;")

    @property
    def cited(self) -> list[int]:
        return list(dict.fromkeys(number for group in self.groups for number in group))

    def citing(self, numbers: Sequence[int], tail: regex.Pattern[str]) -> Self:
        """With markers for just these sources. Each that is right stays where it stands."""
        if not numbers:
            return self
        clause = self if self.groups else self._with_place(tail)
        groups = [tuple(n for n in numbers if n in group) for group in clause.groups]
        missing = tuple(number for number in numbers if number not in self.cited)
        at = next((at for at, group in enumerate(groups) if not group), -1)
        groups[at] += missing
        return replace(clause, groups=[group or (numbers[0],) for group in groups])

    def _with_place(self, tail: regex.Pattern[str]) -> Self:
        [prose] = self.parts
        at = _place(prose, tail)
        return replace(self, parts=[prose[:at] + " ", prose[at:]], groups=[()])


@dataclass(frozen=True)
class Draft:
    piece: Piece
    clauses: list[Clause]

    @classmethod
    def parse(cls, piece: Piece, sources: Mapping[int, Source]) -> Self:
        parts, groups, position = [], [], 0
        for group in [] if piece.kind == "code" else markers.find(piece.text, sources):
            parts.append(piece.text[position : group.start])
            groups.append(group.numbers)
            position = group.end
        parts.append(piece.text[position:])
        if piece.kind != "sentence":
            return cls(piece, [Clause(parts, groups)])
        if groups and not parts[-1] and (at := _place(parts[-2], _TAILS["sentence"])):
            # "It leaves. [1]" becomes "It leaves [1]."
            parts[-2:] = parts[-2][:at] + " ", parts[-2][at:].strip()
        return cls(piece, _clauses(parts, groups))

    @property
    def has_words(self) -> bool:
        return any(regex.search(r"[^\W_]", clause.text) for clause in self.clauses)

    def write(
        self, findings: Sequence[Finding], sources: Mapping[int, Source], style: MarkerStyle
    ) -> CitedText:
        """The piece, in which each clause has markers for the sources of its evidence."""
        text, tail = self.piece.lead, _TAILS.get(self.piece.kind, _TAILS["sentence"])
        citations, placed, claims = list[Citation](), list[Marker](), list[CheckedClaim]()
        for clause, finding in zip(self.clauses, findings, strict=True):
            *cited, last = clause.parts
            if self.piece.kind != "code":
                numbers = list(dict.fromkeys(span.source_number for span in finding.evidence))
                clause = clause.citing(numbers, tail)
                *cited, last = (markers.defuse(part, style) for part in clause.parts)
            start = end = len(text)
            for part, group in zip(cited, clause.groups, strict=True):
                end, text = len(text) + len(part.rstrip()), text + part
                for number in group:
                    first, text = len(text), text + markers.write([number], style)
                    placed.append(Marker(first, len(text), number))
            text += last
            end = len(text) if not cited or regex.search(r"\w", last) else end
            if claims:
                start += len(text[start:end]) - len(text[start:end].lstrip(" ,;"))
            claims.append(CheckedClaim(start, end, finding.verdict, finding.support))
            citations += (
                Citation(
                    span.source_number,
                    sources[span.source_number],
                    *(start, end, span.start, span.end),
                    finding.support,
                )
                for span in finding.evidence
            )
        return CitedText(text, tuple(citations), tuple(placed), tuple(claims))


def _place(prose: str, tail: regex.Pattern[str]) -> int:
    """Where a marker goes: in a row's last cell, or before a stop that is not a word's own."""
    match = tail.match(masked(prose))
    assert match is not None
    if match[0].strip() == "." and sentences.abbreviates(prose, match.start()):
        return len(prose.rstrip())
    return match.start()


def _clauses(parts: list[str], groups: list[tuple[int, ...]]) -> list[Clause]:
    """Each marker ends a claim, except after a few words: "Dogs [1] and bikes [2] may board"."""
    clauses, start = [], 0
    for at in range(len(groups) - 1):
        words = (len(terms("".join(some))) for some in (parts[start : at + 1], parts[at + 1]))
        if min(words) >= CLAUSE_WORDS:
            clauses.append(Clause([*parts[start : at + 1], ""], groups[start : at + 1]))
            start = at + 1
    return [*clauses, Clause(parts[start:], groups[start:])]
