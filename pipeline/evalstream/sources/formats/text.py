"""Text files, whose parsing is in `sources.text`."""

import copy
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from evalstream.config.inputs import Format
from evalstream.sources.contract import Role
from evalstream.sources.formats.base import Batching, DataFile, blaming
from evalstream.sources.listing import Entry
from evalstream.sources.origin import Unit
from evalstream.sources.text import TextFile, open_text, strip_compression

_COMPRESSION_RATIO = 4


class TextDataFile(DataFile):
    """It is opened on first use, so that planning over thousands of files reads only the first."""

    def __init__(self, entry: Entry, format: Format, expected: Collection[str]) -> None:
        super().__init__(entry)
        self._format, self._expected = format, expected

    @cached_property
    def _text(self) -> TextFile:
        with blaming(self.entry, self._format):
            return open_text(self.entry.open, self.entry.name, self._format, self._expected)

    @property
    def names(self) -> Collection[str]:
        return self._text.columns

    def unit(self, number: int) -> Unit:
        return super().unit(number)._replace(locate=self._place)

    def divided(self, columns: Sequence[tuple[str, Role]], size: int) -> Sequence[tuple[int, Self]]:
        stretches = self._text.divided(columns, size) if self.size(()) > size else [(0, self._text)]
        files = [(first, copy.copy(self)) for first, _ in stretches]
        for (_, file), (_, text) in zip(files, stretches, strict=True):
            file._text = text
        return files

    def size(self, names: Collection[str]) -> int:
        return self.entry.size * (1 if strip_compression(self.entry.name) == self.entry.name else _COMPRESSION_RATIO)

    def read(
        self, columns: Sequence[tuple[str, Role]], start: int, stop: int | None, batching: Batching
    ) -> Iterator[Sequence[Any]]:
        tables = self._text.read(columns, batching.bytes, batching.rows, batching.threads)
        return (table.columns for table in tables if len(table))

    def preview(self, rows: int) -> pa.Table:
        return self._text.preview(rows)

    def _place(self, row: int) -> str:
        return self._text.place(row)
