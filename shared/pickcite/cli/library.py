"""The files that `ask` and `check` take their sources from."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pickcite.citations import Source
from pickcite.citations.sources import MAX_SOURCES
from pickcite.cli import options, terminal
from pickcite.errors import InputError
from pickcite.files.documents import Document, find_files, read_all
from pickcite.files.documents.formats import READ_IN_FOLDERS, read_document
from pickcite.text.passages import CHUNK_SIZE, SEARCHED

if TYPE_CHECKING:
    from pickcite.text.embeddings import Embedder

HELP = "text, HTML, PDF, Word, PowerPoint, Excel, OpenDocument or EPUB, or a folder"


class Sources:
    """Whole files if they can be, so that a marker `[n]` means the nth. The verifier searches."""

    def __init__(self, documents: Sequence[Document], embed: "Embedder | None") -> None:
        from pickcite.files.documents.search import PassageSearch

        size = sum(len(document.text) for document in documents)
        is_short = len(documents) <= MAX_SOURCES and size <= MAX_SOURCES * CHUNK_SIZE
        self._whole = [one.whole() for one in documents] if is_short else []
        self._search = None if is_short else PassageSearch(documents, embed)
        if self._search:
            terminal.note(f"checking against the best of {len(self._search.passages):,} passages")

    def of(self, sentences: Sequence[str]) -> list[Source]:
        if self._search is None:
            return self._whole
        best = (self._search.best(one, SEARCHED) for one in sentences[:MAX_SOURCES])
        # Every sentence's best passage first, then every second best.
        found = {one.id: one for rank in zip(*best, strict=True) for one in rank}
        return list(found.values())[:MAX_SOURCES]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_reading(parser)
    parser.add_argument("--json", action="store_true", help="print the result as data")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also save it as a web page")
    parser.add_argument("--style", help="of the page's references: apa, ieee, or a .csl file")
    options.add_model(parser)


def names_a_file(value: str) -> bool:
    """Whether an argument that may also be text is a path, be it a misspelt one."""
    if os.path.exists(value):
        return True
    if value.split() == [value] and (Path(value).suffix.lower() in READ_IN_FOLDERS - {""}):
        raise InputError(f"There is no file {value}.")
    return False


def files(arguments: argparse.Namespace, paths: Sequence[Path], *others: Path) -> list[Path]:
    """`others` are files that are no sources."""
    # A folder may hold the answer that is being checked, or the page of an earlier run.
    ours = [path for path in (*others, arguments.html) if path and path.is_file()]
    named = set(paths)
    return [
        path
        for path in find_files(paths, terminal.note)
        if path in named or not any(map(path.samefile, ours))
    ]


def read(arguments: argparse.Namespace, paths: Sequence[Path], *others: Path) -> list[Document]:
    return read_all(files(arguments, paths, *others), arguments.encoding, terminal.note)


def read_one(path: Path, encoding: str) -> Document:
    document = read_document(path, encoding)
    if document.omissions:
        terminal.note(document.omissions)
    return document
