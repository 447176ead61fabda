"""The calls into the engine of a `vllm.LLM`."""

import gc
import itertools
import threading
from collections.abc import Callable

from vllm import LLM, RequestOutput, SamplingParams
from vllm.inputs import EngineInput, tokens_input
from vllm.lora.request import LoRARequest

from pickcite.engines.cpu import heap
from pickcite.engines.requests import Scheduling
from pickcite.engines.vllm.teardown import shut_down
from pickcite.errors import InputError
from pickcite.prompts import TokenizedPrompt

# vLLM keeps its forward context and process groups in globals: engines in a process take turns.
_turn = threading.Lock()
_open: set["Core"] = set()


class Core:
    """Not thread-safe: one thread builds it and makes every call."""

    def __init__(self, start: Callable[[], LLM]) -> None:
        self._adapters: dict[str, LoRARequest] = {}
        self._adapter_ids = itertools.count(1)  # vLLM keeps the id of one that failed to load.
        with _turn:
            # vLLM collects four times as it starts, and then freezes the heap until it shuts down.
            gc.freeze()
            try:
                self._engine = start().llm_engine
            except BaseException:
                gc.unfreeze()
                raise
            _open.add(self)
        self.config, self.renderer = self._engine.vllm_config, self._engine.renderer
        cache, context = self.config.cache_config, self.config.model_config.max_model_len
        self.cache_tokens: int = max((cache.num_gpu_blocks or 0) * cache.block_size, context)

    def add(
        self,
        request_id: str,
        prompt: TokenizedPrompt,
        params: SamplingParams,
        scheduling: Scheduling,
    ) -> None:
        size = self.config.model_config.get_vocab_size()
        if min(prompt.token_ids) < 0 or max(prompt.token_ids) >= size:
            raise InputError(f"The prompt holds a token id outside the vocabulary of {size}.")
        if scheduling.priority and self.config.scheduler_config.policy != "priority":
            raise InputError("A priority needs an engine with scheduling_policy='priority'.")
        self._engine.add_request(
            request_id,
            _input(prompt),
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
        with _turn:
            _open.discard(self)
            shut_down(self._engine, is_last=not _open)
            del self._engine
            gc.collect()
        heap.trim()

    def _adapter(self, path: str) -> LoRARequest:
        if self.config.lora_config is None:
            raise InputError(f"The adapter {path!r} needs an engine loaded with enable_lora=True.")
        if path not in self._adapters:
            adapter = LoRARequest(path, next(self._adapter_ids), path)
            # Loaded now: one that failed to load during a step would take the engine down.
            with _turn:
                self._engine.add_lora(adapter)
            self._adapters[path] = adapter
        return self._adapters[path]


def _input(prompt: TokenizedPrompt) -> EngineInput:
    if not prompt.features:
        return tokens_input(prompt.token_ids)
    from pickcite.engines.vllm.features import with_features

    return with_features(prompt)
