"""A model's packed weights on disk, so that only its first start rounds them."""

import mmap
import shutil
import warnings
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch

from pickcite.engines.checkpoints import digest, weights_key
from pickcite.engines.cpu import nibbles, products, tiles
from pickcite.engines.cpu.primitives import Array, array
from pickcite.saving import cache_folder, replacing


class PackedWeights:
    """Each layer has a file of its own, which is there whole or not at all."""

    def __init__(self, config: Any) -> None:
        self._config, self._is_full = config, False

    def mapped(self, name: str, *like: Array, whole: bool = True) -> list[Array] | None:
        """What was kept of arrays like these. The system reads it, and can share or drop it.

        `whole` says that all of it will be used.
        """
        path, sizes = self._folder and self._folder / name, [one.nbytes for one in like]
        if not path or not path.is_file() or path.stat().st_size != sum(sizes):
            return None
        with path.open("rb") as file:
            memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        if whole:
            with suppress(OSError):  # It is then read from disk in large pieces.
                memory.madvise(mmap.MADV_HUGEPAGE)
        parts = np.split(np.frombuffer(memory, np.uint8), np.cumsum(sizes[:-1], dtype=int))
        return [x.view(one.dtype).reshape(one.shape) for x, one in zip(parts, like, strict=True)]

    def keep(self, name: str, *arrays: Array) -> None:
        if self._folder is None or self._is_full:
            return
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            with replacing(self._folder / name) as file:
                file.writelines(one.reshape(-1).data for one in arrays)
        except OSError as error:
            self._is_full = True
            warnings.warn(
                f"The packed weights cannot be kept in {self._folder}: {error.strerror}. "
                "Each start will round them again.",
                stacklevel=1,
            )

    def table(self, name: str, table: torch.Tensor) -> torch.Tensor:
        """The same values, of which only the rows that are looked up take memory."""
        values = array(table)
        if not (kept := self.mapped(name, values, whole=False)):
            self.keep(name, values)
            kept = self.mapped(name, values, whole=False)
        return torch.from_numpy(kept[0]).view(table.dtype) if kept else table

    @cached_property
    def _folder(self) -> Path | None:
        """Named by the checkpoint's files, which are there once a weight has arrived."""
        if not (key := weights_key(self._config)):
            return None
        # The layout and the rounding are those of this code, on this kind of processor.
        code = [Path(str(one.__file__)).read_text("utf-8") for one in (nibbles, products, tiles)]
        folder = cache_folder("weights") / key / digest(code, tiles.WIDTH)
        for other in folder.parent.glob("*") if not folder.exists() else ():
            shutil.rmtree(other, ignore_errors=True)
        return folder
