"""The CPU twin of scores.cu, classes.cu and losses.cu."""

from typing import Any

import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.jit import inline, jit, summing
from evalstream_kernels.ranks import ABSENT, Losses, Ranks


def from_scores(scores: Array, label: Array, out: Ranks) -> bool:
    # Floats are compared by their bits: a maximum of integers vectorises, and one of floats does not.
    if scores.dtype.kind == "f":
        bits = np.dtype(f"i{scores.itemsize}")
        highest = scores.dtype.type(np.inf).view(bits)
        lowest, flip_below = -highest, bits.type(0)
    else:
        bits = np.dtype(np.uint8) if scores.dtype.kind == "b" else scores.dtype
        highest = bits.type(np.iinfo(bits).max)
        lowest = flip_below = bits.type(np.iinfo(bits).min)
    label = label.astype(np.int64, copy=False)
    return _rank(scores.view(bits), label, flip_below, lowest, highest, out.rank, out.best)


@inline
def _key(row: Array, j: int, flip_below: Any) -> Any:
    """Return an integer that orders as score j does. Negative floats go from sign and magnitude to two's complement."""
    bits = row[j]
    return row.dtype.type(np.iinfo(row.dtype).min - bits) if bits < flip_below else bits


@jit
def _rank(scores: Array, labels: Array, flip_below: Any, lowest: Any, highest: Any, rank: Array, best: Array) -> bool:
    # The casts to int32 keep Numba from widening to 64 bits, which would halve the lanes of a vector.
    classes = scores.shape[1]
    for i in range(len(labels)):
        if not 0 <= labels[i] < classes:
            return False
        row, label = scores[i], np.int32(labels[i])
        own = top = bottom = _key(row, labels[i], flip_below)
        ahead = np.int32(0)
        for j in range(classes):
            key = _key(row, j, flip_below)
            top, bottom = max(top, key), min(bottom, key)
            ahead = np.int32(ahead + ((key > own) | ((key == own) & (np.int32(j) < label))))
        if bottom < lowest or top > highest:
            return False
        first = label
        if classes < 32 or ahead:  # on a short row, a mispredicted branch costs more than the search
            first = np.int32(ABSENT)
            for j in range(classes):
                first = min(first, np.int32(j if _key(row, j, flip_below) == top else ABSENT))
        rank[i], best[i] = ahead, first
    return True


def from_classes(ranked: Ragged, label: Array, out: Array) -> None:
    offsets = ranked.offsets.astype(np.int64, copy=False)
    _find(ranked.values, offsets, label if label.dtype == np.uint64 else label.astype(np.int64, copy=False), out)


@jit
def _find(classes: Array, offsets: Array, labels: Array, out: Array) -> None:
    for i in range(len(out)):
        row, label = classes[offsets[i] : offsets[i + 1]], labels[i]
        first = ABSENT
        for j in range(len(row)):
            # By bits and sign, since Numba would compare int64 with uint64 as floats.
            same = (np.int64(row[j]) == np.int64(label)) & ((row[j] < 0) == (label < 0))
            first = min(first, j if same else ABSENT)
        out[i] = first


def probability_losses(scores: Array, label: Array, eps: np.float64, out: Losses) -> bool:
    scores = scores.astype(np.promote_types(scores.dtype, np.float32), copy=False)  # Numba has no float16
    label = label.astype(np.int64, copy=False)
    if not _losses(scores, label, eps, out.log_loss, out.brier, out.total):
        return False
    np.negative(np.log(out.log_loss, out=out.log_loss), out=out.log_loss)  # NumPy's logarithm vectorises
    return True


@summing
def _losses(scores: Array, labels: Array, eps: Any, clipped: Array, brier: Array, total: Array) -> bool:
    classes = scores.shape[1]
    for i in range(len(labels)):
        label = labels[i]
        if not 0 <= label < classes:
            return False
        squares, mass, valid = 0.0, 0.0, True
        for j in range(classes):
            p: Any = np.float64(scores[i, j])
            squares += _squared_error(p, j == label)
            mass += p
            valid &= (p >= 0) & (p <= 1)
        if not valid:
            return False
        clipped[i], brier[i], total[i] = min(max(np.float64(scores[i, label]), eps), 1 - eps), squares, mass
    return True


@inline
def _squared_error(p: float, is_label: bool) -> float:
    return (p - is_label) * (p - is_label)
