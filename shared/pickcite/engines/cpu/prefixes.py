"""The keys and values of pickcite's own examples on disk, as each takes seconds to compute."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from vllm.v1.request import Request

from pickcite.engines.checkpoints import digest, outputs_key
from pickcite.engines.cpu import LASTING
from pickcite.engines.cpu.primitives import array
from pickcite.saving import cache_folder, keep

_MOST = 16


class KeptPrefixes:
    """It is called between steps, when every cached block holds its values."""

    def __init__(self, scheduler: Any) -> None:
        config, groups = scheduler.vllm_config, scheduler.kv_cache_config.kv_cache_groups
        self._manager, self._block = scheduler.kv_cache_manager, config.cache_config.block_size
        layers = config.compilation_config.static_forward_context
        self._layers = [layers[name] for name in groups[0].layer_names]
        # A sliding window gives its early blocks back.
        is_plain = len(groups) == 1 and not any(one.sliding_window for one in self._layers)
        is_cached = is_plain and config.cache_config.enable_prefix_caching
        self._model = outputs_key(config) if is_cached else None

    def restore(self, request: Request) -> None:
        """Put the start of its prompt in the prefix cache, if it was kept."""
        count, path = self._lasting(request)
        if not path or self._manager.get_num_cached_tokens(request) >= count:
            return
        first = self._layers[0].kv_cache
        shape = len(self._layers), count // self._block, *first.shape[1:]
        try:
            values = np.fromfile(path, array(first).dtype).reshape(shape)
        except (OSError, ValueError):
            return
        with suppress(OSError):
            path.touch()
        blocks, cached = self._manager.get_computed_blocks(request)[:2]
        if self._manager.allocate_slots(request, count - cached, cached, blocks) is None:
            return
        new = slice(cached // self._block, count // self._block)
        ids = self._manager.get_block_ids(request.request_id)[0][new]
        for layer, own in zip(self._layers, values, strict=True):
            array(layer.kv_cache)[ids] = own[new]
        self._manager.free(request)

    def keep(self, request: Request) -> None:
        """Before its blocks are freed."""
        count, path = self._lasting(request)
        if path and request.num_output_tokens and not path.exists():
            ids = self._manager.get_block_ids(request.request_id)[0][: count // self._block]
            keep(path, (array(layer.kv_cache)[ids].tobytes() for layer in self._layers), _MOST)

    def _lasting(self, request: Request) -> tuple[int, Path | None]:
        asked = (request.sampling_params and request.sampling_params.extra_args) or {}
        count = asked.get(LASTING, 0) // self._block * self._block
        if not count or not self._model or request.lora_request or request.mm_features:
            return 0, None
        ids = list(map(int, request.all_token_ids[:count]))
        return count, cache_folder("prefixes") / digest(self._model, self._block, ids)
