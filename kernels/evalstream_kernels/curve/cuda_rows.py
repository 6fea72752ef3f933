"""The kernels that first read a batch of rows on the GPU."""

from dataclasses import dataclass
from typing import Any

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array, BinaryLabels, Groups
from evalstream_kernels.curve.keys import Packing, check_values, key_range, key_type, label_values
from evalstream_kernels.curve.points import Points, mass_type
from evalstream_kernels.launch import NULL, ctype, grid, kernel

THREADS = 256
ITEMS = 16
SMALL_THREADS = 1024


def row_types(score: Array, labels: BinaryLabels) -> dict[str, str]:
    return {"SCORE": ctype(score.dtype), "LABEL": ctype(labels.values.dtype)}


def weight_type(weight: Array | None) -> str:
    return "i32" if weight is None else ctype(weight.dtype)


def survey(score: Array, labels: BinaryLabels) -> tuple[int, int, int, bool]:
    """Return the lowest and highest key, the unused keys on each side of the middle, and whether a label is bad."""
    found = cp.zeros(4, np.uint64)
    launch = kernel("curve/rows.cu", "survey", THREADS=THREADS, ITEMS=ITEMS, **row_types(score, labels))
    arguments = score, labels.values, *label_values(labels), np.int64(len(score)), found
    launch(grid(len(score), THREADS * ITEMS, 24), (THREADS,), arguments)
    low, high, gap, bad_label = found.get()
    return int(~low), int(high), int(~gap), bool(bad_label)


@dataclass(frozen=True, slots=True)
class Rows:
    """A checked batch, with the arguments that its kernels share."""

    score: Array
    labels: BinaryLabels
    groups: Groups
    packing: Packing

    @property
    def coding(self) -> tuple[Any, ...]:
        """The arguments gap, base and code_bits."""
        key = key_type(self.score.dtype).type
        return key(self.packing.gap), key(self.packing.base), np.int32(self.packing.code_bits)

    @property
    def cells(self) -> tuple[Any, ...]:
        """The arguments score, ids and n, then `coding`."""
        return self.score, NULL if self.groups.ids is None else self.groups.ids, np.int64(len(self.score)), *self.coding

    @property
    def label_test(self) -> tuple[Any, ...]:
        """The arguments label and positive."""
        return self.labels.values, label_values(self.labels)[0]

    def words(self) -> Array:
        words = cp.empty(len(self.score), self.packing.word_type)
        pack = kernel("curve/rows.cu", "pack", THREADS=THREADS, ITEMS=ITEMS, **row_types(self.score, self.labels))
        layout = np.int32(self.packing.row_bits), np.bool_(words.itemsize == 8)
        pack((-(-len(words) // (THREADS * ITEMS)),), (THREADS,), (*self.cells, *self.label_test, *layout, words))
        return words


def is_small(score: Array, groups: Groups) -> bool:
    return len(score) <= 2 * SMALL_THREADS and groups.count <= 64 * SMALL_THREADS


def tally_small(score: Array, labels: BinaryLabels, weight: Array | None, groups: Groups) -> Points:
    """Check the rows of a small batch, and return their exact curve."""
    n, key, mass = len(score), key_type(score.dtype), mass_type(weight)
    keys, negative, positive = cp.empty(n, key), cp.empty(n, mass), cp.empty(n, mass)
    offsets, status = cp.empty(groups.count + 1, np.int64), cp.empty(3, np.int64)
    macros = {"WEIGHT": weight_type(weight), "MASS": ctype(mass), "THREADS": SMALL_THREADS}
    launch = kernel("curve/small.cu", "tally", **macros, **row_types(score, labels))
    rows = score, labels.values, *label_values(labels), *(NULL if x is None else x for x in (weight, groups.ids))
    sizes = np.int32(n), np.int32(groups.count), *map(key.type, key_range(score.dtype))
    launch((1,), (SMALL_THREADS,), (*rows, *sizes, keys, offsets, negative, positive, status))
    count, nan, bad_label = status.tolist()
    check_values(nan, bad_label)
    return Points(keys[:count], offsets, negative[:count], positive[:count], score.dtype)
