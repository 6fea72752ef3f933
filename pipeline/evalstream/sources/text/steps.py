"""The type of a window's steps: integers, floats, dates or times if the whole column is such, else text."""

import re
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstream.sources.columns.buffers import from_numpy
from evalstream.sources.text.arrays import converted, first_refused, first_true
from evalstream.sources.text.faults import RowFault, shown
from evalstream.sources.text.numerals import null_markers

Converter: TypeAlias = Callable[[pa.Array], pa.Array]
"""Turns a column of text into one type, or raises ArrowInvalid."""

_MOMENT = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?P<date>[^:]+?)"
    r"(?:(?:,? +|T)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)\s*(?P<half>[ap]m)?"
    r"\s*(?P<zone>[-+]\d\d(?::?\d\d)?)?(?:Z|UTC|GMT)?)?",
    re.IGNORECASE,
)
_DAY_AND_MONTH = re.compile(r"\d\d?([-/.])\d\d?\1\d{4}|\d\d?/\d\d?/\d\d|\d\d[.]\d\d[.]\d\d")
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %Y")
_MONTH_NAME = re.compile(
    r"\b(?:january|february|march|april|june|july|august|sept|september|october|november|december)\b", re.IGNORECASE
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_USE_ISO = "Write the dates as YYYY-MM-DD."


def _cast(type: pa.DataType, cells: pa.Array) -> pa.Array:
    return null_markers(cells).cast(type)


@lru_cache(maxsize=4096)
def _date(text: str, day_first: bool) -> datetime:
    formats: tuple[str, ...] = _CLEAR_DATES
    if _DAY_AND_MONTH.fullmatch(text):
        order = "%d %m" if day_first or "." in text else "%m %d"  # no convention puts the month first with points
        formats = (f"{order} %Y", f"{order} %y")
    text = _MONTH_NAME.sub(lambda name: name[0][:3], re.sub(r"(?<=\d)(?:st|nd|rd|th)\b", "", text))
    for format in formats:
        with suppress(ValueError):
            return datetime.strptime(" ".join(re.findall(r"[^-/., ]+", text)), format)
    raise ValueError(text)


def _microseconds(text: str, day_first: bool) -> int:
    parts = _MOMENT.fullmatch(text)
    if not parts:
        raise ValueError(text)
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"].lower() == "pm")
    clock = f"{hour:02}{parts['rest'] or ''}{parts['zone'] or 'Z'}"
    moment = datetime.fromisoformat(f"{_date(parts['date'], day_first).date()}T{clock}")
    return (moment - _EPOCH) // timedelta(microseconds=1)


def _spelled(day_first: bool, cells: pa.Array) -> pa.Array:
    """Read dates and times that are not in ISO 8601. Each distinct one is parsed once."""
    encoded = null_markers(cells).dictionary_encode()
    try:
        moments = [_microseconds(text, day_first) for text in encoded.dictionary.to_pylist()]
    except ValueError as error:
        raise pa.ArrowInvalid(str(error)) from None
    return from_numpy(np.array(moments, np.int64)).view(pa.timestamp("us")).take(encoded.indices)


_TYPES = (pa.int64(), pa.float64(), pa.date32(), pa.timestamp("us"), pa.timestamp("us", "UTC"))
_CASTS: list[Converter] = [partial(_cast, type) for type in _TYPES]
_DAY_FIRST, _MONTH_FIRST = partial(_spelled, True), partial(_spelled, False)


def choose_converter(scan: Callable[[], Generator[pa.Array]]) -> Converter:
    """Return the narrowest converter that suits all the blocks that `scan` yields. RowFault counts over all of them."""
    casts = _CASTS
    with closing(scan()) as blocks:
        for cells in blocks:
            if not (casts := [cast for cast in casts if converted(cells, cast) is not None]):
                break
    if casts:
        return casts[0]
    with closing(scan()) as blocks:
        return _choose_spelled(blocks) or partial(pc.cast, target_type=pa.string())


def _choose_spelled(blocks: Iterable[pa.Array]) -> Converter | None:
    orders: list[Converter] = [_DAY_FIRST, _MONTH_FIRST]
    doubt: RowFault | None = None
    has_times = False
    rows = 0
    for cells in blocks:
        if not (orders := _remaining_orders(orders, cells, rows)):
            return None
        if len(orders) == 2 and doubt is None:
            doubt = _doubt(cells, rows)
        has_times = has_times or pc.match_substring(cells, ":").true_count > 0
        rows += len(cells)
    if len(orders) == 2 and doubt is not None:
        raise doubt
    return orders[0] if has_times else partial(_as_dates, orders[0])


def _as_dates(order: Converter, cells: pa.Array) -> pa.Array:
    return order(cells).cast(pa.date32())


def _remaining_orders(orders: list[Converter], cells: pa.Array, rows_before: int) -> list[Converter]:
    """Return the orders of day and month that suit a block. As text, dates with one slip would sort wrongly."""
    remaining = [order for order in orders if converted(cells, order) is not None]
    if not remaining:
        row = max(first_refused(cells, order) for order in orders)
        if _DAY_AND_MONTH.match(value := cells[row].as_py()):
            cause = f"{shown(value)} is not a date, or has day and month in another order than the dates above."
            raise RowFault(rows_before + row, f"{cause} {_USE_ISO}")
    return remaining


def _doubt(cells: pa.Array, rows_before: int) -> RowFault | None:
    row = first_true(pc.not_equal(_DAY_FIRST(cells), _MONTH_FIRST(cells)))
    if row is None:
        return None
    cause = (
        f"{shown(cells[row].as_py())} is ambiguous: no date in the file shows whether the day or the month is first."
    )
    return RowFault(rows_before + row, f"{cause} {_USE_ISO}")
