"""The classifiers that users call, with no framework. The integrations extend them."""

import os
from collections.abc import Awaitable, Iterable, Mapping, Sequence
from typing import Any, Self, TypeVar

from pickcite import concurrency
from pickcite.decisions import classifier, multi_label
from pickcite.decisions.fitting.budget import CONFIDENCE_LEVEL, MAX_READS
from pickcite.decisions.fitting.report import FitReport
from pickcite.decisions.labels import Labels
from pickcite.decisions.reads.strategies import ReadStrategy
from pickcite.decisions.results import (
    Classification,
    Evaluation,
    Explanation,
    MultiLabelClassification,
)
from pickcite.engines import Engine
from pickcite.engines.loading import EngineSource
from pickcite.errors import PickciteError
from pickcite.text.embeddings import embed_function

T = TypeVar("T")


class _Adaptable:
    """Where a framework turns its own inputs into states, and our errors into its own."""

    def _state(self, value: Any) -> object:
        return value

    def _error(self, error: PickciteError) -> PickciteError:
        return error

    def _states(self, values: Iterable[Any]) -> Any:
        return values if isinstance(values, str) else list(map(self._state_or_error, values))

    def _state_or_error(self, value: Any) -> object:
        try:
            return self._state(value)
        except PickciteError as error:
            return error

    async def _awaited(self, work: Awaitable[T]) -> T:
        try:
            return await work
        except PickciteError as error:
            raise self._error(error) from error.__cause__

    def _each(self, results: Sequence[T | PickciteError]) -> list[T | PickciteError]:
        return [self._error(one) if isinstance(one, PickciteError) else one for one in results]


class Classifier(_Adaptable):
    """Gives text, JSON data or messages one label, or abstains.

    Args:
        labels: A dict of descriptions, a list, an Enum or a Literal.
        instructions: The question that the labels answer.
        embeddings: An embedding model of LangChain, LlamaIndex or sentence-transformers, or a
            function from texts to vectors. It helps with and without examples.
        threshold: An input abstains below this confidence.
        none_of_these: Whether an input that fits no label abstains.
        skip_model_above: The language model is not read where the embeddings are surer than this.
            Lower is faster, and 0 never loads it. By default it is 0.95 after a fit on examples
            with embeddings, and otherwise 1.
        strategy: How the model is asked for the labels' names.
        engine: From `load` or `connect`.
        model: In place of `engine`, a model to load on first use, with `engine_kwargs`.
        engine_kwargs: For `load`.
    """

    def __init__(
        self,
        *,
        labels: Any,
        instructions: str = classifier.INSTRUCTIONS,
        embeddings: Any = None,
        threshold: float = 0.0,
        none_of_these: bool = False,
        skip_model_above: float | None = None,
        strategy: str | ReadStrategy | None = None,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        self._core = classifier.Classifier(
            EngineSource(engine, model, engine_kwargs),
            Labels(labels),
            instructions,
            strategy,
            threshold,
            none_of_these,
            embed_function(embeddings),
            skip_model_above=skip_model_above,
        )

    @property
    def labels(self) -> list[Any]:
        """As they were given, with those that `update` added."""
        return list(self._core.labels.values.values())

    @property
    def threshold(self) -> float:
        """An input abstains below this confidence, and below that of any promise."""
        return self._core.threshold

    @threshold.setter
    def threshold(self, value: float) -> None:
        self._core = self._core.adjusted(value, None)

    @property
    def report(self) -> FitReport | None:
        """What the last fit compared and measured. Print it."""
        return self._core.report

    def classify(self, text: Any) -> Classification:
        """The label of one input."""
        return concurrency.run(self.aclassify(text))

    async def aclassify(self, text: Any) -> Classification:
        return _only(await self.aclassify_all([text]))

    def classify_all(self, texts: Iterable[Any]) -> list[Classification | PickciteError]:
        """As one engine batch. An input that fails has its error in its place."""
        return concurrency.run(self.aclassify_all(texts))

    async def aclassify_all(self, texts: Iterable[Any]) -> list[Classification | PickciteError]:
        return self._each(await self._core.classify(self._states(texts)))

    def fit(
        self,
        texts: Iterable[Any] = (),
        labels: Iterable[Any] = (),
        *,
        unlabelled: Iterable[Any] = (),
        max_error: float | None = None,
        confidence_level: float = CONFIDENCE_LEVEL,
        max_reads: int = MAX_READS,
        progress: bool = True,
    ) -> Self:
        """Learn afresh, in place.

        Args:
            texts: The examples.
            labels: The label of each. None marks an input that fits no label.
            unlabelled: Further inputs, which sharpen the embeddings' view of the labels. The
                report says which of them are most worth labelling.
            max_error: Answer only where at most this share of the answers is wrong.
            confidence_level: The probability with which that promise holds.
            max_reads: The most prompts that the model reads. 0 fits without it.
            progress: Whether to show a bar.
        """
        budget = (max_error, confidence_level, max_reads)
        work = self._core.fit(
            self._states(texts), labels, *budget, progress, self._states(unlabelled)
        )
        concurrency.run(self._awaited(work))
        return self

    async def afit(
        self,
        texts: Iterable[Any] = (),
        labels: Iterable[Any] = (),
        *,
        unlabelled: Iterable[Any] = (),
        **options: Any,
    ) -> Self:
        others = self._states(unlabelled)
        await self._awaited(
            self._core.fit(self._states(texts), labels, unlabelled=others, **options)
        )
        return self

    def update(self, texts: Iterable[Any] = (), labels: Iterable[Any] = (), **options: Any) -> Self:
        """Add examples, and any new labels among them, to what it has learnt.

        A text that it already knows gets the new label in place of the old. Only new texts are
        read. `options` are those of `fit`, which stay as they were unless given, and `new_labels`,
        a dict of descriptions.
        """
        return concurrency.run(self.aupdate(texts, labels, **options))

    async def aupdate(
        self,
        texts: Iterable[Any] = (),
        labels: Iterable[Any] = (),
        *,
        new_labels: Any = (),
        unlabelled: Iterable[Any] = (),
        max_error: float | None = None,
        confidence_level: float | None = None,
        max_reads: int | None = None,
        progress: bool = True,
    ) -> Self:
        budget = {
            "max_error": max_error,
            "confidence_level": confidence_level,
            "max_reads": max_reads,
        }
        states, others = self._states(texts), self._states(unlabelled)
        await self._awaited(
            self._core.update(states, labels, new_labels, others, progress, **budget)
        )
        return self

    def evaluate(self, texts: Iterable[Any], labels: Iterable[Any]) -> Evaluation:
        """Measure it on labelled texts, without learning from them."""
        return concurrency.run(self.aevaluate(texts, labels))

    async def aevaluate(self, texts: Iterable[Any], labels: Iterable[Any]) -> Evaluation:
        return await self._awaited(self._core.evaluate(self._states(texts), labels))

    def explain(self, text: Any) -> Explanation:
        """An input's result, with what each signal said and the nearest examples."""
        return concurrency.run(self.aexplain(text))

    async def aexplain(self, text: Any) -> Explanation:
        return _only(self._each(await self._core.explain(self._states([text]))))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, atomically. It holds the texts that were fitted on."""
        self._core.save(path)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        embeddings: Any = None,
        labels: Any = None,
        threshold: float | None = None,
        skip_model_above: float | None = None,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> Self:
        """Read what `save` wrote. Pass an Enum as `labels` to get its members back, not names.

        `threshold` and `skip_model_above` replace the saved ones. A promise's own threshold stays.
        """
        from pickcite.decisions import storage

        loaded, source = cls.__new__(cls), EngineSource(engine, model, engine_kwargs)
        core = storage.load(path, source, embed_function(embeddings), labels)
        loaded._core = core.adjusted(threshold, skip_model_above)
        return loaded


class MultiLabelClassifier(_Adaptable):
    """Gives an input every label whose probability reaches `threshold`.

    The other arguments are those of `Classifier`. `embeddings` take effect in `fit`.
    """

    def __init__(
        self,
        *,
        labels: Any,
        instructions: str = multi_label.INSTRUCTIONS,
        embeddings: Any = None,
        threshold: float = 0.5,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        source = EngineSource(engine, model, engine_kwargs)
        self._core = multi_label.MultiLabelClassifier(
            source, Labels(labels), instructions, threshold, embed_function(embeddings)
        )

    @property
    def report(self) -> FitReport | None:
        """What the last fit compared and measured. Print it."""
        return self._core.report

    def classify(self, text: Any) -> MultiLabelClassification:
        """The labels of one input."""
        return concurrency.run(self.aclassify(text))

    async def aclassify(self, text: Any) -> MultiLabelClassification:
        return _only(await self.aclassify_all([text]))

    def classify_all(self, texts: Iterable[Any]) -> list[MultiLabelClassification | PickciteError]:
        """As one engine batch. An input that fails has its error in its place."""
        return concurrency.run(self.aclassify_all(texts))

    async def aclassify_all(
        self, texts: Iterable[Any]
    ) -> list[MultiLabelClassification | PickciteError]:
        return self._each(await self._core.classify(self._states(texts)))

    def fit(self, texts: Iterable[Any], labels: Iterable[Iterable[Any]], **options: Any) -> Self:
        """Learn afresh, from a list of labels for each text. `options` are those of `afit`."""
        return concurrency.run(self.afit(texts, labels, **options))

    async def afit(
        self,
        texts: Iterable[Any],
        labels: Iterable[Iterable[Any]],
        *,
        max_reads: int = MAX_READS,
        progress: bool = True,
    ) -> Self:
        await self._awaited(self._core.fit(self._states(texts), labels, max_reads, progress))
        return self

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write versioned JSON, atomically."""
        from pickcite.decisions import multi_label_storage as storage

        storage.save(self._core, path)

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        embeddings: Any = None,
        labels: Any = None,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> Self:
        """Read what `save` wrote."""
        from pickcite.decisions import multi_label_storage as storage

        loaded, source = cls.__new__(cls), EngineSource(engine, model, engine_kwargs)
        loaded._core = storage.load(path, source, embed_function(embeddings), labels)
        return loaded


def _only(results: Sequence[T | PickciteError]) -> T:
    if isinstance(results[0], PickciteError):
        raise results[0]
    return results[0]
