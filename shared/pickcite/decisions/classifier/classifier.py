"""The classifiers that users call. The frameworks and the command line wrap them."""

import asyncio
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Generic, Self, TypeVar, cast

from pickcite import concurrency
from pickcite.decisions.classifier import files, results
from pickcite.decisions.classifier.budget import CONFIDENCE_LEVEL, MAX_READS, Budget
from pickcite.decisions.classifier.drift import FEWEST, MOST, Familiar
from pickcite.decisions.classifier.examples import Examples, Kept, Rows, identity
from pickcite.decisions.classifier.fitted import Fitted
from pickcite.decisions.classifier.gate import UNRELATED, floor_of
from pickcite.decisions.classifier.labels import NO_MATCH, Labels, name_of, plain
from pickcite.decisions.classifier.report import FitReport
from pickcite.decisions.classifier.scoring import Scored, Scorer
from pickcite.decisions.classifier.signals import EMBEDDINGS, Input, Signal
from pickcite.decisions.classifier.task import INSTRUCTIONS, Form, Settings, Task
from pickcite.decisions.classifier.untrained import untrained
from pickcite.decisions.reads.strategies import ReadStrategy
from pickcite.decisions.results import (
    Classification,
    Drift,
    Evaluation,
    Explanation,
    MultiLabelClassification,
)
from pickcite.engines import Engine
from pickcite.engines.loading import EngineSource
from pickcite.errors import InputError, PickciteError, UnsupportedError
from pickcite.text.embeddings import Embedder

T = TypeVar("T")
Result = TypeVar("Result", Classification, MultiLabelClassification)


class BaseClassifier(Generic[Result]):
    """Weighs signals about text, JSON data or messages. Each method has an async form.

    Args:
        labels: A dict of descriptions, a list, an Enum or a Literal.
        instructions: The question that the labels answer.
        embeddings: An embedding model of LangChain, LlamaIndex or sentence-transformers, or a
            function from texts to vectors.
        threshold: An input abstains below this confidence. Of several labels, each needs this
            probability, which is 0.5 unless given.
        none_of_these: Whether an input that fits no label abstains.
        skip_model_above: The language model is not read where the embeddings are surer than this.
            Lower is faster, and 0 never loads it. By default it is 0.95 after a fit on examples
            with embeddings, and otherwise 1.
        whole_conversation: Whether messages are judged as a whole, and not by what the user
            wants now.
        signals: Your own, which are weighed beside the others.
        strategy: How the model is asked for the labels' names.
        engine: From `load` or `connect`.
        model: In place of `engine`, a model to load on first use, with `engine_kwargs`.
        engine_kwargs: For `load`.
    """

    _several: ClassVar[bool]
    _instructions: ClassVar[str]
    _threshold: ClassVar[float]

    def __init__(
        self,
        *,
        labels: Any,
        instructions: str | None = None,
        embeddings: Any = None,
        threshold: float | None = None,
        none_of_these: bool = False,
        skip_model_above: float | None = None,
        whole_conversation: bool = False,
        signals: Iterable[Signal] = (),
        strategy: str | ReadStrategy | None = None,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if self._several and (none_of_these or strategy):
            raise InputError(
                "none_of_these and strategy are for one label an input: use Classifier."
            )
        settings = Settings(
            instructions=self._instructions if instructions is None else instructions,
            threshold=self._threshold if threshold is None else threshold,
            strategy=strategy,
            none_of_these=bool(none_of_these),
            skip_model_above=skip_model_above,
            whole_conversation=bool(whole_conversation),
        )
        source, embedder = EngineSource(engine, model, engine_kwargs), Embedder.of(embeddings)
        self._kept: Kept = {}
        self._become(Task(source, Labels(labels), settings, embedder, (*signals,), self._several))

    @property
    def labels(self) -> list[Any]:
        """As they were given, with those that `update` added."""
        return list(self._task.labels.values.values())

    @property
    def descriptions(self) -> dict[Any, str | None]:
        return self._task.labels.described

    @property
    def threshold(self) -> float:
        """An input abstains below this confidence, and below that of any promise."""
        return float(self._task.settings.threshold)

    @threshold.setter
    def threshold(self, value: float) -> None:
        self._become(_with(self._task, threshold=value), self._fitted)

    @property
    def report(self) -> FitReport | None:
        """What the last fit compared and measured. Print it."""
        return self._fitted.report if self._fitted else None

    @property
    def examples(self) -> list[tuple[str, Any]]:
        """Each text that it holds, with its label."""
        held = (self._fitted and self._fitted.examples) or Examples()
        labels = (results.given_label(self._task, names) for names in held.labels)
        return list(zip(held.texts, labels, strict=True))

    @property
    def uses_model(self) -> bool:
        """Whether a plain message may need the language model."""
        if self._fitted:
            return self._fitted.uses_model
        return self._several or not self._task.embedder or self._task.settings.skip_model_above != 0

    def classify(self, text: Any) -> Result:
        """The result for one input."""
        return concurrency.run(self.aclassify(text))

    async def aclassify(self, text: Any) -> Result:
        return _only(await self.aclassify_all([text]))

    def classify_all(self, texts: Iterable[Any]) -> list[Result | PickciteError]:
        """As one engine batch. An input that fails has its error in its place."""
        return concurrency.run(self.aclassify_all(texts))

    async def aclassify_all(self, texts: Iterable[Any]) -> list[Result | PickciteError]:
        scorer, scores = await self._scores(texts)
        return [
            cast(Result, results.result_of(scorer.task, one)) if isinstance(one, Scored) else one
            for one in scores
        ]

    def explain(self, text: Any) -> Explanation:
        """An input's result, with what each signal said and the nearest examples."""
        return concurrency.run(self.aexplain(text))

    async def aexplain(self, text: Any) -> Explanation:
        scorer, scores = await self._scores([text])
        return results.explanation(scorer, _only(scores))

    def evaluate(self, texts: Iterable[Any], labels: Iterable[Any]) -> Evaluation:
        """Measure it on labelled texts, without learning from them."""
        return concurrency.run(self.aevaluate(texts, labels))

    async def aevaluate(self, texts: Iterable[Any], labels: Iterable[Any]) -> Evaluation:
        if not (states := _listed(texts)):
            raise InputError("evaluate needs at least one labelled text.")
        truth = _names(self._task, labels, len(states))
        scorer, scores = await self._scores(states)
        return results.evaluation(scorer, _all(scores, "Text"), truth)

    def drift(self, texts: Iterable[Any]) -> Drift:
        """Test whether unlabelled inputs are still like the examples, and group those that are not.

        It needs 20 inputs, and of more than 2,000 it looks at an even sample.
        """
        return concurrency.run(self.adrift(texts))

    async def adrift(self, texts: Iterable[Any]) -> Drift:
        states, familiar = _listed(texts), await self._familiar()
        if len(states) < FEWEST:
            raise InputError(f"drift needs at least {FEWEST} inputs; got {len(states)}.")
        count, scorer = min(len(states), MOST), await self._ready()
        sample = [states[at * len(states) // count] for at in range(count)]
        with self._own_errors():
            inputs = _all(await scorer.inputs(self._states(sample)), "Input")
        labels = [scorer.task.labels.values[option.name] for option in scorer.task.labels.options]
        return await asyncio.to_thread(familiar.test, inputs, labels)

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
            labels: The label of each, where None marks an input that fits no label. For a
                `MultiLabelClassifier`, a list of labels for each.
            unlabelled: Further inputs, which sharpen the embeddings' view of the labels. The
                report says which of them are most worth labelling.
            max_error: Answer only where at most this share of the answers is wrong.
            confidence_level: The probability with which that promise holds.
            max_reads: The most prompts that the model reads for its signals. With 0 the
                classifier never loads it.
            progress: Whether to show a bar.
        """
        budget = {
            "max_error": max_error,
            "confidence_level": confidence_level,
            "max_reads": max_reads,
        }
        work = self.afit(texts, labels, unlabelled=unlabelled, progress=progress, **budget)
        return concurrency.run(work)

    async def afit(
        self,
        texts: Iterable[Any] = (),
        labels: Iterable[Any] = (),
        *,
        unlabelled: Iterable[Any] = (),
        progress: bool = True,
        **budget: Any,
    ) -> Self:
        allowed = Budget(**budget)
        examples = await self._examples(self._task, texts, labels, unlabelled, allowed)
        if lost := len({text for text, _ in self.examples} - set(examples.texts)):
            warnings.warn(
                f"fit starts afresh, and so forgets {lost:,} earlier examples. To add to what the "
                "classifier has learnt, use update().",
                stacklevel=2,
            )
        return await self._learn(self._task, examples, allowed, None, progress)

    def update(self, texts: Iterable[Any] = (), labels: Iterable[Any] = (), **options: Any) -> Self:
        """Add examples, and any new labels among them, to what it has learnt.

        A text that it already knows gets the new label in place of the old. Only new texts are
        read. `options` are those of `fit` and `skip_model_above`, which stay as they were unless
        given, and `new_labels`, a dict of descriptions.
        """
        return concurrency.run(self.aupdate(texts, labels, **options))

    async def aupdate(
        self,
        texts: Iterable[Any] = (),
        labels: Iterable[Any] = (),
        *,
        new_labels: Any = (),
        unlabelled: Iterable[Any] = (),
        skip_model_above: float | None = None,
        progress: bool = True,
        **budget: Any,
    ) -> Self:
        earlier, given = self._fitted, _label_lists(self._task, labels)
        if (old := earlier.examples if earlier else Examples()) is None:
            raise InputError("This classifier was saved without its examples. Use fit() with all.")
        named = {name_of(one): one for some in given for one in some if one is not None}
        grown = self._task.labels.extended(new_labels).extended(list(named.values()))
        task = _with(replace(self._task, labels=grown), skip_model_above=skip_model_above)
        allowed = replace(earlier.budget if earlier else Budget(), **_given(**budget))
        singly = given if self._several else [label for [label] in given]
        new = await self._examples(task, texts, singly, unlabelled, allowed)
        corrected = set(map(identity, new.texts))
        stay = [at for at, text in enumerate(old.texts) if identity(text) not in corrected]
        examples = Examples(
            texts=[old.texts[at] for at in stay] + new.texts,
            labels=[old.labels[at] for at in stay] + new.labels,
            unlabelled=list(dict.fromkeys(old.unlabelled + new.unlabelled)),
        )
        added = sorted(grown.values.keys() - self._task.labels.values.keys())
        form = earlier.form.but(strategy=None, literal=False) if earlier and old.texts else None
        await self._learn(task, examples, allowed, form, progress)
        if added and self.report:
            self.report.notes.insert(0, f"New labels: {', '.join(added)}.")
        return self

    def save(self, path: files.FilePath, *, texts: bool = True) -> None:
        """Write versioned JSON, atomically.

        With `texts`, it holds the examples and unlabelled inputs, and only its owner can read it.
        Without, it gives the same answers and tests drift, but cannot be updated.
        """
        files.save(path, self._task, self._fitted, texts)

    @classmethod
    def load(
        cls,
        path: files.FilePath,
        *,
        embeddings: Any = None,
        labels: Any = None,
        signals: Iterable[Signal] = (),
        threshold: float | None = None,
        skip_model_above: float | None = None,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> Self:
        """Read what `save` wrote. Pass an Enum as `labels` to get its members back, not names.

        `threshold` and `skip_model_above` replace the saved ones. A promise's own threshold stays.
        """
        source, embedder = EngineSource(engine, model, engine_kwargs), Embedder.of(embeddings)
        task, fitted = files.load(path, source, embedder, labels, (*signals,), cls._several)
        task = _with(task, threshold=threshold, skip_model_above=skip_model_above)
        if fitted and skip_model_above is not None:
            fitted = fitted.skipping(skip_model_above)
        loaded = cls.__new__(cls)
        loaded._kept = {}
        loaded._become(task, fitted)
        return loaded

    def _state(self, value: Any) -> object:
        """Where a framework turns its own inputs into states."""
        return value

    def _error(self, error: PickciteError) -> PickciteError:
        """Where it turns our errors into its own."""
        return error

    def _become(self, task: Task, fitted: Fitted | None = None) -> None:
        self._task, self._fitted = task, fitted
        self._scorer = fitted and Scorer(task, fitted)
        if fitted and fitted.examples:
            kept = fitted.examples.kept.items()
            is_stale = {EMBEDDINGS: fitted.form.literal}
            self._kept = {key: dict(rows) for key, rows in kept if not is_stale.get(key)}

    async def _ready(self) -> Scorer:
        self._scorer = self._scorer or Scorer(self._task, await untrained(self._task))
        return self._scorer

    async def _scores(self, texts: Iterable[Any]) -> tuple[Scorer, list[Scored | PickciteError]]:
        states, scorer = self._states(_listed(texts)), await self._ready()
        if scorer.fitted.uses_model:  # If it cannot be loaded, the whole batch fails.
            scorer.fitted.check_precision(await scorer.task.source.aget())

        async def score(input: Input | PickciteError) -> Scored:
            if isinstance(input, PickciteError):
                raise input
            if input.state is not None and scorer.task.embedder:  # Only the model sees an image.
                blind = replace(scorer.task, embedder=None)
                return await Scorer(blind, await untrained(blind)).score(input)
            return await scorer.score(input)

        scores = await concurrency.each(map(score, await scorer.inputs(states)))
        return scorer, [one if isinstance(one, Scored) else self._error(one) for one in scores]

    async def _examples(
        self,
        task: Task,
        texts: Iterable[Any],
        labels: Iterable[Any],
        unlabelled: Iterable[Any],
        budget: Budget,
    ) -> Examples:
        with_model = bool(budget.max_reads) and task.settings.skip_model_above != 0

        async def text_of(state: object) -> str:
            found = await task.input_of(state, whole=False, with_model=with_model)
            if found.state is not None:
                raise UnsupportedError("A classifier learns only from text; got an image.")
            return found.text

        async def texts_of(values: list[Any], what: str) -> list[str]:
            return _all(await concurrency.each(map(text_of, self._states(values))), what)

        given = _listed(texts)
        names = _names(task, labels, len(given))
        with self._own_errors():
            others = await texts_of(_listed(unlabelled), "Unlabelled input")
            return Examples(
                texts=await texts_of(given, "Example"),
                labels=names,
                unlabelled=list(dict.fromkeys(others)),
            )

    async def _learn(
        self, task: Task, examples: Examples, budget: Budget, form: Form | None, progress: bool
    ) -> Self:
        from pickcite.decisions.classifier.fitting import (
            fit,  # scikit-learn takes a second to load.
        )

        if self._several and budget.max_error:
            raise InputError("max_error is for one label an input: use Classifier.")
        with self._own_errors():
            self._become(task, await fit(task, examples, budget, self._kept, form, progress))
        if self.report and self.report.threshold is None:
            warnings.warn(self.report.notes[-1], stacklevel=2)
        return self

    async def _familiar(self) -> Familiar:
        task, fitted = self._task, self._fitted
        if fitted and fitted.familiar:
            return fitted.familiar
        if not (fitted and fitted.examples and fitted.examples.texts):
            raise InputError(
                "drift compares inputs with a classifier's examples: call fit() first."
            )
        return await _familiar_of(task, fitted, fitted.examples)

    def _states(self, values: Sequence[Any]) -> list[object]:
        """One that is bad has its error in its place, and so fails alone."""

        def state_of(value: Any) -> object:
            try:
                return self._state(value)
            except PickciteError as error:
                return error

        return list(map(state_of, values))

    @contextmanager
    def _own_errors(self) -> Iterator[None]:
        try:
            yield
        except PickciteError as error:
            raise self._error(error) from error.__cause__


class Classifier(BaseClassifier[Classification]):
    """Gives an input one label, or abstains."""

    _several, _instructions, _threshold = False, INSTRUCTIONS, 0.0


class MultiLabelClassifier(BaseClassifier[MultiLabelClassification]):
    """Gives an input every label that applies. `embeddings` take effect in `fit`."""

    _several, _instructions, _threshold = True, "Does this label apply to the input?", 0.5


async def _familiar_of(task: Task, fitted: Fitted, examples: Examples) -> Familiar:
    """An older file has the examples, but not their sums."""
    rows = Rows.of(examples, task.options(with_none=True), several=False)
    vectors = await task.vectors([*rows.texts, *UNRELATED], fitted.form.literal)
    rows.measures[task.vector_name], unrelated = (
        vectors[: len(rows.texts)],
        vectors[len(rows.texts) :],
    )
    return Familiar.of(rows, task.vector_name, fitted.pool.labels, floor_of(unrelated))


def _given(**values: Any) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _with(task: Task, **settings: Any) -> Task:
    return replace(task, settings=task.settings.but(**_given(**settings)))


def _listed(texts: Iterable[Any]) -> list[Any]:
    if isinstance(texts, str):
        raise InputError(f"Pass a list of texts, not one: {texts!r:.60}.")
    return list(texts)


def _label_lists(task: Task, labels: Iterable[Any]) -> list[list[Any]]:
    lists = []
    for number, given in enumerate(labels, 1):
        if task.several and (isinstance(given, str) or not isinstance(given, Iterable)):
            raise InputError(f"Example {number} needs a list of labels; got {given!r:.100}.")
        lists.append(list(map(plain, given if task.several else [given])))
    return lists


def _names(task: Task, labels: Iterable[Any], count: int) -> list[list[str]]:
    def name(label: Any) -> str:
        return NO_MATCH.name if label is None and not task.several else task.labels.name(label)

    names = [list(dict.fromkeys(map(name, given))) for given in _label_lists(task, labels)]
    if len(names) != count:
        raise InputError(f"Got {count} inputs but {len(names)} labels.")
    return names


def _all(found: Sequence[T | PickciteError], what: str) -> list[T]:
    """An error names its row, as `what` and a number."""
    for number, one in enumerate(found, 1):
        if isinstance(one, PickciteError):
            raise type(one)(f"{what} {number}: {one}") from one
    return cast(list[T], list(found))


def _only(found: Sequence[T | PickciteError]) -> T:
    if isinstance(found[0], PickciteError):
        raise found[0]
    return found[0]
