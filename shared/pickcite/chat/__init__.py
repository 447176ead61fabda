"""The framework-free chat model: plain, cited, structured or calling a tool."""

from pickcite.chat.direct import acheck_answer, agenerate_cited, check_answer, generate_cited
from pickcite.chat.events import Reply

__all__ = ["Reply", "acheck_answer", "agenerate_cited", "check_answer", "generate_cited"]
