"""Gives each sentence its evidence and support, and points its markers at the right sources."""

from dataclasses import dataclass, field, replace
from itertools import islice

from pickcite.citations import quotes, sentences
from pickcite.citations.draft import Draft
from pickcite.citations.evidence import Evidence, EvidenceIndex
from pickcite.citations.options import CitationOptions
from pickcite.citations.results import CitedText
from pickcite.citations.support import Judge

# Besides the cited sources, this many of the most relevant are read, if they come near the best.
_RIVALS = 2
_NEAR = 0.7
# A source ranks by its relevance, plus these for its support and for being the model's own pick.
_SUPPORT_WEIGHT = 0.3
_CITED_BONUS = 0.1
# A second marker stays if its evidence holds this share of the claim that the first's does not.
_OWN_SHARE = 0.1
# A source that was not cited is added for this share, if it is among so many of the most relevant.
_MISSING_SHARE = 0.22
_COMPLETERS = 8


@dataclass
class Checker:
    judge: Judge
    options: CitationOptions
    question: str = ""
    unsupported: list[str] = field(default_factory=list)
    """The claims that were found unsupported so far."""

    def __post_init__(self) -> None:
        self.sources = self.judge.sources
        self._index = EvidenceIndex(self.sources)
        self._said = ""

    async def check(self, sentence: str, *, find_source: bool = False) -> CitedText:
        """The sentence as it is shown, or nothing if it is dropped.

        With `find_source`, a sentence that names no source in scope is given the best one.
        """
        if sentences.is_code_block(sentence):
            return CitedText(sentence)
        draft, quoted = self._verify_quotes(Draft.parse(sentence))
        if not draft.has_words:
            # Nothing is claimed, so a marker has no place. A rule such as "---" stays.
            return CitedText("" if draft.cited or not draft.claim else draft.lead + draft.claim)
        evidence = self._index.search(draft.claim, self.question, self._said)
        self._said += f" {draft.claim}"
        best = next(iter(evidence))
        if find_source and not draft.cited:
            draft = draft.citing_also([best])
        # A blank source holds no evidence, so it is as much out of scope as an unknown number.
        in_scope = {number: number if number in evidence else best for number in draft.cited}
        draft = draft.repointed(in_scope, list(in_scope.values()))
        for number in {quote.number for quote in quoted}:
            bounds = [at for q in quoted if q.number == number for at in (q.start, q.end)]
            evidence[number] = self._index.widened(evidence[number], min(bounds), max(bounds))
        support: dict[int, float] = {}
        if self.options.check_support and draft.cited:
            support = await self.judge.each(draft.claim, _candidates(evidence, draft.cited))
            draft = self._repoint(draft, evidence, support, {quote.number for quote in quoted})
            draft = await self._complete(draft, evidence, support)
            if not await self._is_supported(draft, evidence, support):
                self.unsupported.append(draft.claim)
                if self.options.unsupported == "drop":
                    return CitedText()
        return draft.write(self.sources, evidence, support, self.options.marker_style)

    def _verify_quotes(self, draft: Draft) -> tuple[Draft, list[quotes.Quote]]:
        cited = [number for number in draft.cited if number in self.sources]
        verified = [quotes.verify(piece, self.sources, cited) for piece in draft.pieces]
        quoted = [quote for _, found in verified for quote in found]
        draft = replace(draft, pieces=[piece for piece, _ in verified])
        return draft.citing_also([quote.number for quote in quoted]), quoted

    def _repoint(
        self,
        draft: Draft,
        evidence: dict[int, Evidence],
        support: dict[int, float],
        quoted: set[int],
    ) -> Draft:
        def score(number: int) -> tuple[bool, float]:
            bonus = _SUPPORT_WEIGHT * support[number] + _CITED_BONUS * (number in draft.cited)
            return number in quoted, evidence[number].relevance + bonus

        def earns_its_place(number: int) -> bool:
            own = self._index.share_beyond(draft.claim, evidence[number], [evidence[ranked[0]]])
            agrees = evidence[number].overlap >= 0.9 * evidence[ranked[0]].overlap
            return own >= _OWN_SHARE or (agrees and support[number] >= self.options.min_support)

        ranked = sorted(support, key=score, reverse=True)
        # A lone marker moves to the best source. Of several, each may back a part of the claim.
        several = len(draft.cited) > 1
        kept = quoted | {number for number in draft.cited if several and earns_its_place(number)}
        moves = {number: number if number in kept else ranked[0] for number in draft.cited}
        return draft.repointed(moves, ranked)

    async def _complete(
        self, draft: Draft, evidence: dict[int, Evidence], support: dict[int, float]
    ) -> Draft:
        """A model that joins two sources' facts in one sentence often cites only the first."""
        cited = [evidence[number] for number in draft.cited]
        shares = {
            other: self._index.share_beyond(draft.claim, other, cited)
            for other in islice(evidence.values(), _COMPLETERS)
        }
        other = max(shares, key=shares.__getitem__)
        if shares[other] < _MISSING_SHARE:
            return draft
        if await self.judge.together(draft.claim, [*cited, other]) < self.options.min_support:
            return draft
        if other.number not in support:
            support |= await self.judge.each(draft.claim, [other])
        return draft.citing_also([other.number])

    async def _is_supported(
        self, draft: Draft, evidence: dict[int, Evidence], support: dict[int, float]
    ) -> bool:
        enough = self.options.min_support
        if any(support[number] >= enough for number in draft.cited):
            return True
        joint = [evidence[number] for number in draft.cited]
        return len(joint) > 1 and await self.judge.together(draft.claim, joint) >= enough


def _candidates(evidence: dict[int, Evidence], cited: list[int]) -> list[Evidence]:
    ranked = list(evidence.values())
    rivals = [e.number for e in ranked[:_RIVALS] if e.relevance >= _NEAR * ranked[0].relevance]
    return [evidence[number] for number in dict.fromkeys([*cited, *rivals])]
