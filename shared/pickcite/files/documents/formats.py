"""Which reader a file's name calls for."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from threading import Lock
from urllib.parse import unquote

from pickcite.errors import InputError, PickciteError, missing_extra
from pickcite.files.archives import Archive
from pickcite.files.documents import epub, excel, html, opendocument, powerpoint, word
from pickcite.files.documents.document import Document
from pickcite.files.documents.layout import document_of
from pickcite.files.text import ENCODING, read_text

MAX_MARKUP = 64 * 2**20

TEXT = {"", ".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".org", ".tex"}
_HTML = {".html", ".htm", ".xhtml"}
_ARCHIVES = {
    **dict.fromkeys((".docx", ".docm"), ("a Word document", word.read)),
    **dict.fromkeys((".pptx", ".pptm", ".ppsx"), ("a PowerPoint presentation", powerpoint.read)),
    **dict.fromkeys((".xlsx", ".xlsm"), ("an Excel workbook", excel.read)),
    **dict.fromkeys((".odt", ".ods", ".odp"), ("an OpenDocument file", opendocument.read)),
    ".epub": ("an EPUB book", epub.read),
}
_SAVE_AS = {
    **dict.fromkeys((".doc", ".rtf", ".pages"), ".docx"),
    **dict.fromkeys((".ppt", ".key"), ".pptx"),
    **dict.fromkeys((".xls", ".xlsb", ".numbers"), ".xlsx"),
}
READ_IN_FOLDERS = {*TEXT, *_HTML, *_ARCHIVES, ".pdf"}
NOT_TEXT = {*READ_IN_FOLDERS, *_SAVE_AS} - TEXT

_PDFIUM = Lock()  # It serves one thread at a time.


def read_document(
    path: Path, encoding: str = ENCODING, on_page: Callable[[int, int], object] = lambda *_: None
) -> Document:
    """A file of no other known kind is text. `on_page` gets a page's number, and the last one's."""
    suffix = path.suffix.lower()
    if suffix in _SAVE_AS:
        raise InputError(f"{path}: {suffix} files are not read. Save it as {_SAVE_AS[suffix]}.")
    try:
        document = _read(path, suffix, encoding, on_page)
    except ImportError:
        raise missing_extra("files", f"Reading {path}") from None
    except PickciteError:
        raise
    except RecursionError:
        raise InputError(f"{path} cannot be read: it is nested too deeply.") from None
    except Exception as error:  # A parser may raise anything on a damaged file.
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(f"{path} cannot be read: {cause}.") from error
    if not document.text.strip():
        only = f" It has only {', '.join(document.left_out)}." * bool(document.left_out)
        raise InputError(
            f"{path} has no text.{' A scan needs OCR first.' if suffix == '.pdf' else only}"
        )
    if "\0" in document.text and suffix not in NOT_TEXT:
        raise InputError(f"{path} is not {encoding} text. If it is text, name its --encoding.")
    return document


def _read(
    path: Path, suffix: str, encoding: str, on_page: Callable[[int, int], object]
) -> Document:
    if suffix == ".pdf":
        from pickcite.files.documents import pdf

        with _PDFIUM:
            return pdf.read(path, on_page)
    if suffix in _ARCHIVES:
        kind, read = _ARCHIVES[suffix]
        with Archive(path, kind, MAX_MARKUP) as archive:
            return document_of(path, *read(archive))
    if suffix not in _HTML:
        return Document(path, read_text(path, encoding))
    if path.stat().st_size > MAX_MARKUP:
        raise InputError(f"{path} is over the limit of {MAX_MARKUP >> 20} MiB.")
    markup = path.read_bytes()
    page = html.from_xhtml(markup) if suffix == ".xhtml" else markup
    return document_of(path, *html.read(page, partial(_sheet_beside, path), encoding))


def _sheet_beside(page: Path, address: str) -> bytes | None:
    """Nothing is downloaded, and nothing is read outside the page's folder."""
    folder = page.parent.resolve()
    path = (folder / unquote(address).partition("?")[0]).resolve()
    is_there = path.is_relative_to(folder) and path.is_file()
    return path.read_bytes() if is_there and path.stat().st_size < MAX_MARKUP else None
