"""The curve on the GPU. Rows are counted in tables where that pays, and sorted as packed words otherwise."""

from collections.abc import Sequence
from typing import Any

import cupy as cp
import numpy as np
from cupy import argsort

from evalstream_kernels.arrays import Array, BinaryLabels, Groups
from evalstream_kernels.curve import cuda_tables
from evalstream_kernels.curve.budget import fitting_shift
from evalstream_kernels.curve.cuda_areas import areas, running_sums
from evalstream_kernels.curve.cuda_marks import THREADS, Marks, mark_runs
from evalstream_kernels.curve.cuda_rows import Rows, is_small, survey, tally_small, weight_type
from evalstream_kernels.curve.keys import Packing, cell_mask
from evalstream_kernels.curve.points import Points, mass_type
from evalstream_kernels.launch import NULL, ctype, grid, kernel

__all__ = [
    "areas",
    "argsort",
    "collapse",
    "is_small",
    "joins",
    "merge",
    "merges_at_once",
    "running_sums",
    "survey",
    "tally",
    "tally_small",
]

MERGE_ITEMS = 7  # odd, so that threads start in different banks


def tally(score: Array, labels: BinaryLabels, weight: Array | None, groups: Groups, packing: Packing) -> Points:
    """Return the exact curve of checked rows that fit `packing`."""
    rows = Rows(score, labels, groups, packing)
    if weight is None and cuda_tables.suits(rows):
        return cuda_tables.tally(rows)
    words = rows.words()
    words.sort()
    starts = packing.offsets(words, groups.count) if groups.count > 1 else None
    marks = mark_runs(words, ~words.dtype.type((2 << packing.row_bits) - 1), None)
    points = marks.allocate(starts, mass_type(weight), score.dtype, 0)
    macros = {"SCORE": ctype(score.dtype), "WORD": ctype(words.dtype), "WEIGHT": weight_type(weight)}
    arguments = words, NULL if weight is None else weight, *rows.coding, np.int32(packing.row_bits)
    _sum_runs("curve/row_runs.cu", macros, arguments, len(words), marks, points)
    return points


def collapse(points: Points, shift: int) -> Points:
    """Join the points, sorted but not always distinct, that share a cell at `shift`."""
    if not len(points.keys):
        return points
    marks = _mark(points.keys, points.offsets, points.dtype, shift)
    return _join(points.keys, points.offsets, marks, NULL, points, points, shift)


def merges_at_once(parts: Sequence[Points], shift: int) -> bool:
    """Say whether `merge` takes these parts."""
    return len(parts) == 2


def merge(parts: Sequence[Points], shift: int, max_points: int) -> Points:
    """Return the curve of two parts, within the budget and at `shift` or more."""
    a, b = parts
    n, offsets = len(a.keys) + len(b.keys), a.offsets + b.offsets
    tiles = -(-n // (THREADS * MERGE_ITEMS))
    cuts, keys, source = cp.empty((tiles + 1, 2), np.int64), cp.empty(n, a.keys.dtype), cp.empty(n, np.int64)
    macros = {"KEY": ctype(keys.dtype), "THREADS": THREADS, "ITEMS": MERGE_ITEMS}
    both = a.keys, a.offsets, b.keys, b.offsets, offsets, np.int64(n), cuts
    kernel("curve/merge.cu", "cut", **macros)(grid(tiles + 1, THREADS), (THREADS,), (*both, np.int64(a.groups)))
    kernel("curve/merge.cu", "interleave", **macros)((tiles,), (THREADS,), (*both, keys, source))
    marks = _mark(keys, offsets, a.dtype, shift)
    if marks.total > max_points:  # settled on the keys, so that no mass is written twice
        shift = fitting_shift(keys, offsets, a.dtype, max_points)
        marks = _mark(keys, offsets, a.dtype, shift)
    return _join(keys, offsets, marks, source, a, b, shift)


def joins(keys: Array, offsets: Array) -> Array:
    """Return, for each shift from 0 to 64, how many sorted keys first join their neighbour there."""
    counts, groups = cp.zeros(65, np.int64), len(offsets) - 1
    launch = kernel("curve/marks.cu", "count_joins", KEY=ctype(keys.dtype))
    arguments = keys, np.int64(len(keys)), offsets, np.int64(groups), counts
    launch(grid(max(len(keys), groups), THREADS), (THREADS,), arguments)
    return counts.get()


def _mark(keys: Array, offsets: Array, dtype: np.dtype[Any], shift: int) -> Marks:
    return mark_runs(keys, cell_mask(dtype, shift), offsets if len(offsets) > 2 else None)


def _join(keys: Array, offsets: Array, marks: Marks, source: Array, a: Points, b: Points, shift: int) -> Points:
    """Return the marked points of sorted `keys`, whose masses `source` finds in `a` and `b`."""
    points = marks.allocate(offsets, a.negative.dtype, a.dtype, shift)
    arguments = keys, cell_mask(a.dtype, shift), source, a.negative, a.positive, b.negative, b.positive
    _sum_runs("curve/point_runs.cu", {"KEY": ctype(keys.dtype)}, arguments, len(keys), marks, points)
    return points


def _sum_runs(path: str, macros: dict[str, str], items: tuple[Any, ...], n: int, marks: Marks, points: Points) -> None:
    """Fill `points` from the n marked items that the kernel in `path` reads through its first arguments."""
    spill = cp.empty((marks.chunks, 2), points.negative.dtype)
    runs, masses = (np.int64(n), marks.words, marks.before), (points.negative, points.positive, spill)
    add, finish = (kernel(path, name, MASS=ctype(spill.dtype), **macros) for name in ("sum", "add_spill"))
    add((-(-len(marks.words) // THREADS),), (THREADS,), (*items, *runs, points.keys, *masses))
    if marks.chunks > 1:
        finish(grid(marks.chunks, THREADS), (THREADS,), (*runs, *masses))
