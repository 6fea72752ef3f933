"""Compiling and sizing CUDA kernels. Only `cuda*.py` modules import this."""

from functools import cache
from typing import Any

import cupy as cp
import numpy as np

from evalstream_kernels.source import OPTIONS, program

NULL = np.uint64(0)
"""The argument for an absent array."""


def ctype(dtype: np.dtype[Any]) -> str:
    """Return the name that common.cuh gives `dtype`, such as f32. Booleans are u8."""
    return f"{'u' if dtype.kind == 'b' else dtype.kind}{8 * dtype.itemsize}"


@cache
def kernel(path: str, name: str, **macros: object) -> cp.RawKernel:
    """Return kernel `name` of the file at `path`, compiled with `macros` at its first launch."""
    return cp.RawKernel(program(path, macros), name, options=OPTIONS)


@cache
def _attributes(device: int) -> dict[str, int]:
    return dict(cp.cuda.Device(device).attributes)


def multiprocessors() -> int:
    return _attributes(cp.cuda.runtime.getDevice())["MultiProcessorCount"]


def shared_memory_limit() -> int:
    """Return the bytes of shared memory that one block may ask for."""
    return _attributes(cp.cuda.runtime.getDevice())["MaxSharedMemoryPerBlockOptin"]


def grid(items: int, per_block: int, blocks_per_multiprocessor: int = 8) -> tuple[int]:
    """Return a grid for a kernel that strides over `items`: enough blocks to fill the card, and at least one."""
    return (max(1, min(-(-items // per_block), multiprocessors() * blocks_per_multiprocessor)),)
