"""From JSON values, as Arrow or Python parsed them, to the type that a column's role asks for."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstream.sources.columns.buffers import from_numpy, from_strings
from evalstream.sources.contract import Role
from evalstream.sources.text.faults import RowFault, shown
from evalstream.sources.text.roles import convert, map_items

TWICE = object()
"""The value of a field that its object has more than once."""

_PLAIN_FLOATS = 1e10
"""Below this, a whole float is exact and Arrow prints it as it prints the integer."""


def is_missing(value: Any) -> bool:
    """Return whether a value is null, or the NaN that Python writes for a missing cell of any type."""
    return value is None or value != value


def shape_cause(is_list: bool) -> str:
    return "is a list, where one value is needed" if is_list else "is not a list, as the values above are"


def json_type(values: Sequence[Any]) -> pa.DataType:
    """Return the type that holds these values as they are; text if there is no such type."""
    present = [value for value in values if value is not None]
    kinds = set(map(type, present))
    if kinds == {list}:
        return pa.list_(json_type([item for value in present for item in value if not isinstance(item, list)]))
    if kinds == {int}:
        return pa.int64() if max(present) < 2**63 else pa.uint64()
    if kinds == {bool}:
        return pa.bool_()
    return pa.float64() if kinds and kinds <= {int, float} else pa.string()


def widened(type: pa.DataType) -> pa.DataType:
    """Return the type with floats in place of integers."""
    if pa.types.is_list(type):
        return pa.list_(widened(type.value_type))
    return pa.float64() if pa.types.is_integer(type) else type


def from_arrow(array: pa.Array, role: Role, column: str) -> pa.Array:
    """Return an array of one JSON type in its role's type. Raises ArrowInvalid where Python has to look closer."""
    if pa.types.is_list(array.type):
        if role in ("key", "step"):
            raise pa.ArrowInvalid("a list is no key")
        return map_items(array, array.is_null(), lambda items: _items(items, role, column), column)
    if role == "class" and array.null_count == len(array):
        return pa.nulls(len(array))  # its type was a guess, which must not decide that of other blocks
    if array.type == pa.string():
        return convert(array, role, column, mark="." if role == "class" else None)
    if role == "number":
        return array.cast(pa.float64(), safe=False)
    if role == "class":
        return array
    if array.type == pa.float64() and (pc.max(pc.abs(array)).as_py() or 0) >= _PLAIN_FLOATS:
        raise pa.ArrowInvalid("an integer may have been rounded")
    return pc.if_else(pc.is_null(array, nan_is_null=True), pa.nulls(len(array), pa.string()), array.cast(pa.string()))


def _items(items: pa.Array, role: Role, column: str) -> pa.Array:
    if role == "text" and pa.types.is_integer(items.type):  # token ids
        return items
    items = from_arrow(items, role, column)
    return items.dictionary_decode() if pa.types.is_dictionary(items.type) else items


def from_python(values: Sequence[Any], role: Role, column: str) -> pa.Array:
    """Return values of any JSON types in their role's type, or raise RowFault. Mixed types meet as text."""
    values = [None if is_missing(value) else value for value in values]
    first = next((value for value in values if value is not None), None)
    listed = isinstance(first, list) and role not in ("key", "step")
    for row, value in enumerate(values):
        if value is not None and (cause := _misfit(value, listed)):
            raise RowFault(row, cause, column)
    if listed:
        offsets = from_numpy(np.cumsum([0, *(len(value or ()) for value in values)], dtype=np.int32))
        nulls = from_numpy(np.array([value is None for value in values], np.bool_))
        values = [item for value in values for item in value or ()]

    def finish(array: pa.Array) -> pa.Array:
        return from_arrow(pa.ListArray.from_arrays(offsets, array, mask=nulls) if listed else array, role, column)

    texts = _texts(values)
    with suppress(pa.ArrowInvalid):
        return finish(texts.cast(json_type(values)))
    return finish(texts)


def _misfit(value: Any, listed: bool) -> str | None:
    if value is TWICE:
        return "the object has this field twice."
    if isinstance(value, list) != listed:
        cause = shape_cause(not listed)
    elif any(isinstance(item, list | dict) for item in (value if listed else [value])):
        cause = "is nested, where plain values are needed"
    elif any(isinstance(item, str) and not _is_unicode(item) for item in (value if listed else [value])):
        cause = "holds half of a surrogate pair, which is no character"
    else:
        return None
    return f"{shown(json.dumps(value, default=lambda _: None))} {cause}."


def _is_unicode(text: str) -> bool:
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def _texts(values: Sequence[Any]) -> pa.Array:
    """Spell each value as `from_arrow` would in a column of its own type."""
    floats = from_numpy(np.array([value for value in values if _is_fraction(value)], np.float64))
    fractions = iter(floats.cast(pa.string()).to_pylist())
    return from_strings([next(fractions) if _is_fraction(value) else _text(value) for value in values])


def _is_fraction(value: Any) -> bool:
    return isinstance(value, float) and not (value.is_integer() and abs(value) < 2**53)


def _text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value) if isinstance(value, bool) else str(int(value))
