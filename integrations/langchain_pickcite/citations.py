"""Cited answers in chains, and a cited message as data."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.documents import Document
from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableLambda

from langchain_pickcite.batching import ConcurrentBatch
from langchain_pickcite.documents import to_sources
from pickcite import InputError
from pickcite.adapters import Numbering, from_records, joined
from pickcite.citations import CheckedClaim, Citation, CitedText, Marker, Source


class CitedAnswer(ConcurrentBatch, RunnableLambda[Mapping[str, Any], Any]):
    """Answers `{"question": ..., "documents": [...]}`, after an optional `"history"`."""

    def __init__(self, llm: Runnable[LanguageModelInput, AIMessage]) -> None:
        def ask(inputs: Mapping[str, Any]) -> Runnable[Any, AIMessage]:
            if not isinstance(inputs, Mapping) or not {"question", "documents"} <= inputs.keys():
                raise InputError("CitedAnswer takes a dict with 'question' and 'documents'.")
            if not isinstance(inputs["question"], str):
                raise InputError(f"The question must be text; got {inputs['question']!r:.100}.")
            if inputs["documents"] is None:
                raise InputError("documents must be a list; got None.")
            return RunnableLambda(_messages) | llm.bind(documents=inputs["documents"])

        super().__init__(ask, name="CitedAnswer")


def _messages(inputs: Mapping[str, Any]) -> LanguageModelInput:
    return [*convert_to_messages(inputs.get("history") or ()), HumanMessage(inputs["question"])]


def read_citations(message: AIMessage, documents: Sequence[Document | str] = ()) -> CitedText:
    """A cited reply as one text, to renumber, to show, or to list what it cites.

    The message holds the sources that it cites, but not their metadata: pass the same `documents`
    to get that. A source that is in neither is only its evidence.
    """
    numbering = Numbering(message.response_metadata.get("source_numbers"))
    sources = from_records(message.response_metadata.get("sources"))
    sources |= numbering.add(to_sources(documents))
    blocks: list[Any] = [block for block in message.content_blocks if block["type"] == "text"]
    return joined(_piece(block, sources) for block in blocks)


def _piece(block: dict[str, Any], sources: Mapping[int, Source]) -> CitedText:
    extras, citations = block.get("extras", {}), []
    for note, page in zip(block.get("annotations", ()), extras.get("pages", ()), strict=True):
        about, evidence = note["extras"], note["cited_text"]
        number = about["source_number"]
        source = Source(evidence, about["source_id"], note.get("title"), note.get("url"), page)
        start, end = 0, len(evidence)
        if number in sources:
            source, start, end = sources[number], about["source_start"], about["source_end"]
        claim = (note["start_index"], note["end_index"])
        citations.append(Citation(number, source, *claim, start, end, about["support"]))
    markers = tuple(Marker(*marker) for marker in extras.get("markers", ()))
    # A reply that was stored without verdicts still has its claims' places and their support.
    places = {
        c.claim_start: [c.claim_start, c.claim_end, "unchecked", c.support] for c in citations
    }
    claims = tuple(CheckedClaim(*claim) for claim in extras.get("claims", places.values()))
    return CitedText(block["text"], tuple(citations), markers, claims)
