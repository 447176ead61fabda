"""What the two verifiers share: finding evidence, and choosing among it by their judgement."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from pickcite import concurrency
from pickcite.decisions.yes_no import sigmoid
from pickcite.engines import Usage
from pickcite.errors import InputError
from pickcite.text.embeddings import embed_function
from pickcite.text.terms import flowed, needs_context, refers_back
from pickcite.verification.evidence import Search, code_finding
from pickcite.verification.index import Index
from pickcite.verification.protocol import Claim, Finding, Verdict
from pickcite.verification.source import Source

CALIBRATION = (1.0, 4.0, -3.2)
"""The log-odds of support: weights for the judgement and the match, and a constant."""

# A marker moves only to evidence whose log-odds of support are higher by this much.
_CLEARLY = 1.0
# A source that adds less than this to the probability of support is left out.
_SLIGHTLY = 0.1
_MIN_EXAMPLES = 10


@dataclass(frozen=True)
class Case:
    """What a verifier judges."""

    evidence: str
    claim: str
    context: str
    """What the claim follows, if it cannot be understood alone."""


@dataclass(frozen=True)
class _Judged:
    passages: list[int]
    case: Case
    judgement: float | None
    match: float


class JudgingVerifier(ABC):
    def __init__(self, embeddings: Any = None, calibration: Sequence[float] = CALIBRATION) -> None:
        if len(calibration) != len(CALIBRATION):
            raise InputError(f"calibration is three numbers, as fit() sets; got {calibration!r}.")
        self.calibration = tuple(map(float, calibration))
        self._embed = embed_function(embeddings)
        self._latest: Index | None = None

    async def averify(
        self, claims: Sequence[Claim], sources: Mapping[int, Source]
    ) -> list[Finding]:
        index = await asyncio.to_thread(self._index, sources)
        return await concurrency.gather(self._verify(index, claim) for claim in claims)

    def verify(self, claims: Sequence[Claim], sources: Mapping[int, Source]) -> list[Finding]:
        return concurrency.run(self.averify(claims, sources))

    async def afit(self, examples: Iterable[tuple[str, Sequence[Source | str], bool]]) -> Self:
        """Set `calibration` from claims, each with its sources and whether they support it."""
        from pickcite.decisions.fitting.pooling import fit_weights

        listed = list(examples)
        truth = np.array([int(bool(supported)) for *_, supported in listed])
        if len(listed) < _MIN_EXAMPLES or truth.all() or not truth.any():
            raise InputError(
                f"fit needs at least {_MIN_EXAMPLES} claims, some supported and some not; "
                f"got {len(listed)}, of which {truth.sum()} are supported."
            )
        rows = await concurrency.gather(self._signals(*example[:2]) for example in listed)
        # No weight is negative, so the constant is the difference of two.
        signals = np.array([[np.zeros(4), [*row, 1, -1]] for row in rows])
        judgement, match, up, down = fit_weights(signals, truth).tolist()
        self.calibration = (judgement, match, up - down)
        return self

    def fit(self, examples: Iterable[tuple[str, Sequence[Source | str], bool]]) -> Self:
        """The sync form of `afit`."""
        return concurrency.run(self.afit(examples))

    @abstractmethod
    async def _judge(self, case: Case) -> tuple[float | None, Usage]:
        """The log-odds that the evidence supports the whole claim, or None for no opinion."""

    @abstractmethod
    async def _diagnose(self, case: Case) -> tuple[Verdict, Usage]:
        """What is wrong with a claim that is not supported."""

    async def _verify(self, index: Index, claim: Claim) -> Finding:
        if not index.spans:
            return Finding("not_found", 0.0)
        if claim.is_code:
            return await asyncio.to_thread(code_finding, index, claim)
        best, usage = await self._choose(index, claim)
        evidence = index.joined(best.passages)
        if best.judgement is None:
            return Finding("unchecked", None, evidence, usage)
        finding = Finding("supported", sigmoid(self._log_odds(best)), evidence, usage)
        if self._log_odds(best) >= 0:
            return finding
        verdict, used = await self._diagnose(best.case)
        support = None if verdict == "no_claim" else finding.support
        return replace(finding, verdict=verdict, support=support, usage=usage + used)

    async def _choose(self, index: Index, claim: Claim) -> tuple[_Judged, Usage]:
        search, usage = await asyncio.to_thread(Search, index, claim), Usage()
        seen: dict[frozenset[int], _Judged] = {}

        async def judged(passages: list[int]) -> _Judged:
            nonlocal usage
            if (key := frozenset(passages)) not in seen:
                case = _case(index, claim, passages)
                judgement, used = await self._judge(case)
                seen[key] = _Judged(passages, case, judgement, search.match(passages))
                usage += used
            return seen[key]

        for passages in (search.trimmed(), search.nearest()):
            home = await judged(passages)
            if home.judgement is None:
                return home, usage
            if self._log_odds(home) >= 0:
                # A further source may share a word with the claim, and nothing else.
                fewer = await judged(passages if claim.cited else search.first_source(passages))
                enough = max(0.5, sigmoid(self._log_odds(home)) - _SLIGHTLY)
                return fewer if sigmoid(self._log_odds(fewer)) >= enough else home, usage
        for passages in search.rivals():
            rival = await judged(passages)
            if self._log_odds(rival) >= max(0, self._log_odds(home) + _CLEARLY):
                return rival, usage
        return home, usage

    def _log_odds(self, judged: _Judged) -> float:
        if judged.judgement is None:
            return -np.inf
        return float(np.dot(self.calibration, [judged.judgement, judged.match, 1]))

    async def _signals(self, claim: str, sources: Sequence[Source | str]) -> list[float]:
        listed = [sources] if isinstance(sources, str | Source) else sources
        numbered = {n: Source(s) if isinstance(s, str) else s for n, s in enumerate(listed, 1)}
        index = await asyncio.to_thread(Index, numbered, self._embed)
        if not index.spans:
            raise InputError(f"The claim {claim!r:.100} has no source with any text.")
        best, _ = await self._choose(index, Claim(claim))
        return [best.judgement or 0.0, best.match]

    def _index(self, sources: Mapping[int, Source]) -> Index:
        """A stream is verified sentence by sentence, against the same sources."""
        index = self._latest
        if index is None or index.sources != sources:
            index = self._latest = Index(dict(sources), self._embed)
        return index


def _case(index: Index, claim: Claim, passages: list[int]) -> Case:
    # An "It" in the evidence needs the sentence before it as well, and a row its header.
    referents = [at - 1 for at in passages if at and refers_back(index.text(index.spans[at]))]
    referents += map(index.header_of, passages)
    known = index.numbers[passages]
    spans = index.joined(sorted({*passages, *(a for a in referents if index.numbers[a] in known)}))
    texts: dict[int, str] = {}
    for span in spans:
        title = index.sources[span.source_number].title
        so_far = texts.get(span.source_number, f"{title}:" if title else "")
        texts[span.source_number] = f"{so_far} {flowed(index.text(span))}".lstrip()
    context = (claim.before or claim.question) * needs_context(claim.text)
    return Case("\n".join(texts.values()), claim.text, context)
