"""A reader for each format."""

import warnings
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Any

from pickcite.errors import InputError, PickciteError, missing_extra
from pickcite.files.archives import check_archive
from pickcite.files.documents.document import Document
from pickcite.files.text import read_text

MAX_PAGES = 20_000
MAX_MARKUP = 64 * 2**20

TEXT = {"", ".txt", ".text", ".md", ".markdown", ".mdx", ".rst", ".adoc", ".org", ".tex"}
HTML = {".html", ".htm", ".xhtml"}
READ_IN_FOLDERS = {*TEXT, *HTML, ".pdf", ".docx"}
UNREADABLE = {".doc", ".odt", ".rtf", ".pages", ".epub", ".ppt", ".pptx", ".xls", ".xlsx"}


def read_document(path: Path, encoding: str, on_page: Callable[[int, int], object]) -> Document:
    """A file of no other known kind is text. `on_page` gets a page's number, and the last one's."""
    suffix = path.suffix.lower()
    if suffix in UNREADABLE:
        raise InputError(f"{path}: {suffix} files are not read. Save it as PDF, .docx or text.")
    try:
        if suffix == ".pdf":
            document = _pdf(path, on_page)
        elif suffix == ".docx":
            document = _word(path)
        elif suffix in HTML:
            document = _html(path)
        else:
            document = Document(path, read_text(path, encoding))
    except ImportError:
        raise missing_extra("files", f"Reading {path}") from None
    except PickciteError:
        raise
    except Exception as error:  # A parser may raise anything on a damaged file.
        cause = getattr(error, "strerror", None) or str(error).rstrip(".")
        raise InputError(f"{path} cannot be read: {cause}.") from error
    if not document.text.strip():
        raise InputError(f"{path} has no text." + " A scan needs OCR first." * (suffix == ".pdf"))
    if "\0" in document.text and not document.extracted:
        raise InputError(f"{path} is not {encoding} text. If it is text, name its --encoding.")
    return document


def _pdf(path: Path, on_page: Callable[[int, int], object]) -> Document:
    import pypdfium2

    texts, pages, offset = [], [], 0
    with closing(pypdfium2.PdfDocument(path)) as pdf:
        if len(pdf) > MAX_PAGES:
            raise InputError(f"{path} is over the limit of {MAX_PAGES:,} pages.")
        for index in range(len(pdf)):
            with closing(pdf[index]) as page:
                text = page.get_textpage().get_text_range()
            # PDFium puts a mark in the place of a hyphen that ends a line.
            texts.append(text.replace("\r\n", "\n").replace("\ufffe", "-\n") + "\n")
            pages.append((offset, pdf.get_page_label(index) or str(index + 1)))
            offset += len(texts[-1])
            on_page(index + 1, len(pdf))
        stated = pdf.get_metadata_dict(skip_empty=True)
    metadata = {key.lower(): stated[key] for key in ("Title", "Author") if key in stated}
    if (year := stated.get("CreationDate", "").removeprefix("D:")[:4]).isdecimal():
        metadata["date"] = year
    return Document(path, "".join(texts), pages, True, metadata)


def _word(path: Path) -> Document:
    import mammoth

    check_archive(path, "a Word document", MAX_MARKUP)
    with path.open("rb") as file:
        html = mammoth.convert_to_html(file, convert_image=lambda image: []).value
    return Document(path, _markdown(_parsed(html)), extracted=True)


def _html(path: Path) -> Document:
    if path.stat().st_size > MAX_MARKUP:
        raise InputError(f"{path} is over the limit of {MAX_MARKUP >> 20} MiB.")
    page = _parsed(path.read_bytes())  # As bytes, because a page declares its own encoding.
    metadata = {"title": page.title.get_text(" ", strip=True)} if page.title else {}
    for name in ("author", "date"):
        if tag := page.find("meta", attrs={"name": name, "content": True}):
            metadata[name] = tag["content"]
    for unseen in page.find_all(["head", "template"]):
        unseen.extract()
    return Document(path, _markdown(page), extracted=True, metadata=metadata)


def _parsed(html: str | bytes) -> Any:
    from bs4 import BeautifulSoup, UnusualUsageWarning

    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        return BeautifulSoup(html, "lxml")


def _markdown(page: Any) -> str:
    """Headings, lists, tables and code keep their shape. Links and emphasis are plain words."""
    from markdownify import MarkdownConverter

    converter = MarkdownConverter(
        strip=["a", "img", "b", "strong", "i", "em"],
        heading_style="atx",
        escape_asterisks=False,
        escape_underscores=False,
        sup_symbol="^",  # Or 10³ would be 103.
        table_infer_header=True,
        wrap=True,
        wrap_width=None,
    )
    return str(converter.convert_soup(page))
