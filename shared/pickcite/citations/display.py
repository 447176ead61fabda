"""A cited answer as Markdown, and its sources in words. Whatever was written stays text."""

from urllib.parse import quote

import regex

from pickcite.citations import pieces
from pickcite.citations.markdown import masked
from pickcite.citations.results import CitedText
from pickcite.citations.sources import file_in, first_in
from pickcite.verification import Source


def describe(source: Source) -> str:
    """A source in a few words: its title or file, and its page if it has one."""
    metadata = source.metadata
    known = source.title or first_in(metadata, "title") or source.file or file_in(metadata)
    name = " ".join((known or source.id or source.text[:60] + "…").split())
    return f"{name}, p. {source.page}" if source.page else name


def to_markdown(answer: CitedText) -> str:
    text = "".join(piece.lead + _inert(piece) for piece in pieces.split(answer.text))
    references = []
    for number, source in sorted(answer.cited_sources.items()):
        name = regex.sub(r"[\\`*_\[\]<>&!#|~$]", r"\\\g<0>", describe(source))
        link = f" <{url}>" if (url := web_address(source)) else ""
        references.append(f"- \\[{number}\\] {name}{link}")
    return "\n".join([text.rstrip(), "", *references]).strip("\n")


def _inert(piece: pieces.Piece) -> str:
    """Outside code, no HTML tag opens, no image loads, and no marker defines a link."""
    if piece.kind == "code":
        return piece.text
    code = masked(piece.text, code_only=True)
    return regex.sub(
        r"\\.|<(?![\s=]|https?://[^\s<>]*>)|(?<=!)\[|(?<=\d\])\(|(?<=\A\[[^\]]{1,99}\]):",
        lambda m: "\\" * (len(m[0]) == 1 and code[m.start()] == m[0]) + m[0],
        piece.text,
    )


def web_address(source: Source) -> str | None:
    if source.url and source.url.lower().startswith(("http://", "https://")):
        return quote(source.url, safe="%/:?#@!$&+,;=~")
    return None
