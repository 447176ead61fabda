"""Loops that Numba compiles, where PyTorch would spend its time on dispatch and on copies.

They compute in float32. NumPy has no bfloat16, so such a tensor is passed as its 16-bit patterns.
Numba keys its disk cache on this file alone, so all that they call is in it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numba
import numpy as np
import torch
from numba.extending import overload
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]

DTYPES = (torch.bfloat16, torch.float32)

# Sums may be reordered, which lets them be vectorized. Infinities and NaNs keep their meaning.
_FAST = {"reassoc", "contract", "arcp", "nsz"}
_compiled: Callable[..., Any] = numba.njit(cache=True, nogil=True, fastmath=_FAST)
_inlined: Callable[..., Any] = partial(overload, strict=False)


def array(tensor: torch.Tensor) -> Array:
    """A view of the same memory."""
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def _value(stored: Any) -> Any:
    raise NotImplementedError("Only compiled code calls this.")


def _stored(value: Any, like: Any) -> Any:
    raise NotImplementedError("Only compiled code calls this.")


@_inlined(_value)
def _widen(stored: Any) -> Callable[[Any], Any]:
    if stored == numba.float32:
        return lambda stored: stored
    return lambda stored: np.uint32(np.uint32(stored) << 16).view(np.float32)


@_inlined(_stored)
def _narrow(value: Any, like: Any) -> Callable[[Any, Any], Any]:
    def to_nearest_even(value: Any, like: Any) -> Any:
        bits = np.float32(value).view(np.uint32)
        return np.uint16(np.uint32(bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)

    return (lambda value, like: value) if like.dtype == numba.float32 else to_nearest_even


@_compiled
def rms_norm(x: Array, weight: Array, epsilon: float, out: Array) -> None:
    """`x` and `out` are [tokens, size]."""
    for token in range(len(x)):
        row, result, total = x[token], out[token], np.float32(0)
        for i in range(len(row)):
            total += _value(row[i]) * _value(row[i])
        scale = np.float32(1 / np.sqrt(total / len(row) + epsilon))
        for i in range(len(row)):
            result[i] = _stored(_value(row[i]) * scale * _value(weight[i]), out)


@_compiled
def rotate(x: Array, positions: Array, cos_sin: Array, head_size: int) -> None:
    """Rotary positions on the two halves of each head of [tokens, heads * size], in place."""
    half = cos_sin.shape[1] // 2
    for token in range(len(x)):
        cos, sin = cos_sin[positions[token], :half], cos_sin[positions[token], half:]
        for start in range(0, x.shape[1], head_size):
            first, second = x[token, start : start + half], x[token, start + half :]
            for i in range(half):
                a, b, c, s = _value(first[i]), _value(second[i]), _value(cos[i]), _value(sin[i])
                first[i], second[i] = _stored(a * c - b * s, x), _stored(b * c + a * s, x)


@_compiled
def attend_one_each(
    queries: Array,
    cache: Array,
    slots: Array,
    bounds: Array,
    scale: float,
    out: Array,
    thread: int,
    threads: int,
) -> None:
    """Query `r` of [requests, heads, size] sees `slots[bounds[r]:bounds[r + 1]]` where they lie."""
    key_heads = cache.shape[1]
    group = queries.shape[1] // key_heads
    for job in range(thread, (len(bounds) - 1) * key_heads, threads):
        request, head = divmod(job, key_heads)
        own, first = slots[bounds[request] : bounds[request + 1]], head * group
        _attend(
            queries[request, first : first + group], cache, head, own, scale, out[request, first:]
        )


@_compiled
def _attend(stored: Array, cache: Array, head: int, slots: Array, scale: float, out: Array) -> None:
    group, size = stored.shape
    queries, sums = np.empty((group, size), np.float32), np.zeros((group, size), np.float32)
    weights = np.empty((group, len(slots)), np.float32)
    for g in range(group):
        for i in range(size):
            queries[g, i] = _value(stored[g, i]) * scale
    for j in range(len(slots)):
        key = cache[slots[j], head]
        for g in range(group):
            query, score = queries[g], np.float32(0)
            for i in range(size):
                score += query[i] * _value(key[i])
            weights[g, j] = score
    for g in range(group):
        row, top, total = weights[g], np.float32(-np.inf), np.float32(0)
        for score in row:
            top = max(top, score)
        for j in range(len(row)):
            row[j] = np.exp(row[j] - top)
            total += row[j]
        for j in range(len(row)):
            row[j] /= total
    for j in range(len(slots)):
        value = cache[slots[j], head, size:]
        for g in range(group):
            summed, weight = sums[g], weights[g, j]
            for i in range(size):
                summed[i] += weight * _value(value[i])
    for g in range(group):
        for i in range(size):
            out[g, i] = _stored(sums[g, i], out)
