"""A cited answer as Markdown. Whatever was written stays text."""

import secrets

import regex

from pickcite.citations.markdown import closing_fence, in_prose, masked
from pickcite.citations.options import UNVERIFIED
from pickcite.citations.records import Annotated
from pickcite.citations.render.csl import MARKDOWN, Style, marked_up, styled
from pickcite.citations.render.names import ADDRESS, by_source, describe, web_address

# What opens a tag, loads an image, makes a marker a link, links to a script or defines a link.
_LIVE = regex.compile(
    r"\\.|<(?![\s=]|https?://[^\s<>]*>)|(?<=!)\["
    rf"|(?<=\d\]|{regex.escape(UNVERIFIED)})\(|(?<=\])\((?!https?://|mailto:|[\w./#?=%-]*\))"
    r"|(?<=\A[\s>*+\d.)-]*\[[^\[\]]{1,999}\]):"
)


def to_markdown(answer: Annotated, style: Style | None = None) -> str:
    if style is not None:
        return _in_style(answer, style)
    text = _inert_text(answer.text)
    references = []
    for number, cited in by_source(answer):
        source = cited[0].source
        name = regex.sub(r"[\\`*_\[\]<>&!#|~$]", r"\\\g<0>", describe(source, cited))
        link = f" <{url}>" if (url := web_address(source)) else ""
        references.append(f"- \\[{number}\\] {name}{link}")
    return "\n".join([text.rstrip(), "", *references]).strip("\n")


def _in_style(answer: Annotated, style: Style) -> str:
    """Each citation waits behind a stand-in, shaped like a marker, while the text is made inert."""
    found, nonce = styled(answer, style), secrets.token_hex(4)
    parts, position = [], 0
    for number, (start, end, _) in enumerate(found.replacements):
        parts += [answer.text[position:start], f"[{nonce}-{number}]"]
        position = end
    text = regex.sub(
        rf"\\?\[{nonce}-(\d+)\]",
        lambda match: marked_up(found.replacements[int(match[1])][2], _escaped, MARKDOWN),
        _inert_text("".join([*parts, answer.text[position:]])),
    )
    entries = (marked_up(entry, _escaped, MARKDOWN) for entry in found.entries)
    return "\n\n".join([text.rstrip(), *entries]).strip("\n")


def _escaped(text: str) -> str:
    return regex.sub(
        rf"(?P<address>{ADDRESS})|[\\`*_<>#|~$]|&(?=#?\w+;)|(?<=\])[(:]",
        lambda match: f"<{match[0]}>" if match["address"] else "\\" + match[0],
        text,
    )


def _inert_text(text: str) -> str:
    text = regex.sub(r"\r\n?", "\n", text.rstrip())
    return in_prose(text, _inert) + closing_fence(text)


def _inert(prose: str) -> str:
    code = masked(prose, code_only=True)
    return _LIVE.sub(lambda m: "\\" * (len(m[0]) == 1 and code[m.start()] == m[0]) + m[0], prose)
