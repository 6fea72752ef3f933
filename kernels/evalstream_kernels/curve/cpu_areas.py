"""Sums down each group's points on the CPU."""

import numpy as np
from numpy import uint64 as u64

from evalstream_kernels.arrays import Array
from evalstream_kernels.jit import jit

BLOCK = 4096
"""Terms are added in blocks, so that the rounding error of a long curve stays small."""


def areas(negative: Array, positive: Array, offsets: Array) -> Array:
    """Return the fields of `Areas` as the rows of one array."""
    sums = np.zeros((6, len(offsets) - 1))
    _areas(negative, positive, offsets, sums)
    return sums


def running_sums(values: Array, offsets: Array) -> Array:
    sums = np.empty_like(values)
    _running_sums(values, offsets, sums)
    return sums


@jit
def _areas(negative: Array, positive: Array, offsets: Array, sums: Array) -> None:
    for group in range(len(offsets) - 1):
        for end in range(offsets[group + 1], offsets[group], -BLOCK):
            negatives = positives = ordered = tied = precision = slack = 0.0
            negatives_above, positives_above = sums[0, group], sums[1, group]
            for i in range(end - 1, max(end - BLOCK, offsets[group]) - 1, -1):
                n, p = np.float64(negative[u64(i)]), np.float64(positive[u64(i)])
                fp, tp = negatives_above + negatives, positives_above + positives
                ordered += n * tp
                negatives += n
                if p > 0:
                    positives += p
                    tied += n * p
                    total = tp + p + fp + n
                    precision += p * ((tp + p) / total)
                    rise = (tp + p) / (tp + p + fp) * n
                    fall = (fp + n) / (tp + fp + n) * p / 2 if fp + n > 0 else 0.0
                    slack += p * (max(rise, fall) / total)
            for field, value in enumerate((negatives, positives, ordered + tied / 2, tied, precision, slack)):
                sums[field, group] += value


@jit
def _running_sums(values: Array, offsets: Array, sums: Array) -> None:
    for group in range(len(offsets) - 1):
        total = values.dtype.type(0)
        for i in range(offsets[group + 1] - 1, offsets[group] - 1, -1):
            total += values[u64(i)]
            sums[u64(i)] = total
