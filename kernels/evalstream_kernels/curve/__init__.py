"""The exact curve: each group's distinct scores with their negative and positive mass, within a budget.

budget.py has the rule that bounds its size, keys.py the mapping from scores to keys, and points.py the records.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from evalstream_kernels.arrays import (
    Array,
    BinaryLabels,
    Groups,
    backend,
    device_of,
    namespace,
    require,
    require_rows,
    to_host,
)
from evalstream_kernels.curve.budget import NO_LIMIT, fit
from evalstream_kernels.curve.cpu_pieces import in_pieces, merging_on
from evalstream_kernels.curve.keys import Packing, check_values, decode, encode, key_range, key_type
from evalstream_kernels.curve.points import Areas, Points, mass_type
from evalstream_kernels.curve.reshape import combine_groups, combine_rows, move_groups, widen

__all__ = [
    "NO_LIMIT",
    "Areas",
    "Points",
    "areas",
    "build",
    "coarsen",
    "from_histogram",
    "merge",
    "merging_on",
    "regroup",
    "running_sums",
    "scores",
]


def build(score: Array, labels: BinaryLabels, weight: Array | None, groups: Groups, max_points: int) -> Points:
    """Return the curve of one batch of rows.

    Scores are floats, integers or booleans, and are never rounded; infinities are ordinary scores. Weights are finite
    and above 0. A NaN score, or a label that is neither value, raises BadValueError.
    """
    require("score", score, "biuf", (None,), score)
    require("labels", labels.values, "biuf", score.shape, score)
    require_rows(score, weight, groups)
    if not len(score):
        xp = namespace(score)
        mass = xp.zeros(0, mass_type(weight))
        return Points(xp.zeros(0, key_type(score.dtype)), xp.zeros(groups.count + 1, np.int64), mass, mass, score.dtype)
    return fit(_exact(score, labels, weight, groups), max_points)


def _exact(score: Array, labels: BinaryLabels, weight: Array | None, groups: Groups) -> Points:
    kernels = backend(__name__, score)
    if device_of(score) == "gpu" and kernels.is_small(score, groups):
        return cast(Points, kernels.tally_small(score, labels, weight, groups))
    low, high, gap, bad_label = kernels.survey(score, labels)
    lowest, highest = key_range(score.dtype)
    check_values(low < lowest or high > highest, bad_label)
    packing = Packing.of(score.dtype, low, high, gap, groups.count, 1 if weight is None else len(score))
    if packing.bits > 64:
        return combine_rows(score, labels, weight, groups)
    return cast(Points, kernels.tally(score, labels, weight, groups, packing))


def merge(parts: Sequence[Points], max_points: int) -> Points:
    """Return the curve of the rows of all `parts`, which are on one device and have the same groups.

    The shift is at least that of every part. Parts of different score types merge in the type that NumPy promotes them
    to (`reshape.widen` has the detail), and counts merge with weights as weights.
    A part with no points changes nothing.
    """
    if len({(part.groups, device_of(part.keys)) for part in parts}) != 1:
        raise TypeError("merge takes one or more curves, on one device and with equal numbers of groups")
    parts = [part for part in parts if len(part.keys)] or parts[:1]
    dtype = np.result_type(*{part.dtype for part in parts})
    mass = np.result_type(*{part.negative.dtype for part in parts})
    parts = [widen(part, dtype, mass) for part in parts]
    shift = max(part.shift for part in parts)
    if len(parts) == 1 or device_of(parts[0].keys) == "gpu":
        return _merge_alike(parts, shift, max_points)
    whole = partial(_merge_alike, shift=shift, max_points=NO_LIMIT)
    return fit(in_pieces(whole, parts, shift, backend(__name__, parts[0].keys).merges_at_once), max_points)


def _merge_alike(parts: Sequence[Points], shift: int, max_points: int) -> Points:
    """Merge in one step if the device can, or else by halves, and keep each step within the budget."""
    if len(parts) == 1:
        return fit(parts[0], max_points)
    kernels = backend(__name__, parts[0].keys)
    if not kernels.merges_at_once(parts, shift):
        half = len(parts) // 2
        parts = _merge_alike(parts[:half], shift, max_points), _merge_alike(parts[half:], shift, max_points)
    return cast(Points, kernels.merge(parts, max(shift, *(part.shift for part in parts)), max_points))


def coarsen(points: Points, shift: int) -> Points:
    """Return `points` with at least `shift` low bits dropped."""
    if shift <= points.shift:
        return points
    coarse: Points = backend(__name__, points.keys).collapse(points, shift)
    return coarse


def regroup(points: Points, mapping: NDArray[np.integer[Any]], count: int) -> Points:
    """Return `points` in `count` groups: old group g goes to `mapping[g]`, or is dropped where that is -1.

    Groups that land together are combined. An increasing map that drops nothing shares the arrays of `points`.
    """
    mapping = np.asarray(mapping, np.int64)
    if mapping.shape != (points.groups,) or mapping.min(initial=-1) < -1 or mapping.max(initial=-1) >= count:
        raise TypeError(f"mapping must give each of {points.groups} groups a number from -1 to {count - 1}")
    sources = np.bincount(mapping + 1, minlength=count + 1)
    if sources[1:].max(initial=0) > 1:
        return combine_groups(points, mapping, count)
    if sources[0] or (mapping[1:] < mapping[:-1]).any():
        points = move_groups(points, np.argsort(mapping)[sources[0] :])
    return replace(points, offsets=points.offsets[namespace(points.keys).asarray(np.cumsum(sources) - sources[0])])


def scores(points: Points) -> Array:
    """Return each point's score in `points.dtype`: the lowest of its cell, which is never NaN."""
    return decode(points.keys, points.dtype)


def from_histogram(counts: Array) -> Points:
    """Return the curve whose scores are the int32 bin indices of `counts` [groups, bins, (negative, positive)]."""
    xp = namespace(counts)
    groups, bins, _ = counts.shape
    negative, positive = (
        counts.reshape(-1, 2).astype(np.float64 if counts.dtype.kind == "f" else np.int64, copy=False).T
    )
    cells = xp.flatnonzero(xp.logical_or(negative, positive))
    offsets = xp.searchsorted(cells, xp.arange(groups + 1, dtype=np.int64) * bins)
    keys = encode((cells % bins if groups > 1 else cells).astype(np.int32))
    return Points(keys, offsets, negative[cells], positive[cells], np.dtype(np.int32))


def areas(negative: Array, positive: Array, offsets: Array, host: bool = False) -> Areas:
    """Return the sums behind each group's AUC and average precision. With `host`, one copy brings them there.

    The masses are both int64 or both float64, by ascending score, and may be 0. `offsets` runs from 0 to their number.
    """
    _require_masses(negative, offsets)
    require("positive", positive, negative.dtype.type, negative.shape, negative)
    table = backend(__name__, negative).areas(negative, positive, offsets)
    return Areas(*(to_host(table) if host else table))


def running_sums(values: Array, offsets: Array) -> Array:
    """Return the sum of each int64 or float64 value and all later ones in its group: the mass at or above a score."""
    _require_masses(values, offsets)
    return backend(__name__, values).running_sums(values, offsets)


def _require_masses(values: Array, offsets: Array) -> None:
    require("masses", values, np.int64 if values.dtype == np.int64 else np.float64, (None,), values)
    require("offsets", offsets, np.int64, (None,), values)
