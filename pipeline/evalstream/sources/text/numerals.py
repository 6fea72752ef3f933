"""Numbers as people and spreadsheets spell them."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Literal, TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

from evalstream.sources.columns.buffers import from_strings
from evalstream.sources.text.arrays import converted, first_refused, null_where, scalar
from evalstream.sources.text.faults import RowFault, shown

Mark: TypeAlias = Literal[".", ","] | None
"""A column's decimal mark, or None where the file's start does not show it."""

NULLS = ("", "NA", "N/A", "n/a", "na", "#N/A", "<NA>", "NaN", "nan", "-nan", "null", "NULL", "Null", "None", "\\N")
_GAP = "[ '\u2019\u00a0\u202f]"
NUMERAL = re.compile(rf"[-+]?[.,]?\d(?:[\d.,]|{_GAP}\d{{3}})*(?:[eE][-+]?\d+)?%?")

_TAIL = r"(?:[eE][-+]?\d+)?\s*%?"
_LEAD = r"[-+]?[1-9]\d{0,2}"
_AMBIGUOUS = rf"{_LEAD}[.,]\d{{3}}"
_NULL_SET = from_strings(NULLS)


def _decimal(mark: str) -> str:
    return rf"[-+]?\d*[{mark}]\d+{_TAIL}"


def _grouped(by: str, mark: str) -> str:
    return rf"{_LEAD}(?:{by}\d{{3}})+(?:[{mark}]\d+)?"


_SHOWS: dict[Mark, re.Pattern[str]] = {
    ".": re.compile(f"{_decimal('.')}|{_grouped(',', '.')}"),
    ",": re.compile(f"{_decimal(',')}|{_grouped('[.]', ',')}"),
}


def find_mark(cells: Iterable[str]) -> Mark:
    """Return the decimal mark that some cell shows beyond doubt, which 1,234 and 1.234 do not. A point wins."""
    numerals = [cell for cell in map(partial(re.sub, _GAP, ""), cells) if not re.fullmatch(_AMBIGUOUS, cell)]
    return next((mark for mark, shows in _SHOWS.items() if any(map(shows.fullmatch, numerals))), None)


def plain_numerals(cells: pa.Array, mark: Mark) -> pa.Array:
    """Respell numerals with a decimal point and no thousands separators. Other cells, and doubtful ones, stay."""
    groups = {".": f"(?:,|{_GAP})", ",": rf"(?:\.|{_GAP})", None: _GAP}[mark]
    grouped = _matching(cells, _grouped(groups, mark or ".,"))
    if grouped.true_count:
        cells = pc.if_else(grouped, pc.replace_substring_regex(cells, groups, ""), cells)
    if mark == ".":
        return cells
    commas = _matching(cells, _decimal(","))
    if mark is None:
        commas = pc.and_not(commas, _matching(cells, _AMBIGUOUS))
    return pc.if_else(commas, pc.replace_substring(cells, ",", "."), cells)


def null_markers(cells: pa.Array) -> pa.Array:
    """Turn NA and the like into nulls."""
    return null_where(pc.is_in(cells, value_set=_NULL_SET), cells)


def to_numbers(cells: pa.Array, mark: Mark, column: str) -> pa.Array:
    """Return text as float64, or raise RowFault at the first cell that is no number."""
    cells = null_markers(pc.utf8_trim_whitespace(cells))
    if mark != "," and (numbers := converted(cells, _floats)) is not None:
        return numbers
    encoded = cells.dictionary_encode()  # in order of appearance, so its first bad value is the column's
    plain = plain_numerals(pc.replace_substring(encoded.dictionary, "\u2212", "-"), mark)
    plain = pc.replace_substring_regex(plain, r"\s*%$", "e-2")
    for word, digit in (("true", "1"), ("false", "0")):
        plain = pc.if_else(pc.equal(pc.ascii_lower(plain), scalar(word)), scalar(digit), plain)
    if (numbers := converted(plain, _floats)) is None:
        bad = encoded.dictionary[first_refused(plain, _floats)]
        raise RowFault(pc.index(cells, bad).as_py(), _cause(bad.as_py(), mark), column)
    return numbers.take(encoded.indices)


def _floats(cells: pa.Array) -> pa.Array:
    return cells.cast(pa.float64())


def _matching(cells: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(cells, f"^(?:{pattern})$")


def _cause(cell: str, mark: Mark) -> str:
    if re.fullmatch(_AMBIGUOUS, cell):
        return (
            f"{shown(cell)} is ambiguous: its comma can mark decimals or thousands. "
            "Write the numbers with a decimal point and no thousands separators."
        )
    if mark == "." and re.fullmatch(_decimal(","), cell):
        return f"{shown(cell)} has a decimal comma, but other numbers have a decimal point. Use one of the two."
    return f"{shown(cell)} is not a number."
