"""SGLang's `/generate`, which takes token ids and xgrammar's grammars."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from pydantic import BaseModel, Field

from pickcite import concurrency
from pickcite.engines.requests import (
    Constraint,
    Delta,
    Read,
    Reading,
    Sampling,
    Scheduling,
    Usage,
    finish_reason,
)
from pickcite.engines.schemas.grammar import to_grammar
from pickcite.engines.server.discovery import Card, Wishes, from_the_hub
from pickcite.engines.server.engine import ServerEngine
from pickcite.engines.server.session import Session, TransientError
from pickcite.errors import InputError, UnsupportedError
from pickcite.prompts import TokenizedPrompt

_ROUTE = "/generate"
# It wants room for one token more than it writes, and for those of a speculative draft.
_RESERVED = 16


class _Info(BaseModel):
    model_path: str
    tokenizer_path: str


class _Finish(BaseModel):
    type: str
    message: str | None = None
    status_code: int | None = None


class _Meta(BaseModel):
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cached_tokens: int | None = None
    finish_reason: _Finish | None = None
    output_token_ids_logprobs: list[list[tuple[float, int, Any]] | None] = Field(
        default_factory=list
    )

    @property
    def usage(self) -> Usage:
        return Usage(self.prompt_tokens, self.completion_tokens, self.cached_tokens, None)


class _Output(BaseModel):
    text: str = ""
    output_ids: list[int] = Field(default_factory=list)
    meta_info: _Meta


class SglangServer(ServerEngine):
    kind = "SGLang"

    def __init__(self, session: Session, card: Card, wishes: Wishes, info: object) -> None:
        paths = session.parse(_Info, info)
        room = card.context and card.context - _RESERVED
        card = card.model_copy(update={"root": paths.model_path, "context": room})
        super().__init__(
            session, card.id, *from_the_hub(session, card, wishes, paths.tokenizer_path)
        )
        self.origin = card.origin
        self._try_a_grammar("Start it with --grammar-backend xgrammar, and no --reasoning-parser.")

    async def _readings(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        return await concurrency.gather(self._reading(read, scheduling) for read in reads)

    async def _reading(self, read: Read, scheduling: Scheduling) -> Reading:
        body = self._request(
            read.prompt.extended(read.reply), Sampling(max_tokens=1), None, scheduling
        )
        asked = {"return_logprob": True, "token_ids_logprob": [*dict.fromkeys(read.labels)]}
        output = self._output(await self._session.json(_ROUTE, body | asked | {"stream": False}))
        [listed, *_] = output.meta_info.output_token_ids_logprobs or [None]
        found = {id_: logprob for logprob, id_, _ in listed or ()}
        if not output.output_ids or not found.keys() >= set(read.labels):
            raise UnsupportedError(f"{self.address} did not return the labels' log-probabilities.")
        logprobs = tuple(found[label] for label in read.labels)
        return Reading(logprobs, output.output_ids[0], output.meta_info.usage)

    def _request(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> dict[str, Any]:
        options = sampling.model_dump(mode="json", exclude={"max_tokens", "seed", "stop"}) | {
            "max_new_tokens": sampling.max_tokens,
            "sampling_seed": sampling.seed,
            "top_k": sampling.top_k or -1,
            "logit_bias": sampling.logit_bias or None,
        }
        if constraint is not None:
            options["ebnf"] = to_grammar(constraint, self.grammar_backend)
        body = {"input_ids": prompt.token_ids, "sampling_params": options, "stream": True}
        optional = {"lora_path": scheduling.lora, "priority": scheduling.priority}
        return body | {name: value for name, value in optional.items() if value}

    async def _attempt(self, body: dict[str, Any]) -> AsyncGenerator[Delta, None]:
        characters = tokens = 0
        async with aclosing(self._session.events(_ROUTE, body)) as events:
            async for event in events:
                output = self._output(event)
                text, ids, meta = output.text, output.output_ids, output.meta_info
                # Unless it runs with --incremental-streaming-output, each event repeats the rest.
                if len(ids) >= meta.completion_tokens:
                    text, ids = text[characters:], ids[tokens:]
                characters, tokens = characters + len(text), tokens + len(ids)
                reason = finish_reason(meta.finish_reason.type) if meta.finish_reason else None
                yield Delta(text, tuple(ids), reason, meta.usage if reason else Usage())

    def _output(self, received: object) -> _Output:
        output = self._session.parse(_Output, received)
        if (end := output.meta_info.finish_reason) and end.type == "abort":
            kind = InputError if end.status_code == 400 else TransientError
            raise kind(f"{self.address} aborted the request: {end.message}")
        return output
