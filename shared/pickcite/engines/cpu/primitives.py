"""What the compiled loops are built from. They compute in float32.

NumPy has no bfloat16, so a 16-bit tensor is passed as its bit patterns. Numba keys its disk cache
on a loop's own file: after a change here, delete this folder's `__pycache__`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

WRITABLE = (torch.bfloat16, torch.float32)
# `multiply_add` keeps ROWS by LANES sums in vector registers.
ROWS = 4
LANES = 64 if torch.cpu.get_capabilities().get("avx512_f") else 16

_BITS = {torch.bfloat16: torch.uint16, torch.float16: torch.int16}
# Sums may be reordered, which lets them be vectorized. Infinities and NaNs keep their meaning.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "arcp", "nsz"},
    "error_model": "numpy",
}
_typed: Callable[..., Callable[[Any], Any]] = partial(overload, strict=False)
_in_llvm: Callable[..., Any] = intrinsic
_view: Callable[..., Array] = numba.carray

compiled: Callable[..., Any] = numba.njit(cache=True, nogil=True, **_OPTIONS)
inlined: Callable[..., Any] = numba.njit(inline="always", **_OPTIONS)


def array(tensor: torch.Tensor) -> Array:
    """A view of the same memory."""
    return tensor.view(_BITS.get(tensor.dtype, tensor.dtype)).numpy()


LIKE = {dtype: array(torch.empty(0, dtype=dtype)) for dtype in (*WRITABLE, torch.float16)}
"""Tells a compiled loop the type of what is at an address."""


@_in_llvm
def pointer(typing: Any, address: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], ir.IntType(8).as_pointer())

    return numba.types.voidptr(address), emit


@inlined
def rows_at(address: int, count: int, width: int, like: Array) -> Array:
    """The memory of a contiguous tensor. In a step of one token, `array` costs more than a loop."""
    return _view(pointer(address), (count, width), like.dtype)


def widened(stored: Any) -> Any:
    raise NotImplementedError("Only compiled code calls this.")


def narrowed(value: Any, like: Any) -> Any:
    raise NotImplementedError("Only compiled code calls this.")


@_typed(widened)
def _widen(stored: Any) -> Callable[[Any], Any]:
    def from_float16(stored: Any) -> Any:
        bits = np.uint32(np.uint32(np.int32(stored) << 13) & 0x8FFFE000)
        return bits.view(np.float32) * np.float32(2.0**112)

    if stored == numba.uint16:
        return lambda stored: np.uint32(np.uint32(stored) << 16).view(np.float32)
    return from_float16 if stored == numba.int16 else lambda stored: stored


@_typed(narrowed)
def _narrow(value: Any, like: Any) -> Callable[[Any, Any], Any]:
    def to_nearest_even(value: Any, like: Any) -> Any:
        bits = np.float32(value).view(np.uint32)
        return np.uint16(np.uint32(bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)

    return (lambda value, like: value) if like.dtype == numba.float32 else to_nearest_even


@inlined
def exp(x: Any) -> Any:
    """For x <= 0, within 3e-6. Unlike a call to the C library, it can be vectorized."""
    f = np.float32
    # Much smaller results would make subnormal products, which are slow.
    power = max(x * f(1.4426950409), f(-80))
    whole = np.floor(power + f(0.5))
    r = (power - whole) * f(0.6931471806)
    series = f(1) + r * (f(1) + r * (f(1 / 2) + r * (f(1 / 6) + r * (f(1 / 24) + r * f(1 / 120)))))
    return series * np.int32(np.int32(np.int32(whole) + 127) << 23).view(np.float32)


@_in_llvm
def multiply_add(typing: Any, sums: Any, a: Any, b: Any, row: Any, depth: Any) -> Any:
    """`sums[row:row + ROWS] += a[row:row + ROWS, :depth] @ b[:depth]`, with no check of bounds.

    `sums` and `b` are contiguous and LANES wide. Numba's own loops would keep the sums in memory.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = ir.VectorType(ir.FloatType(), LANES)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)

        def at(argument: int, *indices: Any) -> Any:
            kind = signature.args[argument]
            matrix = context.make_array(kind)(context, builder, values[argument])
            return cgutils.get_item_pointer(context, builder, kind, matrix, indices)

        def line(argument: int, index: Any) -> Any:
            return builder.bitcast(at(argument, index, index.type(0)), vector.as_pointer())

        rows = [builder.add(values[3], values[3].type(n)) for n in range(ROWS)]
        held = [cgutils.alloca_once_value(builder, builder.load(line(0, r), align=4)) for r in rows]
        with cgutils.for_range(builder, values[4]) as loop:
            right = builder.load(line(2, loop.index), align=4)
            for r, total in zip(rows, held, strict=True):
                factor = builder.load(at(1, r, loop.index))
                left = builder.insert_element(vector(None), factor, ir.IntType(32)(0))
                left = builder.shuffle_vector(left, left, first_lane)
                product = builder.fmul(left, right, flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for r, total in zip(rows, held, strict=True):
            builder.store(builder.load(total), line(0, r), align=4)

    return numba.void(sums, a, b, numba.intp, numba.intp), emit
