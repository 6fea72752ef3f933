"""The row rules on the CPU.

A rule adds `rows` rows to `tables`, which is [copies, groups, ...], and returns whether all their values were valid.
Rows take the copies (a power of two) in turn, so that a run of rows for one cell does not wait on each addition.
Indices are unsigned, which spares Numba's test for negative ones.
"""

import math
from typing import Any

import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.jit import inline, jit, summing

_EPS = float(np.finfo(np.float64).eps)
_BLOCK = 272
"""The terms of this many rows stay in the L1 cache. With a power of two they would contend for its sets."""
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LN2 = math.log(2)


@inline
def _place(tables: Array, weight: Array, ids: Array, i: int) -> tuple[np.uint64, np.uint32, Array]:
    """Return row i's copy, group and mass."""
    copy, row = np.uint64(i & (len(tables) - 1)), np.uint64(i)
    return copy, np.uint32(0 if ids is None else ids[row]), 1 if weight is None else np.float64(weight[row])


@jit
def add_column(tables: Array, weight: Array, ids: Array, rows: int, column: Array) -> bool:
    for i in range(rows):
        copy, group, mass = _place(tables, weight, ids, i)
        tables[copy, group, 0] += mass if column is None else mass * tables.dtype.type(column[i])
    return True


@jit
def outcomes(tables: Array, weight: Array, ids: Array, rows: int, positive: Array, predicted: Array) -> bool:
    for i in range(rows):
        copy, group, mass = _place(tables, weight, ids, i)
        tables[copy, group, np.uint64(2 * positive[i] + predicted[i])] += mass
    return True


@jit
def _score_bins(levels: Array, score: Array, bins: Array, last: int) -> bool:
    """Bin a block of scores. This loop vectorises, as one that also added to the table would not."""
    valid, zero = True, score.dtype.type(0)
    for i in range(len(score)):
        p = score[i]
        in_range = (p >= 0) & (p <= 1)
        valid &= in_range
        levels[i] = min(np.uint32((p if in_range else zero) * bins), np.uint32(last))
    return valid


@jit
def histogram(tables: Array, weight: Array, ids: Array, rows: int, score: Array, positive: Array, bins: Array) -> bool:
    levels = np.empty(_BLOCK, np.uint32)
    for start in range(0, rows, _BLOCK):
        p, y = score[start : start + _BLOCK], positive[start : start + _BLOCK]
        if not _score_bins(levels, p, bins, tables.shape[2] - 1):
            return False
        for i in range(len(p)):
            copy, group, mass = _place(tables, weight, ids, start + i)
            tables[copy, group, levels[i], np.uint64(y[i])] += mass
    return True


@jit
def calibration_bins(
    tables: Array, weight: Array, ids: Array, rows: int, score: Array, positive: Array, bins: Array
) -> bool:
    levels = np.empty(_BLOCK, np.uint32)
    for start in range(0, rows, _BLOCK):
        p, y = score[start : start + _BLOCK], positive[start : start + _BLOCK]
        if not _score_bins(levels, p, bins, tables.shape[2] - 1):
            return False
        for i in range(len(p)):
            copy, group, mass = _place(tables, weight, ids, start + i)
            level, value = levels[i], np.float64(p[i])
            tables[copy, group, level, np.uint64(y[i])] += mass
            tables[copy, group, level, 2] += mass * value
    return True


@jit
def class_counts(tables: Array, weight: Array, ids: Array, rows: int, label: Array, predicted: Array) -> bool:
    classes = np.uint64(tables.shape[2])
    for i in range(rows):
        truth, guess = np.uint64(label[i]), np.uint64(predicted[i])
        if truth >= classes or guess >= classes:
            return False
        copy, group, mass = _place(tables, weight, ids, i)
        wrong = truth != guess  # a branch on this would be mispredicted often
        tables[copy, group, truth, np.uint64(2 * wrong)] += mass
        tables[copy, group, guess, 1] += mass * wrong
    return True


@jit
def pair_counts(tables: Array, weight: Array, ids: Array, rows: int, label: Array, predicted: Array) -> bool:
    classes = np.uint64(tables.shape[2])
    for i in range(rows):
        truth, guess = np.uint64(label[i]), np.uint64(predicted[i])
        if truth >= classes or guess >= classes:
            return False
        copy, group, mass = _place(tables, weight, ids, i)
        tables[copy, group, truth, guess] += mass
    return True


@inline
def _log_loss(p: float, positive: bool) -> float:
    """Return -log(p) or -log(1 - p), for p in (0, 1), as probability_sums.cu explains. Unlike libm's, it vectorises."""
    bits = np.float64(p if positive else 1 - p).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    rest = -p if (exponent == 0) & (not positive) else mantissa - 1
    s = rest / (2 + rest)
    z = s * s
    series = 2 + z * (2 / 3 + z * (2 / 5 + z * (2 / 7 + z * (2 / 9 + z * (2 / 11 + z * (2 / 13))))))
    return float(-(np.int32(exponent) * _LN2 + s * series))


@summing
def _add_up(totals: Array, weight: Array, start: int, rows: int, terms: Array) -> None:
    for cell in range(len(terms)):
        total, values = 0.0, terms[cell]
        for i in range(rows):
            total += values[i] if weight is None else values[i] * weight[np.uint64(start + i)]
        totals[cell] += total


@inline
def _add_terms(tables: Array, weight: Array, ids: Array, start: int, rows: int, terms: Array, cells: int) -> None:
    """Add a block's terms[cells, rows]. Rules of several floats compute those first, in loops that vectorise."""
    if ids is None:
        _add_up(tables[0, 0], weight, start, rows, terms)
        return
    for i in range(rows):
        copy, group, mass = _place(tables, weight, ids, start + i)
        for cell in range(cells):
            tables[copy, group, cell] += mass * terms[cell, np.uint64(i)]


@jit
def probability_sums(
    tables: Array, weight: Array, ids: Array, rows: int, score: Array, positive: Array, eps: float
) -> bool:
    terms, valid = np.empty((5, _BLOCK)), True
    for start in range(0, rows, _BLOCK):
        scores, labels = score[start : start + _BLOCK], positive[start : start + _BLOCK]
        for i in range(len(scores)):
            p, y = float(np.float64(scores[i])), labels[i]
            valid &= (p >= 0) & (p <= 1)
            terms[0, i], terms[1, i], terms[2, i] = not y, y, p
            terms[3, i], terms[4, i] = _log_loss(min(max(p, eps), 1 - eps), y), (p - y) ** 2
        _add_terms(tables, weight, ids, start, len(scores), terms, 5)
    return valid


@inline
def _moment_terms(label: Any, prediction: Any, label_pivot: float, prediction_pivot: float) -> tuple[Any, ...]:
    y, p = np.float64(label), np.float64(prediction)
    dy, dp, error = y - label_pivot, p - prediction_pivot, p - y
    relative = math.inf if y == 0 else abs(error) / max(abs(y), _EPS)
    return 1.0, dy, dp, dy * dy, dp * dp, dy * dp, error, error * error, abs(error), relative


@summing
def _add_up_moments(totals: Array, weight: Array, label: Array, prediction: Array, pivots: Array) -> bool:
    """Only sums in separate variables stay in vector registers."""
    a = b = c = d = e = f = g = h = j = k = 0.0
    valid, label_pivot, prediction_pivot = True, pivots[0], pivots[1]
    for i in range(len(label)):
        valid &= math.isfinite(label[i]) & math.isfinite(prediction[i])
        t, w = (
            _moment_terms(label[i], prediction[i], label_pivot, prediction_pivot),
            1.0 if weight is None else weight[i],
        )
        a, b, c, d, e = a + w * t[0], b + w * t[1], c + w * t[2], d + w * t[3], e + w * t[4]
        f, g, h, j, k = f + w * t[5], g + w * t[6], h + w * t[7], j + w * t[8], k + w * t[9]
    for cell, total in enumerate((a, b, c, d, e, f, g, h, j, k)):
        totals[cell] += total
    return valid


@jit
def pivoted_moments(
    tables: Array, weight: Array, ids: Array, rows: int, label: Array, prediction: Array, pivots: Array
) -> bool:
    """A group whose pivots are NaN takes them from its first row."""
    for i in range(rows):
        copy, group, mass = _place(tables, weight, ids, i)
        if math.isnan(pivots[group, 0]):
            pivots[group, 0], pivots[group, 1] = label[i], prediction[i]
        if ids is None:
            return _add_up_moments(tables[0, 0], weight, label, prediction, pivots[0])
        if not (math.isfinite(label[i]) and math.isfinite(prediction[i])):
            return False
        terms = _moment_terms(label[i], prediction[i], pivots[group, 0], pivots[group, 1])
        for cell in range(len(terms)):
            tables[copy, group, cell] += mass * terms[cell]
    return True
