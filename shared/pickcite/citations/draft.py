"""A sentence as the model wrote it, taken apart so that its markers can be corrected."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import regex

from pickcite.citations import markers, sentences
from pickcite.citations.evidence import Evidence
from pickcite.citations.options import MarkerStyle
from pickcite.citations.results import Citation, CitedText, Marker
from pickcite.citations.sentences import STOPS
from pickcite.citations.sources import Source

_LEAD = regex.compile(r"\s*(?:(?:[-*]|\d{1,2}\.) )?")


@dataclass(frozen=True)
class Draft:
    lead: str
    """The blanks and the bullet before the sentence."""
    pieces: list[str]
    """The prose around the markers. The last piece follows the last marker."""
    groups: list[list[int]]

    @classmethod
    def parse(cls, sentence: str) -> Self:
        lead = _LEAD.match(sentence)
        assert lead is not None
        pieces, groups = markers.split(sentence[lead.end() :].rstrip())
        return cls(lead[0], pieces, groups)

    @property
    def claim(self) -> str:
        return "".join(self.pieces).strip()

    @property
    def has_words(self) -> bool:
        return regex.search(r"\w", self.claim) is not None

    @property
    def cited(self) -> list[int]:
        return list(dict.fromkeys(number for group in self.groups for number in group))

    def citing_also(self, numbers: list[int]) -> Self:
        missing = [number for number in dict.fromkeys(numbers) if number not in self.cited]
        if not missing:
            return self
        if not self.groups:
            return replace(self, pieces=[*self.pieces, ""], groups=[missing])
        return replace(self, groups=[*self.groups[:-1], self.groups[-1] + missing])

    def repointed(self, numbers: Mapping[int, int], ranked: list[int]) -> Self:
        groups = [sorted({numbers[n] for n in group}, key=ranked.index) for group in self.groups]
        return replace(self, groups=groups)

    def write(
        self,
        sources: Mapping[int, Source],
        evidence: Mapping[int, Evidence],
        support: Mapping[int, float],
        style: MarkerStyle,
    ) -> CitedText:
        pieces = [markers.defuse(piece, style) for piece in self._stop_last()]
        text, placed, claim_end = self.lead, [], 0
        for piece, group in zip(pieces, self.groups, strict=False):
            text += piece.rstrip()
            claim_end = len(text)
            text += " " if piece.strip() else ""
            for number in group:
                start, text = len(text), text + markers.write([number], style)
                placed.append(Marker(start, len(text), number))
        text += pieces[-1]
        if regex.search(r"\w", pieces[-1]):
            claim_end = len(text)
        citations = [
            Citation(
                number,
                sources[number],
                len(self.lead),
                claim_end,
                evidence[number].start,
                evidence[number].end,
                support.get(number),
            )
            for number in self.cited
        ]
        return CitedText(text, tuple(citations), tuple(placed))

    def _stop_last(self) -> list[str]:
        """Turn "It leaves. [1]" into "It leaves [1]."."""
        if not self.groups or self.pieces[-1]:
            return self.pieces
        *earlier, prose, _ = self.pieces
        bare = prose.rstrip(STOPS + ":")
        if bare != prose and not sentences.is_abbreviation(prose, len(prose) - 1):
            return [*earlier, bare, prose[len(bare) :]]
        stopped = prose.rstrip(sentences.CLOSERS).endswith(tuple(STOPS))
        return [*earlier, prose, "." if stopped else ""]
