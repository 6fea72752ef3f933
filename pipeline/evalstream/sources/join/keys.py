"""Comparing keys between tables that may store them in different types."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np
import pyarrow as pa

from evalstream.errors import EvalError
from evalstream.sources.columns.combine import concatenate_columns, in_cudf
from evalstream.sources.columns.encoding import factorize
from evalstream.sources.columns.types import TEXT, common_type, stored_dtype
from evalstream.sources.contract import Column
from evalstream_kernels.arrays import Array, module_for
from evalstream_kernels.hashing import hash_numbers, hash_text


def key_type(types: Sequence[pa.DataType], name: str) -> pa.DataType:
    """Return the type in which one key's columns are compared. Unlike kinds meet as text: 7 is "7" and not "007"."""
    kinds = list(dict.fromkeys(type for type in types if not pa.types.is_null(type)))
    if nested := [type for type in kinds if pa.types.is_nested(type)]:
        raise EvalError(f"Column {name!r} holds {nested[0]} values, which cannot serve as a key.")
    if len(kinds) == 1:
        return kinds[0]
    if kinds and all(pa.types.is_integer(type) and type != pa.uint64() for type in kinds):
        return pa.int64()
    if kinds and all(pa.types.is_timestamp(type) for type in kinds):
        return common_type(kinds[0], kinds[-1]) or TEXT
    return TEXT


def as_key(column: Column, type: pa.DataType) -> Column:
    if type == TEXT and pa.types.is_floating(column.type):
        # pandas stores integers with gaps as floats, and as text the large ones would get an exponent.
        numbers, nulls = column.numbers(), column.nulls()
        known = numbers if nulls is None else numbers[~nulls]
        if ((known == known.round()) & (abs(known) <= 2**53)).all():
            column = column.cast(pa.int64())
    return column.cast(type)


def shared_codes(tables: Sequence[Sequence[Column]], names: Sequence[str]) -> tuple[list[Array], int]:
    """Number the distinct keys of several tables, each given as its key columns. A key with a null equals no other.

    Return each table's codes, and a bound on them.
    """
    xp = module_for(tables[0][0].device)
    codes, count, nulls = None, 1, None
    for name, *columns in zip(names, *tables, strict=True):
        type = key_type([column.type for column in columns], name)
        key = concatenate_columns([as_key(column, type) for column in columns], name)
        more, distinct = _codes(key)
        if codes is not None:
            more, pairs = factorize(codes.astype(np.int64) * distinct + more)
            distinct = len(pairs)
        codes, count = more, distinct
        if (mask := key.nulls()) is not None:
            nulls = mask if nulls is None else nulls | mask
    assert codes is not None
    if nulls is not None:
        codes, count = xp.where(nulls, count + xp.cumsum(nulls, dtype=np.int32), codes), count + int(nulls.sum()) + 1
    ends = [0, *accumulate(len(columns[0]) for columns in tables)]
    return [codes[start:stop] for start, stop in pairwise(ends)], count


def hashes(columns: Sequence[Column], types: Sequence[pa.DataType]) -> Array:
    """Return a non-negative int32 for each row, equal where the keys are."""
    mixed = None
    for column, type in zip(columns, types, strict=True):
        key = as_key(column, type)
        numeric = stored_dtype(type) is not None or pa.types.is_decimal(type)
        hashed = hash_numbers(key.numbers()) if numeric else hash_text(key.text())
        if (nulls := key.nulls()) is not None:
            hashed[nulls] = 0
        mixed = hashed if mixed is None else hash_numbers(mixed) ^ hashed
    assert mixed is not None
    return (mixed >> np.uint64(33)).astype(np.int32)


def _codes(key: Column) -> tuple[Array, int]:
    """Do `encode`, but leave the distinct values, which may be as many as the rows, where they are."""
    if stored_dtype(key.type) is not None:
        codes, distinct = factorize(key.numbers())
    elif in_cudf(key):
        from evalstream.sources.columns.cudf import to_cudf

        codes, distinct = to_cudf(key).factorize()
    else:
        codes, distinct = key.encode()
    return codes, len(distinct)
