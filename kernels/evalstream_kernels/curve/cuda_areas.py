"""Sums down each group's points on the GPU."""

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.launch import ctype, kernel

THREADS = 128
MOST_BORDERS = 4096  # enough warps to fill a card, yet each can add up all the pieces above its own


def areas(negative: Array, positive: Array, offsets: Array) -> Array:
    """Return the fields of `Areas` as the rows of one array."""
    return _sweep(negative, positive, offsets, cp.empty((6, len(offsets) - 1), np.float64), running=False)


def running_sums(values: Array, offsets: Array) -> Array:
    return _sweep(values, values, offsets, cp.empty_like(values), running=True)


def _sweep(negative: Array, positive: Array, offsets: Array, out: Array, running: bool) -> Array:
    n, groups = len(negative), len(offsets) - 1
    if not groups:
        return out
    span = max(1024, -(-n // MOST_BORDERS))
    borders = max(n - 1, 0) // span
    team = 32 if n >= 64 * groups else 4
    sum_crossing, sweep_borders, sweep_groups = (
        kernel("curve/areas.cu", name, MASS=ctype(negative.dtype), RUNNING=int(running), TEAM=team)
        for name in ("sum_crossing", "sweep_borders", "sweep_groups")
    )
    curve = negative, positive, offsets, np.int64(groups)
    partial = cp.empty((borders + 1, 2, 6), np.float64)
    if borders:
        cut = *curve, np.int64(n), np.int64(span), cp.empty((borders + 1, 2), out.dtype)
        blocks = -(-32 * borders // THREADS)
        sum_crossing((blocks,), (THREADS,), cut)
        sweep_borders((2 * blocks,), (THREADS,), (*cut, partial, out))
    sweep_groups((-(-team * groups // THREADS),), (THREADS,), (*curve, np.int64(span), partial, out))
    return out
