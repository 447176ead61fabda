"""Matrix products from weights of 16, 8 or 4 bits, which are widened in registers.

The weights are read once, from end to end. Each input's sums are formed in the same order whatever
its neighbours, so its result does not depend on them at all.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Self

import numba
import numpy as np
import torch
from torch import Tensor

from pickcite.engines.cpu import tapes
from pickcite.engines.cpu.nibbles import round_to_nibbles
from pickcite.engines.cpu.primitives import (
    LIKE,
    WRITABLE,
    Array,
    array,
    compiled,
    inlined,
    narrowed,
    pointer,
    rows_at,
    widened,
)
from pickcite.engines.cpu.threads import PARALLEL, on_threads, share_out, take_next
from pickcite.engines.cpu.tiles import GROUP, HEIGHT, NIBBLE_BYTES, WIDTH, add_tile, unpack

NIBBLES = torch.uint8
"""Stands for 4 bits a weight."""

# The outputs that a thread takes at a time.
_BLOCK = 64
_PANELS = _BLOCK // WIDTH
_PACKED_AT_ONCE = 8 * _BLOCK
# With more inputs, their sums and the nibbles' steps do not fit the registers together.
_UNPACKED_ABOVE = HEIGHT // 2
_CACHE_LINE = 64
_callback: Callable[..., Any] = numba.cfunc


class Matrix:
    """A layer's weight, stored as bfloat16, float16, int8 or NIBBLES.

    In the last two, each GROUP weights of a row share a scale. Inputs are then rounded in the same
    groups, but to 16 bits, which leaves room for their outliers.
    """

    def __init__(self, shape: Sequence[int], stored: torch.dtype) -> None:
        """It holds nothing until it is `filled`, or is `holding` another one's `arrays`."""
        (self._outputs, self._inputs), self._stored = shape, stored
        blocks, groups = -(-self._outputs // _BLOCK), -(-self._inputs // GROUP)
        is_whole, size = not stored.is_floating_point, _panel_size(stored == NIBBLES)
        self._weights = _aligned((blocks, groups, _PANELS, size), stored)
        self._scales = np.empty((blocks * is_whole, groups, _BLOCK), np.float32)
        self._x_like = np.empty(0, np.int16 if is_whole else np.float32)
        self._work = _worker(self._weights.dtype.name, self._x_like.dtype.name).address

    @property
    def arrays(self) -> tuple[Array, Array]:
        return self._weights, self._scales

    def holding(self, weights: Array, scales: Array) -> Self:
        self._weights, self._scales = weights, scales
        return self

    def filled(self, weight: Tensor) -> Self:
        for start in range(0, self._outputs, _PACKED_AT_ONCE):
            self._pack(weight[start : start + _PACKED_AT_ONCE], start // _BLOCK, self._stored)
        return self

    def __call__(self, x: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
        """`x @ weight.T`, summed in float32 and given in `dtype`."""
        *leading, inputs = x.shape
        if inputs != self._inputs:
            raise ValueError(f"The matrix takes {self._inputs} inputs; got {inputs}.")
        if dtype not in WRITABLE:
            return self(x).to(dtype)
        x, out = x.contiguous(), torch.empty(*leading, self._outputs, dtype=dtype)
        tapes.run(
            _multiply,
            *(x.data_ptr(), math.prod(leading), inputs, LIKE[x.dtype]),
            *(out.data_ptr(), self._outputs, LIKE[dtype]),
            *(self._weights, self._scales, self._x_like),
            *(PARALLEL, self._work, torch.get_num_threads()),
        )
        return out

    def _pack(self, rows: Tensor, block: int, stored: torch.dtype) -> None:
        padding = (0, -self._inputs % GROUP, 0, -len(rows) % _BLOCK)
        rows = torch.nn.functional.pad(rows, padding) if any(padding) else rows
        grouped = rows.reshape(len(rows) // _BLOCK, _BLOCK, -1, GROUP)
        blocks = slice(block, block + len(grouped))
        if stored == NIBBLES:
            targets = self._weights[blocks], self._scales[blocks]
            share_out(round_to_nibbles, array(rows.contiguous()), *targets)
            return
        if stored == torch.int8:
            scales = grouped.abs().amax(-1, keepdim=True).float().clamp_(min=1e-30) / 127
            self._scales[blocks] = scales[..., 0].transpose(1, 2).numpy()
            grouped = (grouped / scales).round_()
        # A pair of columns moves as one number.
        pair = torch.int16 if stored == torch.int8 else torch.int32
        pairs = grouped.to(stored).contiguous().view(pair).unflatten(1, (_PANELS, WIDTH))
        target = torch.from_numpy(self._weights[blocks]).view(pair).unflatten(-1, (-1, WIDTH))
        target.copy_(pairs.permute(0, 3, 1, 4, 2))


def _panel_size(has_nibbles: bool) -> int:
    return NIBBLE_BYTES if has_nibbles else GROUP * WIDTH


def _aligned(shape: tuple[int, ...], dtype: torch.dtype) -> Array:
    """NumPy asks for huge pages, which PyTorch does not, but aligns less."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.empty(size + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    return array(torch.from_numpy(memory[start : start + size]).view(dtype)).reshape(shape)


@compiled
def _multiply(
    x_at: int,
    rows: int,
    inputs: int,
    given: Array,
    out_at: int,
    outputs: int,
    wanted: Array,
    weights: Array,
    scales: Array,
    x_like: Array,
    parallel: int,
    work: int,
    threads: int,
) -> None:
    x, (blocks, groups) = rows_at(x_at, rows, inputs, given), weights.shape[:2]
    grouped = np.zeros((groups, len(x), GROUP), x_like.dtype)
    x_scales = np.empty((groups, len(x)), np.float32)
    for row in range(len(x)):
        for group in range(groups):
            values, into = x[row, group * GROUP : (group + 1) * GROUP], grouped[group, row]
            if len(scales):
                x_scales[group, row] = _round(values, into)
            else:
                for i in range(len(values)):
                    into[i] = widened(values[i])
    job = np.zeros(11, np.int64)
    job[1], job[2], job[3], job[4], job[5] = blocks, groups, rows, outputs, wanted.itemsize
    job[6], job[7], job[8] = out_at, grouped.ctypes.data, x_scales.ctypes.data
    job[9], job[10] = weights.ctypes.data, scales.ctypes.data
    on_threads(parallel, work, threads, job, (grouped, x_scales))


@compiled
def _round(values: Array, into: Array) -> Any:
    # Magnitudes order like their bits, and a maximum of integers can be vectorized.
    top = np.int32(0)
    for i in range(len(values)):
        top = max(top, np.int32(np.float32(widened(values[i])).view(np.int32) & 0x7FFFFFFF))
    scale = np.int32(top).view(np.float32) / np.float32(32767) + np.float32(1e-30)
    for i in range(len(values)):
        into[i] = np.int32(np.rint(widened(values[i]) / scale))
    return scale


@compiled
def _write(sums: Array, out: Array, start: int) -> None:
    for row in range(len(out)):
        for panel in range(_PANELS):
            into, found = out[row, start + panel * WIDTH :], sums[panel, row]
            for lane in range(min(WIDTH, len(into))):
                into[lane] = narrowed(found[lane], out)


@inlined
def _add_group(sums: Array, x: Array, x_scales: Array, weights: Array, scales: Array) -> None:
    tiles = -(-len(x) // HEIGHT)
    for tile in range(tiles):
        start, end = tile * len(x) // tiles, (tile + 1) * len(x) // tiles
        for panel in range(_PANELS):
            own = weights[panel], scales[panel]
            add_tile(sums[panel, start:], x[start:], x_scales[start:], own[0], own[1], end - start)


@cache
def _worker(weights_in: str, x_in: str) -> Any:
    """What each thread runs: it takes blocks of outputs until none is left."""
    stored, x_type = getattr(np, weights_in), getattr(np, x_in)
    has_nibbles = weights_in == "uint8"
    size = _panel_size(has_nibbles)

    def work(address: Any) -> None:
        job = numba.carray(address, 11, np.int64)
        blocks, groups, rows, outputs, is_wide = job[1], job[2], job[3], job[4], job[5] == 4
        wide = numba.carray(pointer(job[6]), (rows, outputs), np.float32)
        narrow = numba.carray(pointer(job[6]), (rows, outputs), np.uint16)
        x = numba.carray(pointer(job[7]), (groups, rows, GROUP), x_type)
        x_scales = numba.carray(pointer(job[8]), (groups, rows), np.float32)
        weights = numba.carray(pointer(job[9]), (blocks, groups, _PANELS, size), stored)
        scales = numba.carray(pointer(job[10]), (blocks, groups, _PANELS, WIDTH), np.float32)
        # Rows of the output can be a power of two apart, and would then evict each other.
        sums = np.empty((_PANELS, rows, WIDTH), np.float32)
        wider = np.empty((_PANELS, GROUP * WIDTH), x_type)
        for _ in range(blocks):
            block = take_next(address)
            if block >= blocks:
                break
            sums[:] = 0
            for group in range(groups):
                own = weights[block, group]
                if has_nibbles and rows > _UNPACKED_ABOVE:
                    for panel in range(_PANELS):
                        unpack(wider[panel], own[panel])
                    _add_group(sums, x[group], x_scales[group], wider, scales[block, group])
                else:
                    _add_group(sums, x[group], x_scales[group], own, scales[block, group])
            if is_wide:
                _write(sums, wide, block * _BLOCK)
            else:
                _write(sums, narrow, block * _BLOCK)

    return _callback(numba.void(numba.types.voidptr), cache=True, error_model="numpy")(work)
