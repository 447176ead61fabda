"""The base of our middleware. Only agents need more of LangChain than its core."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from pickcite.adapters import missing_extra

if TYPE_CHECKING or find_spec("langchain"):
    from langchain.agents.middleware import AgentMiddleware

    Middleware = AgentMiddleware[Any, Any, Any]
else:

    class Middleware:
        def __new__(cls, *arguments, **options):
            raise missing_extra("langchain", cls.__name__)
