"""What makes two values the same class."""

import re
import unicodedata
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalstream.config.base import Scalar
from evalstream.errors import EvalError
from evalstream.lazy import lazy

_WHOLE_NUMBER = re.compile(r"(?:\+|(-))?(0|[1-9][0-9]*)(?:\.0*)?")
_SCIENTIFIC = re.compile(r"[+-]?[0-9]\.[0-9]+e[+-][0-9]{2}")
"""As `numpy.savetxt` writes every number."""
_TRUTH = {"true": "1", "false": "0"}


def class_key(value: object) -> str:
    """Return one spelling for all the ways to store a class: 1, 1.0 and "+1" give "1". "007" stays as it is."""
    text = (value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)).strip()
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[2] if whole[2] == "0" else (whole[1] or "") + whole[2]
    if isinstance(value, float) or _SCIENTIFIC.fullmatch(text):
        return str(int(number) if (number := float(text)).is_integer() else number)
    return text.lower() if text.lower() in _TRUTH else unicodedata.normalize("NFC", text)


@lru_cache(maxsize=256, typed=True)
def binary_key(value: Hashable) -> str:
    """Like `class_key`, with true as 1 and false as 0."""
    key = class_key(value)
    return _TRUTH.get(key, key)


def class_value(key: str) -> int | str:
    """Return a class as results show it."""
    return int(key) if _WHOLE_NUMBER.fullmatch(key) else key


def class_names(keys: Sequence[str]) -> NDArray[Any]:
    """Return classes as int64 where all of them fit that, else as text."""
    values = [class_value(key) for key in keys]
    if all(isinstance(value, int) and abs(value) < 2**63 for value in values):
        return np.array(values, np.int64)
    return np.array(keys, object)


@dataclass(frozen=True)
class Classes:
    """The valid classes, in the order of a list of scores."""

    values: Sequence[Scalar]

    @classmethod
    def of(cls, values: Sequence[Scalar] | int) -> "Classes":
        if isinstance(values, int):
            return cls(range(values))
        if all(type(value) is int and value == i for i, value in enumerate(values)):
            return cls(range(len(values)))
        classes = cls(tuple(values))
        for i, value in enumerate(values):
            if classes.index(value) != i:
                raise EvalError(f"config: the class {value!r} is listed twice.")
        return classes

    def __len__(self) -> int:
        return len(self.values)

    @property
    def numbered(self) -> bool:
        """Whether each class is its own index."""
        return isinstance(self.values, range)

    def index(self, value: object) -> int:
        """Return a value's position, or -1."""
        position = self._positions.get(class_key(value), -1)
        return position if position >= 0 else self._positions.get(binary_key(value), -1)

    @lazy
    def _positions(self) -> dict[str, int]:
        return {class_key(value): i for i, value in enumerate(self.values)}
