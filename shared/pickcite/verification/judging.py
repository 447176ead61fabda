"""From a claim to its finding: evidence in its place, exact checks, the judges, a probability."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import regex

from pickcite.engines import Usage
from pickcite.text.terms import is_terse, plain
from pickcite.verification import exact
from pickcite.verification.calibration import ENOUGH, Calibration, Reads
from pickcite.verification.code import code_finding
from pickcite.verification.corpus import Corpus
from pickcite.verification.evidence import Search
from pickcite.verification.protocol import Ask, Case, Claim, Finding, Judge, Role, Verdict
from pickcite.verification.shipped import shipped
from pickcite.verification.wording import read_wording

_CLAUSE_END = regex.compile(r"[,;] |[，；]| (?:and|but|while|which) ")
_MAX_CLAUSES = 3


@dataclass(frozen=True)
class _Judged:
    passages: list[int]
    case: Case
    support: float | None

    @property
    def passes(self) -> bool:
        return (self.support or 0) >= ENOUGH


class Trial:
    """One claim's. The `judges` are in the order in which they are asked."""

    def __init__(
        self, corpus: Corpus, claim: Claim, judges: Sequence[Judge], calibration: Calibration
    ) -> None:
        self._corpus, self._claim = corpus, claim
        self._judges, self._calibration = judges, calibration
        self._search = Search(corpus, claim, shipped().picker)
        self._seen: dict[tuple[Ask, Role, Case], float | None] = {}
        self._bare: set[frozenset[int]] = set()
        """The evidence that is shown without its neighbours."""
        self._usage = Usage()

    async def finding(self) -> Finding:
        return replace(await self._finding(), usage=self._usage)

    async def reads(self) -> Reads:
        """Every judge's, of the evidence that would be chosen. None if an exact check fails."""
        best = _likeliest(await self._tried(await asyncio.to_thread(self._candidates)))
        return await self._reads("supports", best.case) if best else {}

    async def _finding(self) -> Finding:
        claim, corpus = self._claim, self._corpus
        if claim.is_code:
            return await asyncio.to_thread(code_finding, corpus, claim)
        # Evidence for a heading such as "Fares" is easily found, and would mean nothing.
        if claim.is_label and not await self._states():
            return Finding("no_claim")
        candidates = await asyncio.to_thread(self._candidates)
        best = _likeliest(tried := await self._tried(candidates))
        if best and best.passes:
            needed = await self._without_idle_sources(best.passages)
            return Finding("supported", best.support, corpus.joined(needed))
        if not await self._states():
            return Finding("no_claim")
        if not candidates:
            return Finding("not_found", 0.0)
        if best and best.support is None:
            return Finding("unchecked", None, corpus.joined(best.passages))
        if tried:
            return await self._rejected(tried)
        # The cited source may be on another subject, and the best one then shows what is wrong.
        return await self._inexact(
            max(candidates[: 1 + bool(claim.cited)], key=self._search.overlap)
        )

    async def _rejected(self, tried: list[_Judged]) -> Finding:
        """Evidence that says the opposite is more telling than the likeliest."""
        for one in tried:
            # The fault is in the heading or the sentence that the claim goes on from.
            if self._own_words(one.passages) != one.case and await self._suffices(one.passages):
                return Finding("partly_supported", one.support, self._corpus.joined(one.passages))
        # A judge finds contradictions in a mixture of sources that none of them holds.
        single = (one for one in tried if len(self._sources_of(one)) == 1)
        against = await anext((one for one in single if await self._contradicts(one.case)), None)
        # Among slight supports the order is noise, and would show text on another subject.
        nearest = {*self._claim.cited, self._search.ranked_sources()[0]}
        near = [one for one in tried if nearest & self._sources_of(one)]
        shown = against or _likeliest(near or tried)
        assert shown is not None
        holdings = list(self._corpus.holdings.values())
        return Finding(
            "contradicted" if against else await self._shortfall(shown.case),
            shown.support,
            self._corpus.joined(shown.passages),
            unsupported_words=(*exact.suspects(self._claim.text, shown.case.evidence, holdings),),
        )

    def _sources_of(self, judged: _Judged) -> set[int]:
        return set(map(self._corpus.source_of, judged.passages))

    async def _inexact(self, passages: list[int]) -> Finding:
        text, case = self._claim.text, self._case(passages)
        lacking = exact.missing(text, [*self._corpus.holdings.values()]) or self._missing(passages)
        differs = exact.changed_number(text, lacking, case.evidence) or await self._contradicts(
            case
        )
        verdict: Verdict = "contradicted" if differs else await self._shortfall(case)
        return Finding(verdict, 0.0, self._corpus.joined(passages), unsupported_words=(*lacking,))

    def _candidates(self) -> list[list[int]]:
        return list({frozenset(one): one for one in self._search.candidates() if one}.values())

    async def _tried(self, candidates: list[list[int]]) -> list[_Judged]:
        """Those that pass the exact checks, up to the first that the judges pass too."""
        found = []
        for passages in candidates:
            if not await asyncio.to_thread(self._missing, passages):
                found.append(await self._judged(passages))
                if found[-1].passes:
                    break
        return found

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
        """For the claim's own words, as what it goes on from has markers of its own."""
        if await asyncio.to_thread(self._missing, passages):
            return False
        found = await self._support(self._own_words(passages), passages)
        return (found or 0) >= ENOUGH

    def _missing(self, passages: list[int]) -> list[str]:
        numbers = dict.fromkeys(map(self._corpus.source_of, passages))
        return exact.missing(self._claim.text, [self._corpus.holdings[n] for n in numbers])

    def _case(self, passages: list[int]) -> Case:
        evidence = self._corpus.in_place(passages, frozenset(passages) not in self._bare)
        return Case(evidence, plain(self._claim.statement))

    async def _judged(self, passages: list[int]) -> _Judged:
        judged = await self._as_shown(passages)
        if judged.passes or not await self._neighbours_distract(passages):
            return judged
        self._bare.add(frozenset(passages))
        return await self._as_shown(passages)

    async def _neighbours_distract(self, passages: list[int]) -> bool:
        """Whether a judge rejects even the evidence's own first passage among them.

        Between "Boat 1 has 40 seats" and "Boat 2 has 60", an entailment model compares those two.
        """
        corpus = self._corpus
        control = Case(corpus.in_place(passages), plain(corpus.texts[passages[0]]))
        has_any = control.evidence != corpus.in_place(passages, neighbours=False)
        return has_any and await self._first_opinion("supports", control) < ENOUGH

    async def _as_shown(self, passages: list[int]) -> _Judged:
        case, own = self._case(passages), self._own_words(passages)
        judged = _Judged(passages, case, await self._support(case, passages))
        if judged.passes and own != case:
            # A judge takes the first sentence of a statement for evidence of the second.
            alone = await self._support(own, passages)
            return min(judged, _Judged(passages, own, alone), key=lambda one: one.support or 0)
        return judged

    def _own_words(self, passages: list[int]) -> Case:
        """Without what was added to the claim, unless it is too terse to say anything so."""
        case, text = self._case(passages), self._claim.text
        return case if is_terse(text) else replace(case, statement=plain(text))

    async def _states(self) -> bool:
        """To go without a mark takes as much as to get a marker."""
        text = self._claim.text
        reads = await asyncio.to_thread(read_wording, text)
        reads = {**reads, **await self._reads("states", Case("", text))}
        found = self._calibration.probability("states", reads)
        return found is None or found > 1 - ENOUGH

    async def _contradicts(self, case: Case) -> bool:
        return await self._first_opinion("contradicts", case) >= ENOUGH

    async def _shortfall(self, case: Case) -> Verdict:
        clauses = [one for one in _CLAUSE_END.split(plain(self._claim.text)) if not is_terse(one)]
        for clause in clauses[:_MAX_CLAUSES] if len(clauses) > 1 else ():
            part = replace(case, statement=clause.strip())
            if await self._first_opinion("supports", part) >= ENOUGH:
                return "partly_supported"
        return "not_found"

    async def _first_opinion(self, ask: Ask, case: Case) -> float:
        """That will do for naming a fault."""
        return self._calibration.probability(ask, await self._reads(ask, case, bool)) or 0.0

    async def _support(self, case: Case, passages: list[int]) -> float | None:
        reads = await self._reads("supports", case, self._calibration.is_clear)
        return self._calibration.probability("supports", reads, self._search.overlap(passages))

    async def _reads(
        self, ask: Ask, case: Case, is_settled: Callable[[Reads], bool] = lambda reads: False
    ) -> Reads:
        reads: dict[Role, float] = {}
        for judge in self._judges:
            if is_settled(reads):
                break
            if (asked := (ask, judge.role, case)) not in self._seen:
                self._seen[asked], usage = await judge.read(ask, case)
                self._usage += usage
            if (log_odds := self._seen[asked]) is not None:
                reads[judge.role] = log_odds
        return reads


def _likeliest(tried: Sequence[_Judged]) -> _Judged | None:
    return max(tried, key=lambda one: one.support or 0, default=None)
