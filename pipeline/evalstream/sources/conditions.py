"""`where`: what a config's values mean for a column of each type."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstream.config.base import Scalar
from evalstream.config.inputs import Condition
from evalstream.errors import EvalError
from evalstream.sources.columns.buffers import from_numpy, from_strings, null_mask, to_numpy
from evalstream.sources.columns.types import TEXT, stored_dtype
from evalstream.sources.contract import Column, Role
from evalstream.sources.ranges import Range
from evalstream_kernels.arrays import Array, module_for, namespace, to_device

_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_TEXT_BOUNDS = {"at_least": "greater_equal", "above": "greater", "at_most": "less_equal", "below": "less"}


@dataclass(frozen=True, slots=True)
class Test:
    """A condition on a named column. A null meets it only where `one_of` lists null and there is no bound."""

    name: str
    condition: Condition

    @property
    def role(self) -> Role:
        """How a text file should give the column: as numbers if it is bounded by numbers."""
        values = [*self._bounds.values(), *(self.condition.one_of or ())]
        return "number" if self._bounds and not any(isinstance(value, str) for value in values) else "key"

    def matches(self, column: Column) -> Array:
        """Return bool[rows], true at the rows to keep."""
        type = column.type
        if type == TEXT:
            codes, values = column.encode()
            return to_device(self._texts(values), column.device).take(codes)
        if pa.types.is_null(type):
            return module_for(column.device).full(len(column), self._keeps_nulls)
        if not _comparable(type):
            raise EvalError(f"where.{self.name}: a column of {type} values cannot be filtered.")
        numbers, nulls = column.numbers(), column.nulls()
        mask = self._range(type, numbers.dtype).holds(numbers)
        return mask if nulls is None else namespace(mask).where(nulls, self._keeps_nulls, mask)

    def may_match(self, type: pa.DataType, least: Any, most: Any) -> bool:
        """Return whether rows whose stored values lie in [least, most], or are null, might meet the condition."""
        if self._keeps_nulls:
            return True
        if type == TEXT:
            return self._may_match_text(least, most)
        dtype = stored_dtype(type)
        if dtype is None or math.isnan(least) or math.isnan(most):
            return True
        return self._range(type, dtype).meets(least, most)

    @property
    def _bounds(self) -> dict[str, Scalar]:
        return {key: value for key in _TEXT_BOUNDS if (value := getattr(self.condition, key)) is not None}

    @property
    def _listed(self) -> list[Scalar] | None:
        return None if self.condition.one_of is None else [item for item in self.condition.one_of if item is not None]

    @property
    def _keeps_nulls(self) -> bool:
        return None in (self.condition.one_of or ()) and not self._bounds

    def _range(self, type: pa.DataType, dtype: np.dtype[Any]) -> Range:
        bounds = {key: self._stored(value, type) for key, value in self._bounds.items()}
        values = None if self._listed is None else [self._stored(item, type) for item in self._listed]
        return Range.of(values, bounds, dtype)

    def _stored(self, value: Scalar, type: pa.DataType) -> Fraction:
        """Return a config's value in the units of a column that is stored as numbers."""
        if pa.types.is_temporal(type):
            return self._ticks(value, type)
        if isinstance(value, str) and value.casefold() in ("true", "false"):
            return Fraction(value.casefold() == "true")
        if isinstance(value, str) and not re.match(_NUMBER, value):
            raise EvalError(f"where.{self.name}: {value!r} is not a number, and the column holds {type} values.")
        return Fraction(value)

    def _ticks(self, value: Scalar, type: pa.DataType) -> Fraction:
        try:
            moment = datetime.fromisoformat(str(value))
        except ValueError:
            raise EvalError(
                f"where.{self.name}: {value!r} is not a date such as 2024-01-31 or 2024-01-31T18:00:00, "
                f"and the column holds {type} values."
            ) from None
        since = (moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - datetime(1970, 1, 1, tzinfo=UTC)
        seconds = Fraction(since // timedelta(microseconds=1), 10**6)
        return seconds / 86_400 if type == pa.date32() else seconds * _TICKS_PER_SECOND[getattr(type, "unit", "ms")]

    def _texts(self, texts: pa.Array) -> Array:
        """Return which of some distinct texts to keep. A number in the config matches any way of writing it."""
        mask = np.ones(len(texts), np.bool_)
        if (listed := self._listed) is not None:
            mask = _true(pc.is_in(texts, from_strings([str(item) for item in listed])))
            if flags := [str(item).lower() for item in listed if isinstance(item, bool)]:
                mask = mask | _true(pc.is_in(pc.utf8_lower(texts), from_strings(flags)))
            if numbers := [item for item in listed if not isinstance(item, str) and abs(item) < 2**53]:
                mask = mask | np.isin(_parsed(texts), numbers)
        for key, bound in self._bounds.items():
            if isinstance(bound, str):
                sides = texts, from_strings([bound])[0]
            else:
                sides = from_numpy(self._all_parsed(texts)), from_numpy(np.array([bound], np.float64))[0]
            mask = mask & _true(pc.call_function(_TEXT_BOUNDS[key], sides))
        nulls = null_mask(texts)
        return mask if nulls is None else np.where(nulls, self._keeps_nulls, mask)

    def _all_parsed(self, texts: pa.Array) -> Array:
        numbers = _parsed(texts)
        if len(others := np.flatnonzero(np.isnan(numbers) & _true(pc.match_substring_regex(texts, r"\S")))):
            raise EvalError(
                f"where.{self.name}: the bound is a number, but the column holds the text "
                f"{texts[int(others[0])].as_py()!r}. Quote the bound to compare texts."
            )
        return numbers

    def _may_match_text(self, least: bytes, most: bytes) -> bool:
        """Parquet's statistics and Arrow both order texts by their UTF-8 bytes."""
        bounds, listed = self._bounds, self._listed
        if not all(isinstance(value, str) for value in [*bounds.values(), *(listed or ())]):
            return True
        low = max([least, *(str(bounds[key]).encode() for key in ("at_least", "above") if key in bounds)])
        high = min([most, *(str(bounds[key]).encode() for key in ("at_most", "below") if key in bounds)])
        return Range(listed and [str(item).encode() for item in listed], low, high).meets(least, most)


def _comparable(type: pa.DataType) -> bool:
    dated = pa.types.is_date(type) or pa.types.is_timestamp(type)
    return bool(dated or pa.types.is_decimal(type) or (stored_dtype(type) and not pa.types.is_temporal(type)))


def _true(answers: pa.Array) -> Array:
    nulls = null_mask(answers)
    return to_numpy(answers) if nulls is None else to_numpy(answers) & ~nulls


def _parsed(texts: pa.Array) -> Array:
    """Return the number that each text writes, or NaN."""
    numeric = _true(pc.match_substring_regex(texts, _NUMBER))
    numbers = np.full(len(texts), np.nan)
    numbers[numeric] = to_numpy(pc.utf8_trim_whitespace(texts.filter(from_numpy(numeric))).cast(pa.float64()))
    return numbers
