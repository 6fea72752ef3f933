"""Scores as unsigned keys that sort as the scores do, and rows as sortable words.

An integer's key is its distance from the type's minimum. A float's key is the middle of the key range plus or minus
the bits of its magnitude, so -0.0 and 0.0 share one, and NaNs lie beyond the infinities.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from evalstream_kernels.arrays import Array, BadValueError, BinaryLabels, namespace


def key_type(dtype: np.dtype[Any]) -> np.dtype[Any]:
    return np.dtype(np.uint64 if dtype.itemsize == 8 else np.uint32)


def key_bits(dtype: np.dtype[Any]) -> int:
    return 8 * dtype.itemsize


def middle(dtype: np.dtype[Any]) -> int:
    """Return the key of zero in a signed type."""
    return 1 << (key_bits(dtype) - 1)


@cache
def key_range(dtype: np.dtype[Any]) -> tuple[int, int]:
    """Return the lowest and the highest key that a score can have."""
    if dtype.kind != "f":
        return 0, 1 if dtype.kind == "b" else 2 * middle(dtype) - 1
    infinity = ((1 << np.finfo(dtype).nexp) - 1) << np.finfo(dtype).nmant
    return middle(dtype) - infinity, middle(dtype) + infinity


def cell_mask(dtype: np.dtype[Any], shift: int) -> Any:
    """Return the bits of a key that are left at `shift`, as a scalar of the key's type."""
    return key_type(dtype).type((1 << key_bits(dtype)) - (1 << shift))


def label_values(labels: BinaryLabels) -> tuple[Any, Any]:
    """Return the positive and the negative value as scalars of the labels' type."""
    stored = labels.values.dtype.type
    return stored(labels.positive), stored(labels.negative)


def check_values(nan: bool, bad_label: bool) -> None:
    if nan:
        raise BadValueError("a score is NaN")
    if bad_label:
        raise BadValueError("a label is neither the positive nor the negative value")


def as_bits(score: Array) -> Array:
    return score.view(f"u{score.dtype.itemsize}")


def encode(score: Array) -> Array:
    bits = as_bits(score)
    sign = bits.dtype.type(middle(score.dtype))
    if score.dtype.kind == "f":
        bits = namespace(score).where(bits >= sign, -bits, bits + sign)
    elif score.dtype.kind == "i":
        bits = bits ^ sign
    return bits.astype(key_type(score.dtype))


def decode(keys: Array, dtype: np.dtype[Any]) -> Array:
    """Return the scores that `keys` stand for. A key outside the type's range gives the nearest score."""
    low, high = (keys.dtype.type(key) for key in key_range(dtype))
    bits = keys.clip(low, high).astype(f"u{dtype.itemsize}", copy=False)
    sign = bits.dtype.type(middle(dtype))
    if dtype.kind == "f":
        bits = namespace(keys).where(bits >= sign, bits - sign, -bits)
    elif dtype.kind == "i":
        bits = bits ^ sign
    return bits.view(dtype)


@dataclass(frozen=True, slots=True)
class Packing:
    """How the rows of one batch become words that sort by group and score: [group | code | label | row].

    A code is a key in as few bits as the batch needs: every key moves `gap` towards the middle, which closes the
    unused exponents on both sides of zero, and then down by `base`. The row's number is there only to find its weight.
    """

    gap: int
    base: int
    group_bits: int
    code_bits: int
    row_bits: int

    @classmethod
    def of(cls, dtype: np.dtype[Any], low: int, high: int, gap: int, groups: int, numbered_rows: int) -> "Packing":
        """Plan for keys from `low` to `high`, none of which is within `gap` of the middle unless it is the middle."""
        centre = middle(dtype)
        low, high = (key - gap * ((key > centre) - (key < centre)) for key in (low, high))
        return cls(gap, low, (groups - 1).bit_length(), (high - low).bit_length(), (numbered_rows - 1).bit_length())

    @property
    def group_shift(self) -> int:
        return self.code_bits + 1 + self.row_bits

    @property
    def bits(self) -> int:
        return self.group_bits + self.group_shift

    @property
    def word_type(self) -> np.dtype[Any]:
        return np.dtype(np.uint32 if self.bits <= 32 else np.uint64)

    def offsets(self, words: Array, groups: int) -> Array:
        """Return where each group starts in sorted `words`, and their number."""
        xp = namespace(words)
        if groups == 1:
            return xp.asarray(np.array([0, len(words)], np.int64))
        starts = xp.arange(groups, dtype=words.dtype) << words.dtype.type(self.group_shift)
        offsets = xp.full(groups + 1, len(words), np.int64)
        offsets[:-1] = xp.searchsorted(words, starts)
        return offsets
