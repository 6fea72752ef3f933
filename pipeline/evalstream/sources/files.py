"""Files that hold one table: opening them, agreeing on their columns' types, and dividing them into parts."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from itertools import compress
from pathlib import Path

import pyarrow as pa

from evalstream.config.inputs import Files
from evalstream.errors import EvalError
from evalstream.sources.columns.arrow import arrow_column
from evalstream.sources.columns.buffers import from_strings
from evalstream.sources.columns.types import common_type
from evalstream.sources.conditions import Test
from evalstream.sources.contract import Wanted
from evalstream.sources.cuts import in_role
from evalstream.sources.formats.base import DataFile, Layout
from evalstream.sources.formats.detect import open_file, with_formats
from evalstream.sources.listing import Entry, describe, list_files
from evalstream.sources.names import Asked, find, resolve
from evalstream.sources.origin import Unit
from evalstream.sources.pieces import FILE_COLUMN, Field, Piece, Selection, path_value
from evalstream.sources.rows import Rows
from evalstream.sources.table import Pace, Reading, Stream, pack
from evalstream_kernels.arrays import Device

_OPENING_BYTES = 2**14
"""What even the smallest piece costs, so that many tiny files are shared among the readers."""
_LEAST_CUT_GROUP = 2**22
"""cuDF fetches a whole row group for any of its rows, so a smaller one is read whole and then sliced."""


class FileSet:
    """The files that have rows, less those whose folders' keys fail `tests`."""

    def __init__(self, files: Files, folder: Path, expected: Collection[str], tests: Collection[Test] = ()) -> None:
        self.name = describe(files)
        listed = list_files(files, folder)
        entries: Sequence[Entry] = [entry for entry in listed if entry.size]
        if not entries:
            raise self._no_rows(listed)
        self.format, entries = with_formats(entries, files.format)
        self.keys = list(dict.fromkeys(key for entry in entries for key in entry.keys()))  # noqa: SIM118
        opened = partial(open_file, format=self.format, expected=expected, layouts=[])
        for test in tests:
            key = find(test.name, self.keys, self.name)
            if key and not find(test.name, opened(entries[0]).names, self.name):
                values = from_strings([path_value(entry, key) for entry in entries])
                if not (entries := list(compress(entries, test.matches(arrow_column(values, "cpu"))))):
                    raise EvalError(f"No rows of {self.name} meet `where`: no folder's {key!r} does.")
        self.files = [file for file in map(opened, entries) if file.rows != 0]
        while self.files and self.files[0].rows is None and not len(self.files[0].preview(1)):
            del self.files[0]
        if not self.files:
            raise self._no_rows(entries)

    @property
    def names(self) -> list[str]:
        """The columns: those that are stored, then those that paths give."""
        return list(dict.fromkeys([*self.files[0].names, *self.keys, FILE_COLUMN]))

    def preview(self, rows: int) -> pa.Table:
        """Return the first file's first rows, with its folders' keys."""
        file = self.files[0]
        table = file.preview(rows)
        for key in self.keys:
            if key not in table.column_names:
                table = table.append_column(key, from_strings([path_value(file.entry, key)] * len(table)))
        return table

    def _no_rows(self, entries: Sequence[Entry]) -> EvalError:
        if len(entries) == 1:
            return EvalError(f"{entries[0].name} has no rows.")
        return EvalError(f"None of the {len(entries):,} files at {self.name} has any rows.")


class FileTable:
    device: Device | None = None

    def __init__(self, found: FileSet, asked: Asked, keys: Collection[str], tests: Mapping[Wanted, Test]) -> None:
        self._files, self._format = found.files, found.format
        self.name = found.files[0].entry.name if len(found.files) == 1 else found.name
        self.files = len(found.files)
        self.rows = None if found.files[0].rows is None else sum(file.rows or 0 for file in found.files)
        self._samples = list({file.layout: file for file in reversed(found.files)}.values())[::-1]
        stored, from_paths = self._fields(found, asked, keys)
        names = {field.wanted: field.name for field in (*stored, *from_paths)}
        if not stored:
            stored.append(self._stored(Wanted(None, "key"), next(iter(found.files[0].names))))
        self._sizes = self._measure(stored)
        self.size = sum(self._sizes)
        self._selection = Selection(stored, from_paths, names, max(self.size / self.rows, 1) if self.rows else None)
        self._tests = {field.name: tests[field.wanted] for field in stored if field.wanted in tests}

    def units(self) -> Sequence[Unit]:
        return [file.unit(number) for number, file in enumerate(self._files)]

    def head(self) -> Rows:
        first = Piece(self._files[0], 0, 0, 1 if self.rows else None, 0)
        return next(self._selection.read([first], Pace("cpu", 1, 1), False)).slice(0, 0)

    def stream(self, pace: Pace) -> Stream:
        longest = self._longest_piece(pace)
        pieces = [
            self._piece(number, *rows)
            for number, file in enumerate(self._files)
            for start, stop in file.stretches(self._tests_in(file))
            for rows in _cut(start, stop, longest)
        ]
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
        read = partial(self._selection.read, pace=pace, threaded=len(parts) < pace.readers or pace.device == "gpu")
        return Stream([Reading(partial(read, pieces), sum(piece.size for piece in pieces)) for pieces in parts])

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
        return Piece(
            file, number, start, stop, max(1, size * (stop - start) // file.rows) if stop and file.rows else size
        )

    def _tests_in(self, file: DataFile) -> dict[str, Test]:
        tests = self._tests if file.layout else {}
        # A value is compared in the table's type, which the statistics of a narrower file do not follow.
        types = {field.name: field.type for field in self._selection.stored}
        own = {resolve(name, file.names, (), file.entry.name): name for name in tests}
        return {name: tests[key] for name, key in own.items() if file.layout and file.layout.types[name] == types[key]}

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
