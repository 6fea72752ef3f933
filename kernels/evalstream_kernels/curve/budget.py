"""The budget rule.

Drop the fewest low bits of the keys that leave at most `max_points` points in all groups together, or all bits if that
is not enough. More rows never give fewer points, so any partitioning ends in the same curve.
"""

from typing import Any, cast

import numpy as np

from evalstream_kernels.arrays import Array, backend
from evalstream_kernels.curve.keys import key_bits
from evalstream_kernels.curve.points import Points

NO_LIMIT = 2**62


def fitting_shift(keys: Array, offsets: Array, dtype: np.dtype[Any], max_points: int) -> int:
    """Return the shift that the rule gives for sorted keys, which need not be distinct."""
    points_at_shift = len(keys) - np.cumsum(backend(__package__, keys).joins(keys, offsets))
    return min(int((points_at_shift > max_points).sum()), key_bits(dtype))


def fit(points: Points, max_points: int) -> Points:
    if len(points.keys) <= max_points:
        return points
    shift = fitting_shift(points.keys, points.offsets, points.dtype, max_points)
    return cast(Points, backend(__package__, points.keys).collapse(points, shift))
