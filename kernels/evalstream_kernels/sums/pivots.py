"""Central moments from one pass.

Raw sums of squares cancel when the mean is far from zero. The backends therefore sum deviations from a pivot, which is
a value of the group's own, and this module moves those sums to the group's mean.
"""

import numpy as np

from evalstream_kernels.sums.rows import Table

MEANS = slice(1, 3)
_SQUARES = slice(3, 5)
_PRODUCT = 5
_BLOCK = 4096
"""Groups whose cells stay in the processor's cache together."""

_MOST_CANCELLATION = 256
"""By how much the move may shrink a sum of squares: it does so for a pivot 16 standard deviations from the mean."""


def centre(table: Table, pivots: Table) -> tuple[Table, bool]:
    """Turn sums about `pivots` ([groups, 2]) into the table of `moments`, in place.

    Also returns whether every pivot was near enough to its mean. If not, the means are the pivots for another pass.
    """
    accurate = True
    with np.errstate(over="ignore", invalid="ignore"):
        for start in range(0, len(table), _BLOCK):
            accurate &= _centre_block(table[start : start + _BLOCK].T, pivots[start : start + _BLOCK].T)
    return table, accurate


def _centre_block(cells: Table, pivots: Table) -> bool:
    copied = cells[: _PRODUCT + 1].copy()  # NumPy is several times faster on whole rows
    mass, sums, squares = copied[0], copied[MEANS], copied[_SQUARES]
    occupied = mass > 0
    offsets = sums / np.where(occupied, mass, 1)
    central = np.maximum(squares - sums * offsets, 0)
    cells[MEANS] = np.where(occupied, offsets + pivots, 0)
    cells[_SQUARES] = central
    cells[_PRODUCT] = copied[_PRODUCT] - sums[0] * offsets[1]
    return not (central * _MOST_CANCELLATION < squares).any()
