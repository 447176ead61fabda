"""The calls into vLLM's `LLMEngine`. They are internals, so they are kept together."""

import gc
import itertools
import threading
from typing import Any

from vllm.config import VllmConfig
from vllm.lora.request import LoRARequest
from vllm.outputs import RequestOutput
from vllm.sampling_params import SamplingParams
from vllm.utils.func_utils import _supports_kw
from vllm.v1.engine.llm_engine import LLMEngine
from vllm.v1.executor import Executor

from pickcite.engines.cpu import heap
from pickcite.engines.requests import Scheduling
from pickcite.engines.vllm.features import engine_input
from pickcite.errors import InputError
from pickcite.prompts import TokenizedPrompt

# vLLM keeps its forward context and process groups in globals: engines in a process take turns.
_turn = threading.Lock()
_open: set["Core"] = set()


class Core:
    """Not thread-safe: one thread builds it and makes every call."""

    def __init__(self, config: VllmConfig) -> None:
        self._config = config
        self._adapters: dict[str, LoRARequest] = {}
        self._adapter_ids = itertools.count(1)  # vLLM keeps the id of one that failed to load.
        with _turn:
            # vLLM collects four times as it starts, and then freezes the heap until it shuts down.
            gc.freeze()
            try:
                self._engine = LLMEngine(
                    config, Executor.get_class(config), log_stats=False, multiprocess_mode=False
                )
            except BaseException:
                gc.unfreeze()
                raise
            _open.add(self)
        self.renderer = self._engine.renderer
        cache, context = config.cache_config, config.model_config.max_model_len
        self.cache_tokens: int = max((cache.num_gpu_blocks or 0) * cache.block_size, context)

    def add(
        self,
        request_id: str,
        prompt: TokenizedPrompt,
        params: SamplingParams,
        scheduling: Scheduling,
    ) -> None:
        size = self._config.model_config.get_vocab_size()
        if min(prompt.token_ids) < 0 or max(prompt.token_ids) >= size:
            raise InputError(f"The prompt holds a token id outside the vocabulary of {size}.")
        if scheduling.priority and self._config.scheduler_config.policy != "priority":
            raise InputError("A priority needs an engine with scheduling_policy='priority'.")
        self._engine.add_request(
            request_id,
            engine_input(prompt),
            params,
            lora_request=self._adapter(scheduling.lora) if scheduling.lora else None,
            priority=scheduling.priority,
        )

    def abort(self, request_ids: list[str]) -> None:
        self._engine.abort_request(request_ids)

    def step(self) -> list[RequestOutput]:
        with _turn:
            return [out for out in self._engine.step() if isinstance(out, RequestOutput)]

    def close(self) -> None:
        client: Any = self._engine.engine_core
        with _turn:
            _open.discard(self)
            if _open:
                # A full shutdown would destroy the process groups that the others still use.
                client._finalizer.detach()
                client.engine_core.structured_output_manager.clear_backend()
                client.engine_core.model_executor.shutdown()
                client.engine_core.scheduler.shutdown()
            else:
                client.shutdown()
            self.renderer.shutdown()
            _supports_kw.cache_clear()  # Its keys hold each renderer's copies of the tokenizer.
            del self._engine, client
            gc.collect()
        heap.trim()

    def _adapter(self, path: str) -> LoRARequest:
        if self._config.lora_config is None:
            raise InputError(f"The adapter {path!r} needs an engine loaded with enable_lora=True.")
        if path not in self._adapters:
            adapter = LoRARequest(path, next(self._adapter_ids), path)
            # Loaded now: one that failed to load during a step would take the engine down.
            with _turn:
                self._engine.add_lora(adapter)
            self._adapters[path] = adapter
        return self._adapters[path]
