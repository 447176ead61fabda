"""Nodes as sources."""

from llama_index.core.schema import BaseNode, MetadataMode

from pickcite.citations import Source


def to_source(node: BaseNode) -> Source:
    """The model is shown the text and the metadata that the node does not hide from an LLM."""
    hidden = set(node.excluded_llm_metadata_keys)
    shown = {key: value for key, value in node.metadata.items() if key not in hidden}
    title = shown.pop("title", None)
    context = "\n".join(f"{key}: {value}" for key, value in shown.items())
    page, url = node.metadata.get("page_label", node.metadata.get("page")), node.metadata.get("url")
    return Source(
        node.get_content(MetadataMode.NONE),
        id=node.node_id,
        title=None if title is None else str(title),
        url=None if url is None else str(url),
        page=None if page is None else str(page),
        context=context or None,
        metadata=dict(node.metadata),
    )
