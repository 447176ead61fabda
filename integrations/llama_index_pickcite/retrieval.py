"""What the query engine and the chat engine share: their parts, and what they search for."""

from collections.abc import Sequence
from typing import Any

from llama_index.core import Settings
from llama_index.core.base.base_retriever import BaseRetriever
from llama_index.core.base.llms.types import ChatMessage
from llama_index.core.indices.base import BaseIndex
from llama_index.core.llms import LLM

from llama_index_pickcite.llms import Pickcite
from llama_index_pickcite.messages import to_turn
from pickcite import Engine, InputError
from pickcite.adapters import search_query
from pickcite.verification import Verifier


def retriever_of(source: BaseRetriever | BaseIndex[Any], options: dict[str, Any]) -> BaseRetriever:
    if "response_mode" in options:  # `as_retriever` would take it, and ignore it.
        raise InputError('A chat engine has no response_mode. Give its LLM on_overflow="read".')
    if isinstance(source, BaseIndex):
        return source.as_retriever(**options)
    if options:
        raise InputError(f"{', '.join(options)} can go only with an index, not with a retriever.")
    return source


def citing(llm: LLM | None, engine: Engine | None, verifier: Verifier | None) -> Pickcite:
    # Reading `Settings.llm` while it is unset would connect to OpenAI.
    found = llm or Settings._llm
    if not isinstance(found, LLM):
        raise InputError(f"Cited answers need an llm=; got {type(found).__name__}.")
    if not isinstance(found, Pickcite):
        return Pickcite.around(found, engine, verifier=verifier)
    if engine is not None:
        raise InputError("A Pickcite has its engine. To check with another, pass verifier=.")
    return found.model_copy(update={"verifier": verifier}) if verifier else found


async def query_for(llm: Pickcite, message: str, history: Sequence[ChatMessage]) -> str:
    turns = [to_turn(one) for one in [*history, ChatMessage(message)]]
    return await search_query(llm._source, turns, llm.overridden())
