"""The rows of a chunk that count, and how a bad one is reported."""

from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NoReturn, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa

from evalstream.batch.layout import Field, Layout
from evalstream.batch.values import (
    as_number,
    commonest,
    either,
    first,
    is_blank,
    is_integer,
    is_list,
    is_number,
    is_text,
    missing,
    value_at,
)
from evalstream.errors import EvalError
from evalstream.lazy import lazy
from evalstream.sources import column_of
from evalstream.sources.contract import Chunk, Column, Wanted
from evalstream_kernels import hashing
from evalstream_kernels.arrays import Array, as_float64, comparable, module_for, to_device
from evalstream_kernels.hashing import Identities

Facts: TypeAlias = Mapping[str, str]
"""What the config leaves open and all rows must agree on, such as the negative label or the length of a score list."""

Value = TypeVar("Value")

DROP_HINT = "To leave such rows out, set `missing: drop`."
_TEXT_HINT = f"`missing: empty` scores an absent hypothesis as deletions. {DROP_HINT}"


class Batch:
    """A chunk without its deleted rows: those of weight zero, and under `missing: drop` those that lack a value.

    Nulls and weights are checked here. Other values are checked by the kernels that read them anyway.
    """

    def __init__(self, chunk: Chunk, layout: Layout, known: Facts) -> None:
        self.chunk = chunk
        self.layout = layout
        self.config = layout.config
        self.xp = module_for(chunk.device)
        self.dropped = Counter(chunk.dropped)
        self.facts: dict[str, str] = {}
        self._known = known
        self._shared: dict[Hashable, Any] = {}
        self._clean()

    @property
    def rows(self) -> int:
        return self.chunk.rows

    def column(self, wanted: Wanted) -> Column:
        return self.chunk.columns[wanted]

    def key(self, wanted: Wanted) -> Column:
        """Return a column whose values tell rows apart or group them."""
        column = self.column(wanted)
        if pa.types.is_nested(column.type):
            self.refuse(0, wanted, "is not one value, and so cannot serve as a key.")
        return column

    def shared(self, key: Hashable, compute: Callable[..., Value], *arguments: Any) -> Value:
        """Return `compute(*arguments)`, computed once for all models, slices and states."""
        if key not in self._shared:
            self._shared[key] = compute(*arguments)
        value: Value = self._shared[key]
        return value

    def known(self, fact: str) -> str | None:
        return self.facts.get(fact, self._known.get(fact))

    def guessed(self, fact: str) -> bool:
        """Whether this batch's own rows settled a fact."""
        return fact not in self._known

    def agree(self, fact: str, value: str) -> str:
        """Record a fact unless it is known already, and return its settled value."""
        return self.facts.setdefault(fact, self._known.get(fact, value))

    def refuse(self, row: int, wanted: Wanted, cause: str) -> NoReturn:
        """Raise the error for one cell. `cause` follows the cell's value, as in "is negative."."""
        value = value_at(self.column(wanted), row)
        shown = "null" if value is None else repr(value)
        shown = shown if len(shown) <= 80 else f"{shown[:77]}..."
        raise EvalError(f"{self.chunk.place(row, wanted)}, column {self.chunk.name(wanted)!r}: {shown} {cause}")

    def refuse_any(self, bad: Array, field: Field, cause: str) -> None:
        """Refuse the first true cell of `bad`, which is bool[rows] or bool[rows, classes]."""
        cell = first(bad.ravel())
        if cell is not None:
            row, position = divmod(cell, bad.size // len(bad))
            if bad.ndim == 2 and is_list(self.column(field[0])):
                item = value_at(self.column(field[0]).lists()[0], cell)
                cause = f"holds {item!r} at index {position}, which {cause}"
            self.refuse(row, field[position if len(field) > 1 else 0], cause)

    def numbers(self, wanted: Wanted) -> Array:
        """Return a column of numbers as stored. Text, such as a folder's key, is read as float64, its nulls as NaN."""
        column = self.column(wanted)
        if is_number(column):
            return column.numbers()
        if is_blank(column):
            return self.xp.full(self.rows, np.nan)
        if not is_text(column):
            self.refuse(0, wanted, f"is not a number: the column's type is {column.type}.")
        codes, texts = column.encode()
        values = [as_number(text) for text in texts.to_pylist()]
        unread = to_device(np.array([value is None for value in values], np.bool_), column.device)
        self.refuse_any(unread[codes], (wanted,), "is not a number.")
        return to_device(np.array(values, np.float64), column.device)[codes]

    def matrix(self, field: Field, width: int) -> Array:
        """Return scores[rows, width] from one column for each class, or from a column of lists."""
        column = self.column(field[0])
        if len(field) > 1 or (width == 1 and not is_list(column)):
            columns = [self.numbers(wanted) for wanted in field]
            alike = len({values.dtype for values in columns}) == 1
            return self.xp.stack(columns if alike else [as_float64(values) for values in columns], axis=1)
        if not is_list(column):
            self.refuse(0, field[0], f"is not a list of {width} scores, one for each class.")
        items, offsets = column.lists()
        if column.width() != width:
            cause = f"does not hold {width} values, one for each class."
            remedy = " For a list of classes, set `ranked: true`." * (field != self.layout.label and is_integer(items))
            self.refuse_any(self.xp.diff(offsets) != width, field, cause + remedy)
        if not is_number(items):
            self.refuse(0, field[0], "is not a list of scores. For a list of classes, set `ranked: true`.")
        return items.numbers().reshape(self.rows, width)

    def width(self, wanted: Wanted) -> int:
        """Return the length of most of a column's lists, so that an odd row takes the blame wherever it lies."""
        column = self.column(wanted)
        return column.width() or int(commonest(self.xp.diff(column.lists()[1])))

    @lazy
    def weight(self) -> Array | None:
        if self.layout.weight is None:
            return None
        weight = self.numbers(self.layout.weight)
        return weight if weight.dtype == np.float32 else weight.astype(np.float64, copy=False)

    @lazy
    def identities(self) -> Identities:
        """What each row's random draws are a function of."""
        if self.layout.id is None:
            return self.chunk.identities()
        if (nulls := self.column(self.layout.id).nulls()) is not None:
            self.refuse_any(nulls, (self.layout.id,), "is no id, and random draws follow a row's id.")
        return self.hashed(self.layout.id)

    @lazy
    def units(self) -> Identities:
        return self.identities if self.layout.unit is None else self.hashed(self.layout.unit)

    def hashed(self, wanted: Wanted) -> Identities:
        """Return identities that are equal where a column's values are. Nulls are equal."""
        column = self.key(wanted)
        if is_text(column):
            values = hashing.hash_text(column.text())
        elif is_number(column) and not pa.types.is_decimal(column.type):
            values = hashing.hash_numbers(column.numbers())
        else:
            codes, distinct = column.encode()
            values = to_device(_hash_as_text(distinct), column.device)[codes]
        if (nulls := column.nulls()) is not None:
            values[nulls] = 1
        return Identities(self.rows, column.device, values=values)

    def handle_missing(self, field: Field, nan: bool) -> None:
        """Drop or refuse the rows that lack a value in one of these columns."""
        masks = {wanted: self._missing(wanted, nan) for wanted in dict.fromkeys(field)}
        if self.config.missing == "drop":
            self.drop(masks)
            return
        for wanted, mask in masks.items():
            if mask is not None:
                verb = "has" if is_list(self.column(wanted)) else "is"
                hint = _TEXT_HINT if self.config.task == "text" and self.config.missing == "error" else DROP_HINT
                self.refuse_any(mask, (wanted,), f"{verb} a missing value. {hint}")

    def drop(self, masks: Mapping[Wanted, Array | None]) -> None:
        """Leave out the rows that are true in a mask, and count each for the first column that it lacks."""
        gone = None
        for wanted, mask in masks.items():
            if mask is not None and (count := int((mask if gone is None else mask & ~gone).sum())):
                self.dropped[f"no value in column {self.chunk.name(wanted)!r}"] += count
                gone = either(gone, mask)
        if gone is not None:
            self._keep(~gone)

    def _clean(self) -> None:
        layout = self.layout
        self._require_plain()
        if layout.weight is not None:
            self._delete_empty(layout.weight, "a weight")
        if layout.aggregated:
            self._delete_empty(layout.label[1], "a total", part=layout.label[0])
        self.handle_missing(self._required(), nan=self.config.missing == "drop")

    def _keep(self, mask: Array) -> None:
        """Leave out the rows where `mask` is false or zero."""
        self.chunk = self.chunk.take(self.xp.flatnonzero(mask))

    def _missing(self, wanted: Wanted, nan: bool) -> Array | None:
        column = self.column(wanted)
        if nan and is_text(column) and self.layout.holds_scores(wanted):
            codes, texts = column.encode()
            nans = np.isnan([as_number(text) or 0 for text in texts.to_pylist()])
            return to_device(nans, column.device)[codes]
        return missing(column, nan)

    def _require_plain(self) -> None:
        """No task reads records, maps or lists of lists."""
        for wanted in self.layout.scored if self.rows else ():
            kind = self.column(wanted).type
            if pa.types.is_nested(kind.value_type if pa.types.is_list(kind) else kind):
                self.refuse(0, wanted, f"is neither one value nor a list of values: the column's type is {kind}.")

    def _required(self) -> Field:
        return self.layout.label if self.config.missing == "empty" else self.layout.scored

    def _delete_empty(self, wanted: Wanted, what: str, part: Wanted | None = None) -> None:
        """Delete the rows where an amount is 0. `part` is a column that it includes."""
        self.handle_missing((wanted,), nan=self.config.missing == "drop")
        if not self.rows:
            return
        amount = self.numbers(wanted)
        if amount.min() > 0 and amount.max() < np.inf:
            return
        self.handle_missing((wanted,), nan=True)
        amount = comparable(amount)
        self.refuse_any(
            ~((amount >= 0) & (amount < np.inf)), (wanted,), f"cannot be {what}, which is finite and at least 0."
        )
        if part is not None:
            bad, nulls = (amount == 0) & (abs(self.numbers(part)) > 0), self.column(part).nulls()
            self.refuse_any(bad if nulls is None else bad & ~nulls, (part,), "is not between 0 and the total.")
        self._keep(amount)


def _hash_as_text(values: pa.Array) -> Array:
    return hashing.hash_text(column_of(pa.array([str(value) for value in values.to_pylist()], pa.string())).text())
