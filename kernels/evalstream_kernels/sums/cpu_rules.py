"""The row rules on the CPU.

A rule adds `rows` rows to `tables`, which is [copies, groups, ...], and returns whether all their values were valid.
Rows take the copies (a power of two) in turn, so that a run of rows for one cell does not wait on each addition.
Indices are unsigned, which spares Numba's test for negative ones.
"""

import math

import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.jit import inline, jit

_EPS = float(np.finfo(np.float64).eps)
_BLOCK = 512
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


@jit
def _log_losses(losses: Array, score: Array, positive: Array, eps: float) -> bool:
    valid = True
    for i in range(len(score)):
        p = float(np.float64(score[i]))
        valid &= (p >= 0) & (p <= 1)
        losses[i] = _log_loss(min(max(p, eps), 1 - eps), positive[i])
    return valid


@jit
def probability_sums(
    tables: Array, weight: Array, ids: Array, rows: int, score: Array, positive: Array, eps: float
) -> bool:
    losses = np.empty(_BLOCK)
    for start in range(0, rows, _BLOCK):
        p, y = score[start : start + _BLOCK], positive[start : start + _BLOCK]
        if not _log_losses(losses, p, y, eps):
            return False
        for i in range(len(p)):
            copy, group, mass = _place(tables, weight, ids, start + i)
            value, label, loss = np.float64(p[i]), y[i], losses[i]
            tables[copy, group, np.uint64(label)] += mass
            tables[copy, group, 2] += mass * value
            tables[copy, group, 3] += mass * loss
            tables[copy, group, 4] += mass * (value - label) ** 2
    return True


@jit
def pivoted_moments(
    tables: Array, weight: Array, ids: Array, rows: int, label: Array, prediction: Array, pivots: Array
) -> bool:
    """A group whose pivots are NaN takes them from its first row."""
    for i in range(rows):
        y, p = np.float64(label[i]), np.float64(prediction[i])
        if not (math.isfinite(y) and math.isfinite(p)):
            return False
        copy, group, mass = _place(tables, weight, ids, i)
        if math.isnan(pivots[group, 0]):
            pivots[group, 0], pivots[group, 1] = y, p
        dy, dp, error = y - pivots[group, 0], p - pivots[group, 1], p - y
        size = abs(error)
        relative = math.inf if y == 0 else size / max(abs(y), _EPS)
        terms = (1.0, dy, dp, dy * dy, dp * dp, dy * dp, error, error * error, size, relative)
        for cell in range(len(terms)):
            tables[copy, group, cell] += mass * terms[cell]
    return True
