"""`quantization="int8"` and `"int4"`, from an ordinary checkpoint.

Each layer is packed as soon as its weight has arrived, so the whole model is never in 16 bits.
"""

from functools import cached_property
from typing import Any, Self

import torch
from vllm.config import get_current_vllm_config
from vllm.model_executor.layers.linear import (
    LinearBase,
    QKVParallelLinear,
    UnquantizedLinearMethod,
    register_weight_loader_v2_supported_method,
)
from vllm.model_executor.layers.quantization import register_quantization_config
from vllm.model_executor.layers.quantization.base_config import QuantizationConfig
from vllm.model_executor.layers.vocab_parallel_embedding import VocabParallelEmbedding

from pickcite.engines.cpu import INT4, INT8, heap
from pickcite.engines.cpu.linear import multiply_with
from pickcite.engines.cpu.packed import PackedWeights
from pickcite.engines.cpu.products import NIBBLES, Matrix


@register_weight_loader_v2_supported_method
class QuantizedMethod(UnquantizedLinearMethod):
    def __init__(self, config: "Int8Config", name: str) -> None:
        super().__init__()
        self._config, self._name = config, name

    def create_weights(self, layer: Any, *args: Any, **kwargs: Any) -> None:
        load, arrived = kwargs["weight_loader"], 0

        def load_and_pack(weight: Any, part: torch.Tensor, *rest: Any, **named: Any) -> None:
            nonlocal arrived
            if not weight.numel() or (not arrived and self._config.restore(layer, self._name)):
                return
            load(weight, part, *rest, **named)
            arrived += part.numel()  # A merged layer comes in several parts.
            if arrived == weight.numel():
                self.process_weights_after_loading(layer)

        kwargs["weight_loader"] = load_and_pack
        super().create_weights(layer, *args, **kwargs)

    def process_weights_after_loading(self, layer: Any) -> None:
        if layer.weight.numel():
            self._config.pack(layer, self._name)
            heap.trim()


class Int8Config(QuantizationConfig):
    def get_name(self) -> Any:
        return INT8

    def get_supported_act_dtypes(self) -> list[torch.dtype]:
        return [torch.bfloat16, torch.float16, torch.float32]

    @classmethod
    def get_min_capability(cls) -> int:
        return 0

    @staticmethod
    def get_config_filenames() -> list[str]:
        return []

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls()

    def get_quant_method(self, layer: torch.nn.Module, prefix: str) -> QuantizedMethod | None:
        return QuantizedMethod(self, prefix) if isinstance(layer, LinearBase) else None

    def restore(self, layer: Any, name: str) -> bool:
        """Give the layer what an earlier start packed, if there is any."""
        return False

    def pack(self, layer: Any, name: str) -> None:
        multiply_with(layer, Matrix(layer.weight.shape, torch.int8).filled(layer.weight.data))

    def finish(self, model: torch.nn.Module) -> None:
        """Pack the output head, and whatever else vLLM does not ask about."""
        for name, layer in model.named_modules():
            own: Any = layer
            if (
                getattr(own, "cpu_linear", None)
                and own.weight.numel()
                and not self.restore(own, name)
            ):
                self.pack(own, name)


class Int4Config(Int8Config):
    """The output head and attention's inputs stay at 8 bits: they are small, and lose most."""

    def get_name(self) -> Any:
        return INT4

    @cached_property
    def _kept(self) -> PackedWeights:
        return PackedWeights(get_current_vllm_config())

    def get_quant_method(self, layer: torch.nn.Module, prefix: str) -> QuantizedMethod | None:
        _ = self._kept  # vLLM's config is at hand only while it builds the model.
        return super().get_quant_method(layer, prefix)

    def restore(self, layer: Any, name: str) -> bool:
        matrix = _empty(layer)
        if kept := self._kept.mapped(name, *matrix.arrays):
            multiply_with(layer, matrix.holding(*kept))
        return kept is not None

    def pack(self, layer: Any, name: str) -> None:
        matrix = _empty(layer).filled(layer.weight.data)
        self._kept.keep(name, *matrix.arrays)
        multiply_with(layer, matrix)

    def finish(self, model: torch.nn.Module) -> None:
        super().finish(model)
        layers: Any = model.named_modules()
        tables: dict[Any, str] = {
            x.weight: name for name, x in layers if isinstance(x, VocabParallelEmbedding)
        }
        for table, name in tables.items():
            table.data = self._kept.table(f"{name}.table", table.data)


def _empty(layer: Any) -> Matrix:
    is_sensitive = isinstance(layer, VocabParallelEmbedding | QKVParallelLinear)
    return Matrix(layer.weight.shape, torch.int8 if is_sensitive else NIBBLES)


def register() -> None:
    register_quantization_config(INT8)(Int8Config)
    register_quantization_config(INT4)(Int4Config)
