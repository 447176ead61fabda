"""A checked answer, for the terminal and as data."""

import json
from typing import Any

from pickcite.chat import Reply
from pickcite.citations import CheckedClaim, Citation, CitedText, Evidence
from pickcite.cli import terminal
from pickcite.text.locations import LINE, PAGE


def show_citation(citation: Citation) -> None:
    measure = "" if citation.support is None else f", support {citation.support:.2f}"
    terminal.show(f"  [{citation.source_number}] {_place(citation)}{measure}")
    terminal.show_indented(citation.evidence, 6)


def show_claim(answer: CitedText, claim: CheckedClaim) -> None:
    """A source has a number only where it supports the claim."""
    support = "" if claim.support is None else f" (support {claim.support:.2f})"
    terminal.show(claim.verdict.replace("_", " ").upper() + support)
    terminal.show_indented(answer.claim(claim), 2)
    if words := dict.fromkeys(answer.text[start:end] for start, end in claim.unsupported_spans):
        terminal.show_indented(f"Not borne out: {'; '.join(words)}", 4)
    for one in claim.evidence:
        name = f"[{one.source_number}]" if claim.verdict == "supported" else "Nearest text:"
        terminal.show(f"    {name} {_place(one)}")
        terminal.show_indented(one.text, 8)


def _place(evidence: Citation | Evidence) -> str:
    return ", ".join(filter(None, (evidence.source.file or evidence.source.title, evidence.place)))


def emit_json(reply: Reply, **fields: Any) -> None:
    """On one line, so that the answers of a conversation are JSON Lines."""
    answer = reply.answer
    claims = [
        {
            "text": answer.claim(claim),
            "start": claim.start,
            "end": claim.end,
            "verdict": claim.verdict,
            "support": claim.support,
            "evidence": list(map(_evidence, claim.evidence)),
            "unsupported_spans": claim.unsupported_spans,
        }
        for claim in answer.claims
    ]
    data = {**fields, "answer": answer.text, "claims": claims}
    terminal.emit(json.dumps(data, ensure_ascii=False) + "\n")


def _evidence(evidence: Evidence) -> dict[str, Any]:
    first, last = evidence.source.ends(evidence.source_start, evidence.source_end)
    return {
        "source": evidence.source_number,
        "file": evidence.source.file,
        "place": evidence.place,
        "pages": [first.name, last.name] if first.unit == PAGE else None,
        "lines": [int(first.name), int(last.name)] if first.unit == LINE else None,
        "text": evidence.text,
    }
