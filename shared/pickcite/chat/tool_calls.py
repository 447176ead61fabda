"""The calls of one reply, within the limit of a turn."""

import json
import logging
import secrets
from collections.abc import AsyncGenerator, Collection, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace

from pickcite.chat.conversation import Conversation
from pickcite.chat.events import Arguments, End, Event, Thought, ToolCall
from pickcite.chat.generation import Generation
from pickcite.chat.settings import scheduling_of
from pickcite.engines.schemas import schema_error
from pickcite.errors import InputError
from pickcite.prompts import Message
from pickcite.tools.definitions import Tool
from pickcite.tools.steps import NativeStep, Situation, Step, begin

_log = logging.getLogger("pickcite")


@dataclass
class Calls:
    generation: Generation
    conversation: Conversation
    parallel: bool
    made: list[ToolCall] = field(default_factory=list)
    probability: float | None = None
    """That the reply begins with a call, if the model had the choice."""
    limited: bool = False
    """Whether `max_tool_calls` held a call back."""
    history: list[Message] | None = None
    """The messages as the model saw them when it chose, so that an answer shares their prefix."""
    finish_reason: str | None = None
    """None while the reply is still to be written."""

    async def write(
        self, shown: Sequence[Tool], allowed: Sequence[Tool], *, forced: bool, may_speak: bool
    ) -> AsyncGenerator[Event, None]:
        """Calls to `allowed` tools, or with `may_speak` the model's words, or else nothing."""
        settings, step = self.generation.settings, await self._begin(shown)
        async with aclosing(self._think(step)) as thoughts:
            async for thought in thoughts:
                yield thought
        if not (wanted := forced):
            inclination = await step.inclination()
            self.probability = inclination.probability
            wanted = inclination.calls(settings.none_above)
        # Left to decide, or within a task, a model may say a few words and then call after all.
        is_free = settings.none_above is None or bool(self.conversation.calls)
        may_speak = may_speak and not wanted and is_free
        if may_speak and isinstance(step, NativeStep) and step.opener:
            async with aclosing(step.prose()) as pieces:
                async for piece in pieces:
                    yield piece
            wanted = step.finish_reason == "until"
            self.finish_reason = "stop" if wanted else step.finish_reason
        while wanted and len(self.conversation.calls) + len(self.made) < settings.max_tool_calls:
            count = len(self.made)
            async with aclosing(self._call(step, allowed, forced)) as events:
                async for event in events:
                    yield event
            goes_on = self.parallel and len(self.made) > count and not self.made[-1].error
            wanted = goes_on and (await step.inclination()).likeliest
        if wanted:
            self.limited = True
            _log.warning("A tool call was held back by max_tool_calls=%d.", settings.max_tool_calls)
        self.generation.usage += step.usage

    async def conclude(
        self, shown: Sequence[Tool], finals: Collection[str]
    ) -> AsyncGenerator[Event, None]:
        """One call to a tool that stands for the answer. The limit leaves room for one attempt."""
        earlier, limit = self.conversation.calls, self.generation.settings.max_tool_calls
        if len(earlier) >= limit and earlier[-1].name in finals:
            raise InputError(
                f"The model gave no valid {earlier[-1].name} within max_tool_calls={limit}. "
                f"Its last attempt got: {self.conversation.messages[-1]['content']:.300}"
            )
        step, allowed = await self._begin(shown), [tool for tool in shown if tool.name in finals]
        for part in (self._think(step), self._call(step, allowed, forced=True)):
            async with aclosing(part) as events:
                async for event in events:
                    yield event
        self.generation.usage += step.usage

    def reported(self, end: End) -> End:
        return replace(
            end,
            call_probability=self.probability,
            tool_probabilities=[call.probabilities for call in self.made],
            max_tool_calls_reached=self.limited,
        )

    async def _begin(self, shown: Sequence[Tool]) -> Step:
        generation, settings = self.generation, self.generation.settings
        step = await begin(
            Situation(
                generation.engine,
                self.conversation.messages,
                shown,
                settings.template_arguments,
                generation.sampling,
                scheduling_of(settings),
            )
        )
        self.history = step.history
        if isinstance(step, NativeStep) and step.opener:
            generation.banned = [step.opener]
        return step

    async def _think(self, step: Step) -> AsyncGenerator[Event, None]:
        if isinstance(step, NativeStep):
            async with aclosing(self.generation.think(step.prompt, may_call=True)) as thinking:
                async for item in thinking:
                    if isinstance(item, Thought):
                        yield item
                    else:
                        step.draft.prompt = item

    async def _call(
        self, step: Step, allowed: Sequence[Tool], forced: bool
    ) -> AsyncGenerator[Event, None]:
        probabilities = await step.rank(allowed)
        tool = next(tool for tool in allowed if tool.name == next(iter(probabilities)))
        call = ToolCall(f"call_{secrets.token_hex(12)}", tool.name, "", None, probabilities)
        settled = [] if forced else self._settled(tool, isinstance(step, NativeStep))
        async with aclosing(step.arguments(tool)) as pieces:
            async for piece in pieces:
                call = replace(call, arguments=call.arguments + piece)
                if not settled:
                    yield Arguments(call.id, call.name, piece)
        call = replace(call, error=schema_error(call.arguments, tool.schema))
        if call.error or _essence(json.loads(call.arguments)) not in settled:
            self.made.append(call)
            self.finish_reason = "length" if step.finish_reason == "length" else "tool_calls"
            yield call

    def _settled(self, tool: Tool, trained: bool) -> list[str]:
        """The arguments with which calling `tool` again in this turn would only be a loop.

        A model that was trained on tools may retry and poll, but a search that has returned its
        sources would return the same.
        """
        searches = {turn.call_id for turn in self.conversation.turns if turn.sources is not None}
        return [
            _essence(call.arguments)
            for call in self.conversation.calls
            if call.name == tool.name and (call.id in searches or not trained)
        ]


def _essence(arguments: object) -> str:
    return json.dumps(arguments, ensure_ascii=False, sort_keys=True, default=str).casefold()
