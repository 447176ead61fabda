"""Turns, with the sources that they carry, as the messages that are rendered."""

import json
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from pickcite.citations import CitationOptions, Source, markers
from pickcite.citations.markdown import in_prose
from pickcite.citations.sources import MAX_SOURCES, Numbering, fingerprints, shown_before
from pickcite.errors import InputError
from pickcite.prompts import Message
from pickcite.prompts.messages import with_request

# Told what to do if something is missing, or shown how to cite, a small model refuses or recites.
_ASK = "Give a concise answer to the question, in its language."
# A system message has the say on length, form and language.
_ASK_UNDER_RULES = "Answer the question."
_ONLY = " Use only facts stated above"
_UNNAMED = ", and do not mention the sources."
_QUOTE = " Quote the sources' exact words in quotation marks."
_CITE = " Where you use a source, add its number in square brackets."
_READ = "I have read the sources."
_LEFT_OUT = "(These results are no longer shown.)"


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
    kept: Mapping[int, Source] = field(default_factory=dict)
    """For an earlier reply, the sources that were stored with it."""


def with_searches(turns: Sequence[Turn], retrievers: Collection[str]) -> list[Turn]:
    """Make a source of the plain text that one of the named tools returned."""
    searches = {call.id for turn in turns for call in turn.calls if call.name in retrievers}
    return [
        replace(turn, text="", sources=[Source(turn.text, id=turn.call_id)])
        if turn.call_id in searches and turn.sources is None and not turn.failed
        else turn
        for turn in turns
    ]


@dataclass
class Conversation:
    turns: Sequence[Turn]
    documents: Sequence[Source] | None
    """The sources that came with the latest question."""
    cite_results: bool
    options: CitationOptions = field(default_factory=CitationOptions)
    cites: bool = False
    """Whether the reply is from sources. It is also where the turns hold any."""
    first_shown: int = 0
    """The sources of the turns before this one are left out, to make room."""
    excerpts: Mapping[int, Source] | None = None
    """What the model is shown in place of sources that are too long."""
    sets_apart: bool = False
    """Whether the latest message's sources are shown before it, and not as a part of it."""

    def __post_init__(self) -> None:
        turns = self.turns
        if not turns:
            raise InputError("A conversation needs at least one message.")
        self._tool_names = {call.id: call.name for turn in turns for call in turn.calls}
        asked = max((i for i, turn in enumerate(turns) if turn.role == "user"), default=None)
        if self.documents is not None and asked is None:
            raise InputError("documents need a user message to answer.")
        self.asked = asked or 0
        """Where the user last spoke."""
        self.question = "" if asked is None else turns[asked].text
        self.calls = [call for turn in turns[self.asked :] for call in turn.calls]
        """The calls made since then."""
        # A search that found nothing does not bind the turns after it.
        self.cites |= (
            self.has_searched
            or any(turn.sources or turn.source_numbers for turn in turns)
            or (self.cite_results and any(turn.role == "tool" for turn in turns[self.asked :]))
        )
        earlier = [turn.source_numbers for turn in turns if turn.source_numbers]
        self.numbering = Numbering(earlier[-1] if earlier else None)
        self.dropped: list[int] = []
        """The numbers of the earlier sources that were left out."""
        self._new: dict[int, Source] = {}
        self._places = self._placed()
        self.messages = self.showing(self.excerpts)

    def showing(self, excerpts: Mapping[int, Source] | None) -> list[Message]:
        """The messages with these in place of the sources, or with the sources whole."""
        given = self.numbering.sources if excerpts is None else excerpts
        shown = {
            at: {number: given[number] for number in numbers if number in given}
            for at, numbers in self._places.items()
        }
        apart = shown.pop(self.asked, None) if self.sets_apart else None
        messages = [self._message(at, shown.get(at)) for at in range(len(self.turns))]
        if apart:
            # Before the last exchange, which a "Make that shorter" is about.
            users = (at for at, turn in enumerate(self.turns[: self.asked]) if turn.role == "user")
            at = max(users, default=self.asked)
            messages[at:at] = [
                {"role": "user", "content": shown_before(apart)},
                {"role": "assistant", "content": _READ},
            ]
        return messages

    @property
    def sources(self) -> dict[int, Source]:
        """Those that can be cited."""
        found = sorted(self.numbering.sources.items())
        return {n: source for n, source in found if source.text.strip()}

    @property
    def has_searched(self) -> bool:
        """Whether the latest question came with sources, or a search was made for it."""
        since = self.turns[self.asked :]
        return self.documents is not None or any(turn.sources is not None for turn in since)

    def to_keep(self, cited: Collection[int]) -> dict[int, Source]:
        """What to store with the reply: what it cites, and what the history does not hold."""
        stored = {number for turn in self.turns for number in turn.kept}
        new = self._new.keys() - stored
        found = {n: source for n, source in self.sources.items() if n in cited or n in new}
        return found if self.options.keep_sources else {}

    def requesting(self, messages: Sequence[Message], options: CitationOptions) -> list[Message]:
        """`messages`, which are these as a template takes them, with the request for an answer."""
        if not (request := self._request(options)):
            return list(messages)
        question = self.question.strip()
        is_follow_up = any(turn.role == "assistant" for turn in self.turns[: self.asked])
        if question and is_follow_up and self.turns[-1].role == "user":
            # With the request after a short follow-up, a model answers the earlier question again.
            *earlier, last = messages
            shown = last["content"].rstrip().removesuffix(question).removesuffix("Question: ")
            return [*earlier, {**last, "content": f"{shown}{request}\n\nQuestion: {question}"}]
        return with_request(messages, request)

    def _request(self, options: CitationOptions) -> str:
        request = options.instructions
        if request is None:
            if not self.has_searched and self.messages[-1]["role"] == "tool":
                return ""  # The model reports what its tools did, as it was trained to.
            is_ruled = any(turn.role in ("system", "developer") for turn in self.turns)
            request = (_ASK_UNDER_RULES if is_ruled else _ASK) + _ONLY
            cited = {"quotes_only": f".{_QUOTE}{_CITE}", "auto": f".{_CITE}"}
            request += cited.get(options.policy or "", _UNNAMED)
        # Without the question after a tool's result, a model retells the result.
        if self.question and self.messages[-1]["role"] == "tool":
            return f"Question: {self.question.strip()}\n\n{request}"
        return request

    def _placed(self) -> dict[int, dict[int, Source]]:
        """By turn, the sources that are shown with it, each of which is put in scope."""
        own = {at: self._own(turn) for at, turn in enumerate(self.turns)}
        own[self.asked] = [*(self.documents or ()), *own[self.asked]]
        placed = {at: self.numbering.number(sources) for at, sources in own.items() if sources}
        self._new = dict(list(placed.get(self.asked, {}).items())[: len(self.documents or ())])
        # The same documents again stay where they were, so that the engine finds them cached.
        first, numbers = self._last_new()
        if first >= self.first_shown and numbers and numbers == placed.get(self.asked, {}).keys():
            placed[first] = placed.get(first, {}) | placed.pop(self.asked)
        seen = {number for found in placed.values() for number in found}
        for at, found in self._kept().items():
            placed[at] = placed.get(at, {}) | {n: s for n, s in found.items() if n not in seen}
        for at in sorted(placed, reverse=True):
            total = len(self.numbering.sources.keys() | placed[at].keys())
            if at < self.asked and (at < self.first_shown or total > MAX_SOURCES):
                self.dropped += placed.pop(at)
            else:
                self.numbering.admit(placed[at])
        self.dropped = sorted(set(self.dropped) - self.numbering.sources.keys())
        return placed

    def _own(self, turn: Turn) -> Sequence[Source]:
        if self.cites and turn.role == "tool" and turn.sources is None:
            name = self._tool_names.get(turn.call_id or "")
            return [Source(turn.text, id=turn.call_id, title=name)]
        return turn.sources or ()

    def _last_new(self) -> tuple[int, set[int]]:
        """The user's last earlier turn that brought new sources, and their numbers."""
        question, seen, last = self.asked, set[int](), (self.asked, set[int]())
        for at, turn in enumerate(self.turns[: self.asked]):
            question = at if turn.role == "user" else question
            if new := set((turn.source_numbers or {}).values()) - seen:
                last, seen = (question, new), seen | new
        return last

    def _kept(self) -> dict[int, dict[int, Source]]:
        """By user's turn, the sources that were first stored with the reply to it.

        Documents that come with the question take their place, unless sources are to be kept.
        """
        found: dict[int, dict[int, Source]] = {}
        if self.documents is not None and not self.options.keep_sources:
            return found
        question, seen, numbers = self.asked, set[int](), self.numbering.numbers
        for at, turn in enumerate(self.turns):
            question = at if turn.role == "user" else question
            for number, source in turn.kept.items():
                if number not in seen and _is_numbered(source, number, numbers):
                    found.setdefault(question, {})[number] = source
                    seen.add(number)
        return found

    def _message(self, at: int, shown: Mapping[int, Source] | None) -> Message:
        turn = self.turns[at]
        message: dict[str, Any] = {"role": turn.role, "content": self._content(turn, shown)}
        if turn.calls:
            message["tool_calls"] = [_call(call) for call in turn.calls]
        if turn.role == "tool":
            message["tool_call_id"] = turn.call_id or ""
            if name := self._tool_names.get(turn.call_id or ""):
                message["name"] = name
        return message

    def _content(self, turn: Turn, shown: Mapping[int, Source] | None) -> str:
        text = self._earlier_reply(turn) if turn.role == "assistant" else turn.text
        if turn.role == "tool" and self._own(turn):
            text = (text if turn.sources else "") if shown else _LEFT_OUT
        if not shown:
            return text
        text = f"Question: {text}" if turn.role == "user" and text else text
        return shown_before(shown, text)

    def _earlier_reply(self, turn: Turn) -> str:
        """Without marks. A marker stays only where it still names the source that it named then."""
        text = markers.without_marks(turn.text, self.options.unsupported_mark)
        now = self.numbering.numbers
        same = {n for key, n in (turn.source_numbers or {}).items() if now.get(key) == n}
        valid = same & self.numbering.sources.keys()
        numbers = [*range(1, MAX_SOURCES + 1), *(turn.source_numbers or {}).values()]
        known = dict.fromkeys(numbers, Source("")) | self.numbering.sources

        def current(prose: str) -> str:
            prose = markers.in_brackets(prose, self.options.marker_style)
            stale = [g for g in markers.find(prose, known) if not valid.issuperset(g.numbers)]
            return markers.without(prose, stale)

        return in_prose(text, current) if self.cites else text


def _is_numbered(source: Source, number: int, numbers: Mapping[str, int]) -> bool:
    """False in a history that was pieced together, where the number now means another source."""
    [key] = fingerprints([source])
    return numbers.get(key) == number


def _call(call: Call) -> dict[str, Any]:
    arguments = json.dumps(call.arguments, ensure_ascii=False, default=str)
    function = {"name": call.name, "arguments": arguments}
    return {"id": call.id, "type": "function", "function": function}


def read_call(given: Any) -> Call:
    """As another provider left it, a dict or an object. Arguments that are no object are none."""
    call = _fields(given)
    function = _fields(call.get("function") or call)
    if not isinstance(name := function.get("name"), str):
        raise InputError(f"A tool call in the history has no name: {given!r:.200}.")
    arguments: Any = next(
        (function[key] for key in ("args", "arguments", "input") if key in function), {}
    )
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            arguments = json.loads(arguments)
    # The result of a call with no id names the tool instead.
    id_ = call.get("call_id") or call.get("id") or name
    return Call(id_, name, arguments if isinstance(arguments, Mapping) else {})


def _fields(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, Mapping) else getattr(value, "__dict__", {})
