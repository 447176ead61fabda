"""vLLM in this process. Text needs only its public API, and the rest is imported on use."""

import sys
from functools import cache
from typing import TYPE_CHECKING, Any

from pickcite.engines.vllm import devices
from pickcite.engines.vllm.isolation import isolated_start
from pickcite.engines.vllm.rendering import renderer_of, tokenizer_of
from pickcite.prompts import Renderer

if TYPE_CHECKING:
    from pickcite.engines.vllm.engine import VllmEngine


def open_engine(model: str, options: dict[str, Any]) -> "VllmEngine":
    placement = devices.place(model, options)
    given = {name: value for name, value in options.items() if name != "device"}
    with isolated_start(on_cpu=placement.on_cpu):
        # vLLM reads its environment and picks its platform as it is imported.
        from pickcite.engines.vllm.engine import VllmEngine

        return VllmEngine(model, placement.options | given)


def open_renderer(model: str, options: dict[str, Any]) -> Renderer:
    """With no weights, and without vLLM until an image needs it."""
    chat_template = options.pop("chat_template", None)

    @cache
    def theirs() -> Any:
        with isolated_start(on_cpu=devices.place(None, {}).on_cpu):
            from pickcite.engines.vllm.template import renderer_without_weights

            return renderer_without_weights(model, options)

    return renderer_of(*tokenizer_of(model, options), chat_template, sys.maxsize, theirs)
