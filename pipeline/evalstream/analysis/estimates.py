"""One metric's numbers for all slices of one entry."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalstream.plan import Chosen

Floats: TypeAlias = NDArray[np.float64]

ROUNDING = 1e-12
"""Numbers this close, relative, are equal: sums in another order differ, and 0.803 - 0.8 is not quite 0.003."""


@dataclass(frozen=True, eq=False)
class Spread:
    """How uncertain each value is. NaN where there is no interval, and `notes` then says why."""

    low: Floats
    high: Floats
    error: Floats
    """The standard error."""
    freedom: Floats
    """The degrees of freedom of `error`."""
    trials: Floats
    """The rows of the Wilson interval that this one includes, or NaN."""
    notes: NDArray[np.object_]


@dataclass(frozen=True, eq=False)
class Estimates:
    """A model's values, or with `baseline` its differences from that model's. NaN is undefined."""

    chosen: Chosen
    model: str
    baseline: str | None
    slice: NDArray[np.int64]
    """The slice of each value. It has several if the metric has a value for each class or pair of classes."""
    cell: NDArray[np.int64]
    value: NDArray[Any]
    listed: NDArray[np.bool_] | None = None
    """Which values results show; None for all."""
    bound: Floats | None = None
    threshold: Floats | None = None
    spread: Spread | None = None

    def shown(self) -> NDArray[np.intp]:
        return np.arange(len(self.value)) if self.listed is None else np.flatnonzero(self.listed)

    def class_of(self, cell: int, classes: Sequence[Any]) -> Any:
        """Return the class that a cell stands for, or its pair of a label and a predicted class."""
        if self.chosen.options.breakdown == "pair":
            return classes[cell // len(classes)], classes[cell % len(classes)]
        return classes[cell]

    def minus(self, other: "Estimates") -> "Estimates":
        listed = None if self.listed is None or other.listed is None else self.listed | other.listed
        bounds = [side.bound for side in (self, other) if side.bound is not None]
        bound = np.sum(bounds, axis=0) if bounds else None
        value = self.value - other.value
        if value.dtype.kind == "f":
            value[abs(value) <= ROUNDING * abs(self.value)] = 0
        return Estimates(self.chosen, self.model, other.model, self.slice, self.cell, value, listed, bound)
