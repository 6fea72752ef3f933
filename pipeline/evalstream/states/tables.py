"""What a metric sees of a state: named arrays.

Each may have a leading axis of bootstrap replicates, so a metric that works on the last axis serves all rows, every
slice and every replicate alike.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from evalstream.lazy import lazy
from evalstream_kernels import curve
from evalstream_kernels.arrays import Array, as_float64, namespace, to_host
from evalstream_kernels.curve import Areas, Points
from evalstream_kernels.curve.keys import decode, encode


@dataclass(frozen=True, eq=False)
class Table:
    """Sums as attributes of shape [..., entries], such as `table.tp`.

    An entry is a slice. Where the sums have cells (classes, bins), it is a cell that occurs in a slice.
    """

    columns: Mapping[str, Array]
    keys: NDArray[np.int64]
    """slice * cells + cell, ascending."""
    slices: int
    cells: int = 1

    def __getattr__(self, name: str) -> Array:
        columns = self.__dict__.get("columns", {})
        if name not in columns:
            raise AttributeError(f"there is no sum {name!r}; there are: {', '.join(columns)}")
        return columns[name]

    @property
    def leading(self) -> tuple[int, ...]:
        """(replicates,), or () for the data itself."""
        return tuple(next(iter(self.columns.values())).shape[:-1])

    @property
    def entries(self) -> int:
        return len(self.keys)

    @lazy
    def slice(self) -> NDArray[np.int64]:
        return self.keys // self.cells

    @lazy
    def cell(self) -> NDArray[np.int64]:
        return self.keys % self.cells

    def per_slice(self, values: Array) -> Array:
        """Sum [..., entries] over each slice's cells, to [..., slices]."""
        if self.slices == 1:
            return values.sum(axis=-1, keepdims=True)
        starts = np.flatnonzero(np.diff(self.slice, prepend=-1))
        sums = np.zeros((*values.shape[:-1], self.slices), np.result_type(values, np.int64))
        sums[..., self.slice[starts]] = np.add.reduceat(values, starts, axis=-1, dtype=sums.dtype)
        return sums

    def spread(self, values: Array) -> Array:
        """Give each entry its slice's value: [..., slices] to [..., entries]."""
        return values[..., self.slice]

    def on(self, keys: NDArray[np.int64]) -> "Table":
        """Return the table with exactly these entries, which include its own. New ones are zero."""
        if len(keys) == len(self.keys):
            return self
        positions = np.searchsorted(keys, self.keys)
        columns = {name: np.zeros((*old.shape[:-1], len(keys)), old.dtype) for name, old in self.columns.items()}
        for name, new in columns.items():
            new[..., positions] = self.columns[name]
        return replace(self, columns=columns, keys=keys)


@dataclass(frozen=True, eq=False)
class CurveTable:
    """Curves, one after another: the `negative` and `positive` mass [..., points] at each score, ascending.

    There is a curve for each slice, or for each class of each slice. Points stay on their device; what is computed
    for each curve is a NumPy array [..., curves].
    """

    negative: Array
    positive: Array
    offsets: Array
    slices: int
    exact: bool = True
    """False where a point pools unequal scores."""
    points: Points | None = None

    @property
    def leading(self) -> tuple[int, ...]:
        """(replicates,), or () for the data itself."""
        return tuple(self.negative.shape[:-1])

    @property
    def entries(self) -> int:
        """Curves in all."""
        return len(self.offsets) - 1

    @property
    def cells(self) -> int:
        """Curves in a slice."""
        return self.entries // self.slices

    @lazy
    def areas(self) -> Areas:
        areas = curve.areas(self.negative.ravel(), self.positive.ravel(), self._flat_offsets, host=True)
        return Areas(*(sums.reshape(*self.leading, -1) for sums in areas)) if self.leading else areas

    @lazy
    def tp(self) -> Array:
        """The positive mass at or above each point."""
        return curve.running_sums(self.positive.ravel(), self._flat_offsets).reshape(self.positive.shape)

    @lazy
    def fp(self) -> Array:
        """The negative mass at or above each point."""
        return curve.running_sums(self.negative.ravel(), self._flat_offsets).reshape(self.negative.shape)

    @lazy
    def tpr(self) -> Array:
        return self.tp / self.spread(self.areas.positives)

    @lazy
    def fpr(self) -> Array:
        return self.fp / self.spread(self.areas.negatives)

    def per_slice(self, values: Array) -> Array:
        """Sum [..., curves] over each slice's classes, to [..., slices]."""
        return values.reshape(*values.shape[:-1], self.slices, -1).sum(axis=-1)

    def spread(self, values: Array) -> Array:
        """Give each point its curve's value: [..., curves] to something that broadcasts to [..., points]."""
        if np.shape(values) == (1,):
            return values[0]  # a number reaches the GPU with its kernel, and an array by a copy of its own
        values = namespace(self.offsets).asarray(values)
        return values if values.shape[-1] == 1 else values[..., self._curve]

    def highest(self, values: Array, where: Array) -> Array:
        """Return each curve's highest value [..., curves] among its points `where` true; -inf if there is none."""
        xp, curves = namespace(values), self.entries
        values = xp.where(where, as_float64(values), -np.inf)
        if curves == 1:
            return to_host(values.max(axis=-1) if self.leading else values.max())[..., None]
        # CuPy's scattered maximum rounds float64 to float32, so it gets integers in the same order.
        top = encode(xp.full(math.prod(self.leading) * curves, -np.inf))
        targets = xp.arange(math.prod(self.leading))[:, None] * curves + self._curve
        xp.maximum.at(top, targets.ravel(), encode(values).ravel())
        return decode(to_host(top), values.dtype).reshape(*self.leading, curves)

    def at_top(self, where: Array, *columns: Array) -> list[Array]:
        """Return each column's values [..., curves] at each curve's highest point `where` true; NaN with none."""
        xp = namespace(where)
        point = self.highest(xp.arange(where.shape[-1], dtype=np.float64), where)
        if not where.shape[-1]:
            return [np.full(point.shape, np.nan) for _ in columns]
        index = np.maximum(point, 0).astype(np.int64)
        if index.shape == (1,):  # a view launches no kernel
            picked = [to_host(column[index[0] : index[0] + 1]) for column in columns]
        else:
            picked = [to_host(xp.take_along_axis(column, xp.asarray(index), axis=-1)) for column in columns]
        return [np.where(point >= 0, values.astype(np.float64), np.nan) for values in picked]

    def threshold(self, where: Array) -> Array:
        """Return each curve's highest score among its points `where` true. Replicates have no scores."""
        assert self.points is not None
        return self.at_top(where, curve.scores(self.points))[0]

    @lazy
    def _curve(self) -> Array:
        xp = namespace(self.offsets)
        return xp.searchsorted(self.offsets, xp.arange(self.negative.shape[-1]), side="right") - 1

    @lazy
    def _flat_offsets(self) -> Array:
        if self.negative.ndim == 1:
            return self.offsets
        xp, (replicates, points) = namespace(self.offsets), self.negative.shape
        ends = xp.arange(replicates)[:, None] * points + self.offsets[1:]
        return xp.concatenate([self.offsets[:1], ends.ravel()])
