"""What the query engine and the chat engine share: their parts, and what they search for."""

from collections.abc import Sequence
from typing import Any

from llama_index.core import Settings
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.indices.base import BaseIndex

from llama_index_pickcite.llms import Pickcite
from llama_index_pickcite.messages import to_turn
from pickcite import InputError
from pickcite.adapters import search_query


def retriever_of(source: BaseRetriever | BaseIndex[Any], options: dict[str, Any]) -> BaseRetriever:
    if "response_mode" in options:  # `as_retriever` would take it, and ignore it.
        raise InputError('A chat engine has no response_mode. Give its LLM on_overflow="read".')
    if isinstance(source, BaseIndex):
        return source.as_retriever(**options)
    if options:
        raise InputError(f"{', '.join(options)} can go only with an index, not with a retriever.")
    return source


def llm_or_default(llm: object) -> Pickcite:
    # Reading `Settings.llm` while it is unset would connect to OpenAI.
    found = llm or Settings._llm
    if not isinstance(found, Pickcite):
        raise InputError(f"Cited answers need llm=Pickcite(...); got {type(found).__name__}.")
    return found


async def query_for(llm: Pickcite, message: str, history: Sequence[ChatMessage]) -> str:
    turns = [to_turn(one) for one in [*history, ChatMessage(message)]]
    return await search_query(llm._source, turns, llm.overridden())
