"""What both backends of the grouped sums take and give."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalstream_kernels.arrays import Array, Groups

Table: TypeAlias = NDArray[Any]
CellType: TypeAlias = type[np.int64] | type[np.float64]

BAD_VALUE = "a score, label, class or group id is not a number or is out of range"


@dataclass(frozen=True, slots=True)
class Rows:
    """How many rows there are, what each weighs and which group it is in."""

    count: int
    weight: Array | None
    groups: Groups

    @property
    def mass_type(self) -> CellType:
        """The type of a cell that counts rows."""
        return np.int64 if self.weight is None else np.float64


def real_type(array: Array) -> type[np.float32] | type[np.float64]:
    """Return the type in which an array's values are binned and range-checked."""
    return np.float32 if array.dtype.kind == "f" and array.dtype.itemsize <= 4 else np.float64
