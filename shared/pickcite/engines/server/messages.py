"""Servers that take only messages. What each can do is tried as the engine connects."""

import json
from abc import abstractmethod
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel, Field

from pickcite import concurrency
from pickcite.engines import thoughts
from pickcite.engines.base import Engine
from pickcite.engines.requests import (
    Constraint,
    Delta,
    FinishReason,
    Glimpse,
    Position,
    Read,
    Reading,
    Sampling,
    Scheduling,
    Usage,
)
from pickcite.engines.server.discovery import Card, Wishes
from pickcite.engines.server.engine import FORCED, ServerEngine
from pickcite.engines.server.session import Session
from pickcite.errors import InputError, UnsupportedError
from pickcite.prompts import TokenizedPrompt
from pickcite.prompts.estimates import MessagePrompt, MessageRenderer

NO_THINKING = {"enable_thinking": False}
# The most that Ollama and OpenAI show, and the lower limits of some others.
_TOPS = (20, 10, 5)
_TRIAL_TOKENS = 32
_TRIAL_SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string", "enum": [FORCED]}},
    "required": ["word"],
    "additionalProperties": False,
}


class _Token(BaseModel):
    token: str = ""
    data: list[int] | None = Field(default=None, alias="bytes")
    logprob: float | None = None

    @property
    def spelling(self) -> bytes:
        return bytes(self.data) if self.data else self.token.encode(errors="replace")


class Listing(_Token):
    """A position, as OpenAI and Ollama both give it."""

    top_logprobs: list[_Token] | None = None

    def position(self) -> Position:
        logprobs = dict[bytes, float]()
        for one in (*(self.top_logprobs or ()), self):
            if one.logprob is not None:
                logprobs.setdefault(one.spelling, one.logprob)
        return Position(self.spelling, logprobs)


@dataclass(frozen=True)
class ReplyPart:
    """A whole reply, or one event of its stream."""

    text: str | None = None
    thought: str | None = None
    listings: Sequence[Listing] = ()
    finish_reason: FinishReason | None = None
    usage: Usage = Usage(cached_tokens=None, cache_write_tokens=None)

    @property
    def thinks(self) -> bool:
        return bool(self.thought) or (self.text or "").lstrip().startswith(thoughts.OPENING)


class MessageServer(ServerEngine):
    grammar_backend = None
    route: str

    def __init__(self, session: Session, card: Card, wishes: Wishes) -> None:
        renderer = MessageRenderer.of(wishes.context(card.context))
        super().__init__(session, card.id, renderer, wishes.read_protocol(card.origin, {}))
        self.origin = card.origin
        self.top = 0
        """How many of the likeliest tokens it shows."""
        self.read_fault: str | None = None
        """Why it can make no decisions, and the cure."""
        concurrency.run(self._find_abilities())

    @abstractmethod
    def _body(
        self, prompt: MessagePrompt, sampling: Sampling, schema: dict[str, Any] | None
    ) -> dict[str, Any]: ...

    @abstractmethod
    def _part(self, received: object) -> ReplyPart: ...

    async def _first_reply(self) -> ReplyPart:
        """With thinking switched off, if that can be done."""
        return await self._try()

    @property
    def judge(self) -> Engine | None:
        return None if self.read_fault else self

    async def aglimpse(
        self,
        prompt: TokenizedPrompt,
        max_tokens: int,
        schema: dict[str, Any] | None = None,
        scheduling: Scheduling = Scheduling(),
    ) -> Glimpse:
        self._check_runs()
        self._protocol.check()
        if self.read_fault:
            raise UnsupportedError(self.read_fault)
        sampling, schema = Sampling(max_tokens=max_tokens), None if self.grammar_fault else schema
        body = self._request(prompt, sampling, schema, scheduling)
        part = await self._relay.call(lambda: self._whole_reply(body, self.top))
        if part.text and not part.listings:
            raise UnsupportedError(f"{self.address} has stopped returning log-probabilities.")
        return Glimpse(part.text or "", [one.position() for one in part.listings], part.usage)

    async def _find_abilities(self) -> None:
        if (await self._first_reply()).thinks:
            self.renderer = replace(self.renderer, first_words=thoughts.OPENING)
            self.read_fault = (
                f"{self.model} opens each reply with a thought, which {self.address} cannot switch "
                "off, so it makes no decisions. Take another model, or serve it with llama.cpp."
            )
            return
        for top in _TOPS:
            with suppress(InputError, UnsupportedError):
                listings = (await self._try(top=top)).listings
                self.top = len(listings[0].top_logprobs or ()) if listings else 0
                break
        if self.top < 2:
            self.read_fault = (
                f"{self.address} returns no top log-probabilities for {self.model}, so it makes no "
                "decisions. Update it, or have the gateway pass logprobs and top_logprobs on."
            )
        with suppress(InputError, UnsupportedError, ValueError):
            if json.loads((await self._try(schema=_TRIAL_SCHEMA)).text or "") == {"word": FORCED}:
                return
        self.grammar_fault = (
            f"{self.address} does not enforce a JSON schema, which structured output and tool "
            "calls need. Have the gateway pass response_format on."
        )

    async def _try(self, top: int = 0, schema: dict[str, Any] | None = None) -> ReplyPart:
        asked = [{"role": "user", "content": "What is 17 + 26?"}]
        sampling = Sampling(max_tokens=_TRIAL_TOKENS if schema else 4)
        prompt = self.render(asked, chat_template_kwargs=NO_THINKING)
        return await self._whole_reply(self._request(prompt, sampling, schema, Scheduling()), top)

    async def _whole_reply(self, body: dict[str, Any], top: int) -> ReplyPart:
        body = {name: value for name, value in body.items() if name != "stream_options"}
        body |= {"stream": False} | ({"logprobs": True, "top_logprobs": top} if top else {})
        return self._part(await self._session.json(self.route, body))

    async def _readings(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        raise UnsupportedError(f"{self.address} takes no token ids.")

    def _request(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> dict[str, Any]:
        refused = {
            "A grammar": isinstance(constraint, str),
            "logit_bias": sampling.logit_bias,
            "A priority": scheduling.priority,
        }
        for what in filter(refused.get, refused):
            self.check_takes_ids(what)
        assert isinstance(prompt, MessagePrompt)
        assert not isinstance(constraint, str)
        sent = {"model": scheduling.lora or self.model, "messages": prompt.messages, "stream": True}
        return sent | self._body(prompt, sampling, constraint)

    async def _attempt(self, body: dict[str, Any]) -> AsyncGenerator[Delta, None]:
        tagger = thoughts.Tagger()
        async with aclosing(self._session.events(self.route, body)) as events:
            async for event in events:
                part = self._part(event)
                yield Delta(
                    tagger.joined(part.thought, part.text), (), part.finish_reason, part.usage
                )

    def _check_only_thinking(self, prompt: MessagePrompt) -> None:
        if others := prompt.arguments.keys() - NO_THINKING.keys():
            raise UnsupportedError(f"{self.address} takes no chat_template_kwargs: {[*others]}.")
