"""Launchers for layers.cu and units.cu, which turn any unit into byte layers."""

from dataclasses import dataclass
from typing import Any

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.edits import MAX_TOKENS, TooLongError, Unit
from evalstream_kernels.launch import NULL, grid, kernel

_THREADS = 256
_SAMPLE_ROWS = 1000
_COLUMN = np.dtype([("values", "u8"), ("size", "i8"), ("offsets", "u8"), ("offset_bytes", "i8")])


@dataclass(frozen=True, slots=True)
class Tokens:
    """Both sides with values of shape (layers, size), or (size,) for one layer, and the length of the longest row."""

    references: Ragged
    hypotheses: Ragged
    layers: int
    longest: int

    def columns(self) -> tuple[Any, Any]:
        return _column(self.references), _column(self.hypotheses)


def tokenize(references: Ragged, hypotheses: Ragged, unit: Unit) -> Tokens:
    """Raises TooLongError."""
    if unit in ("tokens", "code_points"):
        tokens, bits = _survey(references, hypotheses, _guess_layers(references))
        if unit == "tokens" or bits < 128:
            _check_lengths(references.offsets, hypotheses.offsets, tokens.longest)
            needed = _layers_for(bits)
            return tokens if needed == tokens.layers else _survey(references, hypotheses, needed)[0]
    return _from_text(references, hypotheses, unit)


def _guess_layers(side: Ragged) -> int:
    """Return the layers to write in the pass that finds how many are needed. Bytes are their own layer."""
    if side.values.itemsize == 1:
        return 0
    if len(side) < 100 * _SAMPLE_ROWS:  # a wrong guess costs less than the sample
        return 1
    sample = Ragged(side.values, side.offsets[: _SAMPLE_ROWS + 1])
    return _layers_for(_survey(sample, sample, 1)[1])


def _column(side: Ragged) -> Any:
    """Return the Column of column.cuh. It does not keep the arrays alive."""
    values, offsets = side.values, side.offsets
    return np.array((values.data.ptr, values.shape[-1], offsets.data.ptr, offsets.itemsize), _COLUMN)


def _layers_for(bits: int) -> int:
    return max(1, -(-bits.bit_length() // 8))


def _check_lengths(reference_offsets: Array, hypothesis_offsets: Array, longest: int) -> None:
    if longest > MAX_TOKENS:
        lengths = cp.maximum(cp.diff(reference_offsets), cp.diff(hypothesis_offsets))
        row = int(cp.argmax(lengths > MAX_TOKENS))
        raise TooLongError(row, int(lengths[row]))


def _survey(references: Ragged, hypotheses: Ragged, layers: int) -> tuple[Tokens, int]:
    """Return the low layers of stored tokens, and the union of all their bits."""
    first, second = (
        Ragged(cp.empty((layers, side.values.size), np.uint8), side.offsets) if layers else side
        for side in (references, hypotheses)
    )
    summary = cp.zeros(4, np.uint64)
    survey = kernel("edits/layers.cu", "survey", TOKEN=f"u{8 * references.values.itemsize}", LAYERS=layers)
    targets = (first.values, second.values) if layers else (NULL, NULL)
    blocks = grid(max(references.values.size, hypotheses.values.size, len(references)), 16 * _THREADS)
    arguments = (_column(references), _column(hypotheses), np.int64(len(references)), *targets, summary)
    survey((*blocks, 2), (_THREADS,), arguments)
    longest, bits, _, _ = summary.tolist()
    return Tokens(first, second, max(layers, 1), longest), bits


def _from_text(references: Ragged, hypotheses: Ragged, unit: Unit) -> Tokens:
    rows = len(references)

    def launch(name: str, sides: int, *arguments: object) -> None:
        function = kernel("edits/units.cu", name, UNIT=unit.upper())
        text = (_column(references), _column(hypotheses), np.int64(rows))
        function((*grid(rows, _THREADS // 32, 16), sides), (_THREADS,), (*text, *arguments))

    summary, offsets = cp.zeros(4, np.uint64), cp.zeros(2 * rows + 1, np.int64)
    launch("measure", 2, offsets[1:], summary)
    offsets = cp.cumsum(offsets)
    longest, bits, reference_tokens, hypothesis_tokens = summary.tolist()
    _check_lengths(offsets[: rows + 1], offsets[rows:], longest)
    count, size = _layers_for(longest if unit == "words" else bits), reference_tokens + hypothesis_tokens
    layers = cp.empty((count, size), np.uint8)
    target = (offsets, layers, np.int64(size), np.int32(count))
    if unit == "words":
        bounds, tables = cp.empty((size, 2), np.uint32), cp.zeros(2 * reference_tokens + rows, np.uint32)
        launch("write_words", 1, *target, bounds, tables)
    else:
        launch("write_code_points", 2, *target)
    return Tokens(Ragged(layers, offsets[: rows + 1]), Ragged(layers, offsets[rows:]), count, longest)
