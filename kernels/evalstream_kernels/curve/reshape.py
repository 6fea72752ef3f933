"""The less common ways to a curve, written once for both devices in array operations."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from evalstream_kernels.arrays import Array, BinaryLabels, Groups, as_float64, backend, namespace
from evalstream_kernels.curve.keys import decode, encode, label_values
from evalstream_kernels.curve.points import Points, mass_type


def combine_rows(score: Array, labels: BinaryLabels, weight: Array | None, groups: Groups) -> Points:
    """Return the exact curve of rows that are too wide to sort as single words."""
    xp = namespace(score)
    unit = np.int8(1) if weight is None else as_float64(weight)
    # With the label as the weight's sign, one gather fetches both.
    signed = xp.where(labels.values == label_values(labels)[0], unit, -unit)
    keys = encode(score)
    order, offsets = _sort(keys, groups)
    signed = signed[order]
    negative, positive = (xp.maximum(side, 0).astype(mass_type(weight), copy=False) for side in (-signed, signed))
    return _collapse(Points(keys[order], offsets, negative, positive, score.dtype))


def combine_groups(points: Points, mapping: NDArray[np.int64], count: int) -> Points:
    """Return `points` regrouped by a mapping that sends several groups to one."""
    xp = namespace(points.keys)
    if (mapping < 0).any():
        kept = np.flatnonzero(mapping >= 0)
        points, mapping = move_groups(points, kept), mapping[kept]
    ids = xp.repeat(xp.asarray(mapping), xp.diff(points.offsets)) if count > 1 else None
    return _collapse(_take(points, *_sort(points.keys, Groups(ids, count))))


def move_groups(points: Points, chosen: NDArray[np.intp]) -> Points:
    """Return the `chosen` groups, in that order."""
    xp = namespace(points.keys)
    index = xp.asarray(chosen)
    starts = points.offsets[index]
    sizes = points.offsets[index + 1] - starts
    offsets = _offsets(sizes)
    order = xp.repeat(starts - offsets[:-1], sizes)
    order += xp.arange(len(order))
    return _take(points, order, offsets)


def widen(points: Points, dtype: np.dtype[Any], mass: np.dtype[Any]) -> Points:
    """Return `points` with scores of `dtype` and masses of type `mass`, at a shift that keeps each cell in one piece.

    A cell of subnormal floats is the exception, and goes where its lowest score does: in a wider type it spans so many
    exponents that keeping it whole would flatten the curve.
    """
    if points.negative.dtype != mass:
        points = replace(points, negative=points.negative.astype(mass), positive=points.positive.astype(mass))
    if points.dtype == dtype:
        return points
    lowest = decode(points.keys, points.dtype)
    keys, shift = encode(lowest.astype(dtype)), 0
    if points.shift:
        highest = decode(points.keys | points.keys.dtype.type((1 << points.shift) - 1), points.dtype)
        spread = keys ^ encode(highest.astype(dtype))
        if points.dtype.kind == "f":
            narrow = np.finfo(points.dtype)
            spread *= (lowest < -narrow.tiny) | (highest >= narrow.tiny)
            shift = points.shift + np.finfo(dtype).nmant - narrow.nmant
        shift = max(shift, int(spread.max()).bit_length())
    return _collapse(replace(points, keys=keys, dtype=dtype, shift=shift))


def _sort(keys: Array, groups: Groups) -> tuple[Array, Array]:
    """Return the order of items by group and key, and each group's offset in it."""
    xp = namespace(keys)
    order = backend(__package__, keys).argsort(keys)
    if groups.ids is None:
        return order, xp.minimum(xp.arange(groups.count + 1, dtype=np.int64), 1) * len(keys)
    # A stable sort by group, as a plain sort of [group | rank], which is faster on both devices.
    rank_bits = len(keys).bit_length()
    words = groups.ids[order].astype(np.int64) << rank_bits
    words |= xp.arange(len(keys))
    words.sort()
    offsets = xp.searchsorted(words, xp.arange(groups.count + 1, dtype=np.int64) << rank_bits)
    return order[words & ((1 << rank_bits) - 1)], offsets


def _offsets(sizes: Array) -> Array:
    offsets = namespace(sizes).zeros(len(sizes) + 1, np.int64)
    offsets[1:] = sizes.cumsum()
    return offsets


def _take(points: Points, order: Array, offsets: Array) -> Points:
    keys, negative, positive = (array[order] for array in (points.keys, points.negative, points.positive))
    return replace(points, keys=keys, offsets=offsets, negative=negative, positive=positive)


def _collapse(points: Points) -> Points:
    """Join the equal keys of sorted points."""
    return cast(Points, backend(__package__, points.keys).collapse(points, points.shift))
