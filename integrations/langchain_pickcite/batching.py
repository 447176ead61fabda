"""Batches as wide as the engine's, which stop at Ctrl-C. LangChain's do neither."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future, as_completed
from contextlib import contextmanager
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.runnables.config import ContextThreadPoolExecutor, get_config_list

from pickcite import adapters

_WIDTH = 256

Configs = RunnableConfig | Sequence[RunnableConfig] | None


class ConcurrentBatch(Runnable[Any, Any]):
    def batch(
        self,
        inputs: list[Any],
        config: Configs = None,
        *,
        return_exceptions: bool = False,
        **kwargs: Any,
    ) -> list[Any]:
        if len(inputs) < 2:
            configs = get_config_list(config, len(inputs))
            return super().batch(inputs, configs, return_exceptions=return_exceptions, **kwargs)
        with self._started(inputs, config, return_exceptions, kwargs) as futures:
            return [future.result() for future in futures]

    def batch_as_completed(
        self,
        inputs: Sequence[Any],
        config: Configs = None,
        *,
        return_exceptions: bool = False,
        **kwargs: Any,
    ) -> Iterator[tuple[int, Any]]:
        if inputs:
            with self._started(inputs, config, return_exceptions, kwargs) as futures:
                indices = {future: index for index, future in enumerate(futures)}
                yield from ((indices[done], done.result()) for done in as_completed(futures))

    @contextmanager
    def _started(
        self,
        inputs: Sequence[Any],
        config: Configs,
        return_exceptions: bool,
        kwargs: dict[str, Any],
    ) -> Iterator[list[Future[Any]]]:
        def invoke(input: Any, config: RunnableConfig) -> Any:
            try:
                return self.invoke(input, config, **kwargs)
            except Exception as error:
                if return_exceptions:
                    return error
                raise

        # The threads only wait on the engine, so there can be many.
        configs = get_config_list(config, len(inputs))
        for one in configs:
            one["max_concurrency"] = one.get("max_concurrency") or _WIDTH
        pool, group = ContextThreadPoolExecutor(configs[0]["max_concurrency"]), adapters.Group()
        try:
            pairs = zip(inputs, configs, strict=True)
            yield [pool.submit(group.call, invoke, *pair) for pair in pairs]
        except Exception:
            pool.shutdown(cancel_futures=True)  # As in LangChain, the inputs that began finish.
            raise
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            group.cancel()
