"""Finding and reading many files. One that cannot be read is named, and the rest go on."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeAlias

from tqdm import tqdm

from pickcite.errors import InputError, PickciteError
from pickcite.files.documents.document import MAX_TEXT, Document
from pickcite.files.documents.formats import NOT_TEXT, READ_IN_FOLDERS, read_document
from pickcite.files.text import ENCODING
from pickcite.prompts.limits import MAX_CHARACTERS
from pickcite.verification import Source

MAX_FILES = 20_000
MAX_BYTES = 2**31

FilePath: TypeAlias = str | os.PathLike[str]
Note: TypeAlias = Callable[[str], object]

_FEWER = "Name fewer files, or a smaller folder."


def read_sources(
    paths: FilePath | Iterable[FilePath], *, passages: bool = False, encoding: str = ENCODING
) -> list[Source]:
    """Files and folders as sources, whose citations know their page, slide, row or clause.

    Each file is one source. With `passages`, it is cut into sources of a paragraph or so for a
    search, each with its headings. `encoding` is that of text files.

    A warning names what is left out: images, hidden text, a folder's files that cannot be read.
    """
    named = [Path(one) for one in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    notes: list[str] = []
    try:
        documents = read_all(find_files(named, notes.append), encoding, notes.append, set(named))
    finally:
        for note in notes:
            warnings.warn(note, stacklevel=2)
    if passages:
        return [passage for document in documents for passage in document.passages()]
    if long := next((one for one in documents if len(one.text) > MAX_CHARACTERS), None):
        raise InputError(
            f"{long.path} is over a source's limit of {MAX_CHARACTERS:,} characters. "
            "Pass passages=True."
        )
    return [document.whole() for document in documents if document.text]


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
                text += length * (suffix not in NOT_TEXT)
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
        note(f"left out, as files of their kind are not read: {kinds}{' …' * (len(others) > 8)}")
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


def read_all(
    files: Sequence[Path], encoding: str, note: Note, needed: Container[Path] = ()
) -> list[Document]:
    """A file that cannot be read is an error if it is `needed`.

    Any other keeps its place, with no text, so that numbers stay the same.
    """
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
                if path in needed:
                    raise
                note(f"skipped: {error}")
                document = Document(path, "")
            if document.omissions:
                note(document.omissions)
            if (size := size + len(document.text)) > MAX_TEXT:
                raise InputError(f"The text is over the limit of {MAX_TEXT:,} characters. {_FEWER}")
            advance(1, 1)
            documents.append(document)
    if not size:
        raise InputError("There is no file with any text to read.")
    return documents
