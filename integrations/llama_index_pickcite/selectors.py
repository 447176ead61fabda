"""Selection for `RouterQueryEngine` and `RouterRetriever`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import regex
from llama_index.core.base.base_selector import BaseSelector, SelectorResult, SingleSelection
from llama_index.core.base.embeddings.base import BaseEmbedding
from llama_index.core.prompts.mixin import PromptDictType
from llama_index.core.schema import QueryBundle
from llama_index.core.tools import ToolMetadata

from pickcite import Engine, InputError, adapters
from pickcite.adapters import INSTRUCTIONS, EngineSource
from pickcite.decisions import Classifier, FitReport

_DEFAULT_NAMES = (None, "", "query_engine_tool", "retriever_tool")


class DecisionResult(SelectorResult):
    probabilities: list[float]
    """Of each choice, in their order."""
    confidence: float
    abstained: bool
    """Whether the selection is only the fallback, or without one the best guess."""


class DecisionSelector(BaseSelector):
    """Selects one choice, or with `max_outputs` up to that many plausible ones. Never none.

    With a `fallback` (a choice's name or index) it may abstain, and then selects that: when no
    choice fits, or below `threshold`. `classifier` is the path of a saved classifier whose labels
    are the choices' names, and `embed_model` what it was fitted with. Embeddings help without a
    fit too. `skip_model_above` is as in `pickcite.Classifier`.
    """

    def __init__(
        self,
        *,
        max_outputs: int = 1,
        fallback: str | int | None = None,
        threshold: float = 0.0,
        instructions: str = INSTRUCTIONS,
        classifier: str | os.PathLike[str] | None = None,
        embed_model: BaseEmbedding | None = None,
        skip_model_above: float | None = None,
        engine: Engine | None = None,
        model: str | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if max_outputs < 1:
            raise InputError(f"max_outputs must be at least 1; got {max_outputs}.")
        EngineSource(engine, model, engine_kwargs)
        self._max_outputs, self._fallback, self._instructions = max_outputs, fallback, instructions
        self._options: dict[str, Any] = {
            "embeddings": embed_model,
            "skip_model_above": skip_model_above,
            "engine": engine,
            "model": model,
            "engine_kwargs": engine_kwargs,
        }
        self._threshold, self._latest = threshold, dict[tuple[tuple[str, str], ...], Classifier]()
        self.classifier: Classifier | None = None
        """The fitted one, on which to call `update`, `evaluate` and `explain`."""
        if classifier is not None:
            self.classifier = Classifier.load(classifier, **self._options)
            self.classifier.threshold = max(self.classifier.threshold, threshold)

    def fit(
        self,
        choices: Sequence[ToolMetadata],
        queries: Iterable[str] = (),
        names: Iterable[str | None] = (),
        **options: Any,
    ) -> FitReport:
        """Learn from queries and the names of their choices. `options` are `Classifier.fit`'s."""
        return adapters.run(self.afit(choices, queries, names, **options))

    async def afit(
        self,
        choices: Sequence[ToolMetadata],
        queries: Iterable[str] = (),
        names: Iterable[str | None] = (),
        **options: Any,
    ) -> FitReport:
        classifier = self.classifier = await self._for(choices).afit(queries, names, **options)
        assert classifier.report is not None
        return classifier.report

    def save(self, path: str | os.PathLike[str]) -> None:
        if self.classifier is None:
            raise InputError("There is nothing to save before fit().")
        self.classifier.save(path)

    def _select(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> DecisionResult:
        return adapters.run(self._aselect(choices, query))

    async def _aselect(self, choices: Sequence[ToolMetadata], query: QueryBundle) -> DecisionResult:
        names = _names(choices)
        fallback = self._fallback_index(names)
        classifier = self.classifier or self._for(choices)
        labels = set(map(str, classifier.labels))
        if unknown := labels - set(names):
            raise InputError(f"The classifier's labels {sorted(unknown)} are not among {names}.")
        if unfitted := {name for at, name in enumerate(names) if at != fallback} - labels:
            raise InputError(f"The classifier was not fitted on the choices {sorted(unfitted)}.")
        result = await classifier.aclassify(query.query_str)
        found = {str(label): p for label, p in result.probabilities.items()}
        picked = [str(label) for label in result.candidates] or [max(found, key=found.__getitem__)]
        selections = [
            SingleSelection(index=names.index(name), reason=f"probability {found[name]:.2f}")
            for name in picked[: self._max_outputs]
        ]
        if result.reason and fallback is not None:
            selections = [SingleSelection(index=fallback, reason=f"fallback: {result.reason}")]
        return DecisionResult(
            selections=selections,
            probabilities=[found.get(name, 0.0) for name in names],
            confidence=result.confidence,
            abstained=result.reason is not None,
        )

    def _for(self, choices: Sequence[ToolMetadata]) -> Classifier:
        """The same one while the choices stay, so that they are embedded once."""
        described = tuple(zip(_names(choices), (one.description for one in choices), strict=True))
        if (found := self._latest.get(described)) is None:
            found = Classifier(
                labels=dict(described),
                instructions=self._instructions,
                threshold=self._threshold,
                none_of_these=self._fallback is not None,
                **self._options,
            )
            self._latest = {described: found}
        return found

    def _fallback_index(self, names: list[str]) -> int | None:
        if self._fallback is None or self._fallback in range(len(names)):
            return None if self._fallback is None else int(self._fallback)
        if self._fallback not in names:
            raise InputError(f"The fallback {self._fallback!r} is not among the choices {names}.")
        return names.index(str(self._fallback))

    def _get_prompts(self) -> PromptDictType:
        return {}

    def _update_prompts(self, prompts: PromptDictType) -> None:
        if prompts:
            raise InputError("DecisionSelector has no prompts to update. Pass instructions=.")


def _names(choices: Sequence[ToolMetadata]) -> list[str]:
    """The model reads names, so a choice without one is named after its description."""
    names: list[str] = []
    for choice in choices:
        words = regex.findall(r"\w{1,24}", choice.description.lower())[:12]
        name = "_".join(words) if choice.name in _DEFAULT_NAMES else str(choice.name)
        while not name or name in names:
            name += f"_{len(names) + 1}"
        names.append(name)
    return names
