"""An extraction as HTML without scripts: the fields beside the highlighted sources."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from itertools import chain, pairwise
from typing import Any

from pydantic_core import to_jsonable_python

from pickcite.citations import Source
from pickcite.citations.render.names import describe
from pickcite.extraction.records import ExtractedField, FieldCitation, FieldVerdict, Rival

_SIGNS: dict[FieldVerdict, str] = {
    "supported": "✓",
    "not_stated": "○",
    "doubtful": "?",
    "missing": "✗",
    "conflicting": "≠",
    "unsupported": "✗",
    "invalid": "✗",
}
_STYLE = """<style>
.pickcite-fields { display: flex; flex-wrap: wrap; gap: 1.5em; align-items: flex-start;
  line-height: 1.5; overflow-wrap: anywhere; }
.pickcite-fields > div { flex: 1 1 22em; min-width: 0; max-height: 90vh; overflow: auto; }
.pickcite-fields table { border-collapse: collapse; width: 100%; }
.pickcite-fields th, .pickcite-fields td { border-bottom: 1px solid #8884; padding: .25em .5em;
  text-align: start; vertical-align: top; }
.pickcite-fields th { font-weight: 600; overflow-wrap: normal; }
.pickcite-fields .verdict { white-space: nowrap; font-size: .85em; }
.pickcite-fields .supported { color: #1a7f37; }
.pickcite-fields .not_stated { color: #767676; }
.pickcite-fields .review, .pickcite-fields .error { color: #9c1620; background: #ffdcdc; }
.pickcite-fields .error { padding: .3em .6em; margin-top: 0; }
.pickcite-fields .text { white-space: pre-wrap; padding: .6em .8em; background: #8881; }
.pickcite-fields mark { background: #ffe58a; color: #111; scroll-margin: 30vh; }
.pickcite-fields mark:target { outline: 3px solid #2b6fd6; }
</style>"""


def to_html(
    fields: Mapping[str, ExtractedField], sources: Mapping[int, Source], error: str | None
) -> str:
    nonce = secrets.token_hex(4)
    cited: dict[int, list[tuple[str, FieldCitation]]] = {number: [] for number in sources}
    for path, one in fields.items():
        for citation in chain(one.citations, *(rival.citations for rival in one.rivals)):
            cited[citation.source_number].append((path, citation))
    rows = "".join(_row(path, one, nonce) for path, one in fields.items())
    head = "<tr><th>Field</th><th>Value</th><th>Verdict</th><th>Confidence</th></tr>"
    table = (
        f'<p class="error">{escape(error or "")}</p>' * bool(error) + f"<table>{head}{rows}</table>"
    )
    texts = (
        f'<b dir="auto">[{number}] {escape(describe(source)) * _is_named(source)}</b>'
        f'<div class="text" dir="auto">{"".join(_marked(source.text, cited[number], nonce))}</div>'
        for number, source in sources.items()
    )
    return (
        f'<div class="pickcite-fields">{_STYLE}<div>{table}</div><div>{"".join(texts)}</div></div>'
    )


def _is_named(source: Source) -> bool:
    return bool(source.title or source.file or source.id)


def _row(path: str, one: ExtractedField, nonce: str) -> str:
    rivals = (f"<br>or {_value(rival, nonce)} ({rival.confidence:.0%})" for rival in one.rivals)
    verdict = f"{_SIGNS[one.verdict]} {one.verdict.replace('_', ' ')}"
    return (
        f"<tr><th>{escape(path)}</th><td>{_value(one, nonce)}{''.join(rivals)}</td>"
        f'<td class="verdict {"review" if one.needs_review else one.verdict}">{verdict}</td>'
        f"<td>{min(one.confidence, 0.99):.0%}</td></tr>"
    )


def _value(one: ExtractedField | Rival, nonce: str) -> str:
    value: Any = to_jsonable_python(one.value)
    text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
    links = (
        f' <a href="#{_id(c, nonce)}" title="{escape(c.evidence)}">[{c.source_number}]</a>'
        for c in one.citations
    )
    return f"<bdi>{escape(text)}</bdi>{''.join(links)}"


def _id(citation: FieldCitation, nonce: str) -> str:
    return f"words-{nonce}-{citation.source_number}-{citation.words_start}"


def _marked(text: str, cited: Sequence[tuple[str, FieldCitation]], nonce: str) -> Iterator[str]:
    """The words of two fields may overlap, so the text is cut wherever any begin or end."""
    starting: dict[int, list[tuple[str, FieldCitation]]] = {}
    for path, citation in cited:
        starting.setdefault(citation.words_start, []).append((path, citation))
    edges = sorted({0, len(text), *starting, *(citation.words_end for _, citation in cited)})
    open_: list[tuple[str, FieldCitation]] = []
    for start, end in pairwise(edges):
        begun = starting.get(start, [])
        open_ = [one for one in open_ if one[1].words_end > start] + begun
        names = escape(", ".join(dict.fromkeys(path for path, _ in open_)))
        named = f' id="{_id(begun[0][1], nonce)}"' if begun else ""
        words = escape(text[start:end])
        yield f'<mark{named} title="{names}">{words}</mark>' if open_ else words
