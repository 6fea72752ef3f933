"""The CPU twin. It takes the pairs in chunks, so that their tokens stay in the cache between the two stages."""

import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.edits import MAX_TOKENS, TooLongError, Unit
from evalstream_kernels.edits.cpu_long import Pair, solve_long
from evalstream_kernels.edits.cpu_short import by_size, solve_short, trim
from evalstream_kernels.edits.cpu_tokens import PADDING, code_points, number_words, split_words, to_layers

_CHUNK_ROWS = 8192


def compare(references: Ragged, hypotheses: Ragged, unit: Unit, fields: Array) -> None:
    """Fill `fields`, which has a row for each field of Edits that is wanted."""
    stored = np.maximum(np.diff(references.offsets), np.diff(hypotheses.offsets))
    for row in np.flatnonzero(stored > MAX_TOKENS).tolist():  # no row has more units than stored values
        length = int(np.diff(_tokenize(references, hypotheses, unit, row, row + 1)[1]).max())
        if length > MAX_TOKENS:
            raise TooLongError(row, length)
    for start in range(0, len(references), _CHUNK_ROWS):
        stop = min(start + _CHUNK_ROWS, len(references))
        _solve(*_tokenize(references, hypotheses, unit, start, stop), fields[:, start:stop])


def _tokenize(references: Ragged, hypotheses: Ragged, unit: Unit, start: int, stop: int) -> tuple[Array, Array]:
    """Return the layers of a range of pairs, and the offsets in them of its references and then its hypotheses."""
    first, first_offsets = _rows(references, start, stop)
    second, second_offsets = _rows(hypotheses, start, stop)
    layers = to_layers(first, second)
    offsets = np.concatenate([first_offsets[:-1], second_offsets + len(first)]) + PADDING
    text = layers[0]
    if unit == "tokens" or (unit == "code_points" and text[PADDING:-PADDING].max(initial=0) < 128):
        return layers, offsets
    if unit == "words":
        bounds, offsets = split_words(text, offsets)
        tokens = number_words(text, bounds, offsets)
    else:
        tokens, offsets = code_points(text, offsets, unit == "characters")
    return to_layers(_read_only(tokens), _read_only(tokens[:0])), offsets + PADDING


def _rows(column: Ragged, start: int, stop: int) -> tuple[Array, Array]:
    offsets = column.offsets[start : stop + 1].astype(np.int64)
    return _read_only(column.values[offsets[0] : offsets[-1]]), offsets - offsets[0]


def _read_only(tokens: Array) -> Array:
    """Return a view in the one form, unsigned and read-only, that `to_layers` is compiled for at each width."""
    view = tokens.view(f"u{tokens.itemsize}")
    view.flags.writeable = False
    return view


def _solve(layers: Array, offsets: Array, fields: Array) -> None:
    counts, rows = len(fields) > 2, fields.shape[1]
    pairs = trim(layers, offsets, counts)
    short, long = by_size(pairs)
    results = np.empty((2, rows), np.int64)
    solve_short(layers, pairs, short, counts, results)
    for row in long:
        results[:, row] = solve_long(layers, Pair(*pairs[row].tolist()), counts)
    distances, diagonals = results
    fields[0], fields[1] = distances, np.diff(offsets[: rows + 1])
    if counts:
        deletions, insertions = pairs[:, 2] - diagonals, pairs[:, 3] - diagonals
        fields[2], fields[3], fields[4] = distances - deletions - insertions, deletions, insertions
