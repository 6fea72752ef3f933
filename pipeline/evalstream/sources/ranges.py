"""A condition on numbers, in the terms of the type that stores them."""

import math
from collections.abc import Mapping, Sequence
from fractions import Fraction
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from evalstream_kernels.arrays import Array, namespace

_FEW_VALUES = 8


class Range(NamedTuple):
    """The values from `low` to `high`, both included, and among `values` unless that is None."""

    values: Sequence[Any] | None
    low: Any
    high: Any

    @classmethod
    def of(cls, values: Sequence[Fraction] | None, bounds: Mapping[str, Fraction], dtype: np.dtype[Any]) -> "Range":
        """Integers are compared exactly. For floats, the config's values are rounded to the type, as thresholds are."""
        return (_of_floats if dtype.kind == "f" else _of_integers)(values, bounds, dtype)

    def holds(self, numbers: Array) -> Array:
        xp, scalar = namespace(numbers), numbers.dtype.type
        if self.low > self.high:
            return xp.zeros(len(numbers), np.bool_)
        if self.values is None:
            return (numbers >= scalar(self.low)) & (numbers <= scalar(self.high))
        values = np.array([value for value in self.values if self.low <= value <= self.high], numbers.dtype)
        if len(values) > _FEW_VALUES:
            return xp.isin(numbers, xp.asarray(values))
        return reduce(xp.logical_or, (numbers == value for value in values), xp.zeros(len(numbers), np.bool_))

    def meets(self, least: Any, most: Any) -> bool:
        """Return whether it has a value from `least` to `most`."""
        low, high = max(self.low, least), min(self.high, most)
        return bool(low <= high and (self.values is None or any(low <= value <= high for value in self.values)))


def _of_integers(values: Sequence[Fraction] | None, bounds: Mapping[str, Fraction], dtype: np.dtype[Any]) -> Range:
    least, most = (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
    return Range(
        values and [int(value) for value in values if value.denominator == 1],
        max(least, math.ceil(bounds.get("at_least", least)), math.floor(bounds.get("above", least - 1)) + 1),
        min(most, math.floor(bounds.get("at_most", most)), math.ceil(bounds.get("below", most + 1)) - 1),
    )


def _of_floats(values: Sequence[Fraction] | None, bounds: Mapping[str, Fraction], dtype: np.dtype[Any]) -> Range:
    with np.errstate(over="ignore"):
        near = {key: dtype.type(float(value)) for key, value in bounds.items()}
        listed = None if values is None else [float(dtype.type(float(value))) for value in values]
    low, high = near.get("at_least", -math.inf), near.get("at_most", math.inf)
    if "above" in near:
        low = max(low, np.nextafter(near["above"], dtype.type(math.inf)))
    if "below" in near:
        high = min(high, np.nextafter(near["below"], dtype.type(-math.inf)))
    return Range(listed, float(low), float(high))
