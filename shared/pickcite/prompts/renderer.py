"""Messages to token ids, for reads and chat alike."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

from pickcite.errors import ContextOverflowError, InputError, UnsupportedError
from pickcite.prompts.limits import check_input
from pickcite.prompts.tokenized import TokenizedPrompt
from pickcite.prompts.vocabulary import Vocabulary

Message: TypeAlias = Mapping[str, Any]
"""A chat message in the OpenAI format."""

Template: TypeAlias = Callable[[list[Any], list[Any] | None, dict[str, Any]], str]
"""Applies a model's chat template to messages, tools and template arguments."""

_ROLES = ("system", "developer", "user", "assistant", "tool")


class Renderer:
    def __init__(self, template: Template, vocabulary: Vocabulary, context_length: int) -> None:
        self._template = template
        self.vocabulary = vocabulary
        self.context_length = context_length

    def render(
        self,
        messages: Sequence[Message],
        tools: Sequence[Mapping[str, Any]] | None = None,
        chat_template_kwargs: Mapping[str, Any] | None = None,
    ) -> TokenizedPrompt:
        if not isinstance(messages, list | tuple) or not messages:
            raise InputError("messages must be a list of at least one message.")
        check_input([messages, tools, chat_template_kwargs], "The prompt")
        hide = self.vocabulary.hide
        text = self._template(
            [self._checked(message) for message in hide(messages)],
            hide(tools) or None,
            hide(chat_template_kwargs or {}),
        )
        return self._tokenize(text)

    def render_text(self, text: str) -> TokenizedPrompt:
        """Tokenize a prompt that the caller templated: its control tokens are meant as such."""
        check_input(text, "The prompt")
        return self._tokenize(text)

    def check_fits(self, tokens: int, *, at_least: bool = False) -> None:
        if tokens >= self.context_length:
            raise ContextOverflowError(
                f"The prompt has {'at least ' * at_least}{tokens} tokens, but the model's context "
                f"holds {self.context_length}, the reply included. Shorten the input, or load "
                "the model with a larger max_model_len."
            )

    def _tokenize(self, text: str) -> TokenizedPrompt:
        # Tokenizing megabytes takes seconds, so a long text is first judged by its length.
        if len(text) > 16 * self.context_length:
            self.check_fits(len(text) // self.vocabulary.longest_token, at_least=True)
        token_ids = self.vocabulary.encode(text)
        self.check_fits(len(token_ids))
        return TokenizedPrompt(token_ids)

    def _checked(self, message: object) -> Message:
        if not isinstance(message, dict) or message.get("role") not in _ROLES:
            raise InputError(
                f"A message must be a dict whose role is one of {', '.join(_ROLES)}; "
                f"got {message!r:.200}."
            )
        content = message.get("content")
        if content is None or isinstance(content, str):
            return message
        if not isinstance(content, list):
            raise InputError(f"A message's content must be text or a list; got {content!r:.200}.")
        texts = [_text_of(part) for part in content]
        # A template that joins parts with nothing between them could complete a control token.
        if self.vocabulary.spells_control("".join(text.strip() for text in texts)):
            return {**message, "content": "\n".join(texts)}
        return message


def _text_of(part: object) -> str:
    match part:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case {"type": str(kind)} if kind != "text":
            raise UnsupportedError(f"Only text can be rendered; got a {kind!r} content part.")
    raise InputError(f"A content part must be text or a text block; got {part!r:.200}.")
