"""Classifiers as Runnables."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from langchain_core.runnables import Runnable, RunnableConfig

from langchain_pickcite.errors import for_langchain
from langchain_pickcite.messages import to_state
from pickcite import PickciteError, adapters, decisions
from pickcite.decisions import Classification, MultiLabelClassification

Result = TypeVar("Result")
Configs = RunnableConfig | list[RunnableConfig] | None


class _OneBatch(Runnable[Any, Result]):
    """A Runnable whose every entry point is one call to the engine, traced input by input."""

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Result:
        return self.batch([input], config, **kwargs)[0]

    async def ainvoke(
        self, input: Any, config: RunnableConfig | None = None, **kwargs: Any
    ) -> Result:
        return (await self.abatch([input], config, **kwargs))[0]

    def batch(
        self,
        inputs: list[Any],
        config: Configs = None,
        *,
        return_exceptions: bool = False,
        **kwargs: Any,
    ) -> list[Result]:
        def run(states: list[Any]) -> list[Result | Exception]:
            return adapters.run(self._run(states))

        return self._batch_with_config(
            run, inputs, config, return_exceptions=return_exceptions, **kwargs
        )

    async def abatch(
        self,
        inputs: list[Any],
        config: Configs = None,
        *,
        return_exceptions: bool = False,
        **kwargs: Any,
    ) -> list[Result]:
        return await self._abatch_with_config(
            self._run, inputs, config, return_exceptions=return_exceptions, **kwargs
        )

    async def _run(self, inputs: list[Any]) -> list[Result | Exception]:
        return [*await self.aclassify_all(inputs)]

    @abstractmethod
    async def aclassify_all(self, texts: Iterable[Any]) -> Sequence[Result | PickciteError]: ...


class _ForLangChain:
    def _state(self, value: Any) -> object:
        return to_state(value)

    def _error(self, error: PickciteError) -> PickciteError:
        return for_langchain(error)


class Classifier(_ForLangChain, decisions.Classifier, _OneBatch[Classification]):
    """`pickcite.Classifier` as a Runnable, which also takes LangChain's messages and documents."""


class MultiLabelClassifier(
    _ForLangChain, decisions.MultiLabelClassifier, _OneBatch[MultiLabelClassification]
):
    """`pickcite.MultiLabelClassifier` as a Runnable."""
