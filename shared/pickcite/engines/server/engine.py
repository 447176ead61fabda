"""Reads and generation as requests to `/v1/completions`, which takes token ids."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Any

from pickcite import concurrency
from pickcite.engines.base import Engine
from pickcite.engines.protocols import ReadProtocol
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
from pickcite.engines.server import abilities, discovery, wire
from pickcite.engines.server.relay import Relay
from pickcite.engines.server.replay import Replay
from pickcite.engines.server.session import Session, TransientError
from pickcite.errors import EngineError, InputError, broken_grammar
from pickcite.prompts import TokenizedPrompt
from pickcite.prompts.hub_template import hub_renderer

_ROUTE = "/v1/completions"


class ServerEngine(Engine):
    survives_fork = True

    def __init__(
        self,
        session: Session,
        model: str | None,
        tokenizer: str | None,
        chat_template: str | None,
        max_model_len: int | None,
        grammar_backend: str,
    ) -> None:
        card, self._aliases = concurrency.run(discovery.find_model(session, model))
        limits = [limit for limit in (max_model_len, card.max_model_len) if limit]
        if not limits:
            raise InputError(f"{session.url} does not say its context length. Pass max_model_len=.")
        name = tokenizer or discovery.tokenizer_name(card)
        self._protocol = ReadProtocol.of(card.root or card.id, _config(name))
        try:
            renderer = hub_renderer(name, min(limits), chat_template)
        except EngineError as error:
            raise EngineError(f"{error}\nName the model's tokenizer with tokenizer=.") from None
        concurrency.run(discovery.check_tokenizer(session, card.id, renderer))
        super().__init__(card.id, renderer)
        self.origin, self.grammar_backend = card.root or card.id, grammar_backend
        self.address, self._session, self._relay = session.url, session, Relay()
        self.decider = self._protocol.winnow.on(self) if self._protocol.winnow else None
        self._trial = TokenizedPrompt(renderer.vocabulary.encode("Hi"))
        trying = abilities.find(self._try, self._trial.token_ids, session.url, grammar_backend)
        self.abilities = concurrency.run(trying)

    async def _try(self, fields: dict[str, Any]) -> wire.Completion:
        body = self._body(self._trial, Scheduling())
        return self._completion(await self._session.json(_ROUTE, body | fields), body)

    async def _read(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        self._protocol.check()
        found = await self._relay.call(
            lambda: concurrency.gather(
                self._read_all(some, scheduling) for some in self._sent(reads)
            )
        )
        return [reading for readings in found for reading in readings]

    def _sent(self, reads: Sequence[Read]) -> list[list[Read]]:
        """By request. A prompt's root goes alone, to learn how much of the prompt was cached."""
        requests, labels = list[list[Read]](), set[int]()
        for at, read in enumerate(reads):
            labels.update(read.labels)
            before = reads[at - 1]
            is_second = at < 2 or reads[at - 2].prompt is not read.prompt
            if (
                self.abilities.several_prompts
                and at > 0
                and before.prompt is read.prompt
                and not (is_second and read.reply[: len(before.reply)] == before.reply)
                and max(len(labels), len(requests[-1])) < self.abilities.max_labels
            ):
                requests[-1].append(read)
            else:
                requests.append([read])
                labels = set(read.labels)
        return requests

    async def _read_all(self, reads: list[Read], scheduling: Scheduling) -> list[Reading]:
        if len(reads) == 1:
            return [await self._read_one(reads[0], scheduling)]
        prompts = [[*read.prompt.token_ids, *read.reply] for read in reads]
        labels = list(dict.fromkeys(label for read in reads for label in read.labels))
        body = (
            self._body(reads[0].prompt, scheduling) | wire.read_body(labels) | {"prompt": prompts}
        )
        reply, readings = self._completion(await self._session.json(_ROUTE, body), body), []
        for index, read in enumerate(reads):
            found, top = reply.logprobs_of(list(read.labels), index)
            usage = Usage(len(prompts[index]), 1, cached_tokens=None, cache_write_tokens=None)
            readings.append(Reading(tuple(found[label] for label in read.labels), top, usage))
        return readings

    async def _read_one(self, read: Read, scheduling: Scheduling) -> Reading:
        logprobs, top, usage = dict[int, float](), 0, Usage()
        for labels in read.label_groups(self.abilities.max_labels):
            body = self._body(read.prompt.extended(read.reply), scheduling) | wire.read_body(labels)
            reply = self._completion(await self._session.json(_ROUTE, body), body)
            found, top = reply.logprobs_of(labels)
            logprobs, usage = logprobs | found, usage + reply.used
        return Reading(tuple(logprobs[label] for label in read.labels), top, usage)

    def _generate(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> AsyncGenerator[Delta, None]:
        if constraint is not None:
            self.abilities.check_grammars()
        body = {
            **self._body(prompt, scheduling),
            **wire.sampling_body(sampling),
            **wire.constraint_body(constraint, self.grammar_backend),
            **{"stream": True, "stream_options": {"include_usage": True}, "return_token_ids": True},
        }
        return self._relay.stream(self._checked(body, is_json=isinstance(constraint, dict)))

    async def _checked(self, body: dict[str, Any], is_json: bool) -> AsyncGenerator[Delta, None]:
        """A gateway, or one replica of several, may drop a field that `connect` saw honoured."""
        pieces, ids = list[str](), list[int]()
        async with aclosing(self._unbroken(body)) as deltas:
            async for delta in deltas:
                pieces.append(delta.text)
                ids += delta.token_ids
                if delta.finish_reason == "stop" and body["stop"]:
                    written = self.renderer.vocabulary.decode(ids)
                    if any(stop in written for stop in body["stop"]):
                        delta = replace(delta, finish_reason="stop_string")
                if is_json and delta.finish_reason == "stop" and not _is_json("".join(pieces)):
                    raise broken_grammar(self._session.url, "".join(pieces))
                yield delta

    async def _unbroken(self, body: dict[str, Any]) -> AsyncGenerator[Delta, None]:
        replay, attempt = Replay(), 0
        while True:
            try:
                async with aclosing(self._attempt(body)) as deltas:
                    async for delta in deltas:
                        if new := replay.unseen(delta):
                            yield new
                return
            except TransientError as error:
                await self._session.pause(attempt := attempt + 1, error)
                replay.restart()

    async def _attempt(self, body: dict[str, Any]) -> AsyncGenerator[Delta, None]:
        last, usage = None, Usage(cached_tokens=None, cache_write_tokens=None)
        async with aclosing(self._session.events(_ROUTE, body)) as events:
            async for event in events:
                reply = self._completion(event, body)
                usage = reply.used if reply.usage else usage
                for choice in reply.choices:
                    if choice.finish_reason in ("abort", "error"):
                        raise TransientError("The server aborted the request.")
                    reason = finish_reason(choice.finish_reason, choice.stop_reason)
                    delta = Delta(choice.text, tuple(choice.token_ids or ()), reason)
                    if reason:
                        last = delta  # Held back for the usage, which follows it.
                    else:
                        yield delta
        if last is None:
            raise TransientError(f"The stream from {self._session.url} ended unfinished.")
        yield replace(last, usage=usage)

    def _body(self, prompt: TokenizedPrompt, scheduling: Scheduling) -> dict[str, Any]:
        priority = {"priority": scheduling.priority} if scheduling.priority else {}
        return {"model": scheduling.lora or self.model, "prompt": prompt.token_ids, **priority}

    def _completion(self, received: object, sent: dict[str, Any]) -> wire.Completion:
        reply = wire.parse(wire.Completion, received)
        if reply.model not in (None, sent["model"], *self._aliases):
            raise EngineError(
                f"{self._session.url} answered with the model {reply.model!r}, "
                f"not {sent['model']!r}."
            )
        return reply

    def _close(self) -> None:
        self._relay.close()
        concurrency.start(self._session.close())


def _config(name: str) -> dict[str, Any]:
    from transformers import PreTrainedConfig

    with suppress(OSError):  # A folder may hold the tokenizer alone.
        return dict(PreTrainedConfig.get_config_dict(name)[0])
    return {}


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True
