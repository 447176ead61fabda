"""What a verifier is asked, what it answers, and what it asks of a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from pickcite.engines import Usage
from pickcite.text.sentences import ends
from pickcite.text.terms import is_about_another, is_terse
from pickcite.verification.source import Source

Verdict: TypeAlias = Literal[
    "supported", "partly_supported", "contradicted", "not_found", "no_claim", "unchecked"
]
Ask: TypeAlias = Literal["supports", "contradicts", "states"]
"""Whether the evidence does so to the statement, or whether that states anything at all."""

Role: TypeAlias = Literal["wording", "entailment", "engine"]


@dataclass(frozen=True)
class Claim:
    text: str
    cited: tuple[int, ...] = ()
    """The numbers of the sources that its author named."""
    before: str = ""
    """What precedes it in the answer, to which an "It" or a "They" refers."""
    question: str = ""
    is_code: bool = False
    under: str = ""
    """The answer's heading or lead-in that it goes on from."""
    is_label: bool = False
    """Whether it is a heading, a lead-in, a question or a table's header, most of which state
    nothing."""

    @property
    def statement(self) -> str:
        """What a reader takes it to say. The words that are added to it are never evidence."""
        if is_about_another(self.text):
            context = self.before or _asked(self.question)
        else:
            context = self.under or (_asked(self.question) if is_terse(self.text) else "")
        return f"{context} {self.text}".strip()


def _asked(message: str) -> str:
    """Its last question, without what the user asserted around it."""
    sentences = [message[a:b].strip() for a, b in pairwise([0, *ends(message), len(message)])]
    return next((one for one in reversed(sentences) if one.endswith((*"?？؟",))), sentences[-1])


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
    unsupported_words: tuple[str, ...] = ()
    """The parts of the claim's text that are known not to be borne out."""


@runtime_checkable
class Verifier(Protocol):
    async def averify(
        self, claims: Sequence[Claim], sources: Mapping[int, Source]
    ) -> Sequence[Finding]:
        """One finding for each claim, in their order."""


@dataclass(frozen=True)
class Case:
    evidence: str
    statement: str


class Judge(Protocol):
    role: Role
    model: str

    @property
    def variant(self) -> str:
        """What else its answers depend on, such as an adapter. Empty for the model as published."""

    @property
    def owner(self) -> object:
        """What lives as long as its weights do."""

    async def read(self, ask: Ask, case: Case) -> tuple[float | None, Usage]:
        """The model's own log-odds of yes, or None where it has no opinion."""
