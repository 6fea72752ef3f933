"""The grammar of delimited text: where records and fields end.

Arrow's parser accepts any quoting, so an unclosed quote would swallow rows unseen. It gets only blocks that pass here.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from evalstream.sources.text.arrays import contains
from evalstream.sources.text.stream import line_end

_QUOTED = r'"[^"]*(?:""[^"]*)*"'
_QUOTED_AT_ONCE = r'"(?:[^"]++|"")*+'  # for Python, which would otherwise keep a place to backtrack to at each step
_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n|\Z)")


def unquote(field: bytes) -> str:
    quoted = field.startswith(b'"') and field.endswith(b'"', 1)
    return (field[1:-1].replace(b'""', b'"') if quoted else field).decode()


@dataclass(frozen=True)
class Dialect:
    separator: str
    quoted: bool
    """Whether a quote at a field's start, spaces aside, opens it. Elsewhere a quote is an ordinary character."""

    def records(self, data: bytes | bytearray, start: int = 0) -> Iterator[tuple[int, list[bytes] | None]]:
        """Yield each record's start and its fields, quotes included; None for a line with a broken quote."""
        data, separator = bytes(data), self.separator.encode()
        while start < len(data):
            line = _LINE.match(data, start)
            assert line is not None
            if not self.quoted or b'"' not in line[1]:
                yield start, line[1].split(separator)
            elif record := self._record.match(data, start):
                line = record
                yield start, [quoted or plain for quoted, plain in self._field.findall(record[1] + separator)]
            else:
                yield start, None
            start = line.end()

    def cut(self, data: bytearray, stop: int) -> int:
        """Return where the last record that ends before `stop` ends, or 0. `data` starts with a record."""
        end = line_end(data, stop)
        while self.quoted and (opened := self._open_quote(data, end)) is not None:
            end = line_end(data, opened)
        return end

    def is_regular(self, data: bytearray) -> bool:
        """Return whether every quoted field closes, and has nothing between its quotes and its separators."""
        if not self.quoted or b'"' not in data:
            return True
        view = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(view == ord('"'))
        if len(quotes) % 2 == 0:
            # Quotes then open and close in turn, a doubled one closing and opening. Clipping finds the quote itself.
            quotes[0::2] -= 1
            quotes[1::2] += 1
            if not view.take(quotes, mode="clip").tobytes().translate(None, f'{self.separator}"\r\n'.encode()):
                return True
        field = rf'(?:{_QUOTED}| *(?:[^ "{self._ends}][^{self._ends}]*)?)'
        return contains(data, rf"\A(?:{field}[{self._ends}])*{field}\z")

    @property
    def _ends(self) -> str:
        return rf"{self.separator}\r\n"

    @cached_property
    def _field(self) -> re.Pattern[bytes]:
        return re.compile(rf'(?: *({_QUOTED_AT_ONCE}") *|([^{self._ends}]*))[{self.separator}]'.encode())

    @cached_property
    def _record(self) -> re.Pattern[bytes]:
        field = rf'(?: *{_QUOTED_AT_ONCE}" *|(?! *")[^{self._ends}]*+)'
        return re.compile(rf"({field}(?:[{self.separator}]{field})*+)(?:\r\n?|\n|\Z)".encode())

    def _open_quote(self, data: bytearray, end: int) -> int | None:
        """Return where the quoted field that is still open at `end` starts, if there is one."""
        last = data.rfind(b'"', 0, end)
        if last > 0 and data[last - 1] == ord('"'):
            last = _last_unpaired_quote(data, end)
        if last < 0:
            return None
        # No field is open after a lone quote that follows text, so the search need not start at the block's start.
        settled = re.compile(rf'(?s:.*)[^ "{self._ends}]"(?!")'.encode()).match(data, 0, last + 1)
        fields = re.compile(rf'(?<![^{self._ends}]) *{_QUOTED_AT_ONCE}("?)'.encode())
        start = settled.end() if settled else 0
        return next((field.start() for field in fields.finditer(data, start, last + 1) if not field[1]), None)


def _last_unpaired_quote(data: bytearray, end: int) -> int:
    """Return the last quote before `end` once doubled ones, which leave nothing open, are set aside; or -1."""
    backwards = np.flatnonzero(np.frombuffer(data, np.uint8, end) == ord('"'))[::-1]
    unpaired = backwards[0::2][np.diff(backwards, append=-2)[0::2] != -1]
    return int(unpaired[0]) if len(unpaired) else -1


@cache
def dialect(separator: str, quoted: bool = True) -> Dialect:
    """Return a shared dialect, so that its patterns are built once for any number of files."""
    return Dialect(separator, quoted)


def tabs_are_quoted(data: bytearray) -> bool | None:
    """Return whether tab-separated text was written with CSV's quoting or with none, or None if this part fits both.

    Only a CSV writer doubles quotes inside a quoted field. It never leaves a quote elsewhere; and a field that would
    hold both a tab and a line break is in fact several rows, one opening a quotation and a later one closing it.
    """
    if b'"' not in data:
        return None
    if contains(data, r'(?:\A|[\t\r\n])"(?:[^"\t]+""|""[^"\t]+"")[^"\t]*(?:""[^"\t]*)*"(?:[\t\r\n]|\z)'):
        return True
    field = r'(?: *"[^"\t]*(?:""[^"\t]*)*" *|"[^"\r\n]*(?:""[^"\r\n]*)*"|[^"\t\r\n]*)'
    return None if contains(data, rf"\A(?:{field}[\t\r\n])*{field}\z") else False
