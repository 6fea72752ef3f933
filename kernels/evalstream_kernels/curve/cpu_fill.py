"""The results of the CPU's loops.

NumPy allocates them, since it asks for huge pages, and at their largest possible size: pages that are never touched
cost nothing, and the rest is given back.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from evalstream_kernels.curve.keys import key_type
from evalstream_kernels.curve.points import Points


def fill(
    loop: Callable[..., None],
    arguments: tuple[Any, ...],
    most: int,
    groups: int,
    mass: np.dtype[Any],
    dtype: np.dtype[Any],
    shift: int,
) -> Points:
    """Return the points, `most` at most, that `loop` writes to the four arrays after its `arguments`."""
    keys, negative, positive = (np.empty(most, kind) for kind in (key_type(dtype), mass, mass))
    offsets = np.zeros(groups + 1, np.int64)
    loop(*arguments, keys, offsets, negative, positive)
    for array in (keys, negative, positive):
        array.resize(offsets[-1], refcheck=False)
    return Points(keys, offsets, negative, positive, dtype, shift)
