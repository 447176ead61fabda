"""vLLM in this process."""

from typing import TYPE_CHECKING, Any

from pickcite.engines.vllm.isolation import isolated_start

if TYPE_CHECKING:
    from pickcite.engines.vllm.engine import VllmEngine


def open_engine(model: str, options: dict[str, Any]) -> "VllmEngine":
    with isolated_start():
        # vLLM reads its environment and picks its platform as it is imported.
        from pickcite.engines.vllm.engine import VllmEngine

        return VllmEngine(model, options)
