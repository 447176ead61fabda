"""Batches as wide as the engine's, where LangChain's are as wide as a small thread pool."""

from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import get_config_list

_WIDTH = 256


class ConcurrentBatch(Runnable[Any, Any]):
    def batch(
        self,
        inputs: list[Any],
        config: RunnableConfig | list[RunnableConfig] | None = None,
        *,
        return_exceptions: bool = False,
        **kwargs: Any,
    ) -> list[Any]:
        # The threads only wait on the engine, so there can be many.
        configs = get_config_list(config, len(inputs))
        for one in configs:
            one["max_concurrency"] = one.get("max_concurrency") or _WIDTH
        return super().batch(inputs, configs, return_exceptions=return_exceptions, **kwargs)
