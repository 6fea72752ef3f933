"""Columns of classes as integer ids."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstream.batch.batch import Batch
from evalstream.batch.classes import Classes, binary_key, class_key, class_names
from evalstream.batch.values import (
    as_written,
    first,
    is_integer,
    is_list,
    is_number,
    pick,
    recode,
    rows_of_items,
    value_at,
)
from evalstream.config.spec import MAX_CLASSES
from evalstream.errors import suggest
from evalstream.sources.contract import Column, Wanted
from evalstream_kernels import sums
from evalstream_kernels.arrays import Array, Groups, comparable

WIDTH = "the number of classes"

_PROBABILITY = re.compile(r"0\.[0-9]{2,}|[0-9](\.[0-9]+)?e-[0-9]+")
"""A score in a text file, where classes are read as text."""
_NOT_A_CLASS = (
    "is not a class. Scores come as a list, or as `columns` with one for each class. If it is one, set `classes`."
)


def fixed_classes(batch: Batch) -> Classes | None:
    """Return the config's classes, else 0, 1, 2... for the length of a list of scores, else None."""

    def find() -> Classes | None:
        if batch.layout.classes is not None:
            return batch.layout.classes
        fields = [field for name, field in batch.layout.predictions.items() if not batch.config.models[name].ranked]
        for wanted, *_ in [batch.layout.label] * batch.config.label.indicators + fields:
            column = batch.column(wanted)
            if is_list(column) and is_number(column.lists()[0]):
                width = batch.width(wanted)
                if not 0 < width <= MAX_CLASSES:
                    batch.refuse(0, wanted, f"holds {width:,} scores; the limits are 1 and {MAX_CLASSES:,} classes.")
                return Classes.of(int(batch.agree(WIDTH, str(width))))
        return None

    return batch.shared("classes", find)


def class_column(batch: Batch, wanted: Wanted) -> Column:
    """Return a column of classes, or the items of a column of lists of them."""
    column = batch.column(wanted)
    return column.lists()[0] if is_list(column) else column


def ids_in(batch: Batch, wanted: Wanted, classes: Classes) -> Array:
    """Return each value's index in `classes`. An unknown value's is out of range, which `require_known` reports."""

    def find() -> Array:
        column = class_column(batch, wanted)
        if classes.numbered and is_integer(column):
            return column.numbers()
        codes, values = column.encode()
        return recode(codes, [classes.index(value) for value in as_written(values)])

    return batch.shared(("ids", wanted), find)


def require_known(batch: Batch, wanted: Wanted, classes: Classes) -> None:
    ids = ids_in(batch, wanted, classes)
    if _highest(batch, wanted, ids) < len(classes):
        return
    batch.handle_missing((wanted,), nan=True)
    position = first((ids < 0) | (ids.astype(np.int64) >= len(classes))) or 0
    value = value_at(class_column(batch, wanted), position)
    if classes.numbered:
        remedy = f"The classes are 0 to {len(classes) - 1}; to name others, set `classes`."
    else:
        remedy = suggest(value, classes.values)
    _refuse_at(batch, wanted, position, f"is not one of the classes. {remedy}")


def discover(batch: Batch, columns: Sequence[Wanted]) -> tuple[list[Array], NDArray[Any]]:
    """With no classes fixed, number those of these columns. Return each column's ids and the sorted classes."""
    found = [class_column(batch, wanted) for wanted in columns]
    if all(map(is_integer, found)):
        ids = [column.numbers() for column in found]
        highest = max(_highest(batch, wanted, values) for wanted, values in zip(columns, ids, strict=True))
        if highest < MAX_CLASSES:
            return ids, np.arange(highest + 1)
    encoded = [batch.shared(("keys", wanted), _keys, batch, wanted) for wanted in columns]
    names = np.unique(class_names(list({key for _, keys in encoded for key in keys})))
    position = {str(name): i for i, name in enumerate(names.tolist())}
    return [recode(codes, [position[key] for key in keys]) for codes, keys in encoded], names


def _highest(batch: Batch, wanted: Wanted, ids: Array) -> int:
    """Return a column's highest id, or MAX_CLASSES if one is negative. Read as unsigned, that takes one pass."""

    def find() -> int:
        highest = int(ids.view(f"u{ids.itemsize}").max()) if len(ids) else 0
        return highest if highest <= np.iinfo(ids.dtype).max else MAX_CLASSES

    return batch.shared(("highest", wanted), find)


def _keys(batch: Batch, wanted: Wanted) -> tuple[Array, list[str]]:
    column = class_column(batch, wanted)
    if pa.types.is_floating(column.type):
        batch.handle_missing((wanted,), nan=True)
        numbers = comparable(column.numbers())
        if (position := first((batch.xp.floor(numbers) != numbers) | batch.xp.isinf(numbers))) is not None:
            _refuse_at(batch, wanted, position, _NOT_A_CLASS)
    codes, values = column.encode()
    used = np.flatnonzero(sums.tally([], None, Groups(codes, max(len(values), 1))))
    if len(used) > MAX_CLASSES:
        batch.refuse(0, wanted, f"is one of {len(used):,} classes, and the limit is {MAX_CLASSES:,}.")
    table = np.zeros(len(values), np.int32)
    table[used] = np.arange(len(used))
    codes, keys = recode(codes, table), [class_key(value) for value in pick(values, used)]
    for code, key in enumerate(keys):
        if cause := _doubt(batch, key, predicted=wanted not in batch.layout.label):
            _refuse_at(batch, wanted, first(codes == code) or 0, cause)
    return codes, keys


def _doubt(batch: Batch, key: str, predicted: bool) -> str | None:
    """Say why a value is more likely a mistake than a class of its own."""
    if predicted and _PROBABILITY.fullmatch(key):
        return _NOT_A_CLASS
    if key in ("0", "1") or key.lower() != key.upper():
        other = batch.agree(f"the class {binary_key(key).casefold()!r}", key)
        if other != key:
            how = "letter case" if other.casefold() == key.casefold() else "spelling"
            return f"differs from the class {other!r} only in {how}. Mend it, or set `classes`."
    return None


def _refuse_at(batch: Batch, wanted: Wanted, position: int, cause: str) -> None:
    column = batch.column(wanted)
    if is_list(column):
        items, offsets = column.lists()
        row = int(rows_of_items(offsets, batch.xp.array([position]))[0])
        batch.refuse(row, wanted, f"holds {value_at(items, position)!r}, which {cause}")
    batch.refuse(position, wanted, cause)
