"""Finding text that is not UTF-8. Neither Arrow nor cuDF checks what it reads from Parquet."""

from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from evalstream.sources.columns.arrow import ArrowColumn, CodedColumn
from evalstream.sources.columns.types import TEXT
from evalstream.sources.contract import Column
from evalstream_kernels.arrays import module_for, to_host

# One thread for each text. The ranges are those of the Unicode standard's table of well-formed byte sequences.
_ILL_FORMED = """
bad = false;
for (long long at = offsets[i], end = offsets[i + 1]; at < end && !bad;) {
    const int lead = bytes[at++];
    if (lead < 0x80) continue;
    int rest = lead < 0xE0 ? 1 : lead < 0xF0 ? 2 : 3;
    int low = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
    int high = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
    bad = lead < 0xC2 || lead > 0xF4 || at + rest > end;
    for (; rest && !bad; --rest, ++at, low = 0x80, high = 0xBF) bad = bytes[at] < low || bytes[at] > high;
}
"""


def first_invalid(column: Column) -> int | None:
    """Return the first row of a column of texts, or of lists of them, that is not valid UTF-8."""
    if pa.types.is_list(column.type) and column.type.value_type == TEXT:
        items, offsets = column.lists()
        item = first_invalid(items)
        return None if item is None else int(np.searchsorted(to_host(offsets), item, side="right")) - 1
    if column.type != TEXT:
        return None
    if isinstance(column, CodedColumn):
        return None if _valid(column.values) else first_invalid(column.decoded())
    on_host = isinstance(column, ArrowColumn)
    text = (column.to("cpu") if on_host else column).text()
    used = text.values[int(text.offsets[0]) : int(text.offsets[-1])]
    if not len(used) or int(used.max()) < 0x80:
        return None
    if isinstance(column, ArrowColumn):
        return _bisect(column.array)
    bad = _kernel()(text.values, text.offsets, size=len(text))
    return int(bad.argmax()) if bad.any() else None


@cache
def _kernel() -> Any:
    return module_for("gpu").ElementwiseKernel("raw uint8 bytes, raw T offsets", "bool bad", _ILL_FORMED, "ill_formed")


def _valid(array: pa.Array) -> bool:
    try:
        array.validate(full=True)
    except pa.ArrowInvalid:
        return False
    return True


def _bisect(array: pa.Array) -> int | None:
    if _valid(array):
        return None
    low, high = 0, len(array)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if _valid(array[low:middle]) else (low, middle)
    return low
