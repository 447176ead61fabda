"""A checked answer, for the terminal and as data."""

import json
from typing import Any

from pickcite.chat import Reply
from pickcite.citations import Citation
from pickcite.cli import library, terminal


def show_evidence(citation: Citation, indent: int, *, with_support: bool) -> None:
    found, support = library.evidence_of(citation), citation.support
    place = f"{found.document.path}, {found.document.place(found.start, found.end)}"
    measure = f", support {support:.2f}" if with_support and support is not None else ""
    terminal.show(f"{' ' * indent}[{citation.source_number}] {place}{measure}")
    terminal.show_indented(citation.evidence, indent + 4)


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
            "evidence": list(map(_evidence, answer.citations_of(claim))),
        }
        for claim in answer.claims
    ]
    data = {**fields, "answer": answer.text, "claims": claims}
    terminal.emit(json.dumps(data, ensure_ascii=False) + "\n")


def _evidence(citation: Citation) -> dict[str, Any]:
    found = library.evidence_of(citation)
    pages = found.document.pages_of(found.start, found.end)
    return {
        "source": citation.source_number,
        "file": str(found.document.path),
        "pages": pages,
        "lines": None if pages else found.document.lines_of(found.start, found.end),
        "text": citation.evidence,
    }
