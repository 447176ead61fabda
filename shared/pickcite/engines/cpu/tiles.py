"""The innermost loop of a matrix product, in LLVM's portable vector code.

A tile is up to HEIGHT inputs by WIDTH outputs, over one GROUP of columns. Its sums stay in
registers. Weights lie as [GROUP / 2, WIDTH, 2]: each lane holds two neighbouring columns.
At 4 bits a panel has each RUN's steps and offsets, and then [GROUP / 4, WIDTH] numbers of 16 bits,
whose nibbles are two pairs of columns for each half of the outputs.
Numba keys its disk cache on a loop's own file: after a change here, delete `__pycache__`.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numba
import torch
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

GROUP = 128
_VECTOR, HEIGHT = (16, 12) if torch.cpu.get_capabilities().get("avx512_f") else (8, 6)
WIDTH = 2 * _VECTOR
RUN, OFFSET_UNIT = 32, 4
RUNS = GROUP // RUN
STEP_BYTES = 2 * RUNS * WIDTH
NIBBLE_BYTES = STEP_BYTES + GROUP * WIDTH // 2

# The processor's own prefetching stops at each page's end.
_PREFETCHED_BYTES = 2048
_I8, _I16, _I32, _FLOAT = ir.IntType(8), ir.IntType(16), ir.IntType(32), ir.FloatType()
_in_llvm: Callable[..., Any] = intrinsic


@_in_llvm
def add_tile(
    typing: Any, out: Any, x: Any, x_scales: Any, weights: Any, scales: Any, height: Any
) -> Any:
    """`out[:height, :WIDTH] += x[:height] @ weights`, with no check of bounds.

    bfloat16 weights come as uint16 and float16 as int16, with `x` in float32. Whole numbers go
    with `x` in int16, and only then are the scales used. They are int16, int8, or nibbles as uint8.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        arrays = [
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args[:-1], values, strict=False)
        ]
        for rows in range(1, HEIGHT + 1):
            with builder.if_then(builder.icmp_signed("==", values[-1], values[-1].type(rows))):
                _Tile(builder, weights.dtype, x.dtype == numba.int16, *arrays).add(rows)

    return numba.void(out, x, x_scales, weights, scales, numba.intp), emit


@_in_llvm
def unpack(typing: Any, into: Any, nibbles: Any) -> Any:
    """A panel of nibbles as int16, for several tiles to read."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if nibbles.dtype != numba.uint8:  # Numba also compiles a branch that is never taken.
            return
        target, source = (
            context.make_array(kind)(context, builder, value).data
            for kind, value in zip(signature.args, values, strict=True)
        )

        def store(pair: Any, halves: list[Any]) -> None:
            for half, weights in enumerate(halves):
                first = builder.add(builder.mul(pair, _I32(2 * WIDTH)), _I32(half * WIDTH))
                place = builder.bitcast(builder.gep(target, [first]), weights.type.as_pointer())
                builder.store(weights, place, align=2)

        _Vectors(builder).for_nibbles(source, store)

    return numba.void(into, nibbles), emit


class _Vectors:
    def __init__(self, builder: Any) -> None:
        self._do = builder

    def for_nibbles(self, panel: Any, use: Callable[[Any, list[Any]], None]) -> None:
        """Give `use` the number of each pair of columns, and its weights in two halves."""
        do = self._do
        with cgutils.for_range(do, _I32(RUNS)) as run:
            first = do.mul(run.index, _I32(2 * WIDTH))
            self._prefetch(do.gep(panel, [first]))
            steps, offsets = (
                [
                    self._paired(do.gep(panel, [do.add(first, _I32(at + n * _VECTOR))]))
                    for n in (0, 1)
                ]
                for at in (0, WIDTH)
            )
            offsets = [do.mul(one, one.type(OFFSET_UNIT)) for one in offsets]
            with cgutils.for_range(do, _I32(RUN // 4)) as loop:
                quad = do.add(do.mul(run.index, _I32(RUN // 4)), loop.index)
                place = do.gep(panel, [do.add(do.mul(quad, _I32(2 * WIDTH)), _I32(STEP_BYTES))])
                self._prefetch(place)
                bits = self._load(place, _I16, WIDTH)
                for pair in (0, 1):
                    shifted = (do.lshr(bits, bits.type(8 * pair + 4 * half)) for half in (0, 1))
                    halves = [
                        do.add(do.mul(do.and_(one, bits.type(15)), step), offset)
                        for one, step, offset in zip(shifted, steps, offsets, strict=True)
                    ]
                    use(do.add(do.mul(quad, _I32(2)), _I32(pair)), halves)

    def _paired(self, pointer: Any) -> Any:
        """A byte for each output, in both of its lanes."""
        values = self._do.sext(self._load(pointer, _I8, _VECTOR), ir.VectorType(_I16, _VECTOR))
        lanes = ir.VectorType(_I32, WIDTH)([lane // 2 for lane in range(WIDTH)])
        return self._do.shuffle_vector(values, values, lanes)

    def _prefetch(self, pointer: Any) -> None:
        ahead = self._do.gep(self._do.bitcast(pointer, _I8.as_pointer()), [_I32(_PREFETCHED_BYTES)])
        self._call("llvm.prefetch.p0", ir.VoidType(), ahead, _I32(0), _I32(3), _I32(1))

    def _call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self._do.call(cgutils.get_or_insert_function(self._do.module, kind, name), arguments)

    def _load(self, pointer: Any, element: Any, count: int) -> Any:
        kind = ir.VectorType(element, count).as_pointer()
        return self._do.load(self._do.bitcast(pointer, kind), align=1)


class _Tile(_Vectors):
    def __init__(self, builder: Any, stored: Any, is_whole: bool, out: Any, *others: Any) -> None:
        super().__init__(builder)
        self._stored, self._whole = stored, is_whole
        self._out, self._out_stride = out.data, builder.extract_value(out.strides, 0)
        self._x, self._x_scales, self._weights, self._scales = (one.data for one in others)

    def add(self, rows: int) -> None:
        do, zero = self._do, ir.VectorType(_I32 if self._whole else _FLOAT, _VECTOR)(None)
        sums = [[cgutils.alloca_once_value(do, zero) for _ in range(2)] for _ in range(rows)]
        if self._stored == numba.uint8:
            self.for_nibbles(self._weights, partial(self._add_integers, sums))
        else:
            with cgutils.for_range(do, _I32(GROUP // 2)) as loop:
                self._add_pair(sums, loop.index)
        for row, halves in enumerate(sums):
            for half, total in enumerate(halves):
                self._write(row, half * _VECTOR, do.load(total))

    def _add_pair(self, sums: list[list[Any]], index: Any) -> None:
        do, is_bytes = self._do, self._stored == numba.int8
        first = do.mul(index, _I32(2 * WIDTH))
        pairs = [do.gep(self._weights, [do.add(first, _I32(n * WIDTH))]) for n in range(2)]
        # What was unpacked is in the cache already.
        for pair in pairs[: int(is_bytes) if self._whole else 2]:
            self._prefetch(pair)
        if self._whole:
            weights = [self._load(pair, _I8 if is_bytes else _I16, WIDTH) for pair in pairs]
            self._add_integers(sums, index, weights)
        else:
            self._add_floats(sums, do.gep(self._x, [do.mul(index, _I32(2))]), pairs)

    def _add_floats(self, sums: list[list[Any]], x: Any, pairs: list[Any]) -> None:
        do = self._do
        for column in range(2):
            weights = [self._widened(pair, column) for pair in pairs]
            for row, halves in enumerate(sums):
                factor = self._spread(do.load(do.gep(x, [_I32(row * GROUP + column)])))
                for total, weight in zip(halves, weights, strict=True):
                    do.store(self._multiply_add(factor, weight, do.load(total)), total)

    def _add_integers(self, sums: list[list[Any]], index: Any, pairs: list[Any]) -> None:
        """In the form that LLVM turns into one instruction for each two products."""
        do, wide = self._do, ir.VectorType(_I32, WIDTH)
        weights = [do.sext(pair, wide) for pair in pairs]
        x = do.gep(self._x, [do.mul(index, _I32(2))])
        for row, halves in enumerate(sums):
            both = do.load(do.bitcast(do.gep(x, [_I32(row * GROUP)]), _I32.as_pointer()))
            factors = do.sext(do.bitcast(self._spread(both), ir.VectorType(_I16, WIDTH)), wide)
            for total, weight in zip(halves, weights, strict=True):
                products = do.mul(factors, weight)
                summed = do.add(self._column(products, 0), self._column(products, 1))
                do.store(do.add(do.load(total), summed), total)

    def _widened(self, pair: Any, column: int) -> Any:
        do, floats = self._do, ir.VectorType(_FLOAT, _VECTOR)
        if self._stored == numba.int16:
            return do.fpext(self._column(self._load(pair, ir.HalfType(), WIDTH), column), floats)
        bits = self._load(pair, _I32, _VECTOR)
        upper = do.and_(bits, bits.type(-(2**16))) if column else do.shl(bits, bits.type(16))
        return do.bitcast(upper, floats)

    def _write(self, row: int, lane: int, total: Any) -> None:
        do, floats = self._do, ir.VectorType(_FLOAT, _VECTOR)
        offset = do.mul(self._out_stride, self._out_stride.type(row))
        start = do.gep(do.bitcast(self._out, _I8.as_pointer()), [offset])
        place = do.bitcast(do.gep(start, [_I32(4 * lane)]), floats.as_pointer())
        if self._whole:
            scale = do.fmul(
                self._spread(do.load(do.gep(self._x_scales, [_I32(row)]))),
                self._load(do.gep(self._scales, [_I32(lane)]), _FLOAT, _VECTOR),
            )
            total = self._multiply_add(do.sitofp(total, floats), scale, do.load(place, align=4))
        else:
            total = do.fadd(total, do.load(place, align=4))
        do.store(total, place, align=4)

    def _multiply_add(self, a: Any, b: Any, total: Any) -> Any:
        return self._call(f"llvm.fmuladd.v{_VECTOR}f32", total.type, a, b, total)

    def _spread(self, value: Any) -> Any:
        first = self._do.insert_element(ir.VectorType(value.type, _VECTOR)(None), value, _I32(0))
        return self._do.shuffle_vector(first, first, ir.VectorType(_I32, _VECTOR)(None))

    def _column(self, pairs: Any, column: int) -> Any:
        lanes = ir.VectorType(_I32, _VECTOR)(list(range(column, WIDTH, 2)))
        return self._do.shuffle_vector(pairs, pairs, lanes)
