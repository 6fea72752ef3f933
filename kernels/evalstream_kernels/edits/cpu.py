"""The CPU twin. It takes the pairs in chunks, so that their tokens stay in the cache between the two stages."""

from typing import NamedTuple

import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.edits import MAX_TOKENS, TooLongError, Unit
from evalstream_kernels.edits.cpu_long import Pair, solve_long
from evalstream_kernels.edits.cpu_short import by_size, solve_short, trim
from evalstream_kernels.edits.cpu_tokens import (
    PADDING,
    code_points,
    number_words,
    split_words,
    to_layers,
    whole_code_points,
)
from evalstream_kernels.jit import read_only

_CHUNK_ROWS = 4096


class _Chunk(NamedTuple):
    """Tokens of a range of pairs: its references, then its hypotheses. Both sides are short of `lost` shared tokens."""

    layers: Array
    offsets: Array
    lost: Array = 0


def compare(references: Ragged, hypotheses: Ragged, unit: Unit, fields: Array) -> None:
    """Fill `fields`, which has a row for each field of Edits that is wanted."""
    counts = len(fields) > 2
    stored = np.maximum(np.diff(references.offsets), np.diff(hypotheses.offsets))
    for row in np.flatnonzero(stored > MAX_TOKENS).tolist():  # no row has more units than stored values
        chunk = _tokenize(references, hypotheses, unit, counts, row, row + 1)
        length = int((np.diff(chunk.offsets) + chunk.lost).max())
        if length > MAX_TOKENS:
            raise TooLongError(row, length)
    for start in range(0, len(references), _CHUNK_ROWS):
        stop = min(start + _CHUNK_ROWS, len(references))
        _solve(_tokenize(references, hypotheses, unit, counts, start, stop), counts, fields[:, start:stop])


def _tokenize(references: Ragged, hypotheses: Ragged, unit: Unit, counts: bool, start: int, stop: int) -> _Chunk:
    first, first_offsets = _rows(references, start, stop)
    second, second_offsets = _rows(hypotheses, start, stop)
    layers = to_layers(first, second)
    offsets = np.concatenate([first_offsets[:-1], second_offsets + len(first)]) + PADDING
    text, lost = layers[0], 0
    if unit == "tokens" or (unit == "code_points" and text[PADDING:-PADDING].max(initial=0) < 128):
        return _Chunk(layers, offsets)
    if unit == "words":
        bounds, offsets = split_words(text, offsets)
        tokens = number_words(text, bounds, offsets)
    elif unit == "characters":
        tokens, offsets = code_points(text, offsets[:-1], offsets[1:], True)
    else:  # decoding is most of the cost of a near-equal pair, so its common ends go first
        begins, ends, lost = whole_code_points(text, offsets, trim(layers, offsets, counts))
        tokens, offsets = code_points(text, begins, ends, False)
    return _Chunk(to_layers(_unsigned(tokens), _unsigned(tokens[:0])), offsets + PADDING, lost)


def _rows(column: Ragged, start: int, stop: int) -> tuple[Array, Array]:
    offsets = column.offsets[start : stop + 1].astype(np.int64)
    return _unsigned(column.values[offsets[0] : offsets[-1]]), offsets - offsets[0]


def _unsigned(tokens: Array) -> Array:
    """Return a view in the one form, unsigned and read-only, that `to_layers` is compiled for at each width."""
    return read_only(tokens.view(f"u{tokens.itemsize}"))


def _solve(chunk: _Chunk, counts: bool, fields: Array) -> None:
    (layers, offsets, lost), rows = chunk, fields.shape[1]
    pairs = trim(layers, offsets, counts)
    short, long = by_size(pairs)
    results = np.empty((2, rows), np.int64)
    solve_short(layers, pairs, short, counts, results)
    for row in long:
        results[:, row] = solve_long(layers, Pair(*pairs[row].tolist()), counts)
    distances, diagonals = results
    fields[0], fields[1] = distances, np.diff(offsets[: rows + 1]) + lost
    if counts:
        deletions, insertions = pairs[:, 2] - diagonals, pairs[:, 3] - diagonals
        fields[2], fields[3], fields[4] = distances - deletions - insertions, deletions, insertions
