"""What every engine does."""

import os
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Generator, Mapping, Sequence
from typing import Any, NoReturn, Protocol, Self

from pickcite import concurrency
from pickcite.engines.requests import (
    Constraint,
    Delta,
    Glimpse,
    Read,
    Reading,
    Sampling,
    Scheduling,
)
from pickcite.errors import EngineClosedError, InputError, UnsupportedError, forked
from pickcite.prompts import Message, Renderer, TokenizedPrompt
from pickcite.prompts.estimates import MessageRenderer


class Decider(Protocol):
    async def decide(self, request: dict[str, Any], scheduling: Scheduling) -> Any:
        """From the body of a request to `/v1/systemone` to that of its reply."""


class Engine(ABC):
    """A model that renders, reads and generates, for callers on any thread or event loop."""

    grammar_backend: str | None = "xgrammar"
    """The dialect of its grammars. With none, it may still take a JSON schema."""
    survives_fork = False
    """A forked child has none of the threads that run a model."""
    decider: Decider | None = None
    """For a model that takes questions in a form of its own, in place of our reads."""
    address: str | None = None
    """That of its server."""
    precision: str | None = None
    """Of its weights and arithmetic, where that is known."""
    cache_tokens: int | None = None
    """How many tokens of prompts it keeps computed, where that is known."""

    def __init__(self, model: str, renderer: Renderer | None) -> None:
        self.model = model
        self.origin = model
        """Where the weights are from, if a server gives the model another name."""
        self._renderer = renderer
        self.closed = False
        self._process = os.getpid()

    @property
    def renderer(self) -> Renderer:
        if self._renderer is None:
            raise self._decisions_only()
        return self._renderer

    @renderer.setter
    def renderer(self, renderer: Renderer) -> None:
        self._renderer = renderer

    @property
    def context_length(self) -> int:
        return self.renderer.context_length

    @property
    def takes_ids(self) -> bool:
        """Whether we render its prompts, and so can write part of a reply and read any token."""
        return self._renderer is not None and not isinstance(self._renderer, MessageRenderer)

    @property
    def judge(self) -> "Engine | None":
        """What makes the decisions around its answers. None if it shows no probabilities."""
        return self

    def check_takes_ids(self, what: str) -> None:
        if isinstance(self.renderer, MessageRenderer):
            raise UnsupportedError(
                f"{what} needs an engine that takes token ids, and {self.address or self.model} "
                "takes only messages. Use load(), or connect() to llama.cpp, vLLM or SGLang."
            )

    def render(
        self,
        messages: Sequence[Message] | TokenizedPrompt,
        *,
        tools: Sequence[Mapping[str, Any]] | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
    ) -> TokenizedPrompt:
        """Apply the chat template. Text that spells a control token stays text."""
        self._check_open()
        if isinstance(messages, TokenizedPrompt):
            self._check_prompt(messages)
            return messages
        return self.renderer.render(messages, tools, chat_template_kwargs)

    async def aread(
        self, reads: Sequence[Read], scheduling: Scheduling = Scheduling()
    ) -> list[Reading]:
        """Run `reads` as one batch. Cancelling the task aborts them."""
        self._check_runs()
        self.check_takes_ids("Reading chosen tokens")
        for read in reads:
            self._check_prompt(read.prompt, len(read.reply))
            if not read.labels:
                raise InputError("A read needs at least one label token.")
        return await self._read(reads, scheduling)

    def read(self, reads: Sequence[Read], scheduling: Scheduling = Scheduling()) -> list[Reading]:
        return concurrency.run(self.aread(reads, scheduling))

    async def aglimpse(
        self,
        prompt: TokenizedPrompt,
        max_tokens: int,
        schema: dict[str, Any] | None = None,
        scheduling: Scheduling = Scheduling(),
    ) -> Glimpse:
        """In place of a read, on an engine that takes only messages. `schema` is a wish."""
        raise UnsupportedError(f"{self.model} shows no top log-probabilities for a decision.")

    def agenerate(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling = Sampling(),
        *,
        constraint: Constraint = None,
        scheduling: Scheduling = Scheduling(),
    ) -> AsyncGenerator[Delta, None]:
        """Stream text, under a grammar or JSON schema. Closing the stream aborts the request."""
        self._check_runs()
        self._check_prompt(prompt)
        sampling = sampling.settled(self.context_length - len(prompt.token_ids))
        return self._generate(prompt, sampling, constraint, scheduling)

    def generate(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling = Sampling(),
        *,
        constraint: Constraint = None,
        scheduling: Scheduling = Scheduling(),
    ) -> Generator[Delta, None, None]:
        stream = self.agenerate(prompt, sampling, constraint=constraint, scheduling=scheduling)
        return concurrency.iterate(stream)

    async def adecide(self, request: dict[str, Any], scheduling: Scheduling = Scheduling()) -> Any:
        """Put a `/v1/systemone` request to the engine's `decider`."""
        self._check_runs()
        if self.decider is None:
            raise UnsupportedError(f"{self.model} is read by its next tokens: use aread().")
        return await self.decider.decide(request, scheduling)

    def close(self) -> None:
        """Free the weights or the connections. Running requests fail with `EngineClosedError`."""
        self.closed = True
        if not self._inherited:
            self._close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, memo: object) -> Self:
        # Frameworks copy the objects that hold an engine. There is one set of weights.
        return self

    def __copy__(self) -> Self:
        return self

    def __reduce__(self) -> NoReturn:
        raise UnsupportedError(
            f"The engine of {self.model} cannot be pickled, nor can an object that holds it. Give "
            "that object model= instead of engine=, so that each process loads its own, or make it "
            "in the other process. A classifier travels by save() and load()."
        )

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.model!r})"

    @property
    def _inherited(self) -> bool:
        return self._process != os.getpid() and not self.survives_fork

    def _decisions_only(self) -> UnsupportedError:
        return UnsupportedError(
            f"{self.model} is an engine for decisions only. Chat, cited answers, tool calls and "
            "token counts need an engine from load(), or from connect() without protocol=."
        )

    def _check_runs(self) -> None:
        self._check_open()
        if self._inherited:
            raise forked()

    def _check_open(self) -> None:
        if self.closed:
            raise EngineClosedError(f"The engine of {self.model} is closed. Load it again.")

    def _check_prompt(self, prompt: TokenizedPrompt, reply_tokens: int = 0) -> None:
        if not isinstance(prompt, TokenizedPrompt) or not prompt.token_ids:
            raise InputError("An engine takes a non-empty TokenizedPrompt: see render().")
        self.renderer.check_prompt(prompt)
        self.renderer.check_fits(len(prompt.token_ids) + reply_tokens)

    @abstractmethod
    async def _read(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]: ...

    @abstractmethod
    def _generate(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> AsyncGenerator[Delta, None]: ...

    @abstractmethod
    def _close(self) -> None: ...
