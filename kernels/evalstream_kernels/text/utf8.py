"""UTF-8 for the CPU twins."""

import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.jit import inline


@inline
def _tail(text: Array, at: int) -> int:
    return int(text[np.uint64(at)] & 63)


@inline
def decode(text: Array, at: int, end: int) -> tuple[int, int]:
    """Return the code point at `at`, and where the next one starts. One that `end` cuts off reads as "?"."""
    lead = int(text[np.uint64(at)] & 255)
    if lead < 0x80:
        return lead, at + 1
    if lead < 0xE0 and at + 2 <= end:
        return (lead & 31) << 6 | _tail(text, at + 1), at + 2
    if lead < 0xF0 and at + 3 <= end:
        return (lead & 15) << 12 | _tail(text, at + 1) << 6 | _tail(text, at + 2), at + 3
    if at + 4 <= end:
        return (lead & 7) << 18 | _tail(text, at + 1) << 12 | _tail(text, at + 2) << 6 | _tail(text, at + 3), at + 4
    return 0x3F, at + 1
