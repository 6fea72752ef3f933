"""The curve on the CPU: NumPy's SIMD sort of packed rows, and loops that do not branch on the data.

Indices are unsigned, which spares Numba's test for negative ones. Results are allocated by NumPy, which asks for huge
pages, at their largest possible size: pages that are never touched cost nothing, and the rest is given back.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy import uint64 as u64

from evalstream_kernels.arrays import Array, BinaryLabels, Groups
from evalstream_kernels.curve.cpu_areas import areas, running_sums
from evalstream_kernels.curve.keys import Packing, as_bits, cell_mask, key_type, middle
from evalstream_kernels.curve.points import Points
from evalstream_kernels.curve.reshape import is_positive
from evalstream_kernels.jit import inline, jit

__all__ = ["areas", "collapse", "joins", "merge_pair", "running_sums", "survey", "tally"]

ONE = u64(1)


def survey(score: Array) -> tuple[int, int, int]:
    """Return the lowest key, the highest, and the number of unused keys on each side of the middle."""
    low, high, gap = _survey(as_bits(score), *_encoding(score.dtype))
    return int(low), int(high), int(gap)


def tally(score: Array, labels: BinaryLabels, weight: Array | None, groups: Groups, packing: Packing) -> Points:
    """Return the exact curve of rows that fit `packing`."""
    layout = tuple(map(u64, (middle(score.dtype), packing.gap, packing.base, packing.code_bits, packing.row_bits)))
    words = np.empty(len(score), packing.word_type)
    _pack(as_bits(score), *_encoding(score.dtype), is_positive(labels), groups.ids, layout, words)
    words.sort()
    mass = np.dtype(np.int64 if weight is None else np.float64)
    arguments = words, packing.offsets(words, groups.count), weight, layout
    return _fill(_tally, arguments, len(words), groups.count, mass, score.dtype, 0)


def collapse(points: Points, shift: int) -> Points:
    """Join the points, sorted but not always distinct, that share a cell at `shift`."""
    arguments = *_arrays(points), cell_mask(points.dtype, shift)
    return _fill(_collapse, arguments, len(points.keys), points.groups, points.negative.dtype, points.dtype, shift)


def merge_pair(a: Points, b: Points, shift: int) -> Points:
    a, b = (part if part.shift == shift else collapse(part, shift) for part in (a, b))
    most = len(a.keys) + len(b.keys)
    return _fill(_merge, (*_arrays(a), *_arrays(b)), most, a.groups, a.negative.dtype, a.dtype, shift)


def joins(points: Points) -> Array:
    """Return, for each shift from 0 to 64, how many points first join their neighbour there."""
    counts = np.zeros(65, np.int64)
    _joins(points.keys, points.offsets, counts)
    return counts


def _encoding(dtype: np.dtype[Any]) -> tuple[u64, u64, u64]:
    """Return the middle key, the bit that marks a negative float, and the bit to flip in any other score."""
    sign = u64(middle(dtype))
    return sign, sign * u64(dtype.kind == "f"), sign * u64(dtype.kind in "if")


def _arrays(points: Points) -> tuple[Array, ...]:
    return points.keys, points.offsets, points.negative, points.positive


def _fill(
    loop: Callable[..., None],
    arguments: tuple[Any, ...],
    most: int,
    groups: int,
    mass: np.dtype[Any],
    dtype: np.dtype[Any],
    shift: int,
) -> Points:
    """Return the points, `most` at most, that `loop` writes to the four arrays after its `arguments`."""
    keys, negative, positive = (np.empty(most, kind) for kind in (key_type(dtype), mass, mass))
    offsets = np.zeros(groups + 1, np.int64)
    loop(*arguments, keys, offsets, negative, positive)
    for array in (keys, negative, positive):
        array.resize(offsets[-1], refcheck=False)
    return Points(keys, offsets, negative, positive, dtype, shift)


@inline
def _key(bits: Any, centre: u64, minus: u64, flip: u64) -> Any:
    return centre + centre - u64(bits) if u64(bits) & minus else u64(bits) ^ flip


@jit
def _survey(bits: Array, centre: u64, minus: u64, flip: u64) -> tuple[Any, Any, Any]:
    low, high, gap = ~u64(0), u64(0), centre - ONE
    for i in range(len(bits)):
        key = _key(bits[i], centre, minus, flip)
        low, high = min(low, key), max(high, key)
        gap = min(gap, max(key, centre) - min(key, centre) - ONE)  # the middle itself wraps around
    return low, high, gap


@jit
def _pack(
    bits: Array, centre: u64, minus: u64, flip: u64, positive: Array, ids: Array, layout: tuple[u64, ...], words: Array
) -> None:
    _, gap, base, code_bits, row_bits = layout
    row_mask = (ONE << row_bits) - ONE
    for i in range(len(bits)):
        key = _key(bits[i], centre, minus, flip)
        word = key - gap * u64(key > centre) + gap * u64(key < centre) - base
        if ids is not None:
            word |= u64(ids[i]) << code_bits
        words[i] = (word << ONE | u64(positive[i])) << row_bits | u64(i) & row_mask


@jit
def _tally(
    words: Array,
    starts: Array,
    weight: Array,
    layout: tuple[u64, ...],
    keys: Array,
    offsets: Array,
    negative: Array,
    positive: Array,
) -> None:
    centre, gap, base, code_bits, row_bits = layout
    code_mask, row_mask = (ONE << code_bits) - ONE, (ONE << row_bits) - ONE
    point = ~u64(0)
    below = above = negative.dtype.type(0)
    for group in range(len(starts) - 1):
        last = ~u64(0)
        for i in range(u64(starts[group]), u64(starts[group + 1])):
            word = u64(words[i]) >> row_bits
            code, label = word >> ONE & code_mask, np.int64(word & ONE)
            mass = 1 if weight is None else weight[words[i] & row_mask]
            same = code == last
            point += u64(not same)
            below, above, last = below * same + mass * (1 - label), above * same + mass * label, code
            keys[point], negative[point], positive[point] = code, below, above
        offsets[group + 1] = point + ONE
    for i in range(offsets[-1]):
        key = keys[i] + base
        keys[i] = key + gap * u64(key > centre) - gap * u64(key < centre)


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
def _merge(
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
            from_a, from_b = a_keys[a] <= b_keys[b], b_keys[b] <= a_keys[a]
            keys[point] = min(a_keys[a], b_keys[b])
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
def _joins(keys: Array, offsets: Array, counts: Array) -> None:
    for group in range(len(offsets) - 1):
        for i in range(offsets[group] + 1, offsets[group + 1]):
            differing = u64(keys[i] ^ keys[i - 1])
            # The exponent of a float is the bit length. With no two adjacent bits set, rounding cannot raise it.
            counts[(np.float64(differing & ~(differing >> ONE)).view(np.int64) >> 52) - 1022] += 1
