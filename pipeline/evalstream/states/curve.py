"""The state of distinct scores, each with its negative and positive mass. It stays on the device that built it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from evalstream.states.shape import Shape
from evalstream.states.tables import CurveTable
from evalstream_kernels import curve
from evalstream_kernels.arrays import Device, device_of
from evalstream_kernels.curve import Points

MAX_POINTS = 2**27


@dataclass(frozen=True, eq=False)
class Curve:
    """Exact while all its slices together have at most `max_points` distinct scores."""

    shape: Shape
    points: Points
    max_points: int
    binned: bool = False

    def merge(self, others: Sequence[Self]) -> Self:
        return replace(self, points=merge_points([part.points for part in (self, *others)], self.max_points))

    def regroup(self, slice_map: NDArray[Any], slices: int) -> Self:
        shape = self.shape._replace(slices=slices)
        return replace(
            self, shape=shape, points=curve.regroup(self.points, self.shape.moved_to(shape, slice_map), shape.groups)
        )

    def to(self, device: Device) -> Self:
        return replace(self, points=self.points.to(device))

    def table(self) -> CurveTable:
        points = self.points
        exact = not (points.shift or self.binned)
        return CurveTable(points.negative, points.positive, points.offsets, self.shape.slices, exact, points)


def merge_points(parts: Sequence[Points], max_points: int) -> Points:
    """Merge on the GPU if any part is there."""
    device = max(device_of(part.keys) for part in parts)
    return curve.merge([part.to(device) for part in parts], max_points)
