"""vLLM in this process."""

from typing import TYPE_CHECKING, Any

from pickcite.engines.vllm.isolation import isolated_start
from pickcite.prompts import Renderer

if TYPE_CHECKING:
    from pickcite.engines.vllm.engine import VllmEngine


def open_engine(model: str, options: dict[str, Any]) -> "VllmEngine":
    with isolated_start():
        # vLLM reads its environment and picks its platform as it is imported.
        from pickcite.engines.vllm.engine import VllmEngine

        return VllmEngine(model, options)


def open_renderer(model: str, options: dict[str, Any]) -> Renderer:
    with isolated_start():
        from pickcite.engines.vllm.template import renderer_without_weights

        return renderer_without_weights(model, options)
