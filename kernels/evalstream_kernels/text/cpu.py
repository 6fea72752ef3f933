"""The CPU twin of text.cu. Row i is `values[begins[i]:ends[i]]`, and `size` is that of the tables that cover it."""

import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.jit import inline, jit
from evalstream_kernels.text import tables
from evalstream_kernels.text.tables import CASED, IGNORABLE, UNSTABLE
from evalstream_kernels.text.utf8 import decode

_CAPITAL_SIGMA = ord("Σ")
_FINAL_SIGMA = int.from_bytes("ς".encode(), "little")


def failing_quick_check(values: Array, begins: Array, ends: Array, size: int) -> Array:
    """Return the rows that may not be in NFC."""
    return np.flatnonzero(_quick_check(values, begins, ends, tables.combining(size)))


def rewrite(values: Array, begins: Array, ends: Array, size: int, lowercase: bool, punctuation: bool) -> Ragged:
    """Return the rows, packed together, with each code point replaced."""
    replacements = tables.replacements(size, lowercase, punctuation)
    if size == tables.ASCII:  # no row was composed, and none changes length
        return Ragged(_translate(values, replacements), np.append(begins, ends[-1]))
    casing = tables.casing(size) if lowercase else np.empty(0, np.uint8)
    return Ragged(*_rewrite(values, begins, ends, replacements, casing))


@inline
def _look_up(table: Array, code: int) -> int:
    return int(table[np.uint64(min(code, len(table) - 1))] & 0xFFFFFFFF)  # only invalid UTF-8 is beyond the table


@jit
def _quick_check(values: Array, begins: Array, ends: Array, combining: Array) -> Array:
    fails = np.zeros(len(begins), np.bool_)
    for row in range(len(begins)):
        at, end, previous = begins[row], ends[row], 0
        while at < end:
            code, at = decode(values, at, end)
            current = _look_up(combining, code)
            if current == UNSTABLE or 0 < current < previous:
                fails[row] = True
                break
            previous = current
    return fails


@jit
def _translate(values: Array, replacements: Array) -> Array:
    result = np.empty(len(values), np.uint8)
    for at in range(len(values)):
        result[at] = replacements[values[at]]
    return result


@jit
def _cased_beside(values: Array, at: int, step: int, begin: int, end: int, casing: Array) -> bool:
    """Say whether the nearest code point that is not ignorable, from `at` on in the direction of `step`, is cased."""
    while begin <= at < end:
        kind = IGNORABLE if values[at] & 0xC0 == 0x80 else _look_up(casing, decode(values, at, end)[0])
        if kind != IGNORABLE:
            return kind == CASED
        at += step
    return False


@jit
def _rewrite(values: Array, begins: Array, ends: Array, replacements: Array, casing: Array) -> tuple[Array, Array]:
    """`casing` is empty unless the replacements lowercase."""
    total = 0
    for row in range(len(begins)):
        total += ends[row] - begins[row]
    result = np.empty(total + total // 2, np.uint8)  # at worst two bytes become three, as for U+0130
    offsets = np.zeros(len(begins) + 1, np.int64)
    count = 0
    for row in range(len(begins)):
        at, begin, end = begins[row], begins[row], ends[row]
        while at < end:
            code, at = decode(values, at, end)
            encoded = _look_up(replacements, code)
            if (
                code == _CAPITAL_SIGMA
                and len(casing)
                and _cased_beside(values, at - 3, -1, begin, end, casing)
                and not _cased_beside(values, at, 1, begin, end, casing)
            ):
                encoded = _FINAL_SIGMA
            while True:
                result[np.uint64(count)] = encoded
                count, encoded = count + 1, encoded >> 8
                if not encoded:
                    break
        offsets[row + 1] = count
    return result[:count], offsets
