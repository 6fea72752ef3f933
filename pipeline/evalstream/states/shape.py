"""How a state's groups are numbered."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MOST_BITS, FEWEST_BITS = 10, 6
"""A slice has from 1,024 buckets down to 64, fewer as the slices grow in number.

More rows never mean fewer slices, and buckets nest, so any partitioning ends with the same buckets.
"""


class Shape(NamedTuple):
    """Group = ((slice << bits) | bucket) * classes + class."""

    slices: int
    bits: int = 0
    """There are 2^bits bootstrap buckets in a slice."""
    classes: int = 1
    """Above 1 only for curves of one class against the rest."""

    @property
    def groups(self) -> int:
        return (self.slices << self.bits) * self.classes

    def moved_to(self, target: "Shape", slice_map: NDArray[Any]) -> NDArray[np.int64]:
        """Return each group's number in `target`, or -1 where `slice_map` has that. Neighbouring buckets pool."""
        slices = np.asarray(slice_map, np.int64)[:, None, None]
        buckets = (np.arange(1 << self.bits) >> (self.bits - target.bits))[:, None]
        groups = ((slices << target.bits) | buckets) * self.classes + np.arange(self.classes)
        return np.where(slices < 0, -1, groups).ravel()
