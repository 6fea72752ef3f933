"""Normalising UTF-8 text, with the same result as Python's own string functions."""

import unicodedata
from collections.abc import Collection
from itertools import pairwise
from typing import Literal, TypeAlias, get_args

import numpy as np

from evalstream_kernels.arrays import Array, Ragged, backend, namespace, require, to_host
from evalstream_kernels.text.tables import ASCII, size_for

Step: TypeAlias = Literal["nfc", "lowercase", "punctuation"]


def require_ragged(name: str, column: Ragged, kinds: str | type[np.generic], like: Array) -> None:
    """Check a ragged array's types, layout and device, as `require` does for a plain one."""
    require(f"{name}' values", column.values, kinds, (None,), like)
    offset_type = np.int32 if column.offsets.dtype == np.int32 else np.int64
    require(f"{name}' offsets", column.offsets, offset_type, (max(column.offsets.size, 1),), like)


def normalize(text: Ragged, steps: Collection[Step]) -> Ragged:
    """Return valid UTF-8 `text` after the chosen steps, which always apply in this order:

    - "nfc": `unicodedata.normalize("NFC", row)`. Rows that fail Unicode's quick check make a round trip to the host.
    - "lowercase": `row.lower()`.
    - "punctuation": every code point of category P becomes a space, except the apostrophes U+0027 and U+2019.

    The result may share memory with `text`.
    """
    if unknown := set(steps) - set(get_args(Step)):
        raise ValueError(f"steps must be among {get_args(Step)}; got {sorted(unknown)}")
    require_ragged("texts", text, np.uint8, text.values)
    if not steps:
        return text
    offsets = text.offsets.astype(np.int64, copy=False)
    first, last = int(offsets[0]), int(offsets[-1])
    if first == last:
        return text
    values, begins, ends = text.values[first:last], offsets[:-1] - first, offsets[1:] - first
    twin, size = backend(__name__, values), size_for(int(values.max()))
    lowercase, punctuation = "lowercase" in steps, "punctuation" in steps
    rows = twin.failing_quick_check(values, begins, ends, size) if "nfc" in steps and size > ASCII else ()
    if len(rows):
        # The composed rows go after the others, and the rewrite below puts them in their places.
        xp = namespace(values)
        composed = _compose(twin.rewrite(values, begins[rows], ends[rows], size, False, False))
        places = xp.asarray(composed.offsets + len(values))
        begins[rows], ends[rows] = places[:-1], places[1:]
        values = xp.concatenate([values, xp.asarray(composed.values)])
        size = max(size, size_for(int(composed.values.max())))
    elif not (lowercase or punctuation):
        return text
    result: Ragged = twin.rewrite(values, begins, ends, size, lowercase, punctuation)
    return result


def _compose(text: Ragged) -> Ragged:
    """Return the NFC form of every row, on the host."""
    data = to_host(text.values).tobytes()
    rows = [
        unicodedata.normalize("NFC", data[begin:end].decode(errors="replace")).encode()
        for begin, end in pairwise(text.offsets.tolist())
    ]
    return Ragged(np.frombuffer(b"".join(rows), np.uint8), np.cumsum([0, *map(len, rows)]))
