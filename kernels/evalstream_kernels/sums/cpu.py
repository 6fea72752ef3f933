"""The grouped sums on the CPU.

Rows go through in chunks. NumPy decodes a chunk's labels and widens its rarer types, so the loops in cpu_rules.py are
compiled for few types.
"""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evalstream_kernels.arrays import Array, BadValueError, BinaryLabels
from evalstream_kernels.jit import read_only
from evalstream_kernels.sums import cpu_rules
from evalstream_kernels.sums.rows import BAD_VALUE, CellType, Rows, Table, real_type

_CHUNK = 1 << 19
_ROWS_PER_CELL = 16
"""With this many rows for each cell, clearing and adding up a table costs little beside filling it."""
_COPIES = 4
_MOST_COPIED_CELLS = 1 << 13


def tally(rows: Rows, columns: Sequence[Array], dtype: CellType) -> Table:
    def total(column: Array | None) -> Table:
        if rows.groups.ids is None and rows.weight is None:
            table = np.zeros((rows.groups.count, 1), dtype)
            table[0] = rows.count if column is None else _plain_sum(column, dtype)
            return table
        if column is None:
            return _accumulate(cpu_rules.add_column, rows, (1,), dtype, lambda at: (None,))
        convert = _real if column.dtype.kind == "f" else read_only
        return _accumulate(cpu_rules.add_column, rows, (1,), dtype, lambda at: (convert(column[at]),))

    return np.hstack([total(column) for column in (None, *columns)])


def outcomes(rows: Rows, score: Array, labels: BinaryLabels, threshold: np.generic) -> Table:
    def decide(at: slice) -> tuple[Array, Array]:
        part = _real(score[at]) if score.dtype.kind == "f" else score[at]
        _check(not np.isnan(part.min()))
        return _positives(labels, at), part >= threshold

    if rows.groups.ids is not None or rows.weight is not None:
        return _accumulate(cpu_rules.outcomes, rows, (4,), rows.mass_type, decide)
    table = np.zeros((rows.groups.count, 4), np.int64)
    for positive, predicted in map(decide, _chunks(rows.count, _CHUNK)):
        tp = np.count_nonzero(positive & predicted)
        fp, fn = np.count_nonzero(predicted) - tp, np.count_nonzero(positive) - tp
        table[0] += len(positive) - fp - fn - tp, fp, fn, tp
    return table


def histogram(rows: Rows, score: Array, labels: BinaryLabels, bins: int) -> Table:
    arguments = _scored(score, labels, real_type(score)(bins))
    return _accumulate(cpu_rules.histogram, rows, (bins + 1, 2), rows.mass_type, arguments)


def class_counts(rows: Rows, label: Array, predicted: Array, classes: int) -> Table:
    return _accumulate(cpu_rules.class_counts, rows, (classes, 3), rows.mass_type, _paired(label, predicted))


def pair_counts(rows: Rows, label: Array, predicted: Array, classes: int) -> Table:
    return _accumulate(cpu_rules.pair_counts, rows, (classes, classes), rows.mass_type, _paired(label, predicted))


def probability_sums(rows: Rows, score: Array, labels: BinaryLabels, eps: float) -> Table:
    return _accumulate(cpu_rules.probability_sums, rows, (5,), np.float64, _scored(score, labels, eps))


def calibration_bins(rows: Rows, score: Array, labels: BinaryLabels, bins: int) -> Table:
    arguments = _scored(score, labels, real_type(score)(bins))
    return _accumulate(cpu_rules.calibration_bins, rows, (bins, 3), np.float64, arguments)


def pivoted_moments(rows: Rows, label: Array, prediction: Array, pivots: Table | None) -> tuple[Table, Table]:
    """Return the sums about `pivots`, by default each group's first row, and those pivots."""
    if pivots is None:
        pivots = np.full((rows.groups.count, 2), np.nan)

    def arguments(at: slice) -> tuple[Array, Array, Table]:
        return _real(label[at]), _real(prediction[at]), pivots

    return _accumulate(cpu_rules.pivoted_moments, rows, (10,), np.float64, arguments), pivots


def _accumulate(
    rule: Callable[..., bool],
    rows: Rows,
    shape: tuple[int, ...],
    dtype: CellType,
    arguments: Callable[[slice], tuple[object, ...]],
) -> Table:
    """Return the table of [groups, *shape] that `rule` fills, given the `arguments` of each chunk of rows.

    Each chunk is summed from zero, which keeps rounding errors from growing with the rows.
    """
    shape = (rows.groups.count, *shape)
    cells = math.prod(shape)
    copies = _COPIES if cells <= min(_MOST_COPIED_CELLS, rows.count // _ROWS_PER_CELL) else 1
    total = None
    for at in _chunks(rows.count, max(_CHUNK, _ROWS_PER_CELL * cells)):
        weight, ids = (None if array is None else read_only(array[at]) for array in (rows.weight, rows.groups.ids))
        _check(ids is None or ids.view(np.uint32).max() < rows.groups.count)
        tables = np.zeros((copies, *shape), dtype)
        _check(rule(tables, weight, ids, at.stop - at.start, *arguments(at)))
        table = tables.sum(axis=0) if copies > 1 else tables[0]
        total = table if total is None else np.add(total, table, out=total)
    return np.zeros(shape, dtype) if total is None else total


def _chunks(rows: int, size: int) -> Iterator[slice]:
    return (slice(start, min(start + size, rows)) for start in range(0, rows, size))


def _scored(score: Array, labels: BinaryLabels, option: object) -> Callable[[slice], tuple[object, ...]]:
    return lambda at: (_real(score[at]), _positives(labels, at), option)


def _paired(label: Array, predicted: Array) -> Callable[[slice], tuple[object, ...]]:
    return lambda at: (read_only(label[at]), read_only(predicted[at]))


def _positives(labels: BinaryLabels, at: slice) -> Array:
    values = labels.values[at]
    if values.dtype.kind == "b":
        values = values.view(np.uint8)
    positive = values == values.dtype.type(labels.positive)
    _check((positive | (values == values.dtype.type(labels.negative))).all())
    return positive


def _plain_sum(column: Array, dtype: CellType) -> Array:
    return np.count_nonzero(column) if column.dtype.kind == "b" else column.sum(dtype=dtype)


def _real(array: Array) -> Array:
    return read_only(array.astype(real_type(array), copy=False))


def _check(valid: object) -> None:
    if not valid:
        raise BadValueError(BAD_VALUE)
