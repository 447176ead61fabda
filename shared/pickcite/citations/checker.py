"""Has each claim of an answer verified, and gives it markers for its evidence, or the mark."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pickcite.citations.claims import Claims
from pickcite.citations.draft import Draft, Ruling
from pickcite.citations.options import CitationOptions
from pickcite.citations.pieces import Piece
from pickcite.citations.results import CitedText
from pickcite.engines import Usage
from pickcite.errors import InputError
from pickcite.verification import Claim, Finding, Source, Span, Verifier, exact
from pickcite.verification.corpus import Corpus
from pickcite.verification.evidence import Search
from pickcite.verification.shipped import shipped


@dataclass(frozen=True)
class _Asked:
    claim: Claim
    needs_source: bool
    is_cut: bool
    """What the rest of its sentence would have said is not known, so it cannot be supported."""


class Checker:
    """Checks the pieces of one answer, in their order."""

    def __init__(
        self,
        verifier: Verifier,
        sources: Mapping[int, Source],
        options: CitationOptions,
        question: str = "",
    ) -> None:
        self.sources, self.options = sources, options
        self._verifier, self._claims = verifier, Claims(sources, question)
        self._holdings = {number: exact.Holdings(source) for number, source in sources.items()}
        self._carried = ""
        self.unsupported: list[str] = []
        """The claims that were found unsupported so far."""
        self.usage = Usage()

    async def check(self, pieces: Sequence[Piece]) -> list[CitedText]:
        """Each piece as it is shown, which is nothing if it is dropped."""
        drafts = await asyncio.to_thread(lambda: [self._prepare(piece) for piece in pieces])
        open_claims = [one.claim for _, asked in drafts for one in asked if self._is_open(one)]
        found = iter(await self._verify(open_claims))

        def finish(draft: Draft, asked: list[_Asked]) -> CitedText:
            rulings = [self._ruling(a, next(found) if self._is_open(a) else None) for a in asked]
            return self._shown(draft, rulings)

        return await asyncio.to_thread(lambda: [finish(*draft) for draft in drafts])

    @cached_property
    def _corpus(self) -> Corpus:
        return Corpus(self.sources)

    def _prepare(self, piece: Piece) -> tuple[Draft, list[_Asked]]:
        draft, options = Draft.parse(piece, self.sources), self.options
        every = options.cites_every_sentence or options.unsupported == "drop"
        return draft, [
            _Asked(claim, every or bool(clause.groups or _quotations(claim)), piece.is_cut)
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
            self.usage += finding.usage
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

    def _shown(self, draft: Draft, rulings: list[Ruling]) -> CitedText:
        piece = draft.piece
        clauses = zip(draft.clauses, rulings, strict=False)
        failed = [clause.text for clause, ruling in clauses if ruling.has_failed]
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
        if failed and self.options.unsupported == "drop" and piece.kind != "header":
            self._carried = lead
            return CitedText()
        return replace(draft, piece=replace(piece, lead=lead)).write(
            rulings, self.sources, self.options
        )


def _quotations(claim: Claim) -> list[str]:
    return [] if claim.is_code else exact.quotations(claim.text)


def _bare(draft: Draft) -> CitedText:
    """Nothing is claimed, so a marker has no place, except in a list of sources."""
    piece = draft.piece
    if piece.kind in ("other", "entry") or not any(clause.groups for clause in draft.clauses):
        return CitedText(piece.lead + piece.text)
    rest = "".join(part for clause in draft.clauses for part in clause.parts)
    return CitedText(piece.lead + rest if rest.strip() else "")
