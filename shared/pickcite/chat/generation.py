"""The engine's requests for one reply: an optional thought, then the text. Usage adds up."""

import asyncio
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass, replace

from pickcite.chat.events import End, Event, Thought
from pickcite.chat.settings import ChatSettings, sampling_of, scheduling_of
from pickcite.decisions import Reader
from pickcite.engines import Delta, Engine, Sampling, Usage
from pickcite.engines.requests import Constraint
from pickcite.prompts import Message, TokenizedPrompt
from pickcite.prompts.messages import Tools
from pickcite.prompts.replies import ReplyForm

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
    before_answer: TokenizedPrompt | None = None
    """The prompt and any thought, once the answer has begun."""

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
        judge, scheduling = self.engine.judge or self.engine, scheduling_of(self.settings)
        return Reader(judge, chat_template_kwargs=template, scheduling=scheduling)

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
        self, prompt: TokenizedPrompt, *, may_call: bool = False
    ) -> AsyncGenerator[Thought | TokenizedPrompt, None]:
        """The pieces of any thought, and last the prompt up to where an answer and a call part."""
        vocabulary, form = self.engine.renderer.vocabulary, await self._form(prompt)
        thinking, wanted = form.thinking, self.settings.chat_template_kwargs.get("enable_thinking")
        if not thinking or not (wanted or thinking.unasked):
            yield prompt.extended(
                vocabulary.encode_on(form.before_a_call if may_call else form.no_thought)
            )
            return
        prompt = prompt.extended(vocabulary.encode_on(thinking.opening))
        thought, ids = "", list[int]()
        budget = {"max_tokens": self.settings.max_thinking_tokens, "stop": [thinking.end]}
        async with aclosing(self._request(prompt, None, budget)) as stream:
            async for delta in stream:
                ids += delta.token_ids
                piece = delta.text
                # By its id, since the text leaves special tokens out.
                if ended := vocabulary.control_ids.get(thinking.end) in delta.token_ids:
                    piece = vocabulary.decode(ids).partition(thinking.end)[0][len(thought) :]
                thought += piece
                if piece:
                    yield Thought(piece)
                if ended:
                    break
        closed = vocabulary.hide(thought).rstrip() + thinking.closing
        yield prompt.extended(vocabulary.encode_on(closed))

    async def deltas(
        self, prompt: TokenizedPrompt, constraint: Constraint
    ) -> AsyncGenerator[Thought | Delta, None]:
        """A thought is a request of its own, so that the constraint binds all of the answer."""
        form = await self._form(prompt)
        async with aclosing(self.think(prompt)) as thinking:
            async for item in thinking:
                if isinstance(item, Thought):
                    yield item
                else:
                    prompt = item.extended(self.engine.renderer.vocabulary.encode_on(form.header))
        self.before_answer = prompt
        settings, space = self.settings, form.space
        changes: dict[str, object] = {"logit_bias": self.sampling.logit_bias}
        thinks = settings.template_arguments["enable_thinking"] or self.engine.renderer.first_words
        if thinks and not self.engine.takes_ids:  # There, the thought is a part of this request.
            changes["max_tokens"] = settings.max_tokens + settings.max_thinking_tokens
        async with aclosing(self._request(prompt, constraint, changes)) as stream:
            async for delta in stream:
                if delta.thought:
                    yield Thought(delta.thought)
                yield replace(delta, text=delta.text.removeprefix(space))
                space = "" if delta.text else space

    async def _form(self, prompt: TokenizedPrompt) -> ReplyForm:
        renderer, arguments = self.engine.renderer, self.settings.template_arguments
        return await asyncio.to_thread(renderer.form_after, prompt, arguments)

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
