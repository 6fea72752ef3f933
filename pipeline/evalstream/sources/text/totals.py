"""Telling a spreadsheet's row of totals from a last row of data.

It takes both the word and the arithmetic. Either alone occurs in ordinary data, and so do a class named "average" and
an empty first cell.
"""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from evalstream.sources.text.arrays import scalar
from evalstream.sources.text.faults import RowFault
from evalstream.sources.text.numerals import NUMERAL, Mark, to_numbers

_CAPTION = re.compile(r"(?:(?:grand |sub)?totals?|totale|sum|summe|gesamt):?", re.IGNORECASE)
_SUM_TOLERANCE = 1e-4
_FEWEST_SUMMED = 3


def may_be_total(cells: Sequence[str]) -> bool:
    """Return whether a row is a caption such as "Total", followed by nothing but numbers."""
    captioned = len(cells) > 1 and _CAPTION.fullmatch(cells[0]) is not None
    return captioned and all(not cell or NUMERAL.fullmatch(cell) for cell in cells[1:])


def is_total(last: Sequence[str], blocks: Iterable[Mapping[int, pa.Array]], marks: Sequence[Mark]) -> bool:
    """Return whether the row `last` of `blocks` has a caption that starts no other row, and sums up those above."""
    captions = 0
    filled = [index for index in range(1, len(last)) if last[index]]
    sums, terms, finals = dict.fromkeys(filled, 0.0), dict.fromkeys(filled, 0), dict.fromkeys(filled, 0.0)
    for cells in blocks:
        captions += pc.equal(pc.utf8_trim_whitespace(cells[0]), scalar(last[0])).true_count
        if captions > 1:
            return False
        for index in filled if len(cells[0]) else ():
            with suppress(RowFault):
                numbers = to_numbers(cells[index], marks[index], "")
                sums[index] += pc.sum(numbers).as_py() or 0.0
                terms[index] += pc.cast(numbers, pa.bool_()).true_count
                finals[index] = numbers[-1].as_py() or 0.0
    summed = all(math.isclose(2 * finals[index], sums[index], rel_tol=_SUM_TOLERANCE) for index in filled)
    return summed and max(terms.values(), default=0) > _FEWEST_SUMMED
