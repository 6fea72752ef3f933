"""The curve on the CPU: NumPy's SIMD sort of packed rows, and loops that do not branch on the data.

Indices here and in the other CPU modules are unsigned, which spares Numba's test for negative ones.
"""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from evalstream_kernels.arrays import Array, BinaryLabels, Groups
from evalstream_kernels.curve.cpu_areas import areas, running_sums
from evalstream_kernels.curve.cpu_fill import fill
from evalstream_kernels.curve.cpu_merge import collapse, joins, merge, merges_at_once
from evalstream_kernels.curve.keys import Packing, as_bits, label_values, middle
from evalstream_kernels.curve.points import Points, mass_type
from evalstream_kernels.jit import inline, jit

__all__ = ["areas", "argsort", "collapse", "joins", "merge", "merges_at_once", "running_sums", "survey", "tally"]

ONE = u64(1)


def survey(score: Array, labels: BinaryLabels) -> tuple[int, int, int, bool]:
    """Return the lowest and highest key, the unused keys on each side of the middle, and whether a label is bad."""
    low, high, gap = _survey(as_bits(score), *_encoding(score.dtype))
    known = sum(np.count_nonzero(labels.values == value) for value in set(label_values(labels)))
    return int(low), int(high), int(gap), bool(known < len(score))


def argsort(keys: Array) -> Array:
    """Return the order of `keys`, from a plain sort of [leading bits | index], which is several times as fast."""
    index_bits = u64(len(keys).bit_length())
    words = np.subtract(keys, keys.min(initial=np.iinfo(keys.dtype).max), dtype=u64)
    words <<= u64(64 - int(words.max(initial=1)).bit_length())
    words &= ~((ONE << index_bits) - ONE)
    words |= np.arange(len(keys), dtype=u64)
    words.sort()
    order = (words & ((ONE << index_bits) - ONE)).view(np.int64)
    words >>= index_bits
    # Only neighbours with the same leading bits can be out of order.
    tied = np.zeros(len(keys), np.bool_)
    np.equal(words[1:], words[:-1], out=tied[1:])
    tied[:-1] |= tied[1:]
    unsure = order[tied]
    whole = keys[unsure]
    if (whole[1:] < whole[:-1]).any():
        order[tied] = unsure[np.argsort(whole)]
    return order


def tally(score: Array, labels: BinaryLabels, weight: Array | None, groups: Groups, packing: Packing) -> Points:
    """Return the exact curve of checked rows that fit `packing`."""
    layout = tuple(map(u64, (middle(score.dtype), packing.gap, packing.base, packing.code_bits, packing.row_bits)))
    words = np.empty(len(score), packing.word_type)
    _pack(as_bits(score), *_encoding(score.dtype), labels.values == label_values(labels)[0], groups.ids, layout, words)
    words.sort()
    arguments = words, packing.offsets(words, groups.count), weight, layout
    return fill(_tally, arguments, len(words), groups.count, mass_type(weight), score.dtype, 0)


def _encoding(dtype: np.dtype[Any]) -> tuple[u64, u64, u64]:
    """Return the middle key, the bit that marks a negative float, and the bit to flip in any other score."""
    sign = u64(middle(dtype))
    return sign, sign * u64(dtype.kind == "f"), sign * u64(dtype.kind in "if")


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
