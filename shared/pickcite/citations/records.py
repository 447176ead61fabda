"""What a cited answer is made of, which is all that its display needs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from pickcite.verification import Source, Verdict


class _InSource:
    """A slice of a source."""

    source: Source
    source_start: int
    source_end: int

    @property
    def place(self) -> str | None:
        """Where a reader finds it in the source's file, if that is known."""
        return self.source.place(self.source_start, self.source_end)

    @property
    def page(self) -> str | None:
        return self.source.pages(self.source_start, self.source_end)


@dataclass(frozen=True)
class Citation(_InSource):
    """One piece of evidence for one supported claim."""

    source_number: int
    source: Source = field(repr=False)
    claim_start: int
    claim_end: int
    """With `claim_start`, the half-open slice of the answer that is the claim."""
    source_start: int
    source_end: int
    """With `source_start`, the half-open slice of the source that is the evidence."""
    support: float | None
    """The probability that all the claim's evidence supports it, or None when unchecked."""

    @property
    def evidence(self) -> str:
        return self.source.text[self.source_start : self.source_end]


@dataclass(frozen=True)
class Marker:
    """Where a source's number stands in the answer."""

    start: int
    end: int
    source_number: int


@dataclass(frozen=True)
class Evidence(_InSource):
    """Text that a claim was judged against, whatever the verdict."""

    source_number: int
    source: Source = field(repr=False)
    source_start: int
    source_end: int

    @property
    def text(self) -> str:
        return self.source.text[self.source_start : self.source_end]


@dataclass(frozen=True)
class CheckedClaim:
    """A claim of the answer, with its verdict."""

    start: int
    end: int
    """With `start`, its half-open slice of the answer."""
    verdict: Verdict
    support: float | None
    evidence: tuple[Evidence, ...] = ()
    """What was judged, also where it fell short. Only a supported claim has citations."""
    unsupported_spans: tuple[tuple[int, int], ...] = ()
    """The slices of the answer that are not borne out, where that is known."""


@dataclass(frozen=True)
class Annotated:
    text: str = ""
    citations: tuple[Citation, ...] = ()
    markers: tuple[Marker, ...] = ()
    claims: tuple[CheckedClaim, ...] = ()
    marks: tuple[tuple[int, int], ...] = ()
    """The slices of the text at which an unsupported claim's mark stands."""

    def claim(self, citation: Citation | CheckedClaim) -> str:
        """The words of a claim, or of the claim that a citation is for."""
        if isinstance(citation, CheckedClaim):
            return self.text[citation.start : citation.end]
        return self.text[citation.claim_start : citation.claim_end]

    def citations_of(self, claim: CheckedClaim) -> list[Citation]:
        """Empty, unless the claim is supported."""
        return [citation for citation in self.citations if citation.claim_start == claim.start]

    @property
    def passed(self) -> bool:
        """Whether it claims something, and every claim is supported."""
        return {claim.verdict for claim in self.claims} - {"no_claim"} == {"supported"}

    @property
    def cited_sources(self) -> Mapping[int, Source]:
        """The sources that are cited, by number, in the order of their first citation."""
        return {citation.source_number: citation.source for citation in self.citations}
