"""Tool selection for agents."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from langchain_core.embeddings import Embeddings
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import BaseTool

from langchain_pickcite.agents import Middleware
from langchain_pickcite.errors import langchain_errors
from langchain_pickcite.messages import to_chat, with_files_named
from langchain_pickcite.structured import to_openai_tool
from pickcite import Engine, InputError, adapters
from pickcite.adapters import NONE_ABOVE, SHORTLIST, EngineSource, Tool, ToolSelector

if TYPE_CHECKING:
    from langchain.agents.middleware import ModelRequest, ModelResponse
    from langchain.agents.middleware.tool_search import SearchHit


class _Selecting:
    def __init__(
        self,
        *,
        max_tools: int = 3,
        none_above: float = NONE_ABOVE,
        embeddings: Embeddings | None = None,
        shortlist: int = SHORTLIST,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        source = EngineSource(engine, model, engine_kwargs)
        selector = ToolSelector(source, max_tools, none_above, embeddings, shortlist)

        async def aselect(asked: dict[str, Any]) -> dict[str, float]:
            with langchain_errors():
                tools = [Tool.from_openai(tool) for tool in asked["tools"]]
                return await selector.select(asked["state"], tools)

        def select(asked: dict[str, Any]) -> dict[str, float]:
            return adapters.run(aselect(asked))

        # A chain run, not a model run: it is traced, and no message stream picks it up.
        self._select = RunnableLambda(select, aselect, name="select_tools")


class ToolRouterMiddleware(_Selecting, Middleware):
    """Shows the agent's model only the `max_tools` that the conversation likeliest needs.

    `always_include` names tools that are kept besides. With `embeddings`, the model reads only a
    `shortlist` of the nearest tools.
    """

    def __init__(self, *, always_include: Sequence[str] = (), **options: Any) -> None:
        super().__init__(**options)
        self._always = {always_include} if isinstance(always_include, str) else set(always_include)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        return handler(self._narrowed(request, self._select.invoke(self._asked(request))))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        chosen = await self._select.ainvoke(self._asked(request))
        return await handler(self._narrowed(request, chosen))

    def _asked(self, request: ModelRequest[Any]) -> dict[str, Any]:
        tools = [tool for tool in request.tools if isinstance(tool, BaseTool)]
        if unknown := self._always - {tool.name for tool in tools}:
            raise InputError(f"always_include names tools that the agent lacks: {sorted(unknown)}.")
        messages = [*filter(None, [request.system_message]), *request.messages]
        history = to_chat(list(map(with_files_named, messages))) if messages else []
        if not any(message["role"] == "user" for message in history):
            raise InputError(
                "ToolRouterMiddleware needs a user message in the history to route on."
            )
        open_tools = [tool for tool in tools if tool.name not in self._always]
        return {"state": history, "tools": _described(open_tools)}

    def _narrowed(self, request: ModelRequest[Any], chosen: dict[str, float]) -> ModelRequest[Any]:
        order = list(dict.fromkeys([*chosen, *sorted(self._always), *_named(request.tool_choice)]))
        by_name = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
        # A dict is a provider's built-in tool, which has no description to read.
        built_in = [tool for tool in request.tools if not isinstance(tool, BaseTool)]
        return request.override(tools=[*(by_name[n] for n in order if n in by_name), *built_in])


class DecisionToolRetriever(_Selecting):
    """A `ToolRetriever` for `ToolSearchMiddleware`. Experimental, as LangChain's protocol is."""

    def retrieve(
        self, query: str, tools: Sequence[BaseTool], runtime: object = None
    ) -> list[SearchHit]:
        return _hits(tools, self._select.invoke({"state": query, "tools": _described(tools)}))

    async def aretrieve(
        self, query: str, tools: Sequence[BaseTool], runtime: object = None
    ) -> list[SearchHit]:
        return _hits(
            tools, await self._select.ainvoke({"state": query, "tools": _described(tools)})
        )


def _named(choice: object) -> list[str]:
    """Every string in a `tool_choice`, since each provider names a forced tool in its own way."""
    if isinstance(choice, Mapping):
        choice = list(choice.values())
    if isinstance(choice, list | tuple):
        return [name for item in choice for name in _named(item)]
    return [choice] if isinstance(choice, str) else []


def _described(tools: Sequence[BaseTool]) -> list[dict[str, Any]]:
    return list(map(to_openai_tool, tools))


def _hits(tools: Sequence[BaseTool], chosen: dict[str, float]) -> list[SearchHit]:
    from langchain.agents.middleware.tool_search import SearchHit

    by_name = {tool.name: tool for tool in tools}
    return [SearchHit(by_name[name], score) for name, score in chosen.items()]
