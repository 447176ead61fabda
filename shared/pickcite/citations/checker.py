"""Has each claim of an answer verified, and points its markers at the evidence."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

import regex

from pickcite.citations import markers, quotes
from pickcite.citations.draft import Clause, Draft
from pickcite.citations.options import CitationOptions
from pickcite.citations.pieces import Piece
from pickcite.citations.results import CitedText
from pickcite.engines import Usage
from pickcite.errors import InputError
from pickcite.text.terms import refers_back
from pickcite.verification import Claim, Finding, Source, Span, Verifier
from pickcite.verification.evidence import nearest_evidence
from pickcite.verification.index import Index


@dataclass(frozen=True)
class _Asked:
    claim: Claim
    quoted: list[Span]
    is_marked: bool
    """Whether it has a marker or a quotation, and so must lead to evidence."""
    is_claim: bool


class Checker:
    """Checks the pieces of one answer, in their order.

    With `is_optional` the answer need not come from the sources, so a sentence that they do not
    support, and that has no marker, is left as it is.
    """

    def __init__(
        self,
        verifier: Verifier,
        sources: Mapping[int, Source],
        options: CitationOptions,
        question: str = "",
        is_optional: bool = False,
    ) -> None:
        self.sources, self.options = sources, options
        self._verifier, self._question, self._is_optional = verifier, question, is_optional
        self._before = self._carried = ""
        self._header: list[str] = []
        self.unsupported: list[str] = []
        """The claims that were found unsupported so far."""
        self.usage = Usage()

    async def check(self, pieces: Sequence[Piece]) -> list[CitedText]:
        """Each piece as it is shown, which is nothing if it is dropped."""
        drafts = await asyncio.to_thread(lambda: [self._prepare(piece) for piece in pieces])
        open_claims = [one.claim for _, asked in drafts for one in asked if self._is_open(one)]
        found = iter(await self._verify(open_claims))

        def finish(draft: Draft, asked: list[_Asked]) -> CitedText:
            findings = [self._settled(a, next(found) if self._is_open(a) else None) for a in asked]
            return self._shown(draft, findings) if asked else _bare(draft)

        return await asyncio.to_thread(lambda: [finish(*draft) for draft in drafts])

    @cached_property
    def _index(self) -> Index:
        return Index(self.sources)

    def _prepare(self, piece: Piece) -> tuple[Draft, list[_Asked]]:
        quoted: list[tuple[int, Span]] = []
        if piece.kind not in ("code", "other") and not self._is_optional:
            named = [n for group in markers.find(piece.text, self.sources) for n in group.numbers]
            text, quoted = quotes.verify(piece.text, self.sources, self._in_scope(named))
            blanks = text[: len(text) - len(text.lstrip())]
            piece = replace(piece, lead=piece.lead + blanks, text=text.lstrip())
        draft = Draft.parse(piece, self.sources)
        if piece.kind == "other" or not draft.has_words:
            return draft, []
        asked, start = [], 0
        for clause in draft.clauses:
            end = start + sum(map(len, clause.parts)) + 3 * sum(map(len, clause.groups))
            is_last = clause is draft.clauses[-1]
            spans = [span for at, span in quoted if start <= at and (at < end or is_last)]
            asked.append(self._ask(piece, clause, spans))
            start = end
        return draft, asked

    def _ask(self, piece: Piece, clause: Clause, quoted: list[Span]) -> _Asked:
        text = clause.text
        if piece.kind == "header":
            self._header = _cells(text)
        elif piece.kind == "row":
            named = zip_longest(self._header, _cells(text), fillvalue="")
            text = "; ".join(f"{name}: {cell}".lstrip(": ") for name, cell in named if cell)
        cited = self._in_scope([*(span.source_number for span in quoted), *clause.cited])
        claim = Claim(text, cited, self._before, self._question, piece.kind == "code")
        # A list's items all go on from its lead-in, and an "It" from the last subject.
        is_item = bool(piece.lead.strip()) and self._before.endswith(":")
        if piece.kind == "label" or (
            piece.kind == "sentence" and not is_item and not refers_back(text)
        ):
            self._before = text
        is_claim = piece.kind not in ("label", "header")
        return _Asked(claim, quoted, bool(clause.groups or quoted), is_claim)

    def _in_scope(self, numbers: Sequence[int]) -> tuple[int, ...]:
        return tuple(number for number in dict.fromkeys(numbers) if number in self.sources)

    def _needs_source(self, asked: _Asked) -> bool:
        return asked.is_claim and (asked.is_marked or self.options.cites_every_sentence)

    def _is_open(self, asked: _Asked) -> bool:
        return self.options.check_support and self._needs_source(asked)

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

    def _settled(self, asked: _Asked, finding: Finding | None) -> Finding:
        """With the verdict that `min_support` gives, and evidence wherever a marker must lead."""
        finding = finding or Finding("unchecked" if asked.is_claim else "no_claim")
        if finding.support is not None and finding.verdict != "no_claim":
            if finding.support >= self.options.min_support:
                finding = replace(finding, verdict="supported")
            elif finding.verdict == "supported":
                finding = replace(finding, verdict="partly_supported")
        if not asked.is_marked:
            if finding.verdict == "no_claim":
                return Finding("no_claim")
            if not self._needs_source(asked) or (
                self._is_optional and finding.verdict != "supported"
            ):
                return Finding("unchecked")
        evidence = finding.evidence
        if not evidence and not asked.claim.is_code:
            evidence = nearest_evidence(self._index, asked.claim)
        for quote in asked.quoted:
            if not any(_holds(span, quote) for span in evidence):
                evidence = (*evidence, *self._index.joined(self._index.touching(quote)))
        return replace(finding, evidence=evidence)

    def _shown(self, draft: Draft, findings: list[Finding]) -> CitedText:
        failed = [
            clause.text
            for clause, finding in zip(draft.clauses, findings, strict=True)
            if finding.verdict in ("partly_supported", "contradicted", "not_found")
        ]
        self.unsupported += failed
        lead, carried, self._carried = draft.piece.lead, self._carried, ""
        # What follows a dropped sentence takes over its bullet and its paragraph.
        if carried and "\n" not in lead:
            lead = carried
        elif carried.count("\n") > lead.count("\n"):
            lead = "\n" + lead
        if failed and self.options.unsupported == "drop":
            self._carried = lead
            return CitedText()
        draft = replace(draft, piece=replace(draft.piece, lead=lead))
        return draft.write(findings, self.sources, self.options.marker_style)


def _bare(draft: Draft) -> CitedText:
    """Nothing is claimed, so a marker has no place. A rule such as "---" or a formula stays."""
    if draft.piece.kind == "other" or not any(clause.groups for clause in draft.clauses):
        return CitedText(draft.piece.lead + draft.piece.text)
    rest = "".join(part for clause in draft.clauses for part in clause.parts)
    return CitedText(draft.piece.lead + rest if rest.strip() else "")


def _cells(row: str) -> list[str]:
    return [cell.strip() for cell in regex.split(r"(?<!\\)\|", row.strip().strip("|"))]


def _holds(span: Span, quote: Span) -> bool:
    same_source = span.source_number == quote.source_number
    return same_source and span.start <= quote.start and quote.end <= span.end
