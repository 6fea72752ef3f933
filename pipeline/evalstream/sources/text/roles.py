"""From cells of text to the type that a column's role asks for."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstream.sources.contract import Role
from evalstream.sources.text.arrays import first_true, null_where, scalar, to_numpy
from evalstream.sources.text.faults import RowFault, shown
from evalstream.sources.text.numerals import Mark, null_markers, plain_numerals, to_numbers

_ITEM = r"""(?:[-+]?[.\d][-+.\deE]*|nan|NaN|'[^',\\]*'|"[^",\\]*")"""
LIST = re.compile(rf"\[\s*(?:{_ITEM}(?:\s*,\s*{_ITEM})*|[-+.\deE\s]*)\s*\]")
"""A list of numbers or of plain quoted words, as JSON, Python or NumPy prints it."""


def convert(cells: pa.Array, role: Role, column: str, mark: Mark = ".") -> pa.Array:
    """Return text cells in their role's type; a class's may be dictionary-encoded. Steps stay text."""
    if role == "number":
        return to_numbers(cells, mark, column)
    if role == "text":
        return cells
    if role == "key":
        return _stripped(cells)
    encoded = cells.dictionary_encode()
    values = _stripped(encoded.dictionary)
    if mark == "," or (role == "step" and len(values)):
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
    spaced = pc.invert(pc.match_substring_regex(inner, "[,'\"]"))
    if spaced.true_count:  # NumPy prints no commas
        inner = pc.if_else(spaced, pc.binary_join(pc.ascii_split_whitespace(inner), scalar(",")), inner)
    lists = pc.split_pattern(null_where(pc.equal(inner, scalar("")), inner), ",")
    items = pc.ascii_trim_whitespace(lists.flatten())
    try:
        if role == "number":
            items = to_numbers(items, ".", column)
        elif (item := first_true(pc.invert(pc.match_substring_regex(items, f"^{_ITEM}$")))) is not None:
            raise RowFault(item, f"{shown(items[item].as_py())} is neither a number nor a plain quoted word.")
        else:
            items = _stripped(pc.ascii_trim(items, "'\""))
    except RowFault as fault:
        row = int(np.searchsorted(to_numpy(lists.offsets), fault.row, side="right")) - 1
        raise RowFault(row, f"in the list, {fault.cause}", column) from None
    return pa.ListArray.from_arrays(lists.offsets, items, mask=cells.is_null())


def guess(cells: pa.Array, mark: Mark = ".") -> pa.Array:
    """Return text cells as booleans, integers or floats if they all are such. Ids such as 007 stay text."""
    values = null_markers(pc.utf8_trim_whitespace(cells))
    if values.null_count == len(values) or pc.match_substring_regex(values, r"^0\d").true_count:
        return cells
    for pattern, type in ((r"^(?i:true|false)$", pa.bool_()), (r"^-?\d{1,18}$", pa.int64()), (r"^-?\d+$", pa.string())):
        if not pc.match_substring_regex(values, pattern).false_count:
            return values.cast(type)
    try:
        return to_numbers(values, mark, "")
    except RowFault:
        return cells


def _stripped(cells: pa.Array) -> pa.Array:
    cells = pc.utf8_trim_whitespace(cells)
    return null_where(pc.equal(cells, scalar("")), cells)
