"""Grouped sums: one pass over the rows adds each to a few cells of a dense table.

Every function takes `weight`, which is None or float32 or float64 values known to be finite and above 0, and `groups`.
It returns a table whose first axis is the group: int64 where the rows are unweighted and the cells integral, else
float64. A group with no rows gets zeros. Unlike other primitives' results, a table is always a NumPy array on the host.

BadValueError is raised for a NaN score, a label that is neither of its two values, a group id out of range, and
whatever else a function names.
"""

import math
from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

from evalstream_kernels.arrays import Array, BinaryLabels, Groups, backend, require, require_rows
from evalstream_kernels.sums.rows import Rows, Table

MAX_COLUMNS = 6
"""The most columns that `tally` takes."""

_NUMERIC = "biuf"
_MOST_CANCELLATION = 256
"""A pivot is first some row's value. One over 16 standard deviations from the mean calls for a second pass."""


def tally(columns: Sequence[Array], weight: Array | None, groups: Groups) -> Table:
    """Return [groups, 1 + len(columns)]: the rows or their weight, then each column's (weighted) sum.

    With no columns, the weights or the group ids say how many rows there are.
    """
    if len(columns) > MAX_COLUMNS:
        raise ValueError(f"tally takes at most {MAX_COLUMNS} columns; got {len(columns)}")
    like = next((array for array in (*columns, weight, groups.ids) if array is not None), None)
    if like is None:
        raise ValueError("tally needs a column, weights or group ids to know the number of rows")
    twin, rows = _prepare(like, _NUMERIC, weight, groups, **{f"column {j}": c for j, c in enumerate(columns)})
    dtype = np.float64 if any(column.dtype.kind == "f" for column in columns) else rows.mass_type
    table: Table = twin.tally(rows, columns, dtype)
    return table


def outcomes(score: Array, labels: BinaryLabels, threshold: float, weight: Array | None, groups: Groups) -> Table:
    """Return [groups, 4]: tn, fp, fn, tp, where `score >= threshold` predicts a positive.

    The threshold is rounded to the type of float scores, as in NumPy, and is compared exactly with integers.
    """
    twin, rows = _prepare(score, _NUMERIC, weight, groups, score=score, labels=labels.values)
    lowest_positive, reachable = _typed_threshold(threshold, score.dtype)
    table: Table = twin.outcomes(rows, score, labels, lowest_positive)
    return table if reachable else table.take([1, 0, 3, 2], axis=1)


def histogram(score: Array, labels: BinaryLabels, bins: int, weight: Array | None, groups: Groups) -> Table:
    """Return [groups, bins + 1, 2]: the negative and positive mass in each bin. A score outside [0, 1] is bad.

    The bin is floor(score * bins), computed in the score's type but in at least float32.
    """
    _require_positive("bins", bins)
    twin, rows = _prepare(score, _NUMERIC, weight, groups, score=score, labels=labels.values)
    table: Table = twin.histogram(rows, score, labels, bins)
    return table


def class_counts(label: Array, predicted: Array, classes: int, weight: Array | None, groups: Groups) -> Table:
    """Return [groups, classes, 3]: tp, fp, fn, each summed directly. A class id outside [0, classes) is bad."""
    _require_positive("classes", classes)
    twin, rows = _prepare(label, "biu", weight, groups, label=label, predicted=predicted)
    table: Table = twin.class_counts(rows, label, predicted, classes)
    return table


def pair_counts(label: Array, predicted: Array, classes: int, weight: Array | None, groups: Groups) -> Table:
    """Return [groups, classes, classes]: the confusion matrix, labels down. A class id outside [0, classes) is bad."""
    _require_positive("classes squared", classes**2)
    twin, rows = _prepare(label, "biu", weight, groups, label=label, predicted=predicted)
    table: Table = twin.pair_counts(rows, label, predicted, classes)
    return table


def probability_sums(score: Array, labels: BinaryLabels, weight: Array | None, groups: Groups) -> Table:
    """Return float64 [groups, 5]: negative mass, positive mass, and the sums of scores, log losses and squared errors.

    A score outside [0, 1] is bad. The log loss alone clips scores to [eps, 1 - eps] of their type (float64 for
    integers). Each row's loss is within 1e-11 of the true one, relative.
    """
    twin, rows = _prepare(score, _NUMERIC, weight, groups, score=score, labels=labels.values)
    eps = np.finfo(score.dtype if score.dtype.kind == "f" else np.float64).eps
    table: Table = twin.probability_sums(rows, score, labels, float(eps))
    return table


def calibration_bins(score: Array, labels: BinaryLabels, bins: int, weight: Array | None, groups: Groups) -> Table:
    """Return float64 [groups, bins, 3]: negative mass, positive mass, sum of scores. A score outside [0, 1] is bad.

    Bins are those of `histogram`, except that a score of 1 joins the bin below it.
    """
    _require_positive("bins", bins)
    twin, rows = _prepare(score, _NUMERIC, weight, groups, score=score, labels=labels.values)
    table: Table = twin.calibration_bins(rows, score, labels, bins)
    return table


def moments(label: Array, prediction: Array, weight: Array | None, groups: Groups) -> Table:
    """Return float64 [groups, 12], the sums behind regression metrics. A value that is not finite is bad.

    Raw sums of squares cancel when the mean is far from zero, so the label and the prediction are each taken as
    deviations from a pivot near their mean. The cells are the mass; the sums of the two deviations, of their squares
    (exactly 0 for a constant) and of their product; the sums of the error (prediction - label), its square, its
    magnitude, and its magnitude over max(|label|, float64's eps), infinite for a label of 0; and the two pivots.
    """
    twin, rows = _prepare(label, _NUMERIC, weight, groups, label=label, prediction=prediction)
    table, pivots = twin.pivoted_moments(rows, label, prediction, None)
    mass, deviations = table[:, :1], table[:, 1:3]
    offsets = deviations / (mass + (mass == 0))
    if (deviations * offsets > table[:, 3:5] * (1 - 1 / _MOST_CANCELLATION)).any():
        table, pivots = twin.pivoted_moments(rows, label, prediction, pivots + offsets)
    return np.concatenate([table, np.where(mass, pivots, 0)], axis=1)


def _prepare(
    like: Array, kinds: str, weight: Array | None, groups: Groups, **columns: Array
) -> tuple[ModuleType, Rows]:
    """Check the columns, weights and group ids against the rows of `like`, and choose the backend."""
    _require_positive("groups.count", groups.count)
    for name, column in columns.items():
        require(name, column, kinds, (len(like),), like)
    require_rows(like, weight, groups)
    return backend(__name__, like), Rows(len(like), weight, groups)


def _typed_threshold(threshold: float, dtype: np.dtype[Any]) -> tuple[np.generic, bool]:
    """Return the lowest score of this type that is positive, and whether there is one.

    If there is none, the type's lowest value stands in: that gives the opposite prediction for every row.
    """
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            return dtype.type(threshold), True
    limits = np.iinfo(np.uint8 if dtype.kind == "b" else dtype)
    reachable = threshold <= limits.max
    return limits.dtype.type(math.ceil(max(threshold, limits.min)) if reachable else limits.min), reachable


def _require_positive(name: str, value: int) -> None:
    if not 0 < value < 2**31:
        raise ValueError(f"{name} must be from 1 to 2**31 - 1; got {value}")
