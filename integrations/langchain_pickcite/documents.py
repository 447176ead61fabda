"""Documents and content blocks as sources."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.documents import Document

from pickcite import InputError
from pickcite.citations import Source


def to_sources(documents: Sequence[Document | str]) -> list[Source]:
    if not isinstance(documents, list | tuple):
        raise InputError(f"documents must be a list; got {type(documents).__name__}.")
    return [_source(document) for document in documents]


def _source(document: Document | str) -> Source:
    if isinstance(document, str):
        return Source(document)
    if not isinstance(document, Document):
        raise InputError(f"A document must be a Document or a string; got {document!r:.100}.")
    metadata = document.metadata
    return Source(
        document.page_content,
        id=document.id or _first(metadata, "id", "source"),
        title=_first(metadata, "title"),
        url=_first(metadata, "url") or _web_address(_first(metadata, "source")),
        page=_first(metadata, "page_label", "page"),
        metadata=metadata,
    )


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


def _first(metadata: Mapping[str, Any], *keys: str) -> str | None:
    return next((str(metadata[key]) for key in keys if metadata.get(key) is not None), None)


def _web_address(origin: str | None) -> str | None:
    return origin if origin and origin.startswith(("http://", "https://")) else None
