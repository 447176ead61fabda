"""`quantization="int8"`, from an ordinary checkpoint.

Each layer is packed as soon as its weight has arrived, so the whole model is never in 16 bits.
"""

from typing import Any, Self

import torch
from vllm.model_executor.layers.linear import (
    LinearBase,
    UnquantizedLinearMethod,
    register_weight_loader_v2_supported_method,
)
from vllm.model_executor.layers.quantization import register_quantization_config
from vllm.model_executor.layers.quantization.base_config import QuantizationConfig

from pickcite.engines.cpu import INT8, heap
from pickcite.engines.cpu.linear import pack


@register_weight_loader_v2_supported_method
class Int8Method(UnquantizedLinearMethod):
    def create_weights(self, layer: Any, *args: Any, **kwargs: Any) -> None:
        load, arrived = kwargs["weight_loader"], 0

        def load_and_pack(weight: Any, part: torch.Tensor, *rest: Any, **named: Any) -> None:
            nonlocal arrived
            load(weight, part, *rest, **named)
            arrived += part.numel()  # A merged layer comes in several parts.
            if arrived == weight.numel():
                self.process_weights_after_loading(layer)

        kwargs["weight_loader"] = load_and_pack
        super().create_weights(layer, *args, **kwargs)

    def process_weights_after_loading(self, layer: Any) -> None:
        if layer.weight.numel():
            pack(layer, int8=True)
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

    def get_quant_method(self, layer: torch.nn.Module, prefix: str) -> Int8Method | None:
        return Int8Method() if isinstance(layer, LinearBase) else None


def register() -> None:
    register_quantization_config(INT8)(Int8Config)
