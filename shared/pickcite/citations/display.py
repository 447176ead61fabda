"""A cited answer as Markdown and as HTML. Whatever a source or the model wrote stays text."""

from html import escape
from urllib.parse import quote

import regex

from pickcite.citations.markers import mask_code
from pickcite.citations.results import Citation, CitedText, Marker
from pickcite.citations.sentences import STOP
from pickcite.citations.sources import Source

_CONTEXT = 160
_STYLE = """<style>
.pickcite { line-height: 1.6; max-width: 48em; }
.pickcite p { white-space: pre-wrap; }
.pickcite label { color: #2b6fd6; cursor: pointer; font-weight: 600; }
.pickcite label:hover, .pickcite label:focus-within { text-decoration: underline; }
.pickcite input { position: absolute; opacity: 0; }
.pickcite .evidence { display: none; margin: .4em 0; padding: .5em .8em; font-size: .9em;
  border-left: 3px solid #2b6fd6; background: #8881; }
.pickcite label:has(:checked) + .evidence { display: block; }
.pickcite mark { background: #ffe58a; color: #111; }
.pickcite ul { list-style: none; padding: 0; font-size: .9em; }
</style>"""


def describe(source: Source) -> str:
    """A source in a few words: its title, and its page if it has one."""
    known = source.title or source.metadata.get("title") or source.metadata.get("file_name")
    name = " ".join(str(known or source.id or source.text[:60] + "…").split())
    return f"{name}, p. {source.page}" if source.page else name


def to_markdown(answer: CitedText) -> str:
    masked = mask_code(answer.text)
    # Outside code: HTML tags, and a bracket that would make the marker before it a link.
    text = regex.sub(
        r"<|(?<=\])\(", lambda m: "\\" * (masked[m.start()] == m[0]) + m[0], answer.text
    )
    references = []
    for number, source in sorted(answer.cited_sources.items()):
        name = regex.sub(r"[\\`*_\[\]<>&!#|~$]", r"\\\g<0>", describe(source))
        link = f" <{url}>" if (url := _web_address(source)) else ""
        references.append(f"- \\[{number}\\] {name}{link}")
    return "\n".join([text, "", *references]).strip()


def to_html(answer: CitedText) -> str:
    parts, position = [], 0
    for marker in answer.markers:
        label = escape(answer.text[marker.start : marker.end])
        # The stop stays on its sentence's line when the evidence opens below.
        stop = "".join(regex.findall(rf"\A{STOP}+", answer.text[marker.end : marker.end + 3]))
        parts += [
            escape(answer.text[position : marker.start]),
            f'<label><input type="checkbox">{label}</label>',
            stop,
            _evidence_html(_citation_at(answer, marker)),
        ]
        position = marker.end + len(stop)
    parts.append(escape(answer.text[position:]))
    references = [
        f"<li>[{number}] {_link_html(source)}</li>"
        for number, source in sorted(answer.cited_sources.items())
    ]
    return (
        f'<div class="pickcite">{_STYLE}<p>{"".join(parts)}</p><ul>{"".join(references)}</ul></div>'
    )


def _citation_at(answer: CitedText, marker: Marker) -> Citation:
    named = (c for c in answer.citations if c.source_number == marker.source_number)
    return [citation for citation in named if citation.claim_start <= marker.start][-1]


def _evidence_html(citation: Citation) -> str:
    text, start, end = citation.source.text, citation.source_start, citation.source_end
    before = "…" * (start > _CONTEXT) + text[max(0, start - _CONTEXT) : start]
    after = text[end : end + _CONTEXT] + "…" * (len(text) > end + _CONTEXT)
    support = "" if citation.support is None else f" (support {citation.support:.0%})"
    return (
        f'<span class="evidence" dir="auto"><b>{_link_html(citation.source)}</b>{support}<br>'
        f"{escape(before)}<mark>{escape(citation.evidence)}</mark>{escape(after)}</span>"
    )


def _link_html(source: Source) -> str:
    name, url = escape(describe(source)), _web_address(source)
    return f'<a href="{escape(url)}" rel="noreferrer">{name}</a>' if url else name


def _web_address(source: Source) -> str | None:
    if source.url and source.url.lower().startswith(("http://", "https://")):
        return quote(source.url, safe="%/:?#@!$&+,;=~")
    return None
