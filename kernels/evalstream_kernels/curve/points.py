"""The curve and its summary, as plain records of arrays."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from evalstream_kernels.arrays import Array, Device, to_device


def mass_type(weight: Array | None) -> np.dtype[Any]:
    return np.dtype(np.int64 if weight is None else np.float64)


@dataclass(frozen=True, slots=True, eq=False)
class Points:
    """Each group's distinct scores with the negative and positive mass at each. Nothing changes these arrays.

    Group g has the points `offsets[g]:offsets[g + 1]`, by ascending key. Keys are uint64 for 8-byte scores and uint32
    otherwise; they decode to `dtype`, and their low `shift` bits are zero, so a point stands for a cell of 2^shift
    neighbouring scores. Masses are int64 counts or float64 weights.
    """

    keys: Array
    offsets: Array
    negative: Array
    positive: Array
    dtype: np.dtype[Any]
    shift: int = 0

    @property
    def groups(self) -> int:
        return len(self.offsets) - 1

    @property
    def nbytes(self) -> int:
        return sum(int(array.nbytes) for array in (self.keys, self.offsets, self.negative, self.positive))

    def __reduce__(self) -> tuple[Any, ...]:
        """Counts travel between workers in the narrowest type that holds them: a third of the bytes, as a rule."""
        return _widened, (
            self.keys,
            self.offsets,
            *map(_narrowed, (self.negative, self.positive)),
            self.dtype,
            self.shift,
        )

    def between(self, start: int, stop: int, borders: slice = slice(None)) -> "Points":
        """Return a view of these points. `borders` picks from the offsets, and must cover the points."""
        keys, negative, positive = (array[start:stop] for array in (self.keys, self.negative, self.positive))
        return Points(keys, self.offsets[borders].clip(start, stop) - start, negative, positive, self.dtype, self.shift)

    def to(self, device: Device) -> "Points":
        arrays = ("keys", "offsets", "negative", "positive")
        return replace(self, **{name: to_device(getattr(self, name), device) for name in arrays})


def _narrowed(mass: Array) -> Array:
    return mass.astype(np.min_scalar_type(int(mass.max()))) if mass.dtype.kind == "i" and len(mass) else mass


def _widened(keys: Array, offsets: Array, negative: Array, positive: Array, dtype: np.dtype[Any], shift: int) -> Points:
    negative, positive = (mass.astype(np.int64) if mass.dtype.kind == "u" else mass for mass in (negative, positive))
    return Points(keys, offsets, negative, positive, dtype, shift)


class Areas(NamedTuple):
    """Sums over each group's points, as float64 [groups]. All are 0 for an empty group."""

    negatives: Array
    positives: Array
    ordered: Array
    """The mass of pairs whose positive is above their negative, plus half of `tied`."""
    tied: Array
    """The mass of pairs that share a point."""
    precision: Array
    """Each point's positive mass times the precision from the top score down to it."""
    precision_slack: Array
    """A bound on how far `precision` could move if the rows inside each point were told apart.

    It is highest when a point's positives come first and together, and lowest when they come last and one by one.
    Precision is concave in the positives taken so far, so the trapezoid rule bounds that second sum from below.
    """
