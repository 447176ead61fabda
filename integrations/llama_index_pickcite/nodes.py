"""Nodes as sources."""

from collections.abc import Iterable
from dataclasses import replace
from uuid import NAMESPACE_URL, uuid5

import regex
from llama_index.core.schema import (
    BaseNode,
    MetadataMode,
    NodeRelationship,
    RelatedNodeInfo,
    TextNode,
)

from pickcite.adapters import PLACEMENT, file_in, first_in, from_flat, to_flat
from pickcite.citations import Source

_METADATA = regex.compile(r"(?:\A|(?<=\n\n))(?:([\w.-]+): (.*)\n)++\n(?=\s*\S)")


def to_nodes(sources: Iterable[Source]) -> list[TextNode]:
    """What `pickcite.read_sources` gives, for an index. Citations still know their places."""
    nodes = []
    for source in sources:
        text, metadata = to_flat(source)
        file = NodeRelationship.SOURCE, RelatedNodeInfo(node_id=source.file or "")
        node = TextNode(
            text=text, metadata=metadata, relationships=dict([file] * bool(source.file))
        )
        # Some stores take only UUIDs.
        node.id_ = str(uuid5(NAMESPACE_URL, source.id)) if source.id else node.id_
        node.excluded_llm_metadata_keys = [key for key in metadata if key != "source"]
        node.excluded_embed_metadata_keys = list(metadata)
        nodes.append(node)
    return nodes


def to_source(node: BaseNode) -> Source:
    """The model is shown the text and the metadata that the node does not hide from an LLM."""
    hidden = set(node.excluded_llm_metadata_keys)
    shown = {key: value for key, value in node.metadata.items() if key not in hidden}
    title = shown.pop("title", None)
    context = "\n".join(f"{key}: {value}" for key, value in shown.items())
    # LlamaIndex's file reader hides `file_name`, which is the end of the path that it shows.
    name, path = file_in(node.metadata), file_in(shown)
    source = Source(
        node.get_content(MetadataMode.NONE),
        id=node.node_id,
        title=None if title is None else str(title),
        url=first_in(node.metadata, "url", "URL"),
        page=first_in(node.metadata, "page_label", "page_number", "page"),
        context=context or None,
        metadata=dict(node.metadata),
        file=name if name and path and path.endswith(name) else path,
    )
    return from_flat(
        replace(source, context=None)
        if shown.keys() == {"source"} and PLACEMENT in hidden
        else source
    )


def retrieved_sources(result: str) -> list[Source]:
    """The nodes in a `RetrieverTool`'s result, of which an agent keeps only this text.

    Each node is its metadata as lines of `key: value`, a blank line, its text and a blank line.
    Nodes with no metadata cannot be told from paragraphs, so each paragraph is then a source.
    """
    first = _METADATA.match(result)
    if first is None:
        return [Source(text) for text in result.split("\n\n") if text.strip()]
    heads = [m for m in _METADATA.finditer(result) if set(m.captures(1)) & set(first.captures(1))]
    sources = []
    for head, end in zip(heads, [*(m.start() for m in heads[1:]), len(result)], strict=True):
        metadata = dict(zip(head.captures(1), head.captures(2), strict=True))
        node = TextNode(text=result[head.end() : end].removesuffix("\n\n"), metadata=metadata)
        sources.append(replace(to_source(node), id=file_in(metadata)))
    return sources
