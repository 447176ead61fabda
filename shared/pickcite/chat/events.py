"""What a reply streams: thoughts, text or tool calls, and then its end."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from pickcite.citations import CitedText, Source
from pickcite.citations.results import joined
from pickcite.citations.sources import to_records
from pickcite.engines import Usage
from pickcite.extraction import ExtractedField


@dataclass(frozen=True)
class Thought:
    text: str


@dataclass(frozen=True)
class Arguments:
    """A piece of a call's JSON. The whole call follows its last piece."""

    id: str
    name: str
    text: str


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """JSON."""
    error: str | None = None
    """Why the arguments cannot be used: they were cut, or break a rule no grammar can hold."""
    probabilities: dict[str, float] = field(default_factory=dict)
    """Of each tool that could have been called in its place."""


@dataclass(frozen=True)
class End:
    finish_reason: str
    """`stop`, `tool_calls`, or a cut: `length`, `stop_string` or `repetition`."""
    usage: Usage
    abstained: bool = False
    unsupported: list[str] = field(default_factory=list)
    """The claims that their evidence does not support."""
    cut_text: str = ""
    """What a cut left: an unfinished sentence, or what was being repeated."""
    sources: dict[int, Source] = field(default_factory=dict, repr=False)
    """Those in scope, by number."""
    source_numbers: dict[str, int] = field(default_factory=dict, repr=False)
    """Kept on the reply's message, so that the next turn numbers its sources the same."""
    kept: dict[int, Source] = field(default_factory=dict, repr=False)
    """The sources that are kept on the reply's message, so that later turns can cite them."""
    dropped_sources: list[int] = field(default_factory=list)
    """The numbers of earlier turns' sources that no longer fit."""
    call_probability: float | None = None
    """That the model would begin its reply with a call. None if it had no choice."""
    tool_probabilities: list[dict[str, float]] = field(default_factory=list)
    """For each call, those of the tools."""
    max_tool_calls_reached: bool = False
    """Whether the limit held back a call that the model wanted, or was told, to make."""
    fields: dict[str, ExtractedField] = field(default_factory=dict, repr=False)
    """Of a reply in JSON, where their evidence was asked for."""

    def metadata(self, model: str) -> dict[str, Any]:
        found: dict[str, Any] = {
            "model_name": model,
            "finish_reason": self.finish_reason,
            "abstained": self.abstained,
        }
        if self.call_probability is not None:
            found["call_probability"] = self.call_probability
        if self.tool_probabilities:
            found["tool_probabilities"] = self.tool_probabilities
        if self.max_tool_calls_reached:
            found["max_tool_calls_reached"] = True
        if self.source_numbers or self.unsupported:
            found |= {"unsupported": self.unsupported, "source_numbers": self.source_numbers}
        optional = {
            "sources": to_records(self.kept),
            "dropped_sources": self.dropped_sources,
            "cut_text": self.cut_text,
            "fields": {path: one.to_record() for path, one in self.fields.items()},
        }
        return found | {name: value for name, value in optional.items() if value}


Event: TypeAlias = Thought | str | CitedText | Arguments | ToolCall | End
"""Plain text comes as strings. A cited answer's words come first, and then its claim with the
rest of its sentence, so a claim's offsets may reach back into the pieces before."""


@dataclass(frozen=True)
class Reply:
    """A stream, collected."""

    answer: CitedText
    thought: str
    end: End
    tool_calls: tuple[ToolCall, ...] = ()


def collect(events: Iterable[Event]) -> Reply:
    *body, end = events
    assert isinstance(end, End)
    plain = CitedText("".join(event for event in body if isinstance(event, str)))
    calls = tuple(event for event in body if isinstance(event, ToolCall))
    return Reply(
        joined([plain, *(event for event in body if isinstance(event, CitedText))]),
        "".join(event.text for event in body if isinstance(event, Thought)),
        end,
        calls,
    )
