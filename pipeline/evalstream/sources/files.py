"""Files as one table: agreeing on their columns' types, and dividing them into parts."""

import copy
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from evalstream.errors import EvalError
from evalstream.sources.columns.buffers import from_strings
from evalstream.sources.columns.types import common_type
from evalstream.sources.conditions import Test
from evalstream.sources.contract import Span, Wanted
from evalstream.sources.cuts import in_role
from evalstream.sources.fileset import FileSet
from evalstream.sources.formats.base import DataFile, Layout
from evalstream.sources.listing import Entry
from evalstream.sources.names import Asked, find, resolve
from evalstream.sources.origin import Unit
from evalstream.sources.pieces import Field, Piece, Selection, part_of, path_value
from evalstream.sources.rows import Rows
from evalstream.sources.table import Pace, Reading, Stream, pack
from evalstream_kernels.arrays import Device

_OPENING_BYTES = 2**14
"""What even the smallest piece costs, so that many tiny files are shared among the readers."""
_FILES_IN_A_PART = 8
_LEAST_CUT_GROUP = 2**22
"""cuDF fetches a whole row group for any of its rows, so a smaller one is read whole and then sliced."""


class FileTable:
    device: Device | None = None

    def __init__(self, found: FileSet, asked: Asked, keys: Collection[str], tests: Mapping[Wanted, Test]) -> None:
        self._files, self._format = found.files, found.format
        self.name = found.files[0].entry.name if len(found.files) == 1 else found.name
        self.files, self.drifts = len(found.files), found.format == "jsonl"
        self.rows = None if found.files[0].rows is None else sum(file.rows or 0 for file in found.files)
        self._samples = list({file.layout: file for file in reversed(found.files)}.values())[::-1]
        """The first file of each schema."""
        stored, from_paths = self._fields(found, asked, keys)
        names = {field.wanted: field.name for field in (*stored, *from_paths)}
        if not stored:
            stored.append(self._stored(Wanted(None, "key"), next(iter(found.files[0].names))))
        self._sizes = self._measure(stored)
        self.size = sum(self._sizes)
        self._selection = Selection(stored, from_paths, names, max(self.size / self.rows, 1) if self.rows else None)
        self._tests = [(field, tests[field.wanted]) for field in stored if field.wanted in tests]
        self._done: dict[int, list[Span]] = {}

    @property
    def entries(self) -> list[Entry]:
        return [file.entry for file in self._files]

    @property
    def schema(self) -> str:
        fields = (*self._selection.stored, *self._selection.from_paths)
        return f"{self._format}: " + ", ".join(f"{field.name} {field.type}" for field in fields)

    def without(self, done: Sequence[Span]) -> "FileTable":
        """Return a table that does not `stream` these rows."""
        rest = copy.copy(self)
        rest._done = {}
        for span in sorted(done):
            rest._done.setdefault(span.file, []).append(span)
        left = [
            self._piece(number, *rows)
            for number, file in enumerate(self._files)
            for rows in rest._undone(number, 0, file.rows)
        ]
        rest.size = sum(piece.size for piece in left)
        rest.rows = self.rows and sum(piece.rows for piece in left)
        return rest

    def units(self) -> Sequence[Unit]:
        return [file.unit(number) for number, file in enumerate(self._files)]

    def head(self) -> Rows:
        first = Piece(self._files[0], 0, 0, 1 if self.rows else None, 0)
        return next(self._selection.read([first], Pace("cpu", 1, 1))).slice(0, 0)

    def stream(self, pace: Pace) -> Stream:
        longest = self._longest_piece(pace)
        # Files far smaller than a part need no cutting at their row groups to make even parts.
        whole = 0 if self._tests else self.size // (_FILES_IN_A_PART * pace.part_count(self.size, self.rows))
        pieces = [
            self._piece(number, *rows)
            for number, (file, size) in enumerate(zip(self._files, self._sizes, strict=True))
            for stretch in ([(0, file.rows)] if size <= whole else file.stretches(self._tests_in(file)))
            for start, stop in self._undone(number, *stretch)
            for rows in _cut(start, stop, longest)
        ]
        if not pieces and self._done:
            return Stream([])
        if not pieces:
            raise EvalError(f"No rows of {self.name} meet `where`.")
        sizes = [max(piece.size, _OPENING_BYTES) for piece in pieces]
        count = pace.part_count(sum(sizes), sum(piece.rows for piece in pieces))
        return self._reading([_coalesced(part) for part in pack(pieces, sizes, count)], pace)

    def between(self, start: int, stop: int, pace: Pace) -> Reading:
        pieces = []
        for number, file in enumerate(self._files):
            rows = file.rows or 0
            if start < rows and stop > 0:
                pieces.append(self._piece(number, max(start, 0), min(stop, rows)))
            start, stop = start - rows, stop - rows
        return self._reading([pieces], pace).parts[0]

    def _reading(self, parts: Sequence[Sequence[Piece]], pace: Pace) -> Stream:
        if pace.device == "gpu" and self.reaches_gpu():
            from evalstream.sources.formats import parquet_gpu

            return parquet_gpu.plan(self._selection, parts, pace)
        read = partial(self._selection.read, pace=pace, sharers=min(len(parts), pace.readers))
        smaller = partial(_read_smaller, self._selection, pace)
        readings = [part_of(pieces, partial(read, pieces), partial(smaller, pieces)) for pieces in parts]
        if self.rows is None:
            divided = partial(_divided, self._selection, read)
            readings = [replace(one, divided=partial(divided, each)) for one, each in zip(readings, parts, strict=True)]
        return Stream(readings)

    def _undone(self, number: int, start: int, stop: int | None) -> Sequence[tuple[int, int | None]]:
        """Return what is left of these rows of a file. A text file is done whole or not at all."""
        if number not in self._done:
            return [(start, stop)]
        left = []
        for span in self._done[number]:
            left.append((start, min(span.start, stop or 0)))
            start = max(start, span.stop)
        return [(first, last) for first, last in (*left, (start, stop or 0)) if first < last]

    def reaches_gpu(self) -> bool:
        if self._format != "parquet" or any(file.entry.filesystem for file in self._files):
            return False
        from evalstream.sources.columns.cudf import holds

        return all(
            file.layout and holds(file.layout.types[name])
            for file in self._samples
            for name, _ in self._selection.columns_in(file)
        )

    def _longest_piece(self, pace: Pace) -> int | None:
        """Return the rows above which a stored stretch is cut, or None to leave all whole."""
        if not self.rows:
            return None
        if self._files[0].seekable:
            return pace.stretches(self.size, self.rows)[0][1]
        if pace.device == "gpu" and self.reaches_gpu():
            fitting = Pace("gpu", None, 1).chunk_rows(self.size / self.rows)
            return max(pace.partition_rows or fitting, min(fitting, _LEAST_CUT_GROUP))
        # Each reader of a huge row group decodes it from its start, but would otherwise have nothing to do.
        return -(-self.rows // pace.readers) if self.size > pace.held_bytes else None

    def _piece(self, number: int, start: int, stop: int | None) -> Piece:
        file, size = self._files[number], self._sizes[number]
        if stop and file.rows:
            size = max(1, size * (stop - start) // file.rows)
        return Piece(file, number, start, stop, size)

    def _tests_in(self, file: DataFile) -> dict[str, Test]:
        """Return the tests that a file's statistics can answer: those on columns that it has in the table's type."""
        if file.layout is None:
            return {}
        named = [(resolve(field.name, file.names, (), file.entry.name), field, test) for field, test in self._tests]
        return {name: test for name, field, test in named if file.layout.types[name] == field.type}

    def _fields(self, found: FileSet, asked: Asked, keys: Collection[str]) -> tuple[list[Field], list[Field]]:
        first = found.files[0]
        stored, from_paths = [], []
        for wanted, name in asked.items():
            if name is None or find(name, first.names, first.entry.name):
                stored.append(self._stored(wanted, resolve(name, first.names, keys, first.entry.name)))
            else:
                name = resolve(name, found.names, keys, first.entry.name)
                values = from_strings([path_value(file.entry, name) for file in found.files])
                from_paths.append(Field(wanted, name, in_role(values, wanted.role, name).type))
        return stored, from_paths

    def _stored(self, wanted: Wanted, name: str) -> Field:
        """Give a column the one type that holds its values in every file, so that no result depends on partitioning."""
        type, source = pa.null(), ""
        for file in self._samples:
            if file.layout is None:
                return Field(wanted, name, None)
            own = file.layout.types[resolve(name, file.names, (), file.entry.name)]
            if (common := common_type(type, own)) is None:
                raise EvalError(f"Column {name!r} holds {type} values in {source}, but {own} in {file.entry.name}.")
            type, source = common, source if common == type else file.entry.name
        return Field(wanted, name, type)

    def _measure(self, stored: Sequence[Field]) -> list[int]:
        """Return each file's size in memory, from one sample of each schema."""
        if self.rows is None:
            return [file.size(()) for file in self._files]
        row_bytes: dict[Layout | None, float] = {}
        for file in self._samples:
            names = {resolve(field.name, file.names, (), file.entry.name) for field in stored}
            row_bytes[file.layout] = file.size(names) / (file.rows or 1)
        return [max(1, int(row_bytes[file.layout] * (file.rows or 0))) for file in self._files]


def _read_smaller(selection: Selection, pace: Pace, pieces: Sequence[Piece], most: int) -> Iterator[Rows]:
    return selection.read(pieces, replace(pace, partition_rows=most))


def _divided(
    selection: Selection, read: Callable[..., Iterator[Rows]], pieces: Sequence[Piece], size: int
) -> list[Reading]:
    return [
        Reading(partial(read, [piece._replace(file=file, start=first)]), min(piece.size, size))
        for piece in pieces
        if piece.file.names
        for first, file in piece.file.divided(selection.columns_in(piece.file), size)
    ]


def _cut(start: int, stop: int | None, longest: int | None) -> Sequence[tuple[int, int | None]]:
    if stop is None or longest is None:
        return [(start, stop)]
    return [(first, min(first + longest, stop)) for first in range(start, stop, longest)]


def _coalesced(pieces: Sequence[Piece]) -> list[Piece]:
    """Merge neighbouring pieces of one file, which is then opened once."""
    merged: list[Piece] = []
    for piece in pieces:
        if merged and (last := merged[-1]).number == piece.number and last.stop == piece.start:
            merged[-1] = last._replace(stop=piece.stop, size=last.size + piece.size)
        else:
            merged.append(piece)
    return merged
