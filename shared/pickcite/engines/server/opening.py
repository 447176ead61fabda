"""Finds out what kind of server is at an address, by what it says of itself and what it answers."""

from contextlib import suppress
from typing import Any

from pickcite import concurrency
from pickcite.engines.base import Engine
from pickcite.engines.server import vllm_wire
from pickcite.engines.server.chat_completions import ChatCompletionsServer
from pickcite.engines.server.discovery import Card, Wishes, find_model
from pickcite.engines.server.llama_cpp import LlamaCppServer, props_route
from pickcite.engines.server.ollama import OllamaServer
from pickcite.engines.server.session import NotFoundError, Session
from pickcite.engines.server.sglang import SglangServer
from pickcite.engines.server.systemone import SystemOneEngine
from pickcite.engines.server.vllm import VllmServer
from pickcite.errors import EngineError, InputError, PickciteError, UnsupportedError


def open_engine(session: Session, wishes: Wishes) -> Engine:
    if wishes.protocol == "systemone":
        return SystemOneEngine(session, wishes.model)
    card = concurrency.run(find_model(session, wishes.model))
    if wishes.protocol != "messages":
        # A gateway may pass a server's list of models on, and none of its other routes.
        if card.owned_by == "llamacpp" and (props := _answer(session, props_route(card))):
            return LlamaCppServer(session, card, wishes, props)
        if card.owned_by == "sglang" and (info := _answer(session, "/model_info")):
            return SglangServer(session, card, wishes, info)
        insists = wishes.protocol != "auto" or wishes.tokenizer or wishes.chat_template
        if insists or _reads_as_vllm(session, card):
            return VllmServer(session, card, wishes)
    wishes.refuse("A server that takes messages", "tokenizer", "chat_template")
    if _is_ollama(session):
        return OllamaServer(session, card, wishes)
    return ChatCompletionsServer(session, card, wishes)


def _reads_as_vllm(session: Session, card: Card) -> bool:
    body = {"model": card.id, "prompt": [0]} | vllm_wire.read_body([0])
    try:
        return "token_id:0" in str(_answer(session, vllm_wire.ROUTE, body))
    except EngineError:
        if card.owned_by == "vllm":  # It is in trouble, and not of another kind.
            raise
        return False


def _is_ollama(session: Session) -> bool:
    with suppress(PickciteError):
        return "version" in str(concurrency.run(session.json_once("/api/version")))
    return False


def _answer(session: Session, route: str, body: dict[str, Any] | None = None) -> Any:
    """None if it is refused."""
    with suppress(NotFoundError, InputError, UnsupportedError):
        return concurrency.run(session.json(route, body))
    return None
