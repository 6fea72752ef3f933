"""Launchers for text.cu. Row i is `values[begins[i]:ends[i]]`, and `size` is that of the tables that cover it."""

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.launch import NULL, grid, kernel
from evalstream_kernels.text import tables

_THREADS = 256


def failing_quick_check(values: Array, begins: Array, ends: Array, size: int) -> Array:
    """Return the rows that may not be in NFC."""
    fails = cp.empty(len(begins), np.bool_)
    _launch("quick_check", values, begins, ends, cp.asarray(tables.combining(size)), fails)
    return cp.flatnonzero(fails)


def rewrite(values: Array, begins: Array, ends: Array, size: int, lowercase: bool, punctuation: bool) -> Ragged:
    """Return the rows, packed together, with each code point replaced."""
    replacements = cp.asarray(tables.replacements(size, lowercase, punctuation))
    if size == tables.ASCII:  # no row was composed, and none changes length
        offsets, total = cp.concatenate([begins, ends[-1:]]), len(values)
    else:
        lengths = cp.zeros(len(begins) + 1, np.int64)
        _launch("measure", values, begins, ends, replacements, lengths[1:])
        offsets = cp.cumsum(lengths)
        total = int(offsets[-1])
    result = cp.empty(total, np.uint8)
    casing = cp.asarray(tables.casing(size)) if lowercase and size > tables.ASCII else NULL
    _launch("rewrite", values, begins, ends, replacements, casing, offsets, result)
    return Ragged(result, offsets)


def _launch(name: str, values: Array, begins: Array, ends: Array, table: Array, *others: object) -> None:
    function = kernel("text/text.cu", name, CASED=tables.CASED, IGNORABLE=tables.IGNORABLE, UNSTABLE=tables.UNSTABLE)
    arguments = (values, begins, ends, np.int64(len(begins)), table, np.uint32(len(table)), *others)
    function(grid(len(begins), _THREADS // 32, 32), (_THREADS,), arguments)
