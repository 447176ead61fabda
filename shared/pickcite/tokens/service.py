"""Ids from vLLM's `/render` routes."""

import weakref
from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, Field

from pickcite import concurrency
from pickcite.engines.server.relay import Relay
from pickcite.engines.server.session import Session
from pickcite.errors import EngineError, UnsupportedError
from pickcite.prompts import Feature, Message, TokenizedPrompt
from pickcite.prompts.messages import TemplateArguments, Tools, with_plain_images
from pickcite.prompts.tokenized import by_offset

# The service takes these from the request, and overrides the template arguments with them.
_REQUEST_FIELDS = ("add_generation_prompt", "continue_final_message")


class _Place(BaseModel):
    offset: int
    length: int
    is_embed: tuple[bool, ...] | None = None


class _Features(BaseModel):
    mm_hashes: dict[str, list[str]]
    mm_placeholders: dict[str, list[_Place]]
    kwargs_data: dict[str, list[str | None]] | None = None

    def listed(self) -> list[Feature]:
        found = []
        for modality, places in self.mm_placeholders.items():
            hashes = self.mm_hashes.get(modality, [])
            data = (self.kwargs_data or {}).get(modality) or [None] * len(places)
            if not len(places) == len(hashes) == len(data):
                raise EngineError(f"The service's {modality} features do not match in number.")
            for at, hash_, tensors in zip(places, hashes, data, strict=True):
                found.append(Feature(modality, at.offset, at.length, hash_, at.is_embed, tensors))
        return by_offset(found)


class _Rendered(BaseModel):
    token_ids: list[int] = Field(min_length=1)
    features: _Features | None = None


class Service:
    def __init__(self, url: str, model: str | None, options: dict[str, Any]) -> None:
        self._session = session = Session(url, **options)
        self._relay = Relay()
        self._body = {"max_tokens": 1} | ({"model": model} if model else {})
        weakref.finalize(self, lambda: concurrency.start(session.close())).atexit = False

    async def chat(
        self, messages: Sequence[Message], tools: Tools, arguments: TemplateArguments
    ) -> TokenizedPrompt:
        body: dict[str, Any] = {"messages": [dict(with_plain_images(m)) for m in messages]}
        if arguments:
            body |= {name: arguments[name] for name in _REQUEST_FIELDS if name in arguments}
            body["chat_template_kwargs"] = dict(arguments)
        if tools:
            # Any other choice needs a tool parser on the service, and renders the same.
            body |= {"tools": list(tools), "tool_choice": "none"}
        return self._prompt(await self._post("/v1/chat/completions/render", body))

    async def text(self, text: str, *, whole_prompt: bool) -> TokenizedPrompt:
        body = {"prompt": text, "add_special_tokens": whole_prompt}
        rendered = await self._post("/v1/completions/render", body)
        return self._prompt(rendered[0] if isinstance(rendered, list) and rendered else rendered)

    async def _post(self, route: str, body: dict[str, Any]) -> Any:
        try:
            return await self._relay.call(lambda: self._session.json(route, self._body | body))
        except UnsupportedError as error:
            raise UnsupportedError(
                f"{error} Rendering needs `vllm launch render`, or `vllm serve --enable-scale-out`."
            ) from None

    def _prompt(self, body: object) -> TokenizedPrompt:
        rendered = self._session.parse(_Rendered, body)
        features = rendered.features.listed() if rendered.features else []
        return TokenizedPrompt(rendered.token_ids, features)
