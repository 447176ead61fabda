"""What each way of producing ids does."""

from collections.abc import Sequence
from typing import Protocol

from pickcite.prompts import Message, TokenizedPrompt
from pickcite.prompts.messages import TemplateArguments, Tools


class Backend(Protocol):
    async def chat(
        self, messages: Sequence[Message], tools: Tools, arguments: TemplateArguments
    ) -> TokenizedPrompt: ...

    async def text(self, text: str, *, whole_prompt: bool) -> TokenizedPrompt:
        """Only a whole prompt gets the tokenizer's start token."""
