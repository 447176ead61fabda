"""Prompts for a model whose tokenizer is out of reach. A token is taken to be four bytes."""

import re
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn, Self

from pickcite.errors import ContextOverflowError, InputError, UnsupportedError
from pickcite.prompts.messages import (
    Message,
    TemplateArguments,
    Tools,
    check_chat,
    image_url,
    parts_of,
    text_of,
)
from pickcite.prompts.renderer import Renderer
from pickcite.prompts.replies import ReplyForm
from pickcite.prompts.tokenized import TokenizedPrompt
from pickcite.prompts.vocabulary import Vocabulary

UNKNOWN_CONTEXT = 10**7
"""For a model that does not say its own. Its refusal of a long prompt is then the only limit."""

_BYTES = 4
# A server parses control tokens in users' text too. These are the shapes of the common families'.
_CONTROL = re.compile(
    r"<(?=[|｜]|\w+\|>|/?(?:s|[be]os|(?:start|end)_of_\w+|think|tool_\w+|seed:\w+)>)"
    r"|\[(?=/?(?:INST|SYSTEM_PROMPT|THINK|ARGS|CALL_ID|\w*TOOL\w*)\])"
)


@dataclass(frozen=True)
class MessagePrompt(TokenizedPrompt):
    """Messages, which are sent as they are. Its ids only say about how long they are."""

    exact: bool = False
    messages: Sequence[dict[str, str]] = ()
    arguments: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class MessageRenderer(Renderer):
    """For an engine that applies the chat template itself."""

    @classmethod
    def of(cls, context_length: int | None) -> Self:
        return cls(_no_template, _Estimate(), context_length or UNKNOWN_CONTEXT)

    def render(
        self,
        messages: Sequence[Message],
        tools: Tools = None,
        chat_template_kwargs: TemplateArguments = None,
    ) -> MessagePrompt:
        check_chat(messages, tools, chat_template_kwargs)
        if tools or any(m["role"] == "tool" or m.get("tool_calls") for m in messages):
            _no_template()
        turns = list(map(self._turn, messages))
        ids = packed("".join(f"{turn['role']}\n{turn['content']}\n" for turn in turns))
        self.check_fits(len(ids))
        return MessagePrompt(ids, messages=turns, arguments=dict(chat_template_kwargs or {}))

    def form_after(
        self, prompt: TokenizedPrompt, chat_template_kwargs: TemplateArguments = None
    ) -> ReplyForm:
        return ReplyForm("")

    def check_prompt(self, prompt: TokenizedPrompt) -> None:
        if not isinstance(prompt, MessagePrompt):
            raise InputError("This engine takes no token ids. Give it messages, through render().")

    def check_fits(self, tokens: int, *, at_least: bool = False) -> None:
        if tokens >= self.context_length:
            raise ContextOverflowError(
                f"The prompt has about {tokens} tokens, but the model's context holds "
                f"{self.context_length}, the reply included. Shorten the input, or give the model "
                "a longer context."
            )

    def _turn(self, message: Message) -> dict[str, str]:
        parts = parts_of(message)
        if any(map(image_url, parts)):
            self.check_takes_images()
        role = "system" if message["role"] == "developer" else message["role"]
        return {"role": role, "content": _CONTROL.sub(r"\g<0> ", "\n".join(map(text_of, parts)))}


class _Estimate(Vocabulary):
    size, longest_token = 2 ** (8 * _BYTES), _BYTES

    def __init__(self) -> None:
        super().__init__({}, ())

    def encode(self, rendered: str) -> list[int]:
        return packed(rendered)

    def encode_prompt(self, text: str) -> list[int]:
        return packed(text)

    def decode(self, token_ids: Sequence[int]) -> str:
        data = struct.pack(f"<{len(token_ids)}I", *token_ids)
        return data.replace(b"\0", b"").decode(errors="replace")


def packed(text: str) -> list[int]:
    """Pseudo-ids, which are equal as far as two texts are."""
    data = text.encode()
    count = -(-len(data) // _BYTES)
    return list(struct.unpack(f"<{count}I", data.ljust(_BYTES * count, b"\0")))


def _no_template(*_: object) -> NoReturn:
    raise UnsupportedError("This engine takes only messages, so its chat template is not known.")
