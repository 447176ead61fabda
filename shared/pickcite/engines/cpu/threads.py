"""Runs jobs on PyTorch's own OpenMP threads. A second pool would spin against them."""

import ctypes
from collections.abc import Callable
from typing import Any

import numba
import torch
from llvmlite import ir
from numba.extending import intrinsic

_Work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# Looked up through torch's library, to get the runtime that it is linked with.
_parallel = ctypes.CDLL(torch._C.__file__).GOMP_parallel
_parallel.argtypes = [_Work, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]
_in_llvm: Callable[..., Any] = intrinsic

PARALLEL = ctypes.cast(_parallel, ctypes.c_void_p).value
"""For `on_threads`. It differs between processes, so cached code must be given it."""


def share_out(job: Callable[..., None], *arguments: object) -> None:
    """Call `job(*arguments, index, count)` for each thread. It should release the GIL."""
    count = torch.get_num_threads()
    indices, failures = iter(range(count)), list[BaseException]()

    def work(_: object) -> None:
        try:
            for index in indices:
                job(*arguments, index, count)
        except BaseException as error:  # ctypes would only print it.
            failures.append(error)

    _parallel(_Work(work), None, count, 0)
    if failures:
        raise failures[0]


@_in_llvm
def on_threads(typing: Any, parallel: Any, work: Any, count: Any, job: Any, kept: Any) -> Any:
    """From compiled code, call the C function at `work` with the array `job` on `count` threads.

    No thread needs the GIL. `kept` is what `job` points to, which Numba would free too early.
    """

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address, number = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address, address, number, number])
        data = context.make_array(job)(context, builder, values[3]).data
        arguments = builder.inttoptr(values[1], address), builder.bitcast(data, address)
        function = builder.inttoptr(values[0], kind.as_pointer())
        builder.call(function, [*arguments, builder.trunc(values[2], number), number(0)])

    return numba.void(numba.intp, numba.intp, numba.intp, job, kept), emit


@_in_llvm
def take_next(typing: Any, counter: Any) -> Any:
    """The number at an address, which is raised by one. No two threads get the same."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        number = ir.IntType(64)
        place = builder.bitcast(values[0], number.as_pointer())
        return builder.atomic_rmw("add", place, number(1), "monotonic")

    return numba.int64(counter), emit
