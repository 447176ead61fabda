"""Ids from a renderer in this process."""

import asyncio
import json
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from importlib.util import find_spec

from pickcite.engines.loading import EngineSource
from pickcite.prompts import Message, Renderer, TokenizedPrompt
from pickcite.prompts.hub_template import hub_renderer
from pickcite.prompts.messages import TemplateArguments, Tools

# The options of `load` that can change a prompt's ids.
_HUB_OPTIONS = ("chat_template", "revision", "trust_remote_code")
_VLLM_OPTIONS = ("tokenizer", "tokenizer_mode", "tokenizer_revision", "mm_processor_kwargs")

_opening = threading.Lock()


@dataclass(frozen=True)
class Local:
    source: EngineSource

    async def chat(
        self, messages: Sequence[Message], tools: Tools, arguments: TemplateArguments
    ) -> TokenizedPrompt:
        return await asyncio.to_thread(lambda: self._renderer().render(messages, tools, arguments))

    async def text(self, text: str, *, whole_prompt: bool) -> TokenizedPrompt:
        def encode() -> list[int]:
            vocabulary = self._renderer().vocabulary
            if whole_prompt:
                return vocabulary.encode_prompt(text)
            return vocabulary.encode(vocabulary.hide(text))

        ids, engine = await asyncio.to_thread(encode), self.source.loaded()
        return TokenizedPrompt(ids, exact=engine is None or engine.takes_ids)

    def _renderer(self) -> Renderer:
        if engine := self.source.loaded():
            renderer = engine.renderer
        else:
            with _opening:
                renderer = _open(self.source.model, json.dumps(self.source.options, default=str))
        # A history that is too long for the model must still be counted, to be trimmed.
        return replace(renderer, context_length=sys.maxsize)


@lru_cache(maxsize=8)
def _open(model: str, options_json: str) -> Renderer:
    given = json.loads(options_json)
    options = {name: given[name] for name in _HUB_OPTIONS if name in given}
    if given.get("backend") == "transformers" or not find_spec("vllm"):
        return hub_renderer(given.get("tokenizer", model), sys.maxsize, **options)
    from pickcite.engines.vllm import open_renderer

    return open_renderer(model, options | {n: given[n] for n in _VLLM_OPTIONS if n in given})
