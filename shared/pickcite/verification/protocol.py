"""What a verifier is asked, and what it answers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from pickcite.engines import Usage
from pickcite.verification.source import Source

Verdict: TypeAlias = Literal[
    "supported", "partly_supported", "contradicted", "not_found", "no_claim", "unchecked"
]


@dataclass(frozen=True)
class Claim:
    text: str
    cited: tuple[int, ...] = ()
    """The numbers of the sources that its author named."""
    before: str = ""
    """What precedes it in the answer, to which an "It" or a "They" refers."""
    question: str = ""
    is_code: bool = False


@dataclass(frozen=True, order=True)
class Span:
    """A piece of evidence: `sources[source_number].text[start:end]`."""

    source_number: int
    start: int
    end: int


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    support: float | None = None
    """The probability that the evidence, taken together, supports the whole claim."""
    evidence: tuple[Span, ...] = ()
    """All that the verdict rests on, the most telling first."""
    usage: Usage = Usage()


@runtime_checkable
class Verifier(Protocol):
    async def averify(
        self, claims: Sequence[Claim], sources: Mapping[int, Source]
    ) -> Sequence[Finding]:
        """One finding for each claim, in their order."""
