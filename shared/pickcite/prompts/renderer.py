"""Messages to token ids, for reads and chat alike."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from pickcite.errors import ContextOverflowError, InputError, UnsupportedError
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

    def render(
        self,
        messages: Sequence[Message],
        tools: Tools = None,
        chat_template_kwargs: TemplateArguments = None,
    ) -> TokenizedPrompt:
        check_chat(messages, tools, chat_template_kwargs)
        hide = self.vocabulary.hide
        safe = [self._unjoinable(with_plain_images(message)) for message in hide(messages)]
        chat = (safe, hide(tools) or None, hide(chat_template_kwargs or {}))
        if urls := [url for m in messages for part in parts_of(m) if (url := image_url(part))]:
            template = self.check_takes_images()
            if remote := [url for url in urls if not url.startswith("data:")]:
                raise InputError(f"Images are not downloaded. Pass the data of {remote[0]!r:.200}.")
            prompt = template(*chat, self._encode)
        else:
            prompt = TokenizedPrompt(self._encode(self.template(*chat)))
        self.check_fits(len(prompt.token_ids))
        return prompt

    def check_fits(self, tokens: int, *, at_least: bool = False) -> None:
        if tokens >= self.context_length:
            raise ContextOverflowError(
                f"The prompt has {'at least ' * at_least}{tokens} tokens, but the model's context "
                f"holds {self.context_length}, the reply included. Shorten the input, or load "
                "the model with a larger max_model_len."
            )

    def check_takes_images(self) -> ImageTemplate:
        if self.image_template is None:
            raise UnsupportedError(
                "This model or engine takes only text. An image needs a vision model on the "
                "in-process vLLM engine."
            )
        return self.image_template

    def _encode(self, text: str) -> list[int]:
        # Tokenizing megabytes takes seconds, so a long text is first judged by its length.
        if len(text) > 16 * self.context_length:
            self.check_fits(len(text) // self.vocabulary.longest_token, at_least=True)
        return self.vocabulary.encode(text)

    def _unjoinable(self, message: Message) -> Message:
        """A template that joins parts with nothing between them could complete a control token."""
        parts = parts_of(message)
        texts = [text_of(part) for part in parts if not image_url(part)]
        if len(texts) < 2 or not self.vocabulary.spells_control("".join(map(str.strip, texts))):
            return message
        joined = {"type": "text", "text": "\n".join(texts)}
        return {**message, "content": [*filter(image_url, parts), joined]}
