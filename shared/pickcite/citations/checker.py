"""Has each claim of an answer verified, and gives it markers for its evidence, or the mark."""

import asyncio
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

from pickcite import concurrency
from pickcite.citations.claims import Claims
from pickcite.citations.draft import AnswerDraft, Ruling
from pickcite.citations.options import CitationOptions
from pickcite.citations.pieces import Piece, split
from pickcite.citations.results import CitedText
from pickcite.engines import Usage
from pickcite.errors import InputError
from pickcite.text.terms import terms
from pickcite.verification import Claim, Finding, Source, Span, Verifier, exact
from pickcite.verification.corpus import Corpus
from pickcite.verification.evidence import Search
from pickcite.verification.shipped import shipped

_REWRITES = 2


class Author(Protocol):
    usage: Usage

    async def source_after(self, written: str) -> int | None:
        """The source that it would name after this much of its answer, if that can be read."""

    async def rewrite(
        self, written: str, piece: Piece, evidence: Mapping[int, Source]
    ) -> Piece | None:
        """Another try at the piece that follows `written`, if it has one of the same kind."""


@dataclass(frozen=True)
class _Asked:
    claim: Claim
    needs_source: bool
    is_cut: bool
    """What the rest of its sentence would have said is not known, so it cannot be supported."""
    before_marker: str
    """The answer, up to where this claim's marker would stand."""


@dataclass(frozen=True)
class _JudgedClaim:
    draft: AnswerDraft
    rulings: list[Ruling]
    is_left_out: bool = False

    @property
    def failed(self) -> list[str]:
        clauses = zip(self.draft.clauses, self.rulings, strict=False)
        return [clause.text for clause, ruling in clauses if ruling.has_failed]

    @property
    def is_cited(self) -> bool:
        return bool(self.rulings) and all(ruling.is_cited for ruling in self.rulings)


class Checker:
    """Checks the pieces of one answer, in their order."""

    def __init__(
        self,
        verifier: Verifier,
        sources: Mapping[int, Source],
        options: CitationOptions,
        question: str = "",
        author: Author | None = None,
    ) -> None:
        self.sources, self.options, self._author = sources, options, author
        self._verifier, self._claims = verifier, Claims(sources, question)
        self._holdings = {number: exact.Holdings(source) for number, source in sources.items()}
        self._carried = ""
        self.unsupported: list[str] = []
        """The claims that were found unsupported so far."""
        self._usage = Usage()

    @property
    def usage(self) -> Usage:
        return self._usage + (self._author.usage if self._author else Usage())

    async def check(self, pieces: Sequence[Piece]) -> list[CitedText]:
        """Each piece as it is shown, which is nothing if it is dropped."""
        if self._author and self.options.unsupported == "rewrite":
            judged = [await self._rewritten(piece, self._author) for piece in pieces]
        else:
            judged = await self._judged(pieces)
        return await asyncio.to_thread(lambda: [*map(self._shown, judged)])

    async def _judged(self, pieces: Sequence[Piece]) -> list[_JudgedClaim]:
        drafts = await asyncio.to_thread(lambda: [self._prepare(piece) for piece in pieces])
        asked = await concurrency.gather(self._cited(one) for _, own in drafts for one in own)
        found = iter(await self._verify([one.claim for one in asked if self._is_open(one)]))
        rulings = (self._ruling(one, next(found) if self._is_open(one) else None) for one in asked)
        return await asyncio.to_thread(
            lambda: [_JudgedClaim(draft, [next(rulings) for _ in own]) for draft, own in drafts]
        )

    async def _cited(self, asked: _Asked) -> _Asked:
        """With its author's choice of a source, if it needs one and names none."""
        claim = asked.claim
        lacks_one = asked.needs_source and not (claim.cited or claim.is_label or asked.is_cut)
        if not (self._author and lacks_one):
            return asked
        number = await self._author.source_after(asked.before_marker)
        return replace(asked, claim=replace(claim, cited=(number,))) if number else asked

    async def _rewritten(self, piece: Piece, author: Author) -> _JudgedClaim:
        """The first try that is supported. If none is, the piece as it was written."""
        before = copy(self._claims)
        [first] = await self._judged([piece])
        if not first.failed or piece.is_cut or piece.kind not in ("sentence", "row"):
            return first
        latest, after = first, self._claims
        for _ in range(_REWRITES):
            new = await author.rewrite(before.written, latest.draft.piece, self._evidence(latest))
            if new is None or new == latest.draft.piece:
                break
            self._claims = copy(before)
            [latest] = await self._judged([new])
            if not latest.is_cited:
                continue
            words = terms(" ".join(clause.text for clause in latest.draft.clauses))
            if not any(words <= terms(earlier.text) for earlier in split(before.written)):
                return latest
            # Put right, it only repeats an earlier sentence.
            self._claims = before
            return replace(first, is_left_out=True)
        self._claims = after
        return first

    def _evidence(self, judged: _JudgedClaim) -> dict[int, Source]:
        """The sources, cut down to what its claims were judged against."""
        texts: dict[int, list[str]] = {}
        for span in sorted({span for one in judged.rulings for span in one.finding.evidence}):
            text = self.sources[span.source_number].text[span.start : span.end]
            texts.setdefault(span.source_number, []).append(text)
        return {n: replace(self.sources[n], text="\n".join(own)) for n, own in texts.items()}

    @cached_property
    def _corpus(self) -> Corpus:
        return Corpus(self.sources)

    def _prepare(self, piece: Piece) -> tuple[AnswerDraft, list[_Asked]]:
        draft, options = AnswerDraft.parse(piece, self.sources), self.options
        every = options.cites_every_sentence or options.unsupported == "drop"
        before = self._claims.written + draft.before_marker
        return draft, [
            _Asked(claim, every or bool(clause.groups or _quotations(claim)), piece.is_cut, before)
            for claim, clause in zip(self._claims.of(draft), draft.clauses, strict=False)
        ]

    def _is_open(self, asked: _Asked) -> bool:
        return self.options.check_support and asked.needs_source and not asked.is_cut

    async def _verify(self, claims: list[Claim]) -> Sequence[Finding]:
        findings = await self._verifier.averify(claims, self.sources) if claims else []
        if len(findings) != len(claims):
            raise InputError(
                f"The verifier gave {len(findings)} findings for {len(claims)} claims."
            )
        for finding in findings:
            self._usage += finding.usage
            for span in finding.evidence:
                source = self.sources.get(span.source_number)
                if source is None or not 0 <= span.start < span.end <= len(source.text):
                    raise InputError(f"The verifier's evidence, {span}, is no slice of a source.")
        return findings

    def _ruling(self, asked: _Asked, finding: Finding | None) -> Ruling:
        claim = asked.claim
        if asked.is_cut:
            return Ruling(Finding("unchecked"), has_failed=True)
        if finding is None:
            finding = Finding("no_claim" if claim.is_label and not claim.cited else "unchecked")
        if finding.verdict == "no_claim":
            return Ruling(Finding("no_claim"))
        if not asked.needs_source:
            return Ruling(finding)
        finding = self._at_the_bar(finding)
        if self.options.check_support and finding.verdict != "supported":
            return Ruling(finding, has_failed=True)
        finding = replace(finding, evidence=finding.evidence or self._nearest(claim))
        # Whatever the verifier, and with none, a quotation is in a source that its claim cites.
        cited = [self._holdings[span.source_number] for span in finding.evidence]
        false = [
            text for text in _quotations(claim) if not any(s.has_quotation(text) for s in cited)
        ]
        if false or not cited:
            failed = Finding("not_found", 0.0, finding.evidence, unsupported_words=(*false,))
            return Ruling(failed, has_failed=True)
        return Ruling(replace(finding, unsupported_words=()), is_cited=True)

    def _at_the_bar(self, finding: Finding) -> Finding:
        """With the verdict that `min_support` gives. That never lowers a verifier's promise."""
        if finding.support is None:
            return finding
        if finding.support >= max(self.options.min_support, getattr(self._verifier, "promised", 0)):
            return replace(finding, verdict="supported")
        is_short = finding.verdict == "supported"
        return replace(finding, verdict="partly_supported") if is_short else finding

    def _nearest(self, claim: Claim) -> tuple[Span, ...]:
        """By words alone: in the sources that it quotes and cites, or else in the best one."""
        search = Search(self._corpus, claim, shipped().picker)
        ranked = [*claim.cited, *search.ranked_sources()]
        quoted = [
            next((n for n in ranked if self._holdings[n].has_quotation(text)), None)
            for text in _quotations(claim)
        ]
        numbers = dict.fromkeys([*filter(None, quoted)] or claim.cited or ranked[:1])
        return self._corpus.joined(at for number in numbers for at in search.within([number]))

    def _shown(self, judged: _JudgedClaim) -> CitedText:
        draft, rulings, failed = judged.draft, judged.rulings, judged.failed
        piece = draft.piece
        if not failed and (not rulings or piece.kind == "entry"):
            return _bare(draft)
        self.unsupported += failed
        lead, carried, self._carried = piece.lead, self._carried, ""
        # What follows a dropped sentence takes over its bullet and its paragraph.
        if carried and "\n" not in lead:
            lead = carried
        elif carried.count("\n") > lead.count("\n"):
            lead = "\n" + lead
        # A table cannot do without its header.
        is_dropped = self.options.unsupported == "drop" and piece.kind != "header"
        if judged.is_left_out or (failed and is_dropped):
            self._carried = lead
            return CitedText()
        return replace(draft, piece=replace(piece, lead=lead)).write(
            rulings, self.sources, self.options
        )


def _quotations(claim: Claim) -> list[str]:
    return [] if claim.is_code else exact.quotations(claim.text)


def _bare(draft: AnswerDraft) -> CitedText:
    """Nothing is claimed, so a marker has no place, except in a list of sources."""
    piece = draft.piece
    if piece.kind in ("other", "entry") or not any(clause.groups for clause in draft.clauses):
        return CitedText(piece.lead + piece.text)
    rest = "".join(part for clause in draft.clauses for part in clause.parts)
    return CitedText(piece.lead + rest if rest.strip() else "")
