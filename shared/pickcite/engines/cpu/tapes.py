"""A short step is recorded once and then played back, as a CUDA graph is on a GPU.

A step's products flush the caches, so the Python between them runs cold: for a small model it
takes a third of the step. A tape calls only the arithmetic, on the buffers of the recorded pass.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_recording: ContextVar["Tape | None"] = ContextVar("recording", default=None)
_ALLOCATE = {"empty", "empty_like", "empty_strided", "new_empty"}
_COPY = {"clone", "contiguous", "to"}
_TAKE_OUT = {"add", "cat", "mul", "neg"}


def run(loop: Callable[..., None], *arguments: object) -> None:
    """Call a compiled loop. PyTorch does not see those, so a tape has to be told."""
    loop(*arguments)
    on_playback(loop, *arguments)


def on_playback(call: Callable[..., None], *arguments: object) -> None:
    if tape := _recording.get():
        tape.calls.append(partial(call, *arguments))


class Tape(TorchDispatchMode):
    """One pass of `forward`, for other inputs of the same shapes."""

    def __init__(self, forward: Callable[..., Tensor], **inputs: Tensor) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.calls: list[Callable[[], object]] = []
        self.is_playable = True
        """False if Python looked at a value, and so could go another way with other inputs."""
        self._inputs = {name: tensor.clone() for name, tensor in inputs.items()}
        self._buffers: list[object] = []  # The loops know them only by their addresses.
        token = _recording.set(self)
        try:
            with self:
                self.result = forward(**self._inputs)
        finally:
            _recording.reset(token)

    def play(self, **inputs: Tensor) -> Tensor:
        for name, tensor in inputs.items():
            self._inputs[name].copy_(tensor)
        for call in self.calls:
            call()
        return self.result.clone()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call, name = partial(op, *args, **kwargs or {}), op.overloadpacket.__name__
        self._buffers.append(result := call())
        outputs = tree_leaves(result)
        if op._schema.is_mutable:
            self.calls.append(call)
        elif torch.Tag.dynamic_output_shape in op.tags or not all(map(torch.is_tensor, outputs)):
            self.is_playable = False
        elif name in _TAKE_OUT:
            self.calls.append(partial(getattr(torch, name), *args, **kwargs or {}, out=result))
        elif name not in _ALLOCATE and not (op.is_view and _shares_memory(outputs[0], args[0])):
            self.calls.append(
                partial(result.copy_, args[0]) if name in _COPY else partial(_again, call, outputs)
            )
        return result


def _shares_memory(a: Tensor, b: Tensor) -> bool:
    """`reshape`, `to` and `contiguous` count as views, though they may copy."""
    return a.untyped_storage().data_ptr() == b.untyped_storage().data_ptr()


def _again(call: Callable[[], Any], outputs: list[Tensor]) -> None:
    found = call()
    for into, new in zip(outputs, [found] if torch.is_tensor(found) else found, strict=True):
        into.copy_(new)
