"""What the engines of all servers share: retried streams, stop strings, and closing."""

import json
from abc import abstractmethod
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from typing import Any

from pickcite import concurrency
from pickcite.engines.base import Engine
from pickcite.engines.grammars import literal, rules_for
from pickcite.engines.protocols import ReadProtocol
from pickcite.engines.requests import Constraint, Delta, Read, Reading, Sampling, Scheduling
from pickcite.engines.server.relay import Relay
from pickcite.engines.server.session import Session, TransientError
from pickcite.engines.stops import until_a_stop
from pickcite.engines.thoughts import parted
from pickcite.errors import EngineError, InputError, UnsupportedError, broken_grammar
from pickcite.prompts import Renderer, TokenizedPrompt

FORCED = "qzxj7"
"""No model writes this unless it is made to."""


class ServerEngine(Engine):
    survives_fork = True
    kind: str
    """Its server's name, for people to read."""
    grammar_fault: str | None = None
    """Why nothing can be written under a constraint, and the cure."""

    def __init__(
        self, session: Session, model: str, renderer: Renderer, protocol: ReadProtocol
    ) -> None:
        super().__init__(model, renderer)
        self.address, self._session, self._relay = session.url, session, Relay()
        self._protocol = protocol
        self.decider = protocol.winnow.on(self) if protocol.winnow else None

    @abstractmethod
    async def _readings(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]: ...

    @abstractmethod
    def _request(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> dict[str, Any]:
        """The body that asks for a stream. Stop strings are found here, and are not sent."""

    @abstractmethod
    def _attempt(self, body: dict[str, Any]) -> AsyncGenerator[Delta, None]:
        """One try at the stream. If no piece has a finish reason, it was cut."""

    async def _read(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        self._protocol.check()
        return await self._relay.call(lambda: self._readings(reads, scheduling))

    def _generate(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> AsyncGenerator[Delta, None]:
        if constraint is not None and self.grammar_fault:
            raise UnsupportedError(self.grammar_fault)
        stream = self._unbroken(self._request(prompt, sampling, constraint, scheduling))
        stream = stream if self.takes_ids else parted(stream)
        stream = until_a_stop(stream, sampling.stop, len(prompt.token_ids))
        return self._relay.stream(self._json(stream) if isinstance(constraint, dict) else stream)

    def _try_a_grammar(self, cure: str) -> None:
        """A server is free to ignore one."""
        with suppress(UnsupportedError):  # Every grammar is refused by the backend's name.
            grammar = rules_for(self.grammar_backend).text(literal(FORCED))
            prompt = TokenizedPrompt(self.renderer.vocabulary.encode("Hi"))
            try:
                stream = self.generate(prompt, Sampling(max_tokens=len(FORCED)), constraint=grammar)
                if "".join(delta.text for delta in stream).strip() == FORCED:
                    return
                fault = "ignores grammars, which cited answers, tool calls and JSON need."
            except (InputError, UnsupportedError) as error:
                fault = f"refuses a grammar in {self.grammar_backend}'s dialect: {error}"
            self.grammar_fault = f"{self.address} {fault} {cure}"

    async def _json(self, deltas: AsyncGenerator[Delta, None]) -> AsyncGenerator[Delta, None]:
        """A gateway, or one replica of several, may drop a field that `connect` saw honoured."""
        pieces = list[str]()
        async with aclosing(deltas):
            async for delta in deltas:
                pieces.append(delta.text)
                if delta.finish_reason == "stop" and not _is_json("".join(pieces)):
                    raise broken_grammar(self._session.url, "".join(pieces))
                yield delta

    async def _unbroken(self, body: dict[str, Any]) -> AsyncGenerator[Delta, None]:
        replay, attempt = Replay(), 0
        while True:
            try:
                async with aclosing(self._whole(body)) as deltas:
                    async for delta in deltas:
                        if new := replay.unseen(delta):
                            yield new
                return
            except TransientError as error:
                await self._session.pause(attempt := attempt + 1, error)
                replay.restart()

    async def _whole(self, body: dict[str, Any]) -> AsyncGenerator[Delta, None]:
        """The last piece is held back for the usage, which may follow it."""
        last = None
        async with aclosing(self._attempt(body)) as deltas:
            async for delta in deltas:
                if last:
                    last = replace(last, usage=delta.usage)
                elif delta.finish_reason:
                    last = delta
                else:
                    yield delta
        if last is None:
            raise TransientError(f"The stream from {self._session.url} was cut.")
        yield last

    def _close(self) -> None:
        self._relay.close()
        concurrency.start(self._session.close())


def small_seed(sampling: Sampling) -> int:
    """For the servers that take 32 bits."""
    return (sampling.seed or 0) % 2**31


def precision_of(file_type: str | None) -> str | None:
    """A GGUF file's, with the floating-point types under the names that other engines use."""
    names = {"F32": "float32", "F16": "float16", "BF16": "bfloat16"}
    return file_type and names.get(file_type.removeprefix("all "), file_type)


def _is_json(text: str) -> bool:
    try:
        json.loads(text)
    except (ValueError, RecursionError):
        return False
    return True


@dataclass
class Replay:
    """A broken stream is sent again with the same seed, and what its caller has seen is skipped."""

    _seen: str = ""
    _seen_tokens: int = 0
    _characters: int = 0
    """How far the current attempt has come."""
    _tokens: int = 0

    def restart(self) -> None:
        self._characters = self._tokens = 0

    def unseen(self, delta: Delta) -> Delta | None:
        """The part of this attempt's next piece that is new."""
        start, token_start = self._characters, self._tokens
        self._characters += len(delta.text)
        self._tokens += len(delta.token_ids)
        known = self._seen[start : self._characters]
        ends_early = delta.finish_reason and self._characters < len(self._seen)
        if ends_early or not delta.text.startswith(known):
            raise EngineError(
                f"The stream broke after {len(self._seen)} characters, and the server wrote "
                "other text when it was asked again. What was streamed is incomplete."
            )
        text, ids = delta.text[len(known) :], delta.token_ids[self._seen_tokens - token_start :]
        self._seen += text
        self._seen_tokens += len(ids)
        new = replace(delta, text=text, token_ids=ids)
        return new if text or ids or delta.finish_reason else None
