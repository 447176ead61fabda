"""The calls into the engine of a `vllm.LLM`."""

import gc
import itertools
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from vllm import LLM, RequestOutput, SamplingParams
from vllm.inputs import EngineInput, tokens_input
from vllm.lora.request import LoRARequest

from pickcite.engines.cpu import heap
from pickcite.engines.requests import Scheduling
from pickcite.engines.vllm.teardown import abandon, shut_down
from pickcite.errors import InputError
from pickcite.prompts import TokenizedPrompt

# vLLM keeps its forward context and process groups in globals: engines in a process take turns.
_turn = threading.Lock()
_open: set["Core"] = set()
_POOLED = "maybe_make_thread_pool"


class Core:
    """Not thread-safe: one thread builds it and makes every call."""

    def __init__(self, start: Callable[[], LLM]) -> None:
        self._adapters: dict[str, LoRARequest] = {}
        self._adapter_ids = itertools.count(1)  # vLLM keeps the id of one that failed to load.
        with _turn:
            # vLLM collects four times as it starts, and then freezes the heap until it shuts down.
            gc.freeze()
            try:
                with _one_tokenizer():
                    self._engine = start().llm_engine
            except BaseException:
                gc.unfreeze()
                raise
            _open.add(self)
        heap.trim()  # What parsing the tokenizer's file took.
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

    def close(self, *, at_exit: bool) -> None:
        with _turn:
            _open.discard(self)
            if at_exit and not _open and self._is_only_memory:
                abandon(self._engine)  # A shutdown collects garbage for two seconds.
                return
            shut_down(self._engine, is_last=not _open)
            del self._engine
            gc.collect()
        heap.trim()

    @property
    def _is_only_memory(self) -> bool:
        """It has no card and no other process."""
        on_cpu = self.config.device_config.device_type == "cpu"
        return on_cpu and self.config.parallel_config.world_size == 1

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


@contextmanager
def _one_tokenizer() -> Iterator[None]:
    """vLLM 0.35 and 0.36 make two copies for other threads, which take a second and 0.1 GB each.

    Only a `VllmTemplate` uses it from another thread, and that asks for its own.
    """
    names = getattr(sys.modules.get("vllm.renderers.base"), "__dict__", {})
    pooled = names.get(_POOLED)
    names[_POOLED] = lambda tokenizer, *_, **__: tokenizer
    try:
        yield
    finally:
        names[_POOLED] = pooled


def _input(prompt: TokenizedPrompt) -> EngineInput:
    if not prompt.features:
        return tokens_input(prompt.token_ids)
    from pickcite.engines.vllm.features import with_features

    return with_features(prompt)
