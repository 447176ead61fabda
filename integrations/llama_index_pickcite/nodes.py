"""Nodes as sources."""

from dataclasses import replace

import regex
from llama_index.core.schema import BaseNode, MetadataMode, TextNode

from pickcite.adapters import file_in, first_in
from pickcite.citations import Source

_METADATA = regex.compile(r"(?:\A|(?<=\n\n))(?:([\w.-]+): (.*)\n)++\n(?=\s*\S)")


def to_source(node: BaseNode) -> Source:
    """The model is shown the text and the metadata that the node does not hide from an LLM."""
    hidden = set(node.excluded_llm_metadata_keys)
    shown = {key: value for key, value in node.metadata.items() if key not in hidden}
    title = shown.pop("title", None)
    context = "\n".join(f"{key}: {value}" for key, value in shown.items())
    # LlamaIndex's file reader hides `file_name`, which is the end of the path that it shows.
    name, path = file_in(node.metadata), file_in(shown)
    return Source(
        node.get_content(MetadataMode.NONE),
        id=node.node_id,
        title=None if title is None else str(title),
        url=first_in(node.metadata, "url", "URL"),
        page=first_in(node.metadata, "page_label", "page_number", "page"),
        context=context or None,
        metadata=dict(node.metadata),
        file=name if name and path and path.endswith(name) else path,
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
