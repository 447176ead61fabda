"""Finding and reading many files. One that cannot be read is named, and the rest go on."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from tqdm import tqdm

from pickcite.errors import InputError, PickciteError
from pickcite.files.documents.document import Document
from pickcite.files.documents.formats import HTML, READ_IN_FOLDERS, UNREADABLE, read_document

MAX_FILES = 20_000
MAX_BYTES = 2**31
MAX_TEXT = 50_000_000

Note: TypeAlias = Callable[[str], object]

_FEWER = "Name fewer files, or a smaller folder."


def find_files(paths: Sequence[Path], note: Note) -> list[Path]:
    """The files that are named, and the documents in the folders, each once and in order."""
    found, others, size, text = dict[str, Path](), Counter[str](), 0, 0
    for named in paths:
        if not os.path.exists(named):
            raise InputError(f"There is no file or folder {named}.")
        for path in _walk(named, note) if named.is_dir() else [named]:
            suffix, real = path.suffix.lower(), os.path.realpath(path)
            if path != named and suffix not in READ_IN_FOLDERS:
                others[suffix] += 1
            elif real not in found:
                found[real] = path
                size += (length := path.stat().st_size)
                text += length * (suffix not in {*HTML, *UNREADABLE, ".pdf", ".docx"})
            for amount, limit, unit in (
                (len(found), MAX_FILES, "files"),
                (others.total(), 10 * MAX_FILES, "files of other kinds"),
                (size, MAX_BYTES, "bytes"),
                (text, MAX_TEXT, "bytes of text"),
            ):
                if amount > limit:
                    raise InputError(f"{named} is over the limit of {limit:,} {unit}. {_FEWER}")
    if others:
        kinds = ", ".join(f"{count:,} {suffix}" for suffix, count in others.most_common(8))
        note(
            f"left out, as they are not text, HTML, PDF or Word: {kinds}{' …' * (len(others) > 8)}"
        )
    return list(found.values())


def _walk(folder: Path, note: Note) -> Iterator[Path]:
    """Hidden files and folders are passed over, as a file manager passes over them."""

    def unreadable(error: OSError) -> None:
        note(f"skipped: {error.filename} cannot be read: {error.strerror}.")

    for parent, folders, names in os.walk(folder, onerror=unreadable):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in [*folders, *sorted(names)]):
            if path.name.startswith("."):
                continue
            if path.is_file():
                yield path
            elif path.is_symlink() or not path.is_dir():
                note(f"skipped: {path} is a link to a folder, or no ordinary file.")


def read_all(files: Sequence[Path], encoding: str, note: Note) -> list[Document]:
    """A file that cannot be read keeps its place, with no text, so that numbers stay the same."""
    documents, size = list[Document](), 0
    layout = "{l_bar}{bar}| {elapsed}<{remaining}"
    with tqdm(
        total=len(files), desc="reading", bar_format=layout, disable=None, leave=False
    ) as bar:

        def advance(done: int, total: int) -> None:
            bar.update(len(documents) + done / total - bar.n)

        for path in files:
            try:
                document = read_document(path, encoding, advance)
            except PickciteError as error:
                note(f"skipped: {error}")
                document = Document(path, "")
            note_blank_pages(document, note)
            if (size := size + len(document.text)) > MAX_TEXT:
                raise InputError(f"The text is over the limit of {MAX_TEXT:,} characters. {_FEWER}")
            advance(1, 1)
            documents.append(document)
    if not size:
        raise InputError("There is no file with any text to read.")
    return documents


def note_blank_pages(document: Document, note: Note) -> None:
    ends = [*(start for start, _ in document.pages[1:]), len(document.text)]
    pages = zip(document.pages, ends, strict=False)
    if blank := [label for (start, label), end in pages if not document.text[start:end].strip()]:
        note(f"{document.path}: no text on {len(blank):,} of its pages: {', '.join(blank):.80}")
