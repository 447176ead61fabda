"""From a claim to its finding: evidence in its place, exact checks, the judges, a probability."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace

from pickcite.engines import Usage
from pickcite.text.terms import is_about_another, is_terse, plain
from pickcite.verification import exact
from pickcite.verification.calibration import Calibration, Reads
from pickcite.verification.code import code_finding
from pickcite.verification.corpus import Corpus
from pickcite.verification.evidence import Search
from pickcite.verification.judge import Ask, Case, Judge, Role
from pickcite.verification.protocol import Claim, Finding, Verdict
from pickcite.verification.shipped import shipped

LIKELY = 0.5


@dataclass(frozen=True)
class _Judged:
    passages: list[int]
    case: Case
    support: float | None

    @property
    def passes(self) -> bool:
        return (self.support or 0) >= LIKELY


class Trial:
    """One claim's. The `judges` are in the order in which they are asked."""

    def __init__(
        self, corpus: Corpus, claim: Claim, judges: Sequence[Judge], calibration: Calibration
    ) -> None:
        self._corpus, self._claim = corpus, claim
        self._judges, self._calibration = judges, calibration
        self._search = Search(corpus, claim, shipped().picker)
        self._seen: dict[tuple[Ask, Role, Case], float | None] = {}
        self._usage = Usage()

    async def finding(self) -> Finding:
        return replace(await self._finding(), usage=self._usage)

    async def reads(self) -> Reads:
        """Every judge's, of the evidence that would be chosen. None if an exact check fails."""
        best = await self._best(await asyncio.to_thread(self._candidates))
        return await self._reads("supports", best.case, every=True) if best else {}

    async def _finding(self) -> Finding:
        claim, corpus = self._claim, self._corpus
        if claim.is_code:
            return await asyncio.to_thread(code_finding, corpus, claim)
        # Evidence for a heading such as "Fares" is easily found, and would mean nothing.
        if claim.is_label and not await self._states():
            return Finding("no_claim")
        candidates = await asyncio.to_thread(self._candidates)
        best = await self._best(candidates)
        if best and best.passes:
            needed = await self._without_idle_sources(best.passages)
            return Finding("supported", best.support, corpus.joined(needed))
        if not await self._states():
            return Finding("no_claim")
        if not candidates:
            return Finding("not_found", 0.0)
        if best and best.support is None:
            return Finding("unchecked", None, corpus.joined(best.passages))
        passages = best.passages if best else candidates[0]
        case, holdings = self._case(passages), list(corpus.holdings.values())
        lacking = [] if best else exact.missing(claim.text, holdings) or self._missing(passages)
        is_changed = exact.changed_number(claim.text, lacking, case.evidence)
        return Finding(
            "contradicted" if is_changed else await self._fault(case),
            best.support if best else 0.0,
            corpus.joined(passages),
            unsupported_words=(*(lacking or exact.suspects(claim.text, case.evidence, holdings)),),
        )

    def _candidates(self) -> list[list[int]]:
        return list({frozenset(one): one for one in self._search.candidates() if one}.values())

    async def _best(self, candidates: list[list[int]]) -> _Judged | None:
        """The first that passes, or else the likeliest. None if each fails an exact check."""
        found = []
        for passages in candidates:
            if not await asyncio.to_thread(self._missing, passages):
                found.append(await self._judged(passages))
                if found[-1].passes:
                    break
        return max(found, key=lambda one: one.support or 0, default=None)

    async def _without_idle_sources(self, passages: list[int]) -> list[int]:
        """A source keeps its marker if the claim needs it, or was cited to it and rightly so."""
        source_of = self._corpus.source_of
        for number in reversed(dict.fromkeys(map(source_of, passages))):
            own = [at for at in passages if source_of(at) == number]
            others = [at for at in passages if at not in own]
            if not others or (number in self._claim.cited and await self._suffices(own)):
                continue
            passages = others if await self._suffices(others) else passages
        return passages

    async def _suffices(self, passages: list[int]) -> bool:
        """For the claim's own words. The sentence before an "It" has markers of its own."""
        if await asyncio.to_thread(self._missing, passages):
            return False
        claim, case = self._claim, self._case(passages)
        if claim.before and is_about_another(claim.text):
            case = replace(case, statement=plain(claim.text))
        return (await self._probability("supports", case, passages) or 0) >= LIKELY

    def _missing(self, passages: list[int]) -> list[str]:
        numbers = dict.fromkeys(map(self._corpus.source_of, passages))
        return exact.missing(self._claim.text, [self._corpus.holdings[n] for n in numbers])

    def _case(self, passages: list[int]) -> Case:
        return Case(self._corpus.in_place(passages), plain(self._claim.statement))

    async def _judged(self, passages: list[int]) -> _Judged:
        case = self._case(passages)
        return _Judged(passages, case, await self._probability("supports", case, passages))

    async def _states(self) -> bool:
        """With no judge to tell, all does but a label of a word or two."""
        text = self._claim.text
        found = await self._probability("states", Case("", text))
        if found is None:
            return not (self._claim.is_label and all(map(is_terse, text.split("|"))))
        return found >= LIKELY

    async def _fault(self, case: Case) -> Verdict:
        for ask, verdict in _FAULTS:
            if (await self._probability(ask, case) or 0) >= LIKELY:
                return verdict
        return "not_found"

    async def _probability(
        self, ask: Ask, case: Case, passages: Sequence[int] = ()
    ) -> float | None:
        overlap = self._search.overlap(passages) if passages else 0
        return self._calibration.probability(ask, await self._reads(ask, case), overlap)

    async def _reads(self, ask: Ask, case: Case, every: bool = False) -> Reads:
        reads: dict[Role, float] = {}
        for judge in self._judges:
            if reads and not every and (ask != "supports" or self._calibration.is_clear(reads)):
                break
            if (asked := (ask, judge.role, case)) not in self._seen:
                self._seen[asked], usage = await judge.read(ask, case)
                self._usage += usage
            if (log_odds := self._seen[asked]) is not None:
                reads[judge.role] = log_odds
        return reads


_FAULTS: tuple[tuple[Ask, Verdict], ...] = (
    ("contradicts", "contradicted"),
    ("supports_a_part", "partly_supported"),
)
