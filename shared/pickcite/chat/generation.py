"""The engine's requests for one reply: an optional thought, then the text. Usage adds up."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass

from pickcite.chat.events import End, Event, Thought
from pickcite.chat.settings import ChatSettings, sampling_of, scheduling_of
from pickcite.decisions import Reader
from pickcite.engines import Delta, Engine, Sampling, Usage
from pickcite.engines.requests import Constraint
from pickcite.prompts import Message, TokenizedPrompt
from pickcite.prompts.messages import Tools

_OPEN, _CLOSE = "<think>", "</think>"
_BANNED = -100.0
_MAX_BIASES = 1024


@dataclass
class Generation:
    engine: Engine
    settings: ChatSettings
    usage: Usage = Usage()
    tools: Tools = None
    """Shown to the model through its chat template."""
    banned: Sequence[str] = ()
    """Control tokens that an answer may not hold, besides those that would show in it."""

    @property
    def sampling(self) -> Sampling:
        """For what follows any thought."""
        vocabulary, own = self.engine.renderer.vocabulary, self.settings.logit_bias
        ids = [
            *map(vocabulary.control_ids.__getitem__, self.banned),
            *vocabulary.printable_control_ids,
        ]
        banned = dict.fromkeys(ids[: _MAX_BIASES - len(own)], _BANNED)
        return sampling_of(self.settings, logit_bias=banned | own)

    @property
    def reader(self) -> Reader:
        template = self.settings.chat_template_kwargs | {"enable_thinking": False}
        return Reader(
            self.engine, chat_template_kwargs=template, scheduling=scheduling_of(self.settings)
        )

    async def render(self, messages: Sequence[Message]) -> TokenizedPrompt:
        template = self.settings.template_arguments
        return await asyncio.to_thread(
            self.engine.render, messages, tools=self.tools, chat_template_kwargs=template
        )

    async def text(
        self, messages: Sequence[Message], constraint: Constraint = None
    ) -> AsyncGenerator[Event, None]:
        async with aclosing(self.deltas(await self.render(messages), constraint)) as stream:
            async for item in stream:
                if isinstance(item, Thought):
                    yield item
                    continue
                if item.text:
                    yield item.text
                if item.finish_reason:
                    yield End(item.finish_reason, self.usage)

    async def think(
        self, prompt: TokenizedPrompt
    ) -> AsyncGenerator[Thought | TokenizedPrompt, None]:
        """The pieces of a thought, if there is to be one, and last the prompt that it ends."""
        vocabulary = self.engine.renderer.vocabulary
        opened = vocabulary.decode(prompt.token_ids[-4:]).rstrip().endswith(_OPEN)
        wanted = self.settings.chat_template_kwargs.get("enable_thinking")
        if opened or (wanted and _CLOSE in vocabulary.control_ids):
            prompt = prompt if opened else prompt.extended(vocabulary.encode(_OPEN + "\n"))
            thought = ""
            budget = {"max_tokens": self.settings.max_thinking_tokens, "stop": [_CLOSE]}
            async with aclosing(self._request(prompt, None, budget)) as stream:
                async for delta in stream:
                    thought += delta.text
                    if delta.text:
                        yield Thought(delta.text)
            closed = f"{vocabulary.hide(thought).rstrip()}\n{_CLOSE}\n"
            prompt = prompt.extended(vocabulary.encode(closed))
        yield prompt

    async def deltas(
        self, prompt: TokenizedPrompt, constraint: Constraint
    ) -> AsyncGenerator[Thought | Delta, None]:
        """A thought is a request of its own, so that the constraint binds all of the answer."""
        async with aclosing(self.think(prompt)) as thinking:
            async for item in thinking:
                if isinstance(item, Thought):
                    yield item
                else:
                    prompt = item
        biases = {"logit_bias": self.sampling.logit_bias}
        async with aclosing(self._request(prompt, constraint, biases)) as stream:
            async for delta in stream:
                yield delta

    async def _request(
        self, prompt: TokenizedPrompt, constraint: Constraint, changes: Mapping[str, object]
    ) -> AsyncGenerator[Delta, None]:
        stream = self.engine.agenerate(
            prompt,
            sampling_of(self.settings, **changes),
            constraint=constraint,
            scheduling=scheduling_of(self.settings),
        )
        # Only the last piece has the usage, and a stream that is ended early never gets there.
        before = self.usage
        self.usage += Usage(len(prompt.token_ids))
        async with aclosing(stream):
            async for delta in stream:
                self.usage += Usage(output_tokens=len(delta.token_ids))
                if delta.finish_reason:
                    self.usage = before + delta.usage
                yield delta
