"""`where`: what a config's values mean for a column of each type."""

import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from functools import reduce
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
from evalstream_kernels.arrays import Array, module_for, namespace, to_device

_NUMBER = r"^\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*$"
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_TEXT_BOUNDS = {"at_least": "greater_equal", "above": "greater", "at_most": "less_equal", "below": "less"}
_FEW_VALUES = 8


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
        mask, nulls = self._numbers(column.numbers() if _comparable(type) else None, type), column.nulls()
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
        values, low, high = self._range(type, dtype)
        low, high = max(low, least), min(high, most)
        return bool(low <= high and (values is None or any(low <= value <= high for value in values)))

    @property
    def _bounds(self) -> dict[str, Scalar]:
        return {key: value for key in _TEXT_BOUNDS if (value := getattr(self.condition, key)) is not None}

    @property
    def _listed(self) -> list[Scalar] | None:
        return None if self.condition.one_of is None else [item for item in self.condition.one_of if item is not None]

    @property
    def _keeps_nulls(self) -> bool:
        return None in (self.condition.one_of or ()) and not self._bounds

    def _numbers(self, numbers: Array | None, type: pa.DataType) -> Array:
        if numbers is None:
            raise EvalError(f"where.{self.name}: a column of {type} values cannot be filtered.")
        xp, numbers = namespace(numbers), numbers.view(np.uint8) if numbers.dtype.kind == "b" else numbers
        (values, low, high), scalar = self._range(type, numbers.dtype), numbers.dtype.type
        if low > high or values == []:
            return xp.zeros(len(numbers), np.bool_)
        masks = [(numbers >= scalar(low)) & (numbers <= scalar(high))] if self._bounds else []
        if values and len(values) <= _FEW_VALUES:
            masks.append(reduce(xp.logical_or, (numbers == scalar(value) for value in values)))
        elif values:
            masks.append(xp.isin(numbers, xp.asarray(np.array(values, numbers.dtype))))
        return reduce(xp.logical_and, masks)

    def _range(self, type: pa.DataType, dtype: np.dtype[Any]) -> tuple[list[Any] | None, Any, Any]:
        """Return the listed values and the inclusive bounds, as values that `dtype` holds."""
        bounds = {key: self._stored(value, type) for key, value in self._bounds.items()}
        values: list[Any] | None = None if self._listed is None else [self._stored(item, type) for item in self._listed]
        lows: list[Any]
        highs: list[Any]
        if dtype.kind == "f":  # rounded to the column's type, as thresholds are

            def rounded(value: Fraction, toward: float | None = None) -> float:
                with np.errstate(over="ignore"):
                    near = dtype.type(float(value))
                return float(near if toward is None else np.nextafter(near, dtype.type(toward)))

            lows = [
                -math.inf,
                *(rounded(bounds[k], t) for k, t in (("at_least", None), ("above", math.inf)) if k in bounds),
            ]
            highs = [
                math.inf,
                *(rounded(bounds[k], t) for k, t in (("at_most", None), ("below", -math.inf)) if k in bounds),
            ]
            return values and [rounded(value) for value in values], max(lows), min(highs)
        least, most = (0, 1) if dtype.kind == "b" else (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max))
        lows = [least, math.ceil(bounds.get("at_least", least)), math.floor(bounds.get("above", least - 1)) + 1]
        highs = [most, math.floor(bounds.get("at_most", most)), math.ceil(bounds.get("below", most + 1)) - 1]
        values = values and [int(value) for value in values if value.denominator == 1 and least <= value <= most]
        return values, max(lows), min(highs)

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
            sides = texts, from_strings([bound])[0] if isinstance(bound, str) else None
            if not isinstance(bound, str):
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
        bounds, listed = self._bounds, self._listed
        if not all(isinstance(value, str) for value in [*bounds.values(), *(listed or ())]):
            return True
        low = max([least, *(str(bounds[key]).encode() for key in ("at_least", "above") if key in bounds)])
        high = min([most, *(str(bounds[key]).encode() for key in ("at_most", "below") if key in bounds)])
        return low <= high and (listed is None or any(low <= str(item).encode() <= high for item in listed))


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
