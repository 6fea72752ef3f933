"""How many rows each bucket has and how many units each slice has, which say how far an interval can be trusted."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalstream.batch.binary import BinaryRows
from evalstream.batch.rows import Rows
from evalstream.batch.slicing import Slicing
from evalstream.states.base import Summary
from evalstream.states.shape import Shape
from evalstream.states.sums import Sums
from evalstream_kernels import hashing, sums
from evalstream_kernels.arrays import Array, Device, Groups, namespace, to_host

MIN_UNITS = 20
"""With fewer units there is no interval."""

_UNIT_BITS = 44
_FIRST_STRIDE, _STRIDE_STEP = 2**12, 2**4


@dataclass(frozen=True)
class Census(Summary):
    def accumulate(self, rows: Rows, slicing: Slicing) -> Sums:
        return Sums.of(slicing, ("rows",), lambda groups: sums.tally([], None, groups))


@dataclass(frozen=True, eq=False)
class Roster:
    """Up to `MIN_UNITS` distinct units of each slice, for the binary task of each class of each slice.

    Buckets cannot count that few, since units share them. Which units are kept depends on the partitioning, but how
    many does not.
    """

    shape: Shape
    keys: NDArray[np.int64]
    """group << _UNIT_BITS | the unit's hash, ascending."""

    @classmethod
    def of(cls, shape: Shape, parts: Sequence[NDArray[np.int64]]) -> Self:
        return cls(shape, _first_of_each(np.concatenate(parts)))

    def merge(self, others: Sequence[Self]) -> Self:
        return self.of(self.shape, [part.keys for part in (self, *others)])

    def regroup(self, slice_map: NDArray[Any], slices: int) -> Self:
        shape = self.shape._replace(slices=slices)
        return self._moved(shape, self.shape.moved_to(shape, slice_map))

    def to(self, device: Device) -> Self:
        return self

    def counts(self) -> NDArray[np.int64]:
        """Return the units in [slices, classes], counted up to `MIN_UNITS`."""
        return np.bincount(self.keys >> _UNIT_BITS, minlength=self.shape.groups).reshape(self.shape.slices, -1)

    def without_classes(self) -> Self:
        return self._moved(Shape(self.shape.slices), np.arange(self.shape.groups) // self.shape.classes)

    def _moved(self, shape: Shape, targets: NDArray[np.int64]) -> Self:
        keys = targets[self.keys >> _UNIT_BITS] << _UNIT_BITS | self.keys & (2**_UNIT_BITS - 1)
        return self.of(shape, [keys[keys >= 0]])


@dataclass(frozen=True)
class FirstUnits(Summary):
    def accumulate(self, rows: Rows, slicing: Slicing) -> Roster:
        """Look at ever more of the rows, but only at those of groups that are still short of units."""
        xp, batch, ids = rows.xp, rows.batch, slicing.groups.ids
        units, group = batch.units.array(), xp.zeros(batch.rows, np.int32) if ids is None else ids
        shape = Shape(len(slicing.keys))
        if isinstance(rows, BinaryRows):
            trials = rows.trials(Groups(xp.arange(batch.rows), batch.rows) if batch.layout.aggregated else Groups())
            row = slice(None) if trials.groups.ids is None else trials.groups.ids
            units, group = units[row], 2 * group[row] + (trials.labels.values == trials.labels.positive)
            shape = shape._replace(classes=2)
        roster, stride = Roster(shape, np.empty(0, np.int64)), _FIRST_STRIDE
        while stride and (short := roster.counts().ravel() < MIN_UNITS).any():
            chosen = xp.flatnonzero(xp.asarray(short)[group[::stride]]) * stride
            if len(chosen):
                roster = Roster.of(shape, [roster.keys, to_host(_first_of_each(_keys(group[chosen], units[chosen])))])
            stride //= _STRIDE_STEP
        return roster


def _keys(group: Array, units: Array) -> Array:
    return group.astype(np.int64) << _UNIT_BITS | (hashing.hash_numbers(units) >> (64 - _UNIT_BITS)).view(np.int64)


def _first_of_each(keys: Array) -> Array:
    """Return the `MIN_UNITS` smallest distinct keys of each group, ascending."""
    xp = namespace(keys)
    keys = xp.sort(keys)
    kept = xp.ones(len(keys), np.bool_)
    kept[1:] = keys[1:] != keys[:-1]
    keys = keys[kept]
    kept = xp.ones(len(keys), np.bool_)
    kept[MIN_UNITS:] = keys[MIN_UNITS:] >> _UNIT_BITS != keys[:-MIN_UNITS] >> _UNIT_BITS
    return keys[kept]
