"""The formats with one record a line and fixed columns: plain lines, Kaldi text, NIST trn, TREC qrels and runs."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from evalstream.sources.columns.buffers import bytes_of, from_numpy, to_numpy
from evalstream.sources.text.arrays import first_true, scalar, slices
from evalstream.sources.text.faults import RowFault, shown
from evalstream.sources.text.file import Columns, TextFile
from evalstream.sources.text.roles import convert, guess
from evalstream.sources.text.stream import Block, Stream
from evalstream.sources.text.unlocked import has_byte


class _LineFile(TextFile):
    _numeric: tuple[str, ...] = ()

    def __init__(self, stream: Stream, expected: Collection[str]) -> None:
        super().__init__(stream)
        stream.head()  # refuses what is not text

    @abstractmethod
    def _split(self, lines: pa.Array, names: Collection[str]) -> dict[str, pa.Array]:
        """Return at least the named columns of these lines, as text."""

    def _parse(self, block: Block, columns: Columns) -> list[pa.Array]:
        cells = self._split(self._rows(block)[0], {name for name, _ in columns})
        return [convert(cells[name], role, name, mark=None) for name, role in columns]

    def _guess(self, block: Block) -> list[pa.Array]:
        cells = self._split(self._rows(block)[0], self.columns)
        return [guess(cells[name]) if name in self._numeric else cells[name] for name in self.columns]

    def _starts(self, block: Block) -> Sequence[int]:
        starts: list[int] = self._rows(block)[1].tolist()
        return starts

    def _count(self, block: Block) -> int:
        return len(self._rows(block)[0])

    def _rows(self, block: Block) -> tuple[pa.Array, NDArray[Any]]:
        """Return the lines that are rows, and where they start: all but the blank ones, stripped."""
        lines, starts = _lines(block.data)
        lines = pc.utf8_trim_whitespace(lines)
        filled = np.flatnonzero(to_numpy(pc.binary_length(lines)))
        return (lines, starts) if len(filled) == len(lines) else (lines.take(from_numpy(filled)), starts[filled])


class LinesFile(_LineFile):
    """One text a line. An empty line is the empty text."""

    columns = _numeric = ("text",)

    def _rows(self, block: Block) -> tuple[pa.Array, NDArray[Any]]:
        lines, starts = _lines(block.data)
        return pc.ascii_rtrim(lines, "\r\n"), starts

    def _split(self, lines: pa.Array, names: Collection[str]) -> dict[str, pa.Array]:
        return {"text": lines}


class KaldiFile(_LineFile):
    """`id words...`"""

    columns = ("id", "text")

    def _split(self, lines: pa.Array, names: Collection[str]) -> dict[str, pa.Array]:
        parts = pc.utf8_split_whitespace(lines, max_splits=1)
        return {"id": _field(parts, 0), "text": pc.binary_join(pc.list_slice(parts, 1), scalar(""))}


class TrnFile(_LineFile):
    """`words... (id)`, with comment lines that start with `;;`."""

    columns = ("id", "text")

    def _rows(self, block: Block) -> tuple[pa.Array, NDArray[Any]]:
        lines, starts = super()._rows(block)
        comments = pc.starts_with(lines, ";;")
        if not comments.true_count:
            return lines, starts
        kept = pc.indices_nonzero(pc.invert(comments))
        return lines.take(kept), starts[to_numpy(kept)]

    def _split(self, lines: pa.Array, names: Collection[str]) -> dict[str, pa.Array]:
        parts = pc.split_pattern(lines, "(", max_splits=1, reverse=True)
        has_id = pc.and_(pc.equal(pc.list_value_length(parts), scalar(2)), pc.ends_with(lines, ")"))
        _refuse(pc.invert(has_id), lines, "does not end with an id in parentheses, as in 'some words (id)'.")
        texts = pc.utf8_rtrim_whitespace(_field(parts, 0))
        if (bytes_of(texts) == ord("{")).any():
            cause = "has alternatives ('{ a / b }'), which are not supported. Keep one of each."
            _refuse(pc.match_substring_regex(texts, r"\{[^}]*/|(?:^|\s)\{(?:\s|$)"), lines, cause)
        return {"id": pc.ascii_rtrim(_field(parts, 1), ")"), "text": texts}


class _TrecFile(_LineFile):
    """Fields between white space."""

    _fields: tuple[str, ...]

    def _split(self, lines: pa.Array, names: Collection[str]) -> dict[str, pa.Array]:
        parts = pc.ascii_split_whitespace(lines)
        cause = f"does not have the {len(self._fields)} fields '{' '.join(self._fields)}'."
        _refuse(pc.not_equal(pc.list_value_length(parts), scalar(len(self._fields))), lines, cause)
        return {name: _field(parts, self._fields.index(name)) for name in names}


class QrelsFile(_TrecFile):
    columns = ("query", "id", "relevance")
    _fields = ("query", "iteration", "id", "relevance")
    _numeric = ("relevance",)


class RunFile(_TrecFile):
    columns = ("query", "id", "score")
    _fields = ("query", "Q0", "id", "rank", "score", "tag")
    _numeric = ("score",)


def _lines(data: bytearray) -> tuple[pa.Array, NDArray[Any]]:
    """Return a block's lines, with their line breaks, and where they start."""
    view = np.frombuffer(data, np.uint8)
    ends = view == ord("\n")
    if has_byte(data, b"\r"):
        ends[:-1] |= (view[:-1] == ord("\r")) & ~ends[1:]
    ends[-1:] = True
    bounds = np.concatenate([[0], np.flatnonzero(ends) + 1])
    return slices(data, bounds, pa.string()), bounds[:-1]


def _field(parts: pa.ListArray, index: int) -> pa.Array:
    return parts.values.take(pc.add(parts.offsets[:-1], scalar(index)))


def _refuse(broken: pa.Array, lines: pa.Array, cause: str) -> None:
    if (row := first_true(broken)) is not None:
        raise RowFault(row, f"{shown(lines[row].as_py())} {cause}")
