"""A cited text as LangChain's text blocks, and back."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any

from langchain_core.messages import AIMessage

from pickcite.adapters import Location
from pickcite.citations import CheckedClaim, Citation, CitedText, Evidence, Marker, Source

_EXTRAS = ("markers", "pages", "claims", "marks", "unsupported")
_WORD = re.compile(r"\w+|\s*\W")


def text_block(cited: CitedText) -> dict[str, Any]:
    block = {"type": "text", "text": cited.text}
    if not (cited.claims or cited.markers or cited.marks):
        return block
    verdicts = {claim.start: claim.verdict for claim in cited.claims}
    extras: dict[str, Any] = {
        "markers": [[m.start, m.end, m.source_number] for m in cited.markers],
        "pages": [citation.page for citation in cited.citations],
        "claims": [[c.start, c.end, c.verdict, c.support] for c in cited.claims],
    }
    # No annotation, which a framework would show as a citation.
    unsupported = [
        {
            "start": claim.start,
            "evidence": [_place(one) | {"page": one.page} for one in claim.evidence],
            "spans": list(map(list, claim.unsupported_spans)),
        }
        for claim in cited.claims
        if (claim.evidence or claim.unsupported_spans) and not cited.citations_of(claim)
    ]
    if unsupported or cited.marks:
        extras |= {"marks": list(map(list, cited.marks)), "unsupported": unsupported}
    notes = [_annotation(one, verdicts[one.claim_start], cited) for one in cited.citations]
    return block | ({"annotations": notes} if notes else {}) | {"extras": extras}


def _annotation(citation: Citation, verdict: str, cited: CitedText) -> dict[str, Any]:
    note = _place(citation)
    note["extras"] |= {"support": citation.support, "verdict": verdict}
    # A claim may go on in the next of another model's blocks.
    end = min(citation.claim_end, len(cited.text))
    return {"type": "citation", "start_index": citation.claim_start, "end_index": end, **note}


def _place(evidence: Citation | Evidence) -> dict[str, Any]:
    source, start, end = evidence.source, evidence.source_start, evidence.source_end
    names = {"title": source.title or source.file, "url": source.url}
    return {
        **{key: value for key, value in names.items() if value},
        "cited_text": source.text[start:end],
        "extras": {
            "source_number": evidence.source_number,
            "source_id": source.id,
            "source_start": start,
            "source_end": end,
            **({"place": evidence.place} if source.locations else {}),
        },
    }


def quoted_sources(blocks: Iterable[Mapping[str, Any]]) -> dict[int, Source]:
    """What the blocks hold of each source, at its true offsets, with blanks for the rest."""
    quotes = defaultdict[int, list[Mapping[str, Any]]](list)
    for block in blocks:
        extras, notes = _ours(block)
        cited = [n | {"page": p} for n, p in zip(notes, extras.get("pages", ()), strict=True)]
        judged = (note for one in extras.get("unsupported", ()) for note in one["evidence"])
        for note in (*cited, *judged):
            quotes[note["extras"]["source_number"]].append(note)
    sources = {}
    for number, found in quotes.items():
        text, note = "", found[0]
        for start, quote in sorted((n["extras"]["source_start"], n["cited_text"]) for n in found):
            text = text.ljust(start) + quote[max(0, len(text) - start) :]
        about = (note["extras"]["source_id"], note.get("title"), note.get("url"), note["page"])
        places = {n["extras"]["source_start"]: n["extras"].get("place") for n in found}
        locations = [Location(start, place) for start, place in sorted(places.items()) if place]
        sources[number] = Source(text, *about, locations=locations)
    return sources


def read_block(block: Mapping[str, Any], sources: Mapping[int, Source]) -> CitedText:
    extras, notes = _ours(block)
    # A reply that was stored without verdicts still has its claims' places and their support.
    places = {
        n["start_index"]: [n["start_index"], n["end_index"], "unchecked", n["extras"]["support"]]
        for n in notes
    }
    claims = {one[0]: CheckedClaim(*one) for one in extras.get("claims", places.values())}
    citations = []
    for note in notes:
        claim, found = claims[note["start_index"]], _evidence(note, sources)
        claims[claim.start] = replace(claim, evidence=(*claim.evidence, found))
        where = (claim.start, claim.end, found.source_start, found.source_end)
        citations.append(Citation(found.source_number, found.source, *where, claim.support))
    for one in extras.get("unsupported", ()):
        claims[one["start"]] = replace(
            claims[one["start"]],
            evidence=tuple(_evidence(note, sources) for note in one["evidence"]),
            unsupported_spans=tuple(map(tuple, one["spans"])),
        )
    return CitedText(
        block["text"],
        tuple(citations),
        tuple(Marker(*marker) for marker in extras.get("markers", ())),
        tuple(claims.values()),
        tuple(map(tuple, extras.get("marks", ()))),
    )


def _evidence(note: Mapping[str, Any], sources: Mapping[int, Source]) -> Evidence:
    about = note["extras"]
    source = sources[about["source_number"]]
    return Evidence(about["source_number"], source, about["source_start"], about["source_end"])


def _ours(block: Mapping[str, Any]) -> tuple[Mapping[str, Any], list[dict[str, Any]]]:
    """A block's extras and our annotations on it."""
    return block.get("extras") or {}, list(filter(_is_ours, block.get("annotations") or ()))


def _is_ours(note: Mapping[str, Any]) -> bool:
    return "source_number" in (note.get("extras") or {})


def checked_blocks(message: AIMessage, checked: CitedText) -> list[Any]:
    """Another model's blocks with the checked text, and with all else that each had."""
    given: list[Any] = list(message.content_blocks)
    texts = [block["text"] for block in given if block["type"] == "text"]
    if not texts:
        return [*given, text_block(checked)]
    moved, blocks, position = _alignment("".join(texts), checked.text), [], 0
    for block in given:
        if block["type"] == "text":
            old = range(position, position := position + len(block["text"]))
            start = moved(old.start) if old.start else 0
            end = moved(old.stop) if old.stop < sum(map(len, texts)) else len(checked.text)
            own = text_block(checked.part(start, end))
            block = _merged(block, own, lambda at, o=old, s=start: moved(o.start + at) - s)
        # Providers refuse a block that is empty and carries nothing.
        blocks += [block] if block != {"type": "text", "text": ""} else []
    return blocks


def _merged(
    theirs: Mapping[str, Any], ours: Mapping[str, Any], moved: Callable[..., int]
) -> dict[str, Any]:
    notes = [
        note | {key: moved(note[key]) for key in ("start_index", "end_index") if key in note}
        for note in theirs.get("annotations", ())
        if not _is_ours(note)
    ]
    extras = {key: value for key, value in theirs.get("extras", {}).items() if key not in _EXTRAS}
    added = {
        "annotations": [*notes, *ours.get("annotations", ())],
        "extras": extras | ours.get("extras", {}),
    }
    kept = {key: value for key, value in theirs.items() if key not in added}
    return kept | {"text": ours["text"]} | {key: value for key, value in added.items() if value}


def _alignment(old: str, new: str) -> Callable[[int], int]:
    """From an offset in a text to the same place in it once it is checked, after any marker."""
    words = [_WORD.findall(text) for text in (old, new)]
    before, after = ([0, *accumulate(map(len, some))] for some in words)
    same = SequenceMatcher(None, words[0], words[1]).get_matching_blocks()
    starts = [before[run.a] for run in same]

    def moved(offset: int) -> int:
        if (at := bisect_right(starts, offset) - 1) < 0:
            return 0
        run = same[at]
        return min(after[run.b] + offset - starts[at], after[run.b + run.size])

    return moved
