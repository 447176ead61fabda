"""Messages in, token ids out: the one render path."""

from pickcite.prompts.renderer import Message, Renderer
from pickcite.prompts.tokenized import TokenizedPrompt

__all__ = ["Message", "Renderer", "TokenizedPrompt"]
