"""The state that a curve's replicates come from: each bucket's mass at a few score levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalstream.batch.rows import Trials
from evalstream.states.base import Resampler
from evalstream.states.curve import merge_points
from evalstream.states.shape import Shape, bucket_bits
from evalstream.states.tables import CurveTable
from evalstream_kernels import curve
from evalstream_kernels.arrays import ONE_GROUP, Array, BinaryLabels, Device, namespace, to_host
from evalstream_kernels.curve import Points

_BUCKET_BUDGET_BITS = 14
_CELL_BUDGET_BITS = 23
_MOST_LEVELS, _FEWEST_LEVELS = 2048, 256
_NO_LIMIT = 2**62


@dataclass(frozen=True, eq=False)
class Sketch:
    shape: Shape
    levels: Points
    """The levels that occur anywhere, coarsened by the curve's own budget rule."""
    cells: Points
    """A curve over those levels for each bucket of each slice."""

    @staticmethod
    def shape_for(slices: int, classes: int) -> Shape:
        return Shape(slices, bucket_bits(slices * classes, _BUCKET_BUDGET_BITS), classes)

    @classmethod
    def of(cls, shape: Shape, trials: Trials, scores: Array) -> Self:
        """`scores` are the trials' distinct scores, ascending."""
        xp, keys = namespace(scores), _level_keys(scores)
        levels = curve.build(keys, BinaryLabels(xp.zeros(len(keys), np.bool_)), None, ONE_GROUP, _level_budget(shape))
        lowest = scores[xp.searchsorted(keys, curve.scores(levels)[1:])]
        level = xp.searchsorted(lowest, trials.score, side="right").astype(np.int32)
        cells = curve.build(level, *trials[1:], _NO_LIMIT)
        return cls(
            shape, levels, replace(cells, keys=levels.keys[curve.scores(cells)], dtype=levels.dtype, shift=levels.shift)
        )

    def merge(self, others: Sequence[Self]) -> Self:
        parts = (self, *others)
        return self._fitted(self.shape, [part.levels for part in parts], [part.cells for part in parts])

    def regroup(self, slice_map: NDArray[Any], slices: int) -> Self:
        shape = self.shape_for(slices, self.shape.classes)
        shape = shape._replace(bits=min(shape.bits, self.shape.bits))
        cells = curve.regroup(self.cells, self.shape.moved_to(shape, slice_map), shape.groups)
        return self._fitted(shape, [self.levels], [cells])

    def to(self, device: Device) -> Self:
        return replace(self, levels=self.levels.to(device), cells=self.cells.to(device))

    def sizes(self) -> NDArray[np.int64]:
        found = np.diff(to_host(self.cells.offsets[:: self.shape.groups // self.shape.slices]))
        return np.minimum(found, len(self.levels.keys) * self.shape.classes)

    def resampler(self, first: int, last: int) -> Resampler:
        xp, (slices, bits, classes), levels = namespace(self.cells.keys), self.shape, len(self.levels.keys)
        span = self.shape.groups // slices
        offsets = self.cells.offsets[first * span : last * span + 1]
        rows = slice(int(offsets[0]), int(offsets[-1]))
        group = xp.searchsorted(offsets, xp.arange(rows.start, rows.stop), side="right") - 1
        point = (group // span * classes + group % classes) * levels + xp.searchsorted(
            self.levels.keys, self.cells.keys[rows]
        )
        occurs = xp.zeros((last - first) * classes * levels, np.bool_)
        occurs[point] = True
        before = xp.concatenate([xp.zeros(1, np.int64), occurs.cumsum()])
        masses = xp.zeros((2, 1 << bits, int(before[-1])))
        for side, mass in zip(masses, (self.cells.negative, self.cells.positive), strict=True):
            side[group % span // classes, before[point]] = mass[rows]
        starts = before[::levels].copy()

        def table(negative: Array, positive: Array) -> CurveTable:
            return CurveTable(negative, positive, starts, last - first, exact=False)

        return Resampler(
            table(*masses.sum(axis=1)), lambda counts: table(*(xp.asarray(counts) @ side for side in masses))
        )

    @classmethod
    def _fitted(cls, shape: Shape, levels: Sequence[Points], cells: Sequence[Points]) -> Self:
        merged = merge_points(levels, _level_budget(shape))
        return cls(shape, merged, curve.coarsen(merge_points(cells, _NO_LIMIT), merged.shift))


def _level_budget(shape: Shape) -> int:
    fitting = (1 << _CELL_BUDGET_BITS) >> shape.bits >> (shape.slices * shape.classes - 1).bit_length()
    return min(_MOST_LEVELS, max(_FEWEST_LEVELS, fitting))


def _level_keys(scores: Array) -> Array:
    """Return int64 keys in the scores' order whose high bits resolve as finely near 1 as a float's do near 0."""
    xp, scores = namespace(scores), scores.astype(np.float64)
    upper = scores > 0.5
    distance = xp.where(upper, 1 - scores, scores)
    magnitude = abs(distance).view(np.int64) >> 2
    keys = xp.where(distance < 0, -magnitude, magnitude)
    return xp.where(upper, (int(np.float64(0.5).view(np.int64)) >> 1) - keys, keys)
