"""The state of cells that add: int64 counts and float64 sums, kept on the host and only where they are not zero."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalstream.batch.slicing import Slicing
from evalstream.config.spec import MAX_CLASSES
from evalstream.errors import EvalError
from evalstream.states.base import Resampler
from evalstream.states.shape import FEWEST_BITS, MOST_BITS, Shape
from evalstream.states.tables import Table
from evalstream_kernels import sums
from evalstream_kernels.arrays import Array, Device, Groups, namespace, to_host

_DENSE_CELLS = 2**20
_SPARSE_SHARE = 0.05


@dataclass(frozen=True, eq=False)
class Sums:
    shape: Shape
    fields: tuple[str, ...]
    keys: NDArray[np.int64]
    """group * cells + cell, ascending."""
    values: NDArray[Any]
    """[keys, fields]."""
    cells: int = 1
    names: NDArray[Any] | None = None
    """The sorted classes that the cells stand for, or with `paired` the classes of which a cell is a pair."""
    paired: bool = False

    @classmethod
    def of(
        cls, slicing: Slicing, fields: tuple[str, ...], kernel: Callable[[Groups], NDArray[Any]], cells: int = 1
    ) -> Self:
        """Run a kernel that returns a dense table [groups, cells, fields]."""
        groups, shape = bucketed(slicing)
        if groups.ids is None or is_dense(groups.count * cells, len(groups.ids)):
            return cls.from_dense(shape, fields, kernel(groups), cells)
        present, (ids,) = compact(groups.ids)
        state = cls.from_dense(shape, fields, kernel(Groups(ids, len(present))), cells)
        return replace(state, keys=present[state.keys // cells] * cells + state.keys % cells)

    @classmethod
    def tally(cls, slicing: Slicing, weight: Array | None, **columns: Array) -> Self:
        """Sum these columns. The field `mass` is the rows, or their weight."""
        return cls.of(slicing, ("mass", *columns), lambda groups: sums.tally(list(columns.values()), weight, groups))

    @classmethod
    def by_cell(cls, slicing: Slicing, cell: Array, cells: int, weight: Array | None, **columns: Array) -> Self:
        """Like `tally`, with each row going to its `cell`. With cell[rows, n], a row goes to n cells."""
        groups, shape = bucketed(slicing)
        keys = cell_keys(groups, cell, cells).ravel()
        weight = weight if weight is None or cell.ndim == 1 else weight.repeat(cell.shape[1])
        if is_dense(shape.groups * cells, len(keys)):
            present, targets = None, Groups(keys.astype(np.int32, copy=False), shape.groups * cells)
        else:
            present, (ids,) = compact(keys)
            targets = Groups(ids, len(present))
        state = cls.from_dense(shape, ("mass", *columns), sums.tally(list(columns.values()), weight, targets), cells)
        return state if present is None else replace(state, keys=present[state.keys])

    @classmethod
    def from_dense(cls, shape: Shape, fields: tuple[str, ...], table: NDArray[Any], cells: int) -> Self:
        values = table.reshape(-1, len(fields))
        if values[:, 0].all():
            return cls(shape, fields, np.arange(len(values)), values, cells)
        keys = np.flatnonzero(reduce(np.logical_or, values.T))
        return cls(shape, fields, keys, values.take(keys, axis=0), cells)

    def merge(self, others: Sequence[Self]) -> Self:
        parts: list[Self] = share_names([self, *others])
        first, *rest = parts
        if all(np.array_equal(first.keys, part.keys) for part in rest) and self._adds_plainly():
            return replace(first, values=sum((part.values for part in rest), first.values))
        return first._pooled(
            np.concatenate([part.keys for part in parts]), np.concatenate([part.values for part in parts])
        )

    def regroup(self, slice_map: NDArray[Any], slices: int) -> Self:
        return self._moved(Shape(slices, min(self.shape.bits, bits_for(slices))), slice_map)

    def with_bits(self, bits: int) -> Self:
        """Pool buckets down to 2^bits."""
        slices = self.shape.slices
        return self if bits == self.shape.bits else self._moved(Shape(slices, bits), np.arange(slices))

    def cells_as_slices(self) -> Self:
        """Return the state whose slices are this one's cells, over all of its slices."""
        (group, cell), bits = np.divmod(self.keys, self.cells), self.shape.bits
        moved = replace(self, shape=Shape(self.cells, bits), cells=1)
        return moved._pooled(cell << bits | group & ((1 << bits) - 1), self.values)

    def renamed(self, names: NDArray[Any]) -> Self:
        """Return the state over these sorted classes, which include all that have a sum."""
        assert self.names is not None
        if len(names) > MAX_CLASSES:
            raise EvalError(f"The data has at least {len(names):,} classes, and the limit is {MAX_CLASSES:,}.")
        if names is self.names or np.array_equal(names, self.names):
            return self
        position = np.searchsorted(names, _as_text(self.names) if names.dtype == object else self.names)
        group, cell = np.divmod(self.keys, self.cells)
        if self.paired:
            cells, cell = len(names) ** 2, position[cell // len(position)] * len(names) + position[cell % len(position)]
        else:
            cells, cell = len(names), position[cell]
        return replace(self, cells=cells, names=names)._pooled(group * cells + cell, self.values)

    def occurring(self) -> NDArray[np.intp]:
        """Return the positions of the `names` that have a sum."""
        assert self.names is not None
        cell = self.keys % self.cells
        return np.flatnonzero(np.bincount(np.concatenate(np.divmod(cell, len(self.names))) if self.paired else cell))

    def to(self, device: Device) -> Self:
        return self

    def table(self) -> Table:
        """Return each slice's sums over all its buckets."""
        whole = self.with_bits(0)
        columns = whole.values.T
        columns.flags.writeable = False  # other metrics share them
        return self._table(whole.keys, columns, self.shape.slices)

    def sizes(self) -> NDArray[np.int64]:
        found = np.bincount(self.keys // (self.cells << self.shape.bits), minlength=self.shape.slices)
        return np.minimum(found, self.cells)

    def resampler(self, first: int, last: int) -> Resampler:
        bits, span = self.shape.bits, self.cells << self.shape.bits
        rows = slice(*np.searchsorted(self.keys, [first * span, last * span]))
        part = replace(
            self, shape=Shape(last - first, bits), keys=self.keys[rows] - first * span, values=self.values[rows]
        )
        whole = part.with_bits(0)
        group, cell = np.divmod(part.keys, self.cells)
        entry = (group >> bits) * self.cells + cell
        if len(whole.keys) < (last - first) * self.cells:
            entry = np.searchsorted(whole.keys, entry)
        times = _by_bucket(part._linear(whole, entry), group & ((1 << bits) - 1), 1 << bits, entry, len(whole.keys))
        return Resampler(whole.table(), lambda counts: self._table(whole.keys, times(counts), last - first))

    def _table(self, keys: NDArray[np.int64], columns: Any, slices: int) -> Table:
        table = Table(dict(zip(self.fields, columns, strict=True)), keys, slices, self.cells)
        return table.on(np.arange(slices)) if self.cells == 1 else table

    def _moved(self, target: Shape, slice_map: NDArray[Any]) -> Self:
        in_place = np.array_equal(slice_map, np.arange(target.slices))
        in_one = target.slices == 1 and not slice_map.any()
        if (in_place or in_one) and len(self.keys) == self.shape.groups * self.cells and self._adds_plainly():
            # A full table pools along its axes, with no work on keys.
            table: NDArray[Any] = self.values.reshape(self.shape.slices // target.slices, -1)
            table = table.sum(axis=0) if len(table) > 1 else table
            table = table.reshape(target.groups, -1, self.cells * len(self.fields))
            values = np.einsum("ijk->ik", table).reshape(-1, len(self.fields))
            return replace(self, shape=target, keys=np.arange(len(values)), values=values)
        group, cell = np.divmod(self.keys, self.cells)
        group = self.shape.moved_to(target, slice_map)[group]
        kept = slice(None) if group.min(initial=0) >= 0 else group >= 0
        return replace(self, shape=target)._pooled((group * self.cells + cell)[kept], self.values[kept])

    def _pooled(self, keys: NDArray[np.int64], values: NDArray[Any]) -> Self:
        """Return this state with other rows: sorted, and those of equal keys combined."""
        if (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            keys, values = keys[order], values.take(order, axis=0)
        starts = np.flatnonzero(np.diff(keys, prepend=-1))
        if len(starts) < len(keys):
            keys, values = keys[starts], self._combine(values, starts)
        return replace(self, keys=keys, values=values)

    # What a subclass changes if its values do not simply add.

    def _adds_plainly(self) -> bool:
        return True

    def _combine(self, values: NDArray[Any], starts: NDArray[np.intp]) -> NDArray[Any]:
        return np.add.reduceat(values, starts, axis=0)

    def _linear(self, whole: Self, entry: NDArray[np.intp]) -> NDArray[Any]:
        """Return the values in a form that adds. Row i belongs to row `entry[i]` of `whole`."""
        return self.values


def bits_for(slices: int) -> int:
    """Up to 32 slices have 1,024 buckets each, up to 1,024 have 256, and more have 64."""
    return MOST_BITS if slices <= 32 else 8 if slices <= 1024 else FEWEST_BITS


def bucketed(slicing: Slicing) -> tuple[Groups, Shape]:
    slices = len(slicing.keys)
    bits = bits_for(slices) if slicing.batch.config.confidence else 0
    return slicing.bucketed(bits), Shape(slices, bits)


def is_dense(cells: int, rows: int) -> bool:
    """Whether a table of all cells costs less than finding those that occur."""
    return cells <= min(max(_DENSE_CELLS, rows), 2**26)


def cell_keys(groups: Groups, cell: Array, cells: int) -> Array:
    kind = np.int32 if groups.count * cells < 2**31 else np.int64
    cell = cell.astype(kind, copy=False)
    return cell if groups.ids is None else (groups.ids.astype(kind, copy=False) * kind(cells) + cell.T).T


def compact(*keys: Array) -> tuple[NDArray[np.int64], list[Array]]:
    """Return the distinct values of these equally long arrays, on the host, and each array as int32 indices of them."""
    xp = namespace(keys[0])
    present, ids = xp.unique(xp.concatenate(keys), return_inverse=True)
    return to_host(present).astype(np.int64), list(ids.astype(np.int32).reshape(len(keys), len(keys[0])))


def share_names(states: Sequence[Any]) -> list[Any]:
    """Return these sums over the union of their classes. Where some classes are text, all become text."""
    found = [state.names for state in states if state.names is not None]
    if all(np.array_equal(found[0], names) for names in found[1:]):
        return list(states)
    if any(names.dtype == object for names in found):
        found = [_as_text(names) for names in found]
    union = np.unique(np.concatenate(found))
    return [state.renamed(union) for state in states]


def _as_text(names: NDArray[Any]) -> NDArray[Any]:
    return names if names.dtype == object else names.astype(str).astype(object)


def _by_bucket(
    values: NDArray[Any], bucket: NDArray[Any], buckets: int, entry: NDArray[Any], entries: int
) -> Callable[[NDArray[np.float64]], Any]:
    """Return the function from counts[replicates, buckets] to sums[fields, replicates, entries]."""
    if len(values) >= _SPARSE_SHARE * buckets * entries:
        fields, in_order = values.shape[1], entry * buckets + bucket
        dense = np.zeros((fields, entries * buckets))
        for row, column in zip(dense, values.T, strict=True):
            row[in_order] = column
        # One product for all fields, with each entry's replicates adjacent, as their percentiles want them.
        return lambda counts: (
            (dense.reshape(-1, buckets) @ counts.T).reshape(fields, entries, len(counts)).swapaxes(1, 2)
        )
    from scipy.sparse import csr_array

    sparse = [csr_array((column, (entry, bucket)), (entries, buckets), np.float64) for column in values.T]
    return lambda counts: [(matrix @ counts.T).T for matrix in sparse]
