"""Documents and content blocks as sources."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from langchain_core.documents import Document

from pickcite import InputError
from pickcite.adapters import check_size, file_in, first_in, from_flat, to_flat
from pickcite.citations import Source

Citable: TypeAlias = Document | Source | str


def to_documents(sources: Iterable[Source]) -> list[Document]:
    """What `pickcite.read_sources` gives, for a vector store. Citations still know their places."""
    flat = ((source.id, *to_flat(source)) for source in sources)
    return [Document(text, id=key, metadata=metadata) for key, text, metadata in flat]


def to_sources(documents: Sequence[Citable]) -> list[Source]:
    if not isinstance(documents, list | tuple):
        raise InputError(f"documents must be a list; got {type(documents).__name__}.")
    check_size(
        one.page_content if isinstance(one, Document) else getattr(one, "text", str(one))
        for one in documents
    )
    return [_source(document) for document in documents]


def _source(document: Citable) -> Source:
    if isinstance(document, Source):
        return document
    if isinstance(document, str):
        return Source(document)
    if not isinstance(document, Document):
        raise InputError(
            f"A document must be a Document, a Source or a string; got {document!r:.100}."
        )
    metadata = document.metadata
    origin = first_in(metadata, "source")
    source = Source(
        document.page_content,
        id=document.id or first_in(metadata, "id", "source"),
        title=first_in(metadata, "title"),
        url=first_in(metadata, "url") or _web_address(origin),
        page=_page(metadata),
        metadata=metadata,
        file=file_in(metadata),
    )
    return from_flat(source)


def _page(metadata: Mapping[str, Any]) -> str | None:
    """LangChain's PDF loaders count `page` from 0, and some vector stores hand it back a float."""
    index = metadata.get("page")
    counted = str(int(index) + 1) if isinstance(index, int | float) and index >= 0 else None
    return first_in(metadata, "page_label", "page_number") or counted or first_in(metadata, "page")


def block_source(block: Mapping[str, Any]) -> Source | None:
    """The source that a `text-plain` or `search_result` block holds."""
    title, origin = block.get("title"), block.get("source")
    match block:
        case {"type": "search_result", "content": list(parts)}:
            text = "\n".join(part if isinstance(part, str) else part["text"] for part in parts)
            return Source(text, id=origin, title=title, url=_web_address(origin))
        case {"type": "text-plain", "text": str(text)} | {
            "type": "search_result",
            "content": str(text),
        }:
            pass
        case {"type": "text-plain", "base64": str(data)}:
            text = base64.b64decode(data).decode()
        case {"type": "text-plain" | "search_result" as kind}:
            raise InputError(f"A {kind} block must hold its text. Nothing is downloaded.")
        case _:
            return None
    url = block.get("url") or _web_address(origin)
    return Source(text, block.get("id") or origin, title, url, context=block.get("context"))


def _web_address(origin: str | None) -> str | None:
    return origin if origin and origin.startswith(("http://", "https://")) else None
