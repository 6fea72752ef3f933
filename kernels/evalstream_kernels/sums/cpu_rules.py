"""The row rules on the CPU.

A rule adds `rows` rows to `tables`, which is [copies, groups, ...], and returns whether all their values were valid.
Rows take the copies (a power of two) in turn, so that a run of rows for one cell does not wait on each addition.
Indices are unsigned, which spares Numba's test for negative ones.
"""

import math

import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.jit import inline, jit, summing

_EPS = float(np.finfo(np.float64).eps)
_BLOCK = 272
"""Ten terms of this many rows stay in the L1 cache. With a power of two they would contend for its sets."""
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


@jit
def pivoted_moments(
    tables: Array, weight: Array, ids: Array, rows: int, label: Array, prediction: Array, pivots: Array
) -> bool:
    """A group whose pivots are NaN takes them from its first row."""
    terms, about, valid = np.empty((10, _BLOCK)), np.empty((2, _BLOCK)), True
    terms[0] = 1
    for start in range(0, rows, _BLOCK):
        labels, predictions = label[start : start + _BLOCK], prediction[start : start + _BLOCK]
        for i in range(len(labels) if ids is not None or not start else 0):  # one group's pivots serve every block
            group = _place(tables, weight, ids, start + i)[1]
            if math.isnan(pivots[group, 0]):
                pivots[group, 0], pivots[group, 1] = labels[i], predictions[i]
            about[0, i], about[1, i] = pivots[group, 0], pivots[group, 1]
        for i in range(len(labels)):
            y, p = np.float64(labels[i]), np.float64(predictions[i])
            valid &= math.isfinite(y) & math.isfinite(p)
            dy, dp, error = y - about[0, i], p - about[1, i], p - y
            terms[1, i], terms[2, i], terms[3, i], terms[4, i], terms[5, i] = dy, dp, dy * dy, dp * dp, dy * dp
            terms[6, i], terms[7, i], terms[8, i] = error, error * error, abs(error)
            terms[9, i] = math.inf if y == 0 else abs(error) / max(abs(y), _EPS)
        _add_terms(tables, weight, ids, start, len(labels), terms, 10)
    return valid
