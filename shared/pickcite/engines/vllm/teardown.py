"""Freeing an engine at once. vLLM has no public way, so on a new release this may do nothing."""

from contextlib import suppress
from typing import Any


def shut_down(engine: Any, *, is_last: bool) -> None:
    with suppress(AttributeError, ImportError):
        client = engine.engine_core
        if is_last:
            client.shutdown()
        else:
            _leaving_the_others(client)
        engine.renderer.shutdown()

        from vllm.utils.func_utils import _supports_kw

        _supports_kw.cache_clear()  # Its keys hold each renderer's copies of the tokenizer.


def abandon(engine: Any) -> None:
    """As the process ends, which frees its memory: only the process groups' file must go."""
    with suppress(AttributeError, ImportError):
        from vllm.distributed import destroy_distributed_environment, destroy_model_parallel

        engine.engine_core._finalizer.detach()
        destroy_model_parallel()
        destroy_distributed_environment()


def _leaving_the_others(client: Any) -> None:
    """A full shutdown would destroy the process groups and the workspace that they still use."""
    from vllm.v1.worker import workspace

    shared = workspace._manager
    client._finalizer.detach()
    try:
        client.engine_core.structured_output_manager.clear_backend()
        client.engine_core.model_executor.shutdown()
        client.engine_core.scheduler.shutdown()
    finally:
        workspace._manager = shared
