"""Cited answers in chains, and a cited message as data."""

from collections.abc import Mapping, Sequence
from typing import Any

from langchain_core.language_models import LanguageModelInput
from langchain_core.messages import AIMessage, HumanMessage, convert_to_messages
from langchain_core.runnables import Runnable, RunnableLambda

from langchain_pickcite.batching import ConcurrentBatch
from langchain_pickcite.blocks import quoted_sources, read_block
from langchain_pickcite.chat_models import citing
from langchain_pickcite.documents import Citable, to_sources
from pickcite import Engine, InputError
from pickcite.adapters import Numbering, from_records, joined
from pickcite.citations import CitedText


class CitedAnswer(ConcurrentBatch, RunnableLambda[Mapping[str, Any], Any]):
    """Answers `{"question": ..., "documents": [...]}`, after an optional `"history"`.

    `llm` is a `ChatPickcite`, or any chat model with `engine=` or `verifier=` to check it. The
    other arguments are settings of `ChatPickcite`.
    """

    def __init__(
        self,
        llm: Runnable[LanguageModelInput, AIMessage],
        *,
        engine: Engine | None = None,
        **settings: Any,
    ) -> None:
        llm = citing(llm, engine, settings)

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


def read_citations(message: AIMessage, documents: Sequence[Citable] = ()) -> CitedText:
    """A cited reply as one text, to renumber, to show, or to list what it cites.

    The message holds its evidence. Pass the same `documents` to get the text around that, and
    their metadata. Without them, a source is blank but for its evidence.
    """
    numbering = Numbering(message.response_metadata.get("source_numbers"))
    sources = from_records(message.response_metadata.get("sources"))
    sources |= numbering.add(to_sources(documents))
    blocks: list[Any] = [block for block in message.content_blocks if block["type"] == "text"]
    sources = quoted_sources(blocks) | sources
    return joined(read_block(block, sources) for block in blocks)
