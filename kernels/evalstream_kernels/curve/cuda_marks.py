"""Bitmaps that say where the points are in a sequence on the GPU. marks.cuh has their layout."""

from dataclasses import dataclass
from typing import Any

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.curve.keys import key_type
from evalstream_kernels.curve.points import Points
from evalstream_kernels.launch import ctype, grid, kernel

CHUNK = 1024
THREADS = 256


@dataclass(frozen=True, slots=True)
class Marks:
    words: Array
    before: Array
    total: int

    @classmethod
    def count(cls, words: Array) -> "Marks":
        chunks = len(words) // 32
        counts = cp.empty(chunks + 1, np.int64)
        _kernel("count_marks")((-(-len(words) // THREADS),), (THREADS,), (words, np.int64(chunks), counts))
        before = counts.cumsum()
        return cls(words, before, before[-1].item())

    @property
    def chunks(self) -> int:
        return len(self.before) - 1

    def allocate(self, starts: Array | None, mass: np.dtype[Any], dtype: np.dtype[Any], shift: int) -> Points:
        """Return one unwritten point for each mark, in the groups that begin at `starts` in the sequence, or in one."""
        if starts is None:
            offsets = self.before[:: self.chunks].copy()
        else:
            offsets = cp.empty(len(starts), np.int64)
            arguments = self.words, self.before, starts, np.int64(len(starts)), offsets
            _kernel("rank_places")(grid(len(starts), THREADS), (THREADS,), arguments)
        keys, negative, positive = (cp.empty(self.total, kind) for kind in (key_type(dtype), mass, mass))
        return Points(keys, offsets, negative, positive, dtype, shift)


def mark_runs(keys: Array, mask: np.unsignedinteger[Any], offsets: Array | None) -> Marks:
    """Mark each key that differs under `mask` from the one before it, and the first of each group in `offsets`."""
    words = cp.empty(-(-len(keys) // CHUNK) * 32, np.uint32)
    launch = _kernel("mark_changes", ctype(keys.dtype))
    launch((-(-len(words) // THREADS),), (THREADS,), (keys, np.int64(len(keys)), mask, words))
    if offsets is not None:
        _kernel("mark_groups")(grid(len(offsets), THREADS), (THREADS,), (offsets, np.int64(len(offsets) - 1), words))
    return Marks.count(words)


def _kernel(name: str, key: str = "u32") -> cp.RawKernel:
    return kernel("curve/marks.cu", name, KEY=key)
