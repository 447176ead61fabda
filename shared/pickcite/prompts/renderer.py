"""Messages to token ids, for reads and chat alike."""

from collections.abc import Callable, Hashable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from pickcite.errors import ContextOverflowError, InputError, UnsupportedError
from pickcite.prompts import histories, replies
from pickcite.prompts.messages import (
    Message,
    TemplateArguments,
    Tools,
    check_chat,
    image_url,
    parts_of,
    text_of,
    with_plain_images,
)
from pickcite.prompts.tokenized import TokenizedPrompt
from pickcite.prompts.vocabulary import Vocabulary

T = TypeVar("T")

_REMEMBERED = 512

Template: TypeAlias = Callable[[list[Any], list[Any] | None, dict[str, Any]], str]
"""Applies a model's chat template to messages, tools and template arguments."""

ImageTemplate: TypeAlias = Callable[
    [list[Any], list[Any] | None, dict[str, Any], Callable[[str], list[int]]], TokenizedPrompt
]
"""The same for messages with images. It encodes the text with the function that it is given."""


@dataclass(frozen=True)
class Renderer:
    template: Template
    vocabulary: Vocabulary
    context_length: int
    image_template: ImageTemplate | None = None
    first_words: str = ""
    """How the model begins a reply of its own. It may open a thought that no template shows."""
    _learnt: dict[Hashable, Any] = field(default_factory=dict, repr=False, compare=False)

    def render(
        self,
        messages: Sequence[Message],
        tools: Tools = None,
        chat_template_kwargs: TemplateArguments = None,
    ) -> TokenizedPrompt:
        chat = self.prepared(messages, tools, chat_template_kwargs)
        if urls := [url for m in messages for part in parts_of(m) if (url := image_url(part))]:
            template = self.check_takes_images()
            if remote := [url for url in urls if not url.startswith("data:")]:
                raise InputError(f"Images are not downloaded. Pass the data of {remote[0]!r:.200}.")
            prompt = template(*chat, self._encode)
        else:
            prompt = TokenizedPrompt(self._encode(self.template(*chat)))
        self.check_fits(len(prompt.token_ids))
        return prompt

    def prepared(
        self, messages: Sequence[Message], tools: Tools, arguments: TemplateArguments
    ) -> tuple[list[Any], Any, dict[str, Any]]:
        """What the template is given: checked, and with no control token in users' text."""
        check_chat(messages, tools, arguments)
        hide = self.vocabulary.hide
        safe = [self._unjoinable(with_plain_images(message)) for message in hide(messages)]
        given = (hide(tools) or None, hide(arguments or {}))
        return (self._mend(safe, *given)(safe), *given)

    def reply_form(self, chat_template_kwargs: TemplateArguments = None) -> replies.ReplyForm:
        arguments = self.vocabulary.hide(chat_template_kwargs or {})

        def render(messages: Sequence[Message], prompt: bool) -> str:
            turns = deepcopy([*messages])  # vLLM parses a call's arguments in place.
            return self.template(turns, None, arguments | {"add_generation_prompt": prompt})

        key = (self.template, repr(arguments), self.first_words)
        return self._once(key, lambda: replies.learn(render, self.vocabulary, self.first_words))

    def form_after(
        self, prompt: TokenizedPrompt, chat_template_kwargs: TemplateArguments = None
    ) -> replies.ReplyForm:
        """A caller's own prompt, or a system message, may have switched thinking on or off."""
        given = dict(chat_template_kwargs or {})
        for arguments in (given, given | {"enable_thinking": not given.get("enable_thinking")}):
            if (form := self.reply_form(arguments)).follows(prompt, self.vocabulary):
                return form
        return replies.ReplyForm("")

    def check_prompt(self, prompt: TokenizedPrompt) -> None:
        if not prompt.exact:
            raise InputError("These ids are an estimate, and an engine needs exact ones.")
        if prompt.features:
            self.check_takes_images()

    def check_fits(self, tokens: int, *, at_least: bool = False) -> None:
        if tokens >= self.context_length:
            raise ContextOverflowError(
                f"The prompt has {'at least ' * at_least}{tokens} tokens, but the model's context "
                f"holds {self.context_length}, the reply included. Shorten the input, or load "
                "the model with a larger max_model_len."
            )

    def check_length(self, text: str) -> None:
        """Tokenizing megabytes takes seconds, so a long text is first judged by its length."""
        if len(text) > 16 * self.context_length:
            self.check_fits(len(text) // self.vocabulary.longest_token, at_least=True)

    def check_takes_images(self) -> ImageTemplate:
        if self.image_template is None:
            raise UnsupportedError(
                "This model or engine takes only text. An image needs a vision model on the "
                "in-process vLLM engine."
            )
        return self.image_template

    def _mend(
        self, messages: list[Message], tools: Any, arguments: dict[str, Any]
    ) -> histories.Mend:
        if len(messages) == 1 and messages[0]["role"] == "user":
            return list
        marked = histories.outline(messages)
        shape = [(m["role"], m["content"], len(m.get("tool_calls") or ())) for m in marked]
        return self._once(
            (self.template, hash((*shape, bool(tools), repr(arguments)))),
            lambda: histories.mend_for(marked, lambda some: self.template(some, tools, arguments)),
        )

    def _once(self, key: Hashable, learn: Callable[[], T]) -> T:
        if (found := self._learnt.get(key)) is None:
            if len(self._learnt) >= _REMEMBERED:
                self._learnt.clear()
            found = self._learnt[key] = learn()
        return found

    def _encode(self, text: str) -> list[int]:
        self.check_length(text)
        return self.vocabulary.encode(text)

    def _unjoinable(self, message: Message) -> Message:
        """A template that joins parts with nothing between them could complete a control token."""
        parts = parts_of(message)
        texts = [text_of(part) for part in parts if not image_url(part)]
        if len(texts) < 2 or not self.vocabulary.spells_control("".join(map(str.strip, texts))):
            return message
        joined = {"type": "text", "text": "\n".join(texts)}
        return {**message, "content": [*filter(image_url, parts), joined]}
