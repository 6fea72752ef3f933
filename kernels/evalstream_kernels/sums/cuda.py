"""The grouped sums on the GPU: each rule's columns, options and cells."""

from collections.abc import Sequence

import numpy as np

from evalstream_kernels.arrays import Array, BinaryLabels
from evalstream_kernels.sums import MAX_COLUMNS
from evalstream_kernels.sums.cuda_pass import Rule, accumulate
from evalstream_kernels.sums.rows import CellType, Rows, Table, real_type


def tally(rows: Rows, columns: Sequence[Array], dtype: CellType) -> Table:
    padded = [*columns, *[None] * (MAX_COLUMNS - len(columns))]
    terms = 1 + len(columns)
    rule = Rule("tally", {f"C{j}": column for j, column in enumerate(padded)}, terms=terms, dtype=dtype)
    return accumulate(rule, rows).reshape(-1, terms)


def outcomes(rows: Rows, score: Array, labels: BinaryLabels, threshold: np.generic) -> Table:
    options = *_label_values(labels), _widened(threshold)
    rule = Rule("outcomes", {"SCORE": score, "LABEL": labels.values}, options, levels=4, dtype=rows.mass_type)
    return accumulate(rule, rows).reshape(-1, 4)


def histogram(rows: Rows, score: Array, labels: BinaryLabels, bins: int) -> Table:
    columns, options = {"SCORE": score, "LABEL": labels.values}, (*_label_values(labels), np.uint32(bins))
    rule = Rule("histogram", columns, options, levels=2 * (bins + 1), dtype=rows.mass_type)
    return accumulate(rule, rows).reshape(-1, bins + 1, 2)


def class_counts(rows: Rows, label: Array, predicted: Array, classes: int) -> Table:
    columns = {"LABEL": label, "PREDICTED": predicted}
    rule = Rule("class_counts", columns, (np.uint32(classes),), levels=3 * classes, dtype=rows.mass_type)
    return accumulate(rule, rows).reshape(-1, classes, 3)


def pair_counts(rows: Rows, label: Array, predicted: Array, classes: int) -> Table:
    columns = {"LABEL": label, "PREDICTED": predicted}
    rule = Rule("pair_counts", columns, (np.uint32(classes),), levels=classes**2, dtype=rows.mass_type)
    return accumulate(rule, rows).reshape(-1, classes, classes)


def probability_sums(rows: Rows, score: Array, labels: BinaryLabels, eps: float) -> Table:
    options = *_label_values(labels), real_type(score)(eps)
    rule = Rule("probability_sums", {"SCORE": score, "LABEL": labels.values}, options, terms=5)
    return accumulate(rule, rows).reshape(-1, 5)


def calibration_bins(rows: Rows, score: Array, labels: BinaryLabels, bins: int) -> Table:
    options = *_label_values(labels), np.uint32(bins)
    rule = Rule("calibration_bins", {"SCORE": score, "LABEL": labels.values}, options, levels=bins, terms=3)
    return accumulate(rule, rows).reshape(-1, bins, 3)


def pivoted_moments(rows: Rows, label: Array, prediction: Array, pivots: Table | None) -> tuple[Table, Table]:
    """Return the sums about `pivots`, by default the first row to reach each group, and those pivots."""
    rule = Rule("pivoted_moments", {"LABEL": label, "PREDICTION": prediction}, terms=10)
    cells = 10 * rows.groups.count
    words = accumulate(rule, rows, 2 * rows.groups.count, None if pivots is None else _inverted(pivots.ravel()))
    return words[:cells].reshape(-1, 10), _inverted(words[cells:]).reshape(-1, 2)


def _inverted(values: Table) -> Table:
    return (~values.view(np.uint64)).view(np.float64)


def _label_values(labels: BinaryLabels) -> tuple[np.generic, np.generic]:
    stored = labels.values.dtype.type
    return _widened(stored(labels.positive)), _widened(stored(labels.negative))


def _widened(value: np.generic) -> np.generic:
    """Return `value` in the type that `widen` in common.cuh gives."""
    return np.float32(value) if isinstance(value, np.float16) else value
