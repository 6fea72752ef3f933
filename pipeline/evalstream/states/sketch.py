"""The state that a curve's replicates come from: each bucket's mass at a few score levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from evalstream.batch.rows import Trials
from evalstream.states.base import Resampler
from evalstream.states.curve import merge_points
from evalstream.states.shape import FEWEST_BITS, MOST_BITS, Shape
from evalstream.states.tables import CurveTable
from evalstream_kernels import curve
from evalstream_kernels.arrays import Array, Device, as_float64, comparable, device_of, namespace, to_host
from evalstream_kernels.curve import Points

_BUCKET_BUDGET_BITS = 14
_CELL_BUDGET_BITS = 23
_MOST_LEVELS, _FEWEST_LEVELS = 2048, 256
_KEY_OF_ZERO = np.uint64(2**63)
_KEY_OF_ONE = _KEY_OF_ZERO + (np.float64(0.5).view(np.uint64) >> np.uint64(1))


class Levels(NamedTuple):
    """The finest levels of one model's scores in one batch, which the sketches of all entries start from."""

    points: Points
    of_trials: Array
    """int16: each trial's index into `points`."""

    @classmethod
    def of(cls, exact: Points, score: Array) -> "Levels":
        """`exact` is the one curve of all of `score`. Its points are in order already, so nothing is sorted."""
        xp, exact = namespace(score), exact.to(device_of(score))
        distinct = curve.scores(exact)
        keys = _level_keys(distinct)
        # Unequal scores can share a key, and only coarsening joins those.
        points = curve.coarsen(curve.merge([replace(exact, keys=keys, dtype=keys.dtype)], _MOST_LEVELS), 1)
        lowest = distinct[xp.searchsorted(keys, points.keys[1:])]
        if score.dtype == np.float32 and (abs(to_host(lowest)) < np.finfo(np.float32).tiny).any():
            lowest, score = comparable(lowest), comparable(score)
        return cls(points, xp.searchsorted(lowest, score, side="right").astype(np.int16))


@dataclass(frozen=True, eq=False)
class Sketch:
    shape: Shape
    levels: Points
    """The levels that occur anywhere, coarsened by the curve's own budget rule."""
    cells: Points
    """A curve over those levels for each bucket of each slice."""

    @staticmethod
    def shape_for(slices: int, classes: int) -> Shape:
        fitting = _BUCKET_BUDGET_BITS - (slices * classes - 1).bit_length()
        return Shape(slices, min(MOST_BITS, max(FEWEST_BITS, fitting)), classes)

    @classmethod
    def of(cls, shape: Shape, trials: Trials, finest: Levels) -> Self:
        levels, level = curve.merge([finest.points], _level_budget(shape)), finest.of_trials
        if levels.shift > finest.points.shift:
            coarser = namespace(level).searchsorted(levels.keys, finest.points.keys, side="right") - 1
            level = coarser.astype(level.dtype).take(level)
        cells = curve.build(level, *trials[1:], curve.NO_LIMIT)
        keys = levels.keys.take(curve.scores(cells))
        return cls(shape, levels, replace(cells, keys=keys, dtype=levels.dtype, shift=levels.shift))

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
        """Lay the masses out as [buckets, points], for only the buckets and the levels of each curve that occur."""
        xp, (_, bits, classes), levels = namespace(self.cells.keys), self.shape, len(self.levels.keys)
        span = classes << bits
        offsets = to_host(self.cells.offsets[first * span : last * span + 1])
        cells, sizes = slice(int(offsets[0]), int(offsets[-1])), np.diff(offsets)
        in_slice, bucket, in_class = np.unravel_index(np.flatnonzero(sizes), (last - first, 1 << bits, classes))
        buckets, bucket = np.unique(bucket, return_inverse=True)
        sizes = xp.asarray(sizes[sizes > 0])
        point = xp.repeat(xp.asarray((in_slice * classes + in_class) * levels), sizes)
        point += xp.searchsorted(self.levels.keys, self.cells.keys[cells])
        occurs = xp.zeros((last - first) * classes * levels + 1, np.bool_)
        occurs[1:][point] = True
        before = occurs.cumsum()
        starts, points = before[::levels].copy(), int(before[-1])
        place = xp.repeat(xp.asarray(bucket * points), sizes)
        place += before.take(point)
        masses = xp.zeros((2, len(buckets), points))
        for side, mass in zip(masses, (self.cells.negative, self.cells.positive), strict=True):
            side.reshape(-1)[place] = mass[cells].astype(np.float64, copy=False)

        def table(negative: Array, positive: Array) -> CurveTable:
            return CurveTable(negative, positive, starts, last - first, exact=False)

        def replicate(counts: NDArray[np.float64]) -> CurveTable:
            drawn = xp.asarray(counts if len(buckets) == 1 << bits else counts[:, buckets])
            return table(*(drawn @ side for side in masses))

        return Resampler(table(*masses.sum(axis=1)), replicate)

    @classmethod
    def _fitted(cls, shape: Shape, levels: Sequence[Points], cells: Sequence[Points]) -> Self:
        merged = merge_points(levels, _level_budget(shape))
        return cls(shape, merged, curve.coarsen(merge_points(cells, curve.NO_LIMIT), merged.shift))


def _level_budget(shape: Shape) -> int:
    fitting = (1 << _CELL_BUDGET_BITS) >> shape.bits >> (shape.slices * shape.classes - 1).bit_length()
    return min(_MOST_LEVELS, max(_FEWEST_LEVELS, fitting))


def _level_keys(scores: Array) -> Array:
    """Return uint64 keys of ascending scores, whose high bits resolve as finely near 1 as a float's do near 0.

    A key is the bits of the distance from 0 or 1, whichever is nearer, added to or taken from that number's own key.
    """
    xp, values = namespace(scores), as_float64(scores)
    zero, half, one = xp.searchsorted(values, xp.asarray(np.array([0, 0.5, 1]))).tolist()
    keys = xp.abs(values).view(np.uint64)
    keys[half:] = xp.abs(values[half:] - 1).view(np.uint64)
    keys >>= np.uint64(2)
    for part, origin, step in (
        (keys[:zero], _KEY_OF_ZERO, xp.subtract),
        (keys[zero:half], _KEY_OF_ZERO, xp.add),
        (keys[half:one], _KEY_OF_ONE, xp.subtract),
        (keys[one:], _KEY_OF_ONE, xp.add),
    ):
        step(origin, part, out=part)
    return keys
