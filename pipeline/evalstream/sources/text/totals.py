"""Telling a spreadsheet's row of totals from a last row of data."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from evalstream.sources.text.arrays import scalar
from evalstream.sources.text.faults import RowFault
from evalstream.sources.text.numerals import NUMERAL, Mark, to_numbers

_CAPTION = re.compile(r"(?:(?:grand |sub)?totals?|totale?|sum|summe|gesamt|average|avg|mean|overall):?", re.IGNORECASE)
_SUM_TOLERANCE = 1e-4
_FEWEST_SUMMED = 3


def may_be_total(cells: Sequence[str]) -> bool:
    """Return whether a row is a caption such as "Total", or an empty cell, followed by nothing but numbers."""
    if len(cells) < 2 or (cells[0] and not _CAPTION.fullmatch(cells[0])):
        return False
    return all(not cell or NUMERAL.fullmatch(cell) for cell in cells[1:])


def is_total(last: Sequence[str], blocks: Iterable[Mapping[int, pa.Array]], marks: Sequence[Mark]) -> bool:
    """Return whether the row `last` of `blocks` is a total.

    Its first cell must occur in no other row. If that cell is empty, one of its numbers must be the sum of those above.
    """
    rows = captions = 0
    sums = dict.fromkeys(range(1, len(last)), 0.0)
    finals: dict[int, float | None] = {}
    for cells in blocks:
        rows += len(cells[0])
        captions += pc.equal(pc.utf8_trim_whitespace(cells[0]), scalar(last[0])).true_count
        if captions > 1:
            return False
        for index in sums if len(cells[0]) and not last[0] else ():
            with suppress(RowFault):
                numbers = to_numbers(cells[index], marks[index], "")
                sums[index] += pc.sum(numbers).as_py() or 0.0
                finals[index] = numbers[-1].as_py()
    if last[0]:
        return captions == 1 and rows > 1
    summed = (math.isclose(2 * final, sums[index], rel_tol=_SUM_TOLERANCE) for index, final in finals.items() if final)
    return rows > _FEWEST_SUMMED and any(summed)
