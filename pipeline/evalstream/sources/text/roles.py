"""From cells of text to the type that a column's role asks for."""

import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstream.sources.columns.buffers import bytes_of, from_numpy, from_strings, offsets_of, to_numpy
from evalstream.sources.contract import Role
from evalstream.sources.text.arrays import first_true, holds, null_where, scalar
from evalstream.sources.text.faults import RowFault, shown
from evalstream.sources.text.numerals import NULLS, Mark, null_markers, plain_numerals, to_numbers

_NUMBER = r"(?:[-+]?(?:[.\d][-+.\deE]*|inf|Infinity)|nan|NaN|null|None)"
_WORD = r"""(?:'[^',\\]*'|"[^",\\]*")"""
_ITEM = rf"(?:{_NUMBER}|{_WORD}|np\.\w+\((?:{_NUMBER}|{_WORD})\))"
LIST = re.compile(rf"\[\s*(?:{_ITEM}(?:(?:\s*,\s*|\s+){_ITEM})*\s*)?\]")
"""A list of numbers or of plain quoted words, as JSON, Python or NumPy prints it."""


def convert(cells: pa.Array, role: Role, column: str, mark: Mark = ".") -> pa.Array:
    """Return text cells in their role's type; a class's are dictionary-encoded. Steps stay text."""
    if role == "number":
        return to_numbers(cells, mark, column)
    if role == "text":
        return cells
    if role == "key":
        return _stripped(cells)
    encoded = _encode(cells)
    values = _stripped(encoded.dictionary)
    if mark == "," or role == "step":
        values = plain_numerals(values, mark)
    if not values.equals(encoded.dictionary):
        encoded = values.dictionary_encode().take(encoded.indices)
    return encoded if role == "class" else encoded.dictionary_decode()


def convert_lists(cells: pa.Array, role: Role, column: str) -> pa.Array:
    """Return cells such as "[0.1, 0.9]" as lists of numbers or of classes."""
    cells = null_markers(pc.utf8_trim_whitespace(cells))
    bracketed = pc.and_(pc.starts_with(cells, "["), pc.ends_with(cells, "]"))
    if (row := first_true(pc.invert(bracketed))) is not None:
        raise RowFault(row, f"{shown(cells[row].as_py())} is not a list, as the column's first values are.", column)
    inner = pc.ascii_trim(cells, "[] \r\n")
    if pc.ends_with(inner, ")").true_count:  # a Python list of NumPy scalars
        inner = pc.replace_substring_regex(inner, r"np\.\w+\(([^,]*)\)", r"\1")
    spaced = pc.invert(pc.match_substring(inner, ","))
    if spaced.true_count:  # NumPy prints no commas
        commas = pc.replace_substring_regex(inner, rf"({_WORD}|[^\s'\"]+)(?:\s+|$)", r"\1,")
        inner = pc.if_else(spaced, pc.ascii_rtrim(commas, ","), inner)
    lists = pc.split_pattern(null_where(pc.equal(inner, scalar("")), inner), ",")
    return map_items(lists, cells.is_null(), lambda items: _items(items, role), column)


def map_items(lists: pa.Array, nulls: pa.Array, change: Callable[[pa.Array], pa.Array], column: str) -> pa.Array:
    """Return lists with their items changed, and report a fault in an item as one in its row."""
    try:
        items = change(lists.values)
    except RowFault as fault:
        row = int(np.searchsorted(to_numpy(lists.offsets), fault.row, side="right")) - 1
        raise RowFault(row, f"in the list, {fault.cause}", column) from None
    return pa.ListArray.from_arrays(lists.offsets, items, mask=nulls if nulls.true_count else None)


def guess(cells: pa.Array, mark: Mark = ".") -> pa.Array:
    """Return text cells as booleans, integers or floats if they all are such. Ids such as 007 stay text."""
    values = {cell.strip() for cell in cells.to_pylist()}.difference(NULLS)
    if not values or any(re.match(r"0\d|-?\d{19,}$", value) for value in values):
        return cells
    for pattern, type in ((r"(?i:true|false)", pa.bool_()), (r"-?[0-9]+", pa.int64())):
        if all(re.fullmatch(pattern, value) for value in values):
            return null_markers(pc.utf8_trim_whitespace(cells)).cast(type)
    try:
        return to_numbers(cells, mark, "")
    except RowFault:
        return cells


def _items(items: pa.Array, role: Role) -> pa.Array:
    """Return the items of lists. As in JSON, classes keep their type: they may turn out to be a list of scores."""
    items = pc.ascii_trim_whitespace(items)
    if role == "class" and pc.match_substring_regex(items[:1], "^['\"]").true_count:
        if (item := first_true(pc.invert(pc.match_substring_regex(items, f"^{_WORD}$")))) is not None:
            raise RowFault(item, f"{shown(items[item].as_py())} is not a quoted word without commas or backslashes.")
        return _stripped(pc.utf8_slice_codeunits(items, 1, -1))
    if role == "class" and not pc.ascii_is_decimal(pc.ascii_ltrim(items, "-")).false_count:
        with suppress(pa.ArrowInvalid):
            return items.cast(pa.int64())
    return to_numbers(items, ".", "")


def _encode(cells: pa.Array) -> pa.DictionaryArray:
    """Dictionary-encode text. The commonest labels, 0 and 1, are their own codes and need no hashing."""
    data, bounds = bytes_of(cells), offsets_of(cells)
    if len(cells) and bounds[-1] - bounds[0] == len(cells) and not cells.null_count and not holds(cells, ""):
        digits = data[bounds[0] : bounds[-1]] - np.uint8(ord("0"))
        if digits.min() == 0 and digits.max() == 1:
            return pa.DictionaryArray.from_arrays(from_numpy(digits.astype(np.int32)), from_strings("01"), safe=False)
    return cells.dictionary_encode()


def _stripped(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    return null_where(pc.equal(cells, scalar("")), cells) if holds(cells, "") else cells
