"""Arrow types as the vocabulary for every column, whatever holds its values."""

from typing import Any

import numpy as np
import pyarrow as pa

_NUMBERS = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 float32 float64"
ARROW_TYPES: dict[np.dtype[Any], pa.DataType] = {np.dtype(name): pa.from_numpy_dtype(name) for name in _NUMBERS.split()}
NUMPY_TYPES: dict[pa.DataType, np.dtype[Any]] = {type: dtype for dtype, type in ARROW_TYPES.items()}

TEXT = pa.string()

_ALREADY_PLAIN = {type.id for type in (TEXT, *NUMPY_TYPES)}
_LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType)


def plain(type: pa.DataType) -> pa.DataType:
    """Return the type of the values alone, without the choices that only concern their storage."""
    if type.id in _ALREADY_PLAIN:
        return type
    if isinstance(type, pa.BaseExtensionType):
        return plain(type.storage_type)
    if isinstance(type, pa.DictionaryType | pa.RunEndEncodedType):
        return plain(type.value_type)
    if isinstance(type, _LISTS):
        return pa.list_(plain(type.value_type))
    if pa.types.is_large_string(type) or pa.types.is_string_view(type):
        return TEXT
    if pa.types.is_large_binary(type) or pa.types.is_binary_view(type) or pa.types.is_fixed_size_binary(type):
        return pa.binary()
    return type


def stored_dtype(type: pa.DataType) -> np.dtype[Any] | None:
    """Return the NumPy type of a boolean or a number, or of the integer behind a date or a time."""
    dtype = NUMPY_TYPES.get(type)
    if dtype is None and pa.types.is_temporal(type) and not pa.types.is_interval(type):
        return np.dtype(f"i{type.byte_width}")
    return dtype


def common_type(a: pa.DataType, b: pa.DataType) -> pa.DataType | None:
    """Return the plain type that holds the values of both, or None."""
    if a == b or pa.types.is_null(b):
        return a
    if pa.types.is_null(a):
        return b
    if pa.types.is_list(a) and pa.types.is_list(b):
        item = common_type(a.value_type, b.value_type)
        return None if item is None else pa.list_(item)
    if a in NUMPY_TYPES and b in NUMPY_TYPES:
        dtype = np.result_type(NUMPY_TYPES[a], NUMPY_TYPES[b])
        # NumPy joins uint64 and signed integers as floats, which would merge large ids.
        lossy = dtype.kind == "f" and pa.types.is_integer(a) and pa.types.is_integer(b)
        return pa.int64() if lossy else ARROW_TYPES[dtype]
    try:
        return pa.unify_schemas([pa.schema([("", a)]), pa.schema([("", b)])], promote_options="permissive").types[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        return None


def flat_fields(fields: Any, prefix: tuple[str, ...] = ()) -> dict[str, tuple[tuple[str, ...], pa.DataType]]:
    """Return the path and stored type of each column of a schema, with the fields of structs named `a.b`."""
    found: dict[str, tuple[tuple[str, ...], pa.DataType]] = {}
    for field in fields:
        path = (*prefix, field.name)
        found |= (
            flat_fields(field.type, path) if pa.types.is_struct(field.type) else {".".join(path): (path, field.type)}
        )
    return found
