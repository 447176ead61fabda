"""Messages in, token ids out: the one render path."""

from pickcite.prompts.messages import Message
from pickcite.prompts.renderer import Renderer
from pickcite.prompts.tokenized import Feature, TokenizedPrompt

__all__ = ["Feature", "Message", "Renderer", "TokenizedPrompt"]
