"""vLLM in this process. Text needs only its public API, and the rest is imported on use."""

import sys
from functools import cache
from typing import TYPE_CHECKING, Any

from pickcite.engines.cpu import QUICKEST
from pickcite.engines.vllm import devices
from pickcite.engines.vllm.isolation import isolated_start
from pickcite.engines.vllm.rendering import renderer_of, tokenizer_of
from pickcite.prompts import Renderer

if TYPE_CHECKING:
    from pickcite.engines.vllm.engine import VllmEngine

_AUTO = ("quantization", "auto")


def open_engine(model: str, options: dict[str, Any]) -> "VllmEngine":
    is_auto = options.get("quantization") == "auto"
    options = {name: value for name, value in options.items() if (name, value) != _AUTO}
    placement = devices.place(model, options)
    given = {name: value for name, value in options.items() if name != "device"}
    with isolated_start(on_cpu=placement.on_cpu):
        # vLLM reads its environment and picks its platform as it is imported.
        from pickcite.engines.vllm.config import is_our_platform
        from pickcite.engines.vllm.engine import VllmEngine

        quickest = {"quantization": QUICKEST} if is_auto and is_our_platform() else {}
        return VllmEngine(model, placement.options | quickest | given)


def open_renderer(model: str, options: dict[str, Any]) -> Renderer:
    """With no weights, and without vLLM until an image needs it."""
    chat_template = options.pop("chat_template", None)

    @cache
    def theirs() -> Any:
        with isolated_start(on_cpu=devices.place(None, {}).on_cpu):
            from pickcite.engines.vllm.template import renderer_without_weights

            return renderer_without_weights(model, options)

    return renderer_of(*tokenizer_of(model, options), chat_template, sys.maxsize, theirs)
