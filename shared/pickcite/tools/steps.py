"""One step of a task: whether the model calls a tool, which one, and with what arguments."""

import asyncio
import json
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, field, replace
from typing import Any

from pickcite.decisions import Answer, Option, Question, Reader
from pickcite.decisions.reads.state import state_text
from pickcite.engines import Engine, Sampling, Scheduling, Usage
from pickcite.errors import InputError
from pickcite.prompts import Message, TokenizedPrompt
from pickcite.prompts.messages import with_request
from pickcite.prompts.replies import ReplyForm
from pickcite.tools.definitions import Tool
from pickcite.tools.draft import CallDraft, Inclination
from pickcite.tools.formats import CallFormat, Ending, filled, template_of
from pickcite.tools.history import can_spell_out, for_template
from pickcite.tools.keyed import KeyedArguments
from pickcite.tools.layouts import with_own_spacing, with_own_spelling

_INSTRUCTIONS = "Which tool should the assistant call to fulfil the user's latest request?"
_NONE = Option(
    "none_of_these", "No tool here does what the user asks for, or none is needed.", True
)
_DONE = replace(_NONE, description="The results so far answer the request. No more is needed.")


@dataclass(frozen=True)
class Situation:
    engine: Engine
    messages: Sequence[Message]
    """In the OpenAI format."""
    tools: Sequence[Tool]
    template_arguments: Mapping[str, Any] = field(default_factory=dict)
    sampling: Sampling = field(default_factory=Sampling)
    scheduling: Scheduling = Scheduling()


async def begin(situation: Situation) -> "Step":
    """In the model's own format, if its template has one."""
    template = await asyncio.to_thread(template_of, situation.engine)
    if not (form := template.calls):
        return PromptedStep(situation)
    messages, own = situation.messages, None
    first = next((i for i, message in enumerate(messages) if message.get("tool_calls")), 0)
    if first and messages[first - 1]["role"] == "user" and can_spell_out(template):
        # No message records a call's layout. A read of it shares this step's prefix.
        earlier = await asyncio.to_thread(
            NativeStep, replace(situation, messages=messages[:first]), form
        )
        own = await earlier.layout(messages[first]["tool_calls"][0]["function"]["name"])
    return await asyncio.to_thread(NativeStep, situation, form, own)


class Step(ABC):
    def __init__(self, situation: Situation, own: CallFormat | None = None) -> None:
        self.history = for_template(situation.engine, situation.messages, own)
        """The messages as the template takes them."""
        self._situation = situation
        self._drafts: list[CallDraft] = []
        self._read = Usage()

    @property
    def usage(self) -> Usage:
        return sum((draft.usage for draft in self._drafts), self._read)

    @property
    def finish_reason(self) -> str:
        return self._drafts[-1].finish_reason

    @abstractmethod
    async def inclination(self) -> Inclination:
        """Whether the model calls a tool next: at first, or after the call that it just wrote."""

    @abstractmethod
    async def _weigh(self, tools: Sequence[Tool]) -> list[float]: ...

    async def rank(self, tools: Sequence[Tool]) -> dict[str, float]:
        """Each tool's probability, given that one is called. The likeliest comes first."""
        weights = await self._weigh(tools) if len(tools) > 1 else [1.0]
        named = zip((tool.name for tool in tools), weights, strict=True)
        return dict(sorted(named, key=lambda item: (-item[1], item[0])))

    async def arguments(self, tool: Tool) -> AsyncGenerator[str, None]:
        """Stream the JSON of a call's arguments. Here the model is asked for them in words."""
        schema = json.dumps(tool.parameters, ensure_ascii=False)
        request = (
            f"Call the tool {tool.name}. {tool.description}\nIts parameters: {schema}\n"
            "Reply with only the arguments for this request, as a JSON object."
        )
        messages = with_request(self.history, request)
        prompt, form = await asyncio.to_thread(self._render, messages, (), False)
        draft = self._draft(prompt, form.no_thought + form.header)
        async with aclosing(draft.json(tool.schema)) as stream:
            async for piece in stream:
                yield piece

    def _render(
        self, messages: Sequence[Message], tools: Sequence[Tool], may_think: bool
    ) -> tuple[TokenizedPrompt, ReplyForm]:
        given, no_thought = self._situation.template_arguments, {"enable_thinking": False}
        arguments = {**no_thought, **given, **({} if may_think else no_thought)}
        engine, shown = self._situation.engine, [tool.to_openai() for tool in tools]
        prompt = engine.render(messages, tools=shown, chat_template_kwargs=arguments)
        return prompt, engine.renderer.form_after(prompt, arguments)

    def _draft(self, prompt: TokenizedPrompt, lead: str) -> CallDraft:
        situation = self._situation
        prompt = prompt.extended(situation.engine.renderer.vocabulary.encode_on(lead))
        self._drafts.append(
            CallDraft(situation.engine, prompt, situation.sampling, situation.scheduling)
        )
        return self._drafts[-1]


class NativeStep(Step):
    """Reads where the model's own format branches: at the opening of a call, and along names."""

    def __init__(
        self, situation: Situation, form: CallFormat, own: CallFormat | None = None
    ) -> None:
        super().__init__(situation, own)
        self.prompt, self._reply = self._render(self.history, situation.tools, True)
        self.draft = self._draft(self.prompt, self._reply.before_a_call)
        """It starts past an empty thought, unless one of the model's own takes that place."""
        self._form = form
        self._ending = Ending("", form.opening)
        """How the reply goes on from here."""
        self._number = sum(len(message.get("tool_calls", ())) for message in situation.messages)
        """That of its next call, counted through the conversation."""

    async def inclination(self) -> Inclination:
        if self._ending.next_call is None or not self.draft.tokens_left:
            return Inclination(0.0, False)
        if self._reply.has_channels and not self.draft.text:
            # Such a model has several ways to begin a call, and one to begin an answer.
            return await self.draft.aversion(self._reply.header)
        found, opening = await self.draft.inclination(self._ending.next_call, self._ending.last)
        self._ending = replace(self._ending, next_call=opening)
        return found

    @property
    def opener(self) -> str | None:
        """The control token by which the model can turn to a call after some words."""
        controls, opening = self.draft.vocabulary.control_ids, self._form.opening.lstrip()
        found = (token for token in controls if opening.startswith(token))
        return None if self._reply.has_channels else next(found, None)

    async def prose(self) -> AsyncGenerator[str, None]:
        """Stream a reply in words. `finish_reason` is `until` if a call follows them."""
        assert self.opener
        space = self._reply.space
        async with aclosing(self.draft.prose(self.opener)) as stream:
            async for piece in stream:
                yield piece.removeprefix(space)
                space = ""
        self._ending = Ending("", self._form.opening.lstrip())

    async def layout(self, name: str) -> CallFormat:
        """How the model would lay out a call to this tool. This uses the step up."""
        form, link = await with_own_spacing(self.draft, self._form, self._form.opening)
        self.draft.text = link + self.draft.vocabulary.hide(name)
        return await with_own_spelling(self.draft, form)

    async def rank(self, tools: Sequence[Tool]) -> dict[str, float]:
        self._form, link = await with_own_spacing(
            self.draft, self._form, self._ending.next_call or ""
        )
        self._ending = replace(self._ending, next_call=link)
        return await super().rank(tools)

    async def _weigh(self, tools: Sequence[Tool]) -> list[float]:
        # What follows a name tells it from a longer one that starts with it.
        return await self.draft.weigh([self._named(tool) + self._after(tool) for tool in tools])

    async def arguments(self, tool: Tool) -> AsyncGenerator[str, None]:
        draft, name = self.draft, self.draft.vocabulary.hide(tool.name)
        draft.text += self._named(tool)
        link = filled(self._form.to_arguments, name, self._number)
        form = replace(self._form, to_arguments=link)
        if not form.keyed:
            form = await with_own_spelling(draft, form)
            ending = form.ending
            after = [ending.last, ending.next_call or ending.last]
            stream = draft.json(tool.schema, form.to_arguments, after, spelling=form.spelling)
        elif (keyed := KeyedArguments(draft, form, tool.schema)).possible:
            draft.finish_reason = "stop"
            yield await keyed.write()
            self._end_with(keyed.ending, name)
            return
        else:
            ending, stream = Ending("", None), super().arguments(tool)
        async with aclosing(stream):
            async for piece in stream:
                yield piece
        self._end_with(ending, name)

    def _named(self, tool: Tool) -> str:
        return f"{self._ending.next_call}{self.draft.vocabulary.hide(tool.name)}"

    def _after(self, tool: Tool) -> str:
        keyed = self._form.keyed
        bare = keyed and not tool.parameters.get("properties")
        return keyed.bare.last if keyed and bare else self._form.to_arguments

    def _end_with(self, ending: Ending, name: str) -> None:
        next_call = ending.next_call and filled(ending.next_call, name, self._number)
        self._ending = Ending(filled(ending.last, name, self._number), next_call)
        self._number += 1


class PromptedStep(Step):
    """For a template without tools: one read among their names and "none". One call a reply."""

    _answer: Answer | None = None

    async def inclination(self) -> Inclination:
        if self._drafts:
            return Inclination(0.0, False)
        answer = await self._ask()
        return Inclination(1 - answer.probabilities[_NONE.name], answer.choice != _NONE.name)

    async def _weigh(self, tools: Sequence[Tool]) -> list[float]:
        found = (await self._ask()).probabilities
        total = sum(found[tool.name] for tool in tools)
        return [found[tool.name] / total if total else 1 / len(tools) for tool in tools]

    async def _ask(self) -> Answer:
        if self._answer:
            return self._answer
        situation = self._situation
        if any(tool.name == _NONE.name for tool in situation.tools):
            raise InputError(f"{_NONE.name!r} is reserved. Rename the tool.")
        none = _DONE if situation.messages[-1]["role"] == "tool" else _NONE
        options = (*(Option(tool.name, tool.summary) for tool in situation.tools), none)
        # The tools change from call to call, and reading each set's bias would double the cost.
        reader = Reader(
            situation.engine,
            "names_raw",
            chat_template_kwargs={**situation.template_arguments, "enable_thinking": False},
            scheduling=situation.scheduling,
        )
        question = Question("choice", _INSTRUCTIONS, options)
        [self._answer] = await reader.ask(
            state_text(situation.messages), [question], state_first=False
        )
        self._read = self._answer.usage
        return self._answer
