"""A cited answer as HTML without scripts: its Markdown rendered, and each claim's verdict."""

import secrets
from collections.abc import Iterator, Sequence
from html import escape
from typing import Any

import regex
from markdown_it.token import Token

from pickcite.citations import markdown
from pickcite.citations.records import Annotated, CheckedClaim, Citation, Evidence
from pickcite.citations.render.csl import HTML, Style, marked_up, styled
from pickcite.citations.render.names import ADDRESS, by_source, describe, web_address
from pickcite.text.sentences import STOPS
from pickcite.verification import Verdict

_CONTEXT = 160
_GAP = regex.compile(r"\n?[ \t>]*")
_FENCE_END = regex.compile(r"(?r)\n([ \t>]*)(?:`{3,}|~{3,})")
_IN_ADDRESS = regex.compile(r"(?r)(?:\]\(|<)[^\s<>()]*")
_SIGNS: dict[Verdict, str] = {
    "supported": "✓",
    "partly_supported": "◐",
    "contradicted": "✗",
    "not_found": "?",
    "unchecked": "○",
    "no_claim": "○",
}
_STYLE = """<style>
.pickcite { line-height: 1.6; max-width: 48em; overflow-wrap: break-word; }
.pickcite pre { padding: .6em .8em; background: #8882; overflow-x: auto; margin-bottom: .2em; }
.pickcite table { border-collapse: collapse; }
.pickcite th, .pickcite td { border: 1px solid #8886; padding: .2em .6em; vertical-align: top; }
.pickcite .marker { color: #2b6fd6; font-weight: 600; }
.pickcite .unverified { color: #c42b35; font-weight: 600; }
.pickcite u { text-decoration: underline wavy #c42b35; text-underline-offset: .2em; }
.pickcite .verdict { margin-inline-start: .3em; padding: 0 .45em; border: 1px solid;
  border-radius: .7em; font-size: .8em; font-weight: 600; white-space: nowrap; color: #767676; }
.pickcite .supported { color: #1a7f37; }
.pickcite .partly_supported { color: #6b4700; background: #ffe9b3; }
.pickcite .contradicted, .pickcite .not_found { color: #9c1620; background: #ffdcdc; }
.pickcite label { cursor: pointer; }
.pickcite label:hover, .pickcite label:focus-within { outline: 2px solid; }
.pickcite input { position: absolute; opacity: 0; }
.pickcite .evidence { display: none; margin: .4em 0; padding: .3em .8em; font-size: .9em;
  border-inline-start: 3px solid #2b6fd6; background: #8881; }
.pickcite .evidence > span { display: block; margin: .3em 0; white-space: pre-line; }
.pickcite label:has(:checked) + .evidence { display: block; }
.pickcite mark { background: #ffe58a; color: #111; }
.pickcite .short mark { background: #8884; color: inherit; }
.pickcite .references { list-style: none; padding: .5em 0 0; font-size: .9em;
  border-top: 1px solid #8886; }
</style>"""


def to_html(answer: Annotated, style: Style | None = None) -> str:
    if style is None:
        marks = [(m.start, m.end, escape(answer.text[m.start : m.end])) for m in answer.markers]
        entries = [f"[{n}] {_link(cited)}" for n, cited in by_source(answer)]
    else:
        found = styled(answer, style)
        marks = [(a, b, marked_up(text, _linked, HTML)) for a, b, text in found.replacements]
        entries = [marked_up(entry, _linked, HTML) for entry in found.entries]
    references = "".join(f"<li>{entry}</li>" for entry in entries)
    listed = f'<ul class="references">{references}</ul>' if references else ""
    body = _body(answer, marks, numbered=style is None)
    return f'<div class="pickcite" dir="auto">{_STYLE}{_summary(answer)}{body}{listed}</div>'


def _body(answer: Annotated, marks: Sequence[tuple[int, int, str]], numbered: bool) -> str:
    """The Markdown is rendered with a token of no meaning in each place where our own HTML goes."""
    text = answer.text
    ends = {marker.start: marker.end for marker in answer.markers} | dict(answer.marks)
    changes = [(start, end, f'<span class="marker">{mark}</span>') for start, end, mark in marks]
    changes += [
        (start, end, f'<span class="unverified">{escape(text[start:end])}</span>')
        for start, end in answer.marks
    ]
    for claim in answer.claims:
        changes += _underlines(text, claim)
        if claim.evidence or claim.verdict not in ("no_claim", "unchecked"):
            at = _badge_place(text, claim, ends)
            changes.append((at, at, _badge(claim, numbered)))
    nonce, parts, position = f"\ue000{secrets.token_hex(8)}", [], 0
    changes.sort(key=lambda change: change[:2])
    for number, (start, end, _) in enumerate(changes):
        # A reply that was stored with no marker below its code still gets its badge there.
        below = start == end and _FENCE_END.match(text, 0, start)
        parts += [text[position:start], f"\n{below[1]}" if below else "", f"%{nonce}{number}%"]
        position = max(position, end)
    page = _RENDERER.render("".join([*parts, text[position:]]))
    # A marker inside a link's title or a fence's name would land in a tag.
    return regex.sub(
        rf"<[^<>]*>|%{nonce}(\d+)%", lambda m: changes[int(m[1])][2] if m[1] else m[0], page
    )


def _underlines(text: str, claim: CheckedClaim) -> Iterator[tuple[int, int, str]]:
    """None in a link's address, where it would break the link."""
    for start, end in claim.unsupported_spans:
        if not _IN_ADDRESS.match(text, claim.start, start):
            yield from ((start, start, "<u>"), (end, end, "</u>"))


def _badge_place(text: str, claim: CheckedClaim, ends: dict[int, int]) -> int:
    """After a claim's markers or mark and its stop, and inside a table's row."""
    at = claim.end
    if text[claim.start : at].endswith("|"):
        return len(text[:at].rstrip("| "))
    while (gap := _GAP.match(text, at)) and gap.end() in ends:
        at = ends[gap.end()]
    return at + (text[at : at + 1] in tuple(STOPS + ":,;"))


def _summary(answer: Annotated) -> str:
    verdicts = [claim.verdict for claim in answer.claims if claim.verdict != "no_claim"]
    counts = (
        f'<span class="verdict {verdict}">{sign} {verdicts.count(verdict)} {_words(verdict)}</span>'
        for verdict, sign in _SIGNS.items()
        if verdict in verdicts
    )
    return f"<p>{' '.join(counts)}</p>" if len(verdicts) > 1 else ""


def _badge(claim: CheckedClaim, numbered: bool) -> str:
    words = _words(claim.verdict)
    # Most claims are supported, and a word beside each would hide the ones that are not.
    is_quiet = claim.verdict in ("supported", "no_claim")
    sign = _SIGNS[claim.verdict] + ("" if is_quiet else f" {words}")
    support = "" if claim.support is None else f" (support {claim.support:.0%})"
    is_short = claim.verdict not in ("supported", "unchecked")
    nearest = ". The nearest text, which does not bear it out:" * (
        is_short and bool(claim.evidence)
    )
    # A source has a number only for the markers that lead to it.
    excerpts = (_in_context(one, numbered and not is_short) for one in _excerpts(claim.evidence))
    return (
        f'<label class="verdict {claim.verdict}" title="{words}">'
        f'<input type="checkbox" aria-label="{words}: show the evidence">{sign}</label>'
        f'<span class="evidence{" short" * is_short}">'
        f"<span><b>{words.capitalize()}</b>{support}{nearest}</span>{''.join(excerpts)}</span>"
    )


def _excerpts(evidence: Sequence[Evidence]) -> list[list[Evidence]]:
    """Spans of one source that lie close together are shown in one excerpt."""
    excerpts: list[list[Evidence]] = []
    for one in sorted(evidence, key=lambda c: (c.source_number, c.source_start)):
        last = excerpts[-1][-1] if excerpts else None
        is_same = last is not None and last.source_number == one.source_number
        if last and is_same and 0 <= one.source_start - last.source_end <= 2 * _CONTEXT:
            excerpts[-1].append(one)
        else:
            excerpts.append([one])
    return excerpts


def _in_context(excerpt: Sequence[Evidence], numbered: bool) -> str:
    first, text = excerpt[0], excerpt[0].source.text
    number = f"[{first.source_number}] " * numbered  # A style has numbers of its own.
    at = max(0, first.source_start - _CONTEXT)
    parts = ["…" * (at > 0)]
    for one in excerpt:
        parts += [escape(text[at : one.source_start]), f"<mark>{escape(one.text)}</mark>"]
        at = one.source_end
    parts += [escape(text[at : at + _CONTEXT]), "…" * (len(text) > at + _CONTEXT)]
    return f'<span dir="auto"><b>{number}{_link(excerpt)}</b><br>{"".join(parts)}</span>'


def _words(verdict: Verdict) -> str:
    return verdict.replace("_", " ")


def _link(cited: Sequence[Citation | Evidence]) -> str:
    name, url = escape(describe(cited[0].source, cited)), web_address(cited[0].source)
    return f'<a href="{escape(url)}" rel="noreferrer">{name}</a>' if url else name


def _linked(text: str) -> str:
    parts = map(escape, regex.split(f"({ADDRESS})", text))
    return "".join(
        f'<a href="{part}" rel="noreferrer">{part}</a>' if at % 2 else part
        for at, part in enumerate(parts)
    )


def _link_open(renderer: Any, tokens: Sequence[Token], at: int, *rest: Any) -> str:
    tokens[at].attrSet("rel", "noreferrer")
    return str(renderer.renderToken(tokens, at, *rest))


# An image would be fetched as the page opens, so it is shown as a link.
_RENDERER = markdown.parser().disable("image")
_RENDERER.options["breaks"] = True
_RENDERER.inline.ruler.before("escape", "math", markdown.math_rule)
_RENDERER.add_render_rule("link_open", _link_open)
