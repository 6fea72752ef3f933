"""Central moments from one pass.

Raw sums of squares cancel when the mean is far from zero. The backends therefore sum deviations from a pivot, which is
a value of the group's own, and this module moves those sums to the group's mean.
"""

import numpy as np

from evalstream_kernels.sums.rows import Table

MEANS = slice(1, 3)
_SQUARES = slice(3, 5)
_PRODUCT = 5

_MOST_CANCELLATION = 256
"""By how much the move may shrink a sum of squares: it does so for a pivot 16 standard deviations from the mean."""


def centre(table: Table, pivots: Table) -> tuple[Table, bool]:
    """Turn sums about `pivots` ([groups, 2]) into the table of `moments`, in place.

    Also returns whether every pivot was near enough to its mean. If not, the means are the pivots for another pass.
    """
    mass, sums, squares = table[:, :1], table[:, MEANS], table[:, _SQUARES]
    offsets = sums / np.where(mass > 0, mass, 1)
    central = np.maximum(squares - sums * offsets, 0)
    accurate = not (central * _MOST_CANCELLATION < squares).any()
    table[:, _PRODUCT] -= sums[:, 0] * offsets[:, 1]
    table[:, _SQUARES] = central
    table[:, MEANS] = np.where(mass > 0, pivots + offsets, 0)
    return table, accurate
