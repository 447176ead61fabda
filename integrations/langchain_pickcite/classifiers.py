"""Classifiers as Runnables."""

import os
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar

from langchain_core.embeddings import Embeddings
from langchain_core.runnables import Runnable, RunnableConfig

from langchain_pickcite.errors import for_langchain, langchain_errors
from langchain_pickcite.messages import to_state
from pickcite import Engine, PickciteError, concurrency
from pickcite.decisions import classifier, multi_label
from pickcite.decisions.labels import Labels
from pickcite.decisions.results import Classification, MultiLabelClassification
from pickcite.engines.loading import EngineSource

if TYPE_CHECKING:
    from pickcite.decisions.fitting.report import FitReport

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
            return concurrency.run(self._run(states))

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
        results = await self._classify([_state_or_error(one) for one in inputs])
        return [for_langchain(one) if isinstance(one, Exception) else one for one in results]

    @abstractmethod
    async def _classify(self, states: list[object]) -> Sequence[Result | PickciteError]: ...


def _state_or_error(value: object) -> object:
    try:
        return to_state(value)
    except PickciteError as error:
        return error


class Classifier(_OneBatch[Classification]):
    """Gives text or messages one label, or abstains.

    `labels` is a dict of descriptions, a list, an Enum or a Literal. An input abstains below
    `threshold`, and with `none_of_these` where the model finds that no label fits. `embeddings`
    take effect in `fit`.
    """

    def __init__(
        self,
        *,
        labels: Any,
        instructions: str = classifier.INSTRUCTIONS,
        embeddings: Embeddings | None = None,
        threshold: float = 0.0,
        none_of_these: bool = False,
        strategy: str | None = None,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        source = EngineSource(engine, model, engine_kwargs)
        embed = embeddings.embed_documents if embeddings else None
        self._core = classifier.Classifier(
            source, Labels(labels), instructions, strategy, threshold, none_of_these, embed
        )

    @property
    def labels(self) -> list[Any]:
        return list(self._core.labels.values.values())

    @property
    def report(self) -> "FitReport | None":
        """What the last fit compared and measured. Print it."""
        return self._core.report

    def fit(
        self,
        texts: Iterable[Any],
        labels: Iterable[Any],
        *,
        max_error: float | None = None,
        confidence_level: float = classifier.CONFIDENCE_LEVEL,
        max_reads: int = classifier.MAX_READS,
        progress: bool = True,
    ) -> Self:
        """Learn from examples, in place. A label of None marks an input that fits no label.

        With `max_error`, the classifier answers only where, at `confidence_level`, at most that
        share of its answers is wrong. The model reads at most `max_reads` prompts.
        """
        states = [to_state(text) for text in texts]
        with langchain_errors():
            concurrency.run(
                self._core.fit(states, labels, max_error, confidence_level, max_reads, progress)
            )
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, atomically. It holds the examples that were fitted on."""
        self._core.save(path)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        embeddings: Embeddings | None = None,
        labels: Any = None,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> Self:
        """Read what `save` wrote. Pass an Enum as `labels` to get its members back, not names."""
        from pickcite.decisions import storage

        loaded = cls.__new__(cls)
        embed = embeddings.embed_documents if embeddings else None
        loaded._core = storage.load(path, EngineSource(engine, model, engine_kwargs), embed, labels)
        return loaded

    async def _classify(self, states: list[object]) -> Sequence[Classification | PickciteError]:
        return await self._core.classify(states)


class MultiLabelClassifier(_OneBatch[MultiLabelClassification]):
    """Gives text or messages every label whose probability reaches `threshold`."""

    def __init__(
        self,
        *,
        labels: Any,
        instructions: str = multi_label.INSTRUCTIONS,
        threshold: float = 0.5,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        source = EngineSource(engine, model, engine_kwargs)
        self._core = multi_label.MultiLabelClassifier(
            source, Labels(labels), instructions, threshold
        )

    async def _classify(
        self, states: list[object]
    ) -> Sequence[MultiLabelClassification | PickciteError]:
        return await self._core.classify(states)
