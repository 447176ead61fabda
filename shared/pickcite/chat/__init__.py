"""The framework-free chat model: plain, cited, structured or calling a tool."""

from pickcite.chat.direct import acheck_answer, agenerate_cited, check_answer, generate_cited
from pickcite.chat.events import End, Reply, Thought, ToolCall
from pickcite.chat.settings import ChatSettings

__all__ = [
    "ChatSettings",
    "End",
    "Reply",
    "Thought",
    "ToolCall",
    "acheck_answer",
    "agenerate_cited",
    "check_answer",
    "generate_cited",
]
