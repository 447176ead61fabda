"""Runs the chain that a decision, or the length of the prompt, picks."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
from langchain_core.runnables.base import coerce_to_runnable
from pydantic import BaseModel

from langchain_pickcite.batching import ConcurrentBatch
from langchain_pickcite.classifiers import Classifier
from langchain_pickcite.messages import to_state
from langchain_pickcite.tokens import TokenProducer
from pickcite import ContextOverflowError, InputError, PickciteError, adapters
from pickcite.decisions import Classification


class NoRouteError(PickciteError):
    """The router abstained and has no default."""


@dataclass(frozen=True)
class Route:
    target: Any
    """A Runnable or a function to run, or a string to return, such as a LangGraph node's name."""
    description: str | None = None


class Router(ConcurrentBatch, RunnableLambda[Any, Any]):
    """Passes its input to the chosen route, or to `default` when it abstains.

    What is classified is the input, or its `input_key`, or the `messages` of a graph's state.
    Pass a fitted `classifier`, or the keyword arguments for a new `Classifier`.
    """

    def __init__(
        self,
        *,
        routes: Mapping[str, Route],
        default: Any = None,
        input_key: str | None = None,
        classifier: Classifier | None = None,
        **options: Any,
    ) -> None:
        for name, route in routes.items():
            if not isinstance(route, Route):
                raise InputError(f"Route {name!r} must be Route(target, description).")
        if classifier is None:
            labels = {name: route.description for name, route in routes.items()}
            classifier = Classifier(labels=labels, **{"none_of_these": True, **options})
        elif options:
            raise InputError(f"{', '.join(options)} cannot be combined with classifier=.")
        elif set(classifier.labels) != routes.keys():
            raise InputError(f"The routes must be the classifier's labels: {classifier.labels}.")
        self.classifier = classifier
        self._targets = {name: _target(route.target) for name, route in routes.items()}
        self._default = _target(default)
        self._input_key = input_key
        # A RunnableLambda runs, streams and traces the Runnable that its function returns.
        super().__init__(self._select, self._aselect, name="Router")

    def fit(
        self, texts: Iterable[Any] = (), routes: Iterable[str | None] = (), **options: Any
    ) -> Self:
        """Fit the classifier, as `Classifier.fit` does. None marks an input for the default."""
        self.classifier.fit(texts, routes, **options)
        return self

    async def afit(
        self, texts: Iterable[Any] = (), routes: Iterable[str | None] = (), **options: Any
    ) -> Self:
        await self.classifier.afit(texts, routes, **options)
        return self

    def update(
        self, texts: Iterable[Any] = (), routes: Iterable[str | None] = (), **options: Any
    ) -> Self:
        """Add examples of its routes, as `Classifier.update` does."""
        return adapters.run(self.aupdate(texts, routes, **options))

    async def aupdate(
        self, texts: Iterable[Any] = (), routes: Iterable[str | None] = (), **options: Any
    ) -> Self:
        routes = list(routes)
        if unknown := {*routes, *options.get("new_labels", ())} - {*self._targets, None}:
            raise InputError(
                f"There is no route {unknown.pop()!r}. To add one, update router.classifier and "
                "pass it to a new Router."
            )
        await self.classifier.aupdate(texts, routes, **options)
        return self

    def _select(self, input: Any, config: RunnableConfig) -> Any:
        state = self._state(input)
        return self._route(self.classifier.invoke(state, config) if _has_request(state) else None)

    async def _aselect(self, input: Any, config: RunnableConfig) -> Any:
        state = self._state(input)
        asked = _has_request(state)
        return self._route(await self.classifier.ainvoke(state, config) if asked else None)

    def _state(self, input: Any) -> Any:
        fields = dict(input) if isinstance(input, BaseModel | Mapping) else {}
        if self._input_key is not None and self._input_key not in fields:
            raise InputError(f"The router's input has no {self._input_key!r}.")
        return to_state(fields.get(self._input_key or "messages", input))

    def _route(self, result: Classification | None) -> Any:
        if result and result.label is not None:
            return self._targets[result.label]
        if self._default is None:
            reason = result.reason if result else "the history has no user message"
            raise NoRouteError(f"No route was chosen ({reason}), and the router has no default.")
        return self._default


class LengthRouter(ConcurrentBatch, RunnableLambda[Any, Any]):
    """Passes its input to the route with the lowest limit that holds the prompt's tokens.

    `routes` are targets by limit, and a longer prompt goes to `default`. To pass on the tokenized
    prompt, put the producer before the router as well.
    """

    def __init__(
        self, producer: TokenProducer, routes: Mapping[int, Any], *, default: Any = None
    ) -> None:
        if not isinstance(producer, TokenProducer):
            raise InputError("LengthRouter needs a langchain_pickcite.TokenProducer.")
        if not routes or not all(isinstance(limit, int) and limit > 0 for limit in routes):
            raise InputError("routes must map positive numbers of tokens to their targets.")
        self._producer, self._default = producer, _target(default)
        self._targets = {limit: _target(routes[limit]) for limit in sorted(routes)}
        super().__init__(self._select, self._aselect, name="LengthRouter")

    def _select(self, input: Any, config: RunnableConfig) -> Any:
        try:
            return self._route(len(self._producer.invoke(input, config).token_ids))
        except ContextOverflowError as error:
            return self._beyond(str(error))

    async def _aselect(self, input: Any, config: RunnableConfig) -> Any:
        try:
            return self._route(len((await self._producer.ainvoke(input, config)).token_ids))
        except ContextOverflowError as error:
            return self._beyond(str(error))

    def _route(self, tokens: int) -> Any:
        limit = next((limit for limit in self._targets if tokens <= limit), None)
        return self._targets[limit] if limit else self._beyond(f"It has {tokens} tokens.")

    def _beyond(self, reason: str) -> Any:
        if self._default is None:
            raise NoRouteError(f"The prompt is too long for every route. {reason}")
        return self._default


def _target(target: Any) -> Runnable[Any, Any] | str | None:
    return target if target is None or isinstance(target, str) else coerce_to_runnable(target)


def _has_request(state: Any) -> bool:
    """False for a chat history in which the user has not spoken."""
    if not isinstance(state, list):
        return True
    return any(not isinstance(m, dict) or m.get("role", "user") == "user" for m in state)
