"""Ollama's `/api/chat`. Its OpenAI route would cut a long prompt short in silence."""

from dataclasses import replace
from typing import Any

from pydantic import BaseModel, Field

from pickcite import concurrency
from pickcite.engines.requests import Sampling, Usage, finish_reason
from pickcite.engines.server.discovery import Card, Wishes
from pickcite.engines.server.engine import precision_of, small_seed
from pickcite.engines.server.messages import Listing, MessageServer, ReplyPart
from pickcite.engines.server.session import Session
from pickcite.prompts.estimates import MessagePrompt


class _Message(BaseModel):
    content: str | None = None
    thinking: str | None = None


class _OllamaReply(BaseModel):
    message: _Message = _Message()
    logprobs: list[Listing] | None = None
    done: bool
    done_reason: str = "stop"
    prompt_eval_count: int = 0
    eval_count: int = 0


class _ModelDetails(BaseModel):
    quantization_level: str | None = None


class _Running(BaseModel):
    name: str
    context_length: int | None = None
    details: _ModelDetails = _ModelDetails()


class _Loaded(BaseModel):
    models: list[_Running] = Field(default_factory=list)


class OllamaServer(MessageServer):
    kind = "Ollama"
    route = "/api/chat"

    def __init__(self, session: Session, card: Card, wishes: Wishes) -> None:
        self._context = wishes.max_model_len
        """Ollama loads the model with this, which may be more than its default."""
        super().__init__(session, card, wishes)
        loaded = session.parse(_Loaded, concurrency.run(session.json("/api/ps")))
        for running in (one for one in loaded.models if one.name == card.id):
            context = wishes.context(running.context_length) or self.context_length
            self.renderer = replace(self.renderer, context_length=context)
            self.precision = precision_of(running.details.quantization_level)

    def _body(
        self, prompt: MessagePrompt, sampling: Sampling, schema: dict[str, Any] | None
    ) -> dict[str, Any]:
        self._check_only_thinking(prompt)
        alike = {"temperature", "top_p", "min_p", "presence_penalty", "frequency_penalty"}
        options = sampling.model_dump(include=alike) | {
            "num_predict": sampling.max_tokens,
            "top_k": max(0, sampling.top_k),
            "repeat_penalty": sampling.repetition_penalty,
            "seed": small_seed(sampling),
        }
        return {
            "options": options | ({"num_ctx": self._context} if self._context else {}),
            "think": bool(prompt.arguments.get("enable_thinking")),
            "truncate": False,
            "shift": False,
        } | ({} if schema is None else {"format": schema})

    def _part(self, received: object) -> ReplyPart:
        reply = self._session.parse(_OllamaReply, received)
        return ReplyPart(
            reply.message.content,
            reply.message.thinking,
            reply.logprobs or (),
            finish_reason(reply.done_reason) if reply.done else None,
            Usage(reply.prompt_eval_count, reply.eval_count, None, None),
        )
