"""Bound arguments that stay bound."""

from typing import Any

# What `BaseChatModel.bind` is declared to return in langchain-core 1.9.
from langchain_core.language_models.chat_models import _ChatModelBinding


class Binding(_ChatModelBinding):  # type: ignore[no-redef]
    """LangChain's own binding hands these two calls to the bare model, and loses `documents`."""

    def bind_tools(self, tools: Any, **kwargs: Any) -> Any:
        model: Any = self.bound
        added = model.bind_tools(tools, **kwargs).kwargs
        return self.bind(**added)

    def with_structured_output(self, schema: Any = None, **kwargs: Any) -> Any:
        model: Any = self.bound
        structured = model.with_structured_output(schema, **{**self.kwargs, **kwargs})
        return structured.with_config(self.config) if self.config else structured
