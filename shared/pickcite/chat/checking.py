"""Checks an answer that any model wrote."""

import asyncio
from collections.abc import Mapping
from typing import Any

import regex

from pickcite.chat.events import End, Reply, collect
from pickcite.chat.generation import Generation
from pickcite.chat.settings import ChatSettings, verifier_of
from pickcite.citations import Source, markers, pieces
from pickcite.citations.checker import Checker
from pickcite.engines import Engine
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError
from pickcite.prompts.limits import check_input

_MAX_SENTENCES = 400
_STEP = 4096
_THOUGHT = regex.compile(r"(?s)\s*<(think|thinking)>.*?(?:</\1>|\Z)")


class Checking:
    def __init__(
        self,
        engine: Engine | None,
        model: str | None,
        engine_kwargs: Mapping[str, Any] | None,
        settings: Mapping[str, Any],
    ) -> None:
        self.settings = ChatSettings().overridden(**settings)
        if self.settings.unsupported == "rewrite":
            raise InputError(
                'Checking leaves an answer\'s words as they are. Take unsupported="flag" or "drop".'
            )
        has_own = self.settings.verifier is not None
        if not has_own and engine is None and not model:
            raise InputError("Checking needs an engine, or a verifier= of its own.")
        self._source = None if has_own else EngineSource(engine, model, engine_kwargs)

    async def check(self, answer: str, sources: Mapping[int, Source], question: str) -> Reply:
        if not isinstance(answer, str):
            raise InputError(f"The answer must be text; got {answer!r:.100}.")
        check_input(answer, "The answer")
        found = await asyncio.to_thread(_pieces, answer, self.settings.unsupported_mark)
        engine = await self._source.aget() if self._source else None
        reader = Generation(engine, self.settings).reader if engine else None
        citable = {n: source for n, source in sources.items() if source.text.strip()}
        checker = Checker(verifier_of(self.settings, reader), citable, self.settings, question)
        shown = await checker.check(found)
        end = End("stop", checker.usage, unsupported=checker.unsupported, sources=citable)
        return collect([*shown, end])


def _pieces(answer: str, mark: str) -> list[pieces.Piece]:
    """A thought that opens the answer is left as it is."""
    thought = opening[0] if (opening := _THOUGHT.match(answer)) else ""
    found = _split(said := answer[len(thought) :])
    if (standard := markers.standard(said, mark)) != said:
        found = _split(standard)
    return [pieces.Piece("", thought, "other"), *found]


def _split(answer: str) -> list[pieces.Piece]:
    splitter, found = pieces.Splitter(), []
    for start in range(0, len(answer) + 1, _STEP):
        found += splitter.feed(answer[start : start + _STEP])
        found += splitter.close() if start + _STEP > len(answer) else []
        if sum(bool(piece.text) for piece in found) > _MAX_SENTENCES:
            raise InputError(f"At most {_MAX_SENTENCES} sentences are checked. Split the answer.")
    return found
