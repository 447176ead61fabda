"""Turns, with the sources that they carry, as the messages that are rendered."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pickcite.citations import CitationOptions
from pickcite.citations.answering import instructions
from pickcite.citations.sources import Numbering, Source, show
from pickcite.errors import InputError
from pickcite.prompts import Message


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: Mapping[str, Any]


@dataclass(frozen=True)
class Turn:
    """One message, in the form that both integrations convert theirs to."""

    role: str
    text: str = ""
    sources: Sequence[Source] | None = None
    """Empty, unlike None, means that a search found nothing."""
    calls: Sequence[Call] = ()
    call_id: str | None = None
    """For a tool's result, the call that it answers."""
    failed: bool = False
    """For a tool's result, whether it is an error."""
    source_numbers: Mapping[str, int] | None = None
    """For an earlier reply, how its sources were numbered."""


def with_searches(turns: Sequence[Turn], retrievers: Collection[str]) -> list[Turn]:
    """Make a source of the plain text that one of the named tools returned."""
    searches = {call.id for turn in turns for call in turn.calls if call.name in retrievers}
    return [
        replace(turn, text="", sources=[Source(turn.text, id=turn.call_id)])
        if turn.call_id in searches and turn.sources is None and not turn.failed
        else turn
        for turn in turns
    ]


class Conversation:
    def __init__(
        self, turns: Sequence[Turn], documents: Sequence[Source] | None, cite_results: bool
    ) -> None:
        if not turns:
            raise InputError("A conversation needs at least one message.")
        self._tool_names = {call.id: call.name for turn in turns for call in turn.calls}
        asked = max((i for i, turn in enumerate(turns) if turn.role == "user"), default=None)
        turns = list(turns)
        if documents is not None:
            if asked is None:
                raise InputError("documents need a user message to answer.")
            turns[asked] = replace(
                turns[asked], sources=[*documents, *(turns[asked].sources or ())]
            )
        self.question = "" if asked is None else turns[asked].text
        self.calls = [call for turn in turns[asked or 0 :] for call in turn.calls]
        """The calls made since the user last spoke."""
        # A search that found nothing does not bind the turns after it.
        self.cites = any(turn.sources for turn in turns) or any(
            turn.sources is not None or (cite_results and turn.role == "tool")
            for turn in turns[asked or 0 :]
        )
        earlier = [turn.source_numbers for turn in turns if turn.source_numbers]
        self.numbering = Numbering(earlier[-1] if earlier else None)
        self.messages = [self._message(turn) for turn in turns]

    @property
    def sources(self) -> dict[int, Source]:
        """Those that can be cited."""
        return {n: source for n, source in self.numbering.sources.items() if source.text.strip()}

    def citation_request(self, options: CitationOptions) -> str:
        # Without the question after a tool's result, a model retells the result.
        if self.question and self.messages[-1]["role"] == "tool":
            return f"Question: {self.question.strip()}\n\n{instructions(options)}"
        return instructions(options)

    def _message(self, turn: Turn) -> Message:
        message: dict[str, Any] = {"role": turn.role, "content": self._content(turn)}
        if turn.calls:
            message["tool_calls"] = [_call(call) for call in turn.calls]
        if turn.role == "tool":
            message["tool_call_id"] = turn.call_id or ""
            if name := self._tool_names.get(turn.call_id or ""):
                message["name"] = name
        return message

    def _content(self, turn: Turn) -> str:
        if self.cites and turn.role == "tool" and turn.sources is None:
            result = Source(
                turn.text, id=turn.call_id, title=self._tool_names.get(turn.call_id or "")
            )
            turn = replace(turn, text="", sources=[result])
        if not turn.sources:
            return turn.text
        text = f"Question: {turn.text}" if turn.role == "user" and turn.text else turn.text
        return f"Sources:\n\n{show(self.numbering.add(turn.sources))}\n\n{text}".rstrip()


def _call(call: Call) -> dict[str, Any]:
    arguments = json.dumps(call.arguments, ensure_ascii=False, default=str)
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}
