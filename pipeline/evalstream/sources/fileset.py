"""The opened files of one table."""

from collections.abc import Collection, Sequence
from itertools import compress
from pathlib import Path

import pyarrow as pa

from evalstream.config.inputs import Files
from evalstream.errors import EvalError
from evalstream.sources.columns.arrow import arrow_column
from evalstream.sources.columns.buffers import from_strings
from evalstream.sources.conditions import Test
from evalstream.sources.formats.base import DataFile
from evalstream.sources.formats.detect import opener, with_formats
from evalstream.sources.listing import Entry, describe, list_files
from evalstream.sources.names import find
from evalstream.sources.opening import each_file
from evalstream.sources.pieces import FILE_COLUMN, path_value

_HEADER_BYTES = 512


class FileSet:
    """The files that have rows, less those whose folders' keys fail `tests`."""

    def __init__(self, files: Files, folder: Path, expected: Collection[str], tests: Collection[Test] = ()) -> None:
        self.name = describe(files)
        listed = list_files(files, folder)
        entries: Sequence[Entry] = [entry for entry in listed if entry.size]
        if not entries:
            raise self._no_rows(listed)
        self.format, entries = with_formats(entries, files.format)
        self.keys = list(dict.fromkeys(key for entry in entries for key in entry.folder_keys()))
        opened = opener(self.format, expected)
        for test in tests:
            key = find(test.name, self.keys, self.name)
            if key and not find(test.name, opened(entries[0]).names, self.name):
                values = from_strings([path_value(entry, key) for entry in entries])
                if not (entries := list(compress(entries, test.matches(arrow_column(values, "cpu"))))):
                    raise EvalError(f"No rows of {self.name} meet `where`: no folder's {key!r} does.")
        self.files = [file for file in each_file(opened, entries) if not self._is_empty(file)]
        while self.files and self.files[0].rows is None and not len(self.files[0].preview(1)):
            del self.files[0]  # the first file gives the columns, so its rows are looked for whatever its size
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

    def _is_empty(self, file: DataFile) -> bool:
        """Bare headers count too: they are all alike, so two runs that each had read one could not be merged."""
        if self.format not in ("csv", "tsv") or file.entry.size > _HEADER_BYTES:
            return file.rows == 0
        with file.entry.open() as opened:
            return b"\n" not in opened.read().strip() and not len(file.preview(1))

    def _no_rows(self, entries: Sequence[Entry]) -> EvalError:
        if len(entries) == 1:
            return EvalError(f"{entries[0].name} has no rows.")
        return EvalError(f"None of the {len(entries):,} files at {self.name} has any rows.")
