"""Cutting a document into passages of a paragraph or so."""

from collections.abc import Iterator

import regex

from pickcite.files.documents.document import Document, Excerpt

SIZE = 1000

# The best place for a cut first. A line break comes after a sentence's end, because most line
# breaks of a PDF are inside sentences. Each is searched for from the right.
_CUTS = [
    regex.compile(f"(?r){pattern}")
    for pattern in (
        r"\n(?=#{1,6} )",
        r"(?<!:|\n#{1,6} .*)\n[ \t]*\n",  # Not after a heading or a lead-in.
        r"\p{STerm}[\p{Pe}\p{Pf}\"']*[ \t]*\n(?!\s*\p{Ll})",
        r"\p{STerm}[\p{Pe}\p{Pf}\"']*\s(?=\s*[^\s\p{Ll}\d])|[。！？]",
        r"\n",
        r"\s",
    )
]
_TEXT = regex.compile(r"\S")


def passages(document: Document) -> Iterator[Excerpt]:
    """Together they hold all of the text. None is longer than `SIZE`."""
    text, position = document.text, 0
    while first := _TEXT.search(text, position):
        start = first.start()
        window = text[start : start + SIZE]
        if start + SIZE < len(text):
            cuts = (pattern.search(window, SIZE // 4) for pattern in _CUTS)
            window = window[: next((cut.end() for cut in cuts if cut), SIZE)]
        position = start + len(window)
        yield Excerpt(document, start, start + len(window.rstrip()))
