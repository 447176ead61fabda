"""Runs jobs on PyTorch's own OpenMP threads. A second pool would spin against them."""

import ctypes
from collections.abc import Callable

import torch

_Work = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
# Looked up through torch's library, to get the runtime that it is linked with.
_parallel = ctypes.CDLL(torch._C.__file__).GOMP_parallel
_parallel.argtypes = [_Work, ctypes.c_void_p, ctypes.c_uint, ctypes.c_uint]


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
