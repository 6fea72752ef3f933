"""Merging and coarsening sorted points on the CPU, in loops that do not branch on the order of the keys."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros
from numpy import uint64 as u64

from evalstream_kernels.arrays import Array
from evalstream_kernels.curve.budget import fit
from evalstream_kernels.curve.cpu_fill import fill
from evalstream_kernels.curve.keys import cell_mask, key_bits
from evalstream_kernels.curve.points import Points
from evalstream_kernels.jit import inline, jit, read_only

ONE = u64(1)
WINDOW = 1 << 14  # cells whose masses stay in the L2 cache
FAN_IN = 16


def merges_at_once(parts: Sequence[Points], shift: int) -> bool:
    """Say whether `merge` takes these parts: a pair, or a few whose keys lie close enough to share windows."""
    return len(parts) == 2 or (len(parts) <= FAN_IN and _crowded(parts, shift))


def merge(parts: Sequence[Points], shift: int, max_points: int) -> Points:
    """Return the curve of `parts`, within the budget and at `shift` or more."""
    first, most = parts[0], sum(len(part.keys) for part in parts)
    result = most, first.groups, first.negative.dtype, first.dtype, shift
    if len(parts) > 2 or _crowded(parts, shift):
        # Tuples of one length and one type, so that Numba compiles once for any number of parts.
        padded = [_arrays(part) for part in parts] + [_arrays(first)] * (FAN_IN - len(parts))
        return fit(fill(_merge_windows, (*zip(*padded, strict=True), len(parts), u64(shift)), *result), max_points)
    a, b = (part if part.shift == shift else collapse(part, shift) for part in parts)
    return fit(fill(_merge_pair, (*_arrays(a), *_arrays(b)), *result), max_points)


def collapse(points: Points, shift: int) -> Points:
    """Join the points, sorted but not always distinct, that share a cell at `shift`."""
    arguments = *_arrays(points), cell_mask(points.dtype, shift)
    return fill(_collapse, arguments, len(points.keys), points.groups, points.negative.dtype, points.dtype, shift)


def joins(keys: Array, offsets: Array) -> Array:
    """Return, for each shift from 0 to 64, how many sorted keys first join their neighbour there."""
    counts = np.zeros(65, np.int64)
    _joins(keys, offsets, counts)
    return counts


def _crowded(parts: Sequence[Points], shift: int) -> bool:
    """Say whether the average window would repay its fixed cost, going by a sample of the gaps in the largest part."""
    keys = max((part.keys for part in parts), key=len)
    if len(keys) < 2 or shift == key_bits(parts[0].dtype):
        return False
    step = len(keys) // 1024 | 1
    gaps = (keys[1::step] - keys[:-1:step]) >> keys.dtype.type(shift)
    windows = len(keys) * np.minimum(gaps, WINDOW).mean() / WINDOW + 1
    return bool(windows * (64 + 8 * len(parts)) <= sum(len(part.keys) for part in parts))


def _arrays(points: Points) -> tuple[Array, ...]:
    """Return read-only views: a curve that was loaded or received may be read-only, which is another type to Numba."""
    return tuple(read_only(array) for array in (points.keys, points.offsets, points.negative, points.positive))


@jit
def _merge_windows(
    all_keys: tuple[Array, ...],
    all_offsets: tuple[Array, ...],
    all_negative: tuple[Array, ...],
    all_positive: tuple[Array, ...],
    parts: int,
    shift: u64,
    keys: Array,
    offsets: Array,
    negative: Array,
    positive: Array,
) -> None:
    """Add every part's points in one window of cells to a table, read the table out in order, and move on."""
    table, seen = np.zeros(2 * WINDOW, negative.dtype), np.zeros(WINDOW // 64, u64)
    done, ends = np.zeros(parts, u64), np.zeros(parts, u64)
    point = u64(0)
    for group in range(1, len(offsets)):
        for part in range(parts):
            ends[part] = all_offsets[part][group]
        while True:
            start, busy = ~u64(0), False
            for part in range(parts):
                if done[part] < ends[part]:
                    start, busy = min(start, u64(all_keys[part][done[part]]) >> shift), True
            if not busy:
                break
            for part in range(parts):
                part_keys, part_negative, part_positive = all_keys[part], all_negative[part], all_positive[part]
                i, end = done[part], ends[part]
                while i < end and (u64(part_keys[i]) >> shift) - start < u64(WINDOW):
                    cell = (u64(part_keys[i]) >> shift) - start
                    table[cell + cell] += part_negative[i]
                    table[cell + cell + ONE] += part_positive[i]
                    seen[cell >> u64(6)] |= ONE << (cell & u64(63))
                    i += ONE
                done[part] = i
            for word in range(WINDOW // 64):
                bits, seen[word] = seen[word], 0
                while bits:
                    cell = u64(64 * word) + trailing_zeros(bits)
                    keys[point] = (start + cell) << shift
                    negative[point], positive[point] = table[cell + cell], table[cell + cell + ONE]
                    table[cell + cell] = table[cell + cell + ONE] = 0
                    bits, point = bits & (bits - ONE), point + ONE
        offsets[group] = point


@inline
def _at_most(x: u64, y: u64) -> np.int64:
    """1 if x <= y, else 0, from the borrow of y - x. LLVM would make a comparison a branch, at twice the time."""
    return np.int64(ONE - (((~y & x) | (~(y ^ x) & (y - x))) >> u64(63)))


@jit
def _merge_pair(
    a_keys: Array,
    a_offsets: Array,
    a_negative: Array,
    a_positive: Array,
    b_keys: Array,
    b_offsets: Array,
    b_negative: Array,
    b_positive: Array,
    keys: Array,
    offsets: Array,
    negative: Array,
    positive: Array,
) -> None:
    a = b = point = u64(0)
    for group in range(1, len(offsets)):
        a_end, b_end = u64(a_offsets[group]), u64(b_offsets[group])
        while a < a_end and b < b_end:
            a_key, b_key = u64(a_keys[a]), u64(b_keys[b])
            from_a, from_b = _at_most(a_key, b_key), _at_most(b_key, a_key)
            keys[point] = min(a_key, b_key)
            negative[point] = a_negative[a] * from_a + b_negative[b] * from_b
            positive[point] = a_positive[a] * from_a + b_positive[b] * from_b
            a, b, point = a + u64(from_a), b + u64(from_b), point + ONE
        while a < a_end:
            keys[point], negative[point], positive[point] = a_keys[a], a_negative[a], a_positive[a]
            a, point = a + ONE, point + ONE
        while b < b_end:
            keys[point], negative[point], positive[point] = b_keys[b], b_negative[b], b_positive[b]
            b, point = b + ONE, point + ONE
        offsets[group] = point


@jit
def _collapse(
    old_keys: Array,
    starts: Array,
    old_negative: Array,
    old_positive: Array,
    mask: Any,
    keys: Array,
    offsets: Array,
    negative: Array,
    positive: Array,
) -> None:
    point = ~u64(0)
    below = above = negative.dtype.type(0)
    last = mask
    for group in range(len(starts) - 1):
        start = u64(starts[group])
        for i in range(start, u64(starts[group + 1])):
            key = old_keys[i] & mask
            same = (key == last) & (i != start)
            point += u64(not same)
            below, above, last = below * same + old_negative[i], above * same + old_positive[i], key
            keys[point], negative[point], positive[point] = key, below, above
        offsets[group + 1] = point + ONE


@jit
def _joins(keys: Array, offsets: Array, counts: Array) -> None:
    for group in range(len(offsets) - 1):
        for i in range(offsets[group] + 1, offsets[group + 1]):
            counts[u64(64) - leading_zeros(u64(keys[i] ^ keys[i - 1]))] += 1
