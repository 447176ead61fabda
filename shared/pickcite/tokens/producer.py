"""Tokenizes a prompt once, for whatever comes after it."""

import logging
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, Literal, Protocol, TypeAlias

from pickcite import concurrency
from pickcite.engines import Engine
from pickcite.engines.loading import EngineSource
from pickcite.errors import EngineError, InputError, UnsupportedError
from pickcite.prompts import Message, TokenizedPrompt
from pickcite.prompts.limits import check_input
from pickcite.prompts.messages import TemplateArguments, Tools, check_chat
from pickcite.tokens.estimate import IMAGE_TOKENS, Estimate
from pickcite.tokens.local import Local

Prompt: TypeAlias = str | Sequence[Message] | Sequence[int] | TokenizedPrompt

_log = logging.getLogger(__name__)


class Backend(Protocol):
    async def chat(
        self, messages: Sequence[Message], tools: Tools, arguments: TemplateArguments
    ) -> TokenizedPrompt: ...

    async def text(self, text: str, *, whole_prompt: bool) -> TokenizedPrompt:
        """Only a whole prompt gets the tokenizer's start token."""


class TokenProducer:
    """Turns a chat or a plain prompt into a `TokenizedPrompt`. It loads no weights.

    `model` or `engine` renders here, `url` asks a render service, and `backend="estimate"` needs no
    tokenizer. With `on_error="estimate"`, a failure of the first two is logged and estimated.
    `options` are those of `connect` for a service: `api_key`, `timeout` and the like.
    """

    def __init__(
        self,
        model: str | None = None,
        *,
        engine: Engine | None = None,
        engine_kwargs: Mapping[str, Any] | None = None,
        url: str | None = None,
        backend: Literal["local", "service", "estimate"] | None = None,
        image_tokens: int = IMAGE_TOKENS,
        on_error: Literal["raise", "estimate"] = "raise",
        **options: Any,
    ) -> None:
        if on_error not in ("raise", "estimate"):
            raise InputError(f"on_error must be 'raise' or 'estimate'; got {on_error!r}.")
        if not isinstance(image_tokens, int) or not 1 <= image_tokens <= 100_000:
            raise InputError(f"image_tokens must be from 1 to 100,000; got {image_tokens!r}.")
        given = {"model": model, "engine": engine, "engine_kwargs": engine_kwargs, "url": url}
        given = {name: value for name, value in given.items() if value is not None}
        estimate = Estimate(image_tokens)
        self._fallback = estimate if on_error == "estimate" else None
        self._backend = _backend(backend, given, options) or estimate

    def produce(
        self, prompt: Prompt, *, tools: Tools = None, chat_template_kwargs: TemplateArguments = None
    ) -> TokenizedPrompt:
        """A string is a whole prompt, with no template. What is tokenized passes through."""
        return concurrency.run(
            self.aproduce(prompt, tools=tools, chat_template_kwargs=chat_template_kwargs)
        )

    async def aproduce(
        self, prompt: Prompt, *, tools: Tools = None, chat_template_kwargs: TemplateArguments = None
    ) -> TokenizedPrompt:
        if isinstance(prompt, TokenizedPrompt):
            return prompt
        items: Any = prompt
        if isinstance(items, list | tuple) and items and all(type(one) is int for one in items):
            return TokenizedPrompt(list(items))
        if not isinstance(prompt, str):
            check_chat(items, tools, chat_template_kwargs)
            return await self._ask(lambda way: way.chat(items, tools, chat_template_kwargs))
        if tools or chat_template_kwargs:
            raise InputError("tools and chat_template_kwargs need messages, not a plain prompt.")
        return await self._text(prompt, whole_prompt=True)

    def encode(self, text: str) -> list[int]:
        """The ids of a piece of text. This makes the producer a LlamaIndex tokenizer."""
        return concurrency.run(self._text(text, whole_prompt=False)).token_ids if text else []

    async def _text(self, text: str, whole_prompt: bool) -> TokenizedPrompt:
        check_input(text, "The prompt")
        if not text:
            raise InputError("The prompt is empty.")
        return await self._ask(lambda way: way.text(text, whole_prompt=whole_prompt))

    async def _ask(self, ask: Callable[[Backend], Awaitable[TokenizedPrompt]]) -> TokenizedPrompt:
        try:
            return await ask(self._backend)
        except (EngineError, UnsupportedError) as error:
            if self._fallback is None:
                raise
            _log.warning("Estimating a prompt's tokens, because rendering it failed: %s", error)
            return await ask(self._fallback)


def _backend(kind: str | None, given: dict[str, Any], options: dict[str, Any]) -> Backend | None:
    """None is the estimate."""
    takes = {"local": {"model", "engine", "engine_kwargs"}, "service": {"url", "model"}}
    kind = kind or ("service" if "url" in given else "local")
    if kind not in (*takes, "estimate"):
        raise InputError(f"Unknown backend {kind!r}. Choose from local, service, estimate.")
    passed = given if kind == "service" else given | options
    if extra := passed.keys() - takes.get(kind, ()):
        raise InputError(f"The {kind} backend does not take {', '.join(sorted(extra))}.")
    if kind == "local":
        if not given:
            raise InputError("A TokenProducer needs model=, engine=, url= or backend='estimate'.")
        return Local(EngineSource(**given))
    if kind == "service":
        from pickcite.tokens.service import Service

        return Service(given.get("url", ""), given.get("model"), options)
    return None
