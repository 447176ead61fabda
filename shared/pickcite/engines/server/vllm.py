"""vLLM's `/v1/completions`, which takes token ids, also behind a router or a gateway."""

import warnings
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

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
from pickcite.engines.server import vllm_wire as wire
from pickcite.engines.server.discovery import Card, Wishes, from_the_hub
from pickcite.engines.server.engine import ServerEngine
from pickcite.engines.server.session import Session, TransientError
from pickcite.errors import EngineError, InputError, PickciteError
from pickcite.prompts import TokenizedPrompt

_PROBE = "Probe 1234: naïve café, 渡轮, def f(x): return x"
_MOST_LABELS, _FEWEST_LABELS = 256, 16


class VllmServer(ServerEngine):
    kind = "vLLM"

    def __init__(self, session: Session, card: Card, wishes: Wishes) -> None:
        super().__init__(session, card.id, *from_the_hub(session, card, wishes, card.origin))
        self.origin, self.grammar_backend = card.origin, wishes.grammar_backend
        self._aliases = card.aliases
        concurrency.run(self._check_tokenizer())
        self._try_a_grammar(
            "Check grammar_backend=, and start it without --reasoning-parser, or with "
            "--structured-outputs-config.enable_in_reasoning=true. It must be vLLM 0.26 or later, "
            "and a gateway must pass structured_outputs on."
        )
        self._max_labels = concurrency.run(self._find_max_labels())
        self._takes_several = concurrency.run(self._try_several_prompts())

    async def _check_tokenizer(self) -> None:
        messages = [{"role": "user", "content": _PROBE}]
        try:
            body = {"model": self.model, "messages": messages}
            theirs = (await self._session.json("/tokenize", body))["tokens"]
        except (PickciteError, LookupError, TypeError):
            return  # A router or gateway need not pass this route on.
        if _PROBE not in self.renderer.vocabulary.decode(theirs):
            raise InputError(
                f"This is not the tokenizer of the model at {self.address}. "
                "Name it with tokenizer=."
            )
        if theirs != self.render(messages).token_ids:
            warnings.warn(
                f"{self.address} has another chat template or date than this process, which "
                "renders the prompts. To use the server's template, pass it as chat_template=.",
                stacklevel=1,
            )

    async def _find_max_labels(self) -> int:
        count = _MOST_LABELS
        while count > _FEWEST_LABELS:
            try:
                await self._try(list(range(count)), [0])
            except InputError:
                count //= 2
            else:
                break
        return count

    async def _try_several_prompts(self) -> bool:
        """Some gateways take only one."""
        try:
            reply = await self._try([0], [[0], [0]])
        except PickciteError:
            return False
        return sorted(choice.index for choice in reply.choices) == [0, 1]

    async def _try(self, labels: list[int], prompt: object) -> wire.Completion:
        body = {"model": self.model, "prompt": prompt} | wire.read_body(labels)
        return self._completion(await self._session.json(wire.ROUTE, body), body)

    async def _readings(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        found = await concurrency.gather(
            self._read_all(some, scheduling) for some in self._sent(reads)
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
                self._takes_several
                and at > 0
                and before.prompt is read.prompt
                and not (is_second and read.reply[: len(before.reply)] == before.reply)
                and max(len(labels), len(requests[-1])) < self._max_labels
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
        reply, readings = self._completion(await self._session.json(wire.ROUTE, body), body), []
        for index, read in enumerate(reads):
            found, top = reply.logprobs_of(list(read.labels), index)
            usage = Usage(len(prompts[index]), 1, cached_tokens=None, cache_write_tokens=None)
            readings.append(Reading(tuple(found[label] for label in read.labels), top, usage))
        return readings

    async def _read_one(self, read: Read, scheduling: Scheduling) -> Reading:
        logprobs, top, usage = dict[int, float](), 0, Usage()
        for labels in read.label_groups(self._max_labels):
            body = self._body(read.prompt.extended(read.reply), scheduling) | wire.read_body(labels)
            reply = self._completion(await self._session.json(wire.ROUTE, body), body)
            found, top = reply.logprobs_of(labels)
            logprobs, usage = logprobs | found, usage + reply.used
        return Reading(tuple(logprobs[label] for label in read.labels), top, usage)

    def _request(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> dict[str, Any]:
        body = self._body(prompt, scheduling) | wire.sampling_body(sampling)
        if constraint is not None:
            body["structured_outputs"] = {"grammar": to_grammar(constraint, self.grammar_backend)}
        streamed = {"stream": True, "stream_options": {"include_usage": True}}
        return body | streamed | {"return_token_ids": True}

    async def _attempt(self, body: dict[str, Any]) -> AsyncGenerator[Delta, None]:
        async with aclosing(self._session.events(wire.ROUTE, body)) as events:
            async for event in events:
                reply = self._completion(event, body)
                for choice in reply.choices:
                    if choice.finish_reason in ("abort", "error"):
                        raise TransientError("The server aborted the request.")
                    reason = finish_reason(choice.finish_reason)
                    usage = reply.used if reason else Usage()
                    yield Delta(choice.text, tuple(choice.token_ids or ()), reason, usage)
                if not reply.choices:
                    yield Delta("", usage=reply.used)

    def _body(self, prompt: TokenizedPrompt, scheduling: Scheduling) -> dict[str, Any]:
        priority = {"priority": scheduling.priority} if scheduling.priority else {}
        return {"model": scheduling.lora or self.model, "prompt": prompt.token_ids, **priority}

    def _completion(self, received: object, sent: dict[str, Any]) -> wire.Completion:
        reply = self._session.parse(wire.Completion, received)
        if reply.model not in (None, sent["model"], *self._aliases):
            raise EngineError(
                f"{self._session.url} answered with the model {reply.model!r}, "
                f"not {sent['model']!r}."
            )
        return reply
