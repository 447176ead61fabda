"""A framework's own chat model in an engine's place. It writes, and another engine judges."""

import secrets
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from typing import Any, TypeAlias

from pickcite.engines.base import Engine
from pickcite.engines.deciders import as_engine
from pickcite.engines.requests import (
    Constraint,
    Delta,
    FinishReason,
    Read,
    Reading,
    Sampling,
    Scheduling,
)
from pickcite.engines.stops import until_a_stop
from pickcite.engines.thoughts import parted
from pickcite.errors import InputError, UnsupportedError
from pickcite.prompts import TokenizedPrompt
from pickcite.prompts.estimates import MessagePrompt, MessageRenderer

Write: TypeAlias = Callable[[Sequence[dict[str, str]]], AsyncGenerator[Delta, None]]
"""Streams the reply to some messages. Its last piece has the finish reason."""


class Writer(Engine):
    """It samples as its own settings say."""

    grammar_backend = None
    survives_fork = True

    def __init__(
        self,
        model: str,
        write: Write,
        context_length: int | None,
        judge: Engine | None,
        settings: Mapping[str, Any],
    ) -> None:
        """`settings` are those that it will be used with."""
        if judge is None and settings.get("verifier") is None:
            raise InputError(f"To cite with {model}, pass engine= or verifier= to check it.")
        if own := sorted(settings.keys() & Sampling.model_fields.keys()):
            raise InputError(f"{model} samples by its own settings. Give {own[0]} to it.")
        super().__init__(model, MessageRenderer.of(context_length))
        self._write, self._judge = write, None if judge is None else as_engine(judge).judge
        self.identity = secrets.token_hex()
        """For a cache, as two models of one name may differ in settings that are not seen here."""

    @property
    def judge(self) -> Engine | None:
        return self._judge

    async def _read(self, reads: Sequence[Read], scheduling: Scheduling) -> list[Reading]:
        raise UnsupportedError(f"{self.model} shows no probabilities.")

    def _generate(
        self,
        prompt: TokenizedPrompt,
        sampling: Sampling,
        constraint: Constraint,
        scheduling: Scheduling,
    ) -> AsyncGenerator[Delta, None]:
        if constraint is not None:
            raise UnsupportedError(f"{self.model} writes only text here. Ask it for JSON itself.")
        assert isinstance(prompt, MessagePrompt)
        reply = parted(self._write(prompt.messages))
        return until_a_stop(reply, sampling.stop, len(prompt.token_ids))

    def _close(self) -> None:
        """The chat model and the judge are the caller's."""


def finish_of(reported: Mapping[str, Any]) -> FinishReason:
    """From a reply's metadata, in which each provider has its own word for a cut."""
    keys = ("finish_reason", "done_reason", "stop_reason", "stopReason", "status")
    said = {str(reported.get(key)).lower().rpartition(".")[2] for key in keys}
    return "length" if said & {"length", "max_tokens", "incomplete", "content_filter"} else "stop"
