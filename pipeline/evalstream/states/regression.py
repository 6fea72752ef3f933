"""The state of the regression task: error sums, with means and central moments that merge without cancelling."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from evalstream.batch.regression import RegressionRows
from evalstream.batch.slicing import Slicing
from evalstream.states.base import Summary
from evalstream.states.sums import Sums
from evalstream_kernels import sums
from evalstream_kernels.arrays import Array, Groups

_FIELDS = (
    "mass", "label", "prediction", "label_squared", "prediction_squared", "product",
    "error", "squared_error", "absolute_error", "relative_error", "label_pivot", "prediction_pivot",
)  # fmt: skip
_SUMS, _SQUARES, _PRODUCT, _PIVOTS = slice(1, 3), slice(3, 5), 5, slice(10, 12)


@dataclass(frozen=True, eq=False)
class Moments(Sums):
    """Each row of values holds sums of deviations from its own pivots, which lie near its means.

    A mean stored as one float64 would round at 1e-7 for values near 1e9, and that error would enter every merge.
    """

    def _adds_plainly(self) -> bool:
        return False

    def _combine(self, values: NDArray[Any], starts: NDArray[np.intp]) -> NDArray[Any]:
        run = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(values)))
        first, mass = values[starts, _PIVOTS], values[:, :1]
        moved = values[:, _SUMS] + mass * (values[:, _PIVOTS] - first[run])
        means = first + np.add.reduceat(moved, starts) / np.add.reduceat(mass, starts)
        pooled: NDArray[Any] = np.add.reduceat(_about(values, means[run]), starts)
        pooled[:, _PIVOTS] = means
        return pooled

    def _linear(self, whole: Self, entry: NDArray[np.intp]) -> NDArray[Any]:
        return _about(self.values, whole.values[entry, _PIVOTS])


@dataclass(frozen=True)
class Errors(Summary):
    """The `mass`; the sums of `error` (prediction - label), `squared_error`, `absolute_error` and `relative_error`;
    and, as deviations from a point near the means, the sums of `label`, `prediction`, `label_squared`,
    `prediction_squared` and their `product`.
    """

    def accumulate(self, rows: RegressionRows, slicing: Slicing) -> Sums:
        def kernel(groups: Groups) -> Array:
            return sums.moments(rows.label, rows.prediction, rows.batch.weight, groups)

        return Moments.of(slicing, _FIELDS, kernel)


def _about(values: NDArray[Any], pivots: NDArray[Any]) -> NDArray[Any]:
    """Return the same sums as deviations from other pivots."""
    mass, old, step = values[:, :1], values[:, _SUMS], values[:, _PIVOTS] - pivots
    moved = values.copy()
    moved[:, _SUMS] = new = old + mass * step
    moved[:, _SQUARES] += step * (old + new)
    moved[:, _PRODUCT] += step[:, 0] * old[:, 1] + step[:, 1] * new[:, 0]
    moved[:, _PIVOTS] = pivots
    return moved
