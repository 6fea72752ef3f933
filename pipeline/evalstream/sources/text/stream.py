"""A file's decompressed bytes, as blocks of whole records."""

import lzma
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, BinaryIO

import pyarrow as pa

from evalstream.errors import EvalError
from evalstream.sources.text.arrays import slices
from evalstream.sources.text.faults import ByteFault
from evalstream.sources.text.unlocked import unfilled

MAX_LINE_BYTES = 64 << 20
BLOCK_BYTES = 8 << 20
"""Each block takes the GIL some dozens of times, so with smaller ones many cores would mostly wait for it."""
HEAD_BYTES = 4 << 20
"""How far into a file its layout is looked for."""

_FIRST_BLOCK_BYTES = 64 << 10
_HEAD_LINES = 32
_COUNTING_BYTES = 4 << 10
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz"}
_READ_ERRORS = (OSError, EOFError, lzma.LZMAError, pa.ArrowInvalid)
_SAVE_AS_UTF8 = "Save it as UTF-8 (in Excel, as 'CSV UTF-8'); if it is compressed, give it an extension such as .gz."


def strip_compression(name: str) -> str:
    """Return a file's name without the extension of its compression, if it has one."""
    suffix = PurePath(name).suffix
    return name.removesuffix(suffix) if suffix.lower() in _CODECS else name


def line_end(data: bytearray, stop: int) -> int:
    """Return where the last line that ends before `stop` ends, or 0. LF, CRLF and CR each end a line."""
    end = data.rfind(b"\n", 0, stop) + 1
    return max(end, data.rfind(b"\r", end, stop - (data[stop] == ord("\n"))) + 1)


@dataclass(frozen=True, slots=True)
class Block:
    data: bytearray
    offset: int
    last: bool

    def check_encoding(self) -> None:
        try:
            slices(self.data, [0, len(self.data)], pa.string()).validate(full=True)
        except pa.ArrowInvalid:
            try:
                self.data.decode()
            except UnicodeDecodeError as error:
                cause = f"the file is not UTF-8 text: byte {self.data[error.start]:#04x} cannot be decoded."
                raise ByteFault(self.offset + error.start, f"{cause} {_SAVE_AS_UTF8}") from None


@dataclass(frozen=True, slots=True)
class Stream:
    opener: Callable[[], BinaryIO]
    name: str

    def blocks(
        self, size: int = BLOCK_BYTES, start: int = 0, cut: Callable[[bytearray, int], int] = line_end
    ) -> Generator[Block]:
        """Yield the bytes from `start` on, in blocks of about `size` at most that end where `cut` says. One is last."""
        try:
            with self._open() as file:
                _skip(file, start)
                yield from _blocks(file, size, start, cut)
        except _READ_ERRORS as error:
            if self._codec is None:
                raise EvalError(f"{self.name} cannot be read: {error}.") from None
            cause = f"the file is truncated, damaged or not {self._codec} data ({error}). Copy or write it again."
            raise ByteFault(sys.maxsize, cause) from None

    def head(self) -> Block:
        """Return the first whole lines: enough of them to tell the file's layout."""
        with closing(self.blocks(_FIRST_BLOCK_BYTES)) as blocks:
            head = next(blocks)
            while not head.last and len(head.data) < HEAD_BYTES and _line_ends(head.data) < _HEAD_LINES:
                more = next(blocks)
                head = Block(head.data + more.data, head.offset, more.last)
        head.check_encoding()
        if b"\0" in head.data[:4]:  # UTF-16 and UTF-32 of ASCII are valid UTF-8
            raise ByteFault(0, f"the file is not UTF-8 text: it starts with zero bytes. {_SAVE_AS_UTF8}")
        return head

    def place(self, offset: int) -> str:
        """Return the file and the line of a byte, or of the last byte that can be read."""
        line, previous = 1, b""
        with suppress(*_READ_ERRORS), self._open() as file:
            while offset > 0 and (data := file.read(min(offset, _COUNTING_BYTES))):
                line += _line_ends(data) - (previous + data[:1] == b"\r\n")
                offset, previous = offset - len(data), data[-1:]
        return f"{self.name}, line {line}"

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Turn a fault into the error that the user sees."""
        try:
            yield
        except ByteFault as fault:
            column = "" if fault.column is None else f", column {fault.column!r}"
            raise EvalError(f"{self.place(fault.offset)}{column}: {fault.cause}") from None

    @property
    def _codec(self) -> str | None:
        return _CODECS.get(PurePath(self.name).suffix.lower())

    @contextmanager
    def _open(self) -> Iterator[Any]:
        codec = self._codec
        with self.opener() as raw:
            if codec is None:
                yield raw
            else:
                with lzma.open(raw) if codec == "xz" else pa.CompressedInputStream(raw, codec) as file:
                    yield file


def until(stop: int, blocks: Generator[Block]) -> Generator[Block]:
    """Yield the blocks up to a byte at which a record starts."""
    with closing(blocks):
        for block in blocks:
            if block.offset + len(block.data) >= stop:
                yield Block(block.data[: stop - block.offset], block.offset, last=False)
                return
            yield block


def _skip(file: Any, count: int) -> None:
    if count > BLOCK_BYTES and file.seekable():
        file.seek(count)
        return
    while count and (skipped := len(file.read(min(count, BLOCK_BYTES)))):
        count -= skipped


def _line_ends(data: bytes | bytearray) -> int:
    returns = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + returns


def _blocks(file: Any, size: int, offset: int, cut: Callable[[bytearray, int], int]) -> Iterator[Block]:
    rest, start = bytearray(), offset
    more = min(size, _FIRST_BLOCK_BYTES)  # most files are small, and a buffer costs its size
    while True:
        data = unfilled(min(max(more, 2 * len(rest), len(BOM_UTF8) + 1), MAX_LINE_BYTES + 3))
        data[: len(rest)] = rest
        filled = len(rest)
        while filled < len(data) and (count := file.readinto(memoryview(data)[filled:])):
            filled += count
        last = filled < len(data)
        del data[filled:]
        if offset == 0 and data.startswith(BOM_UTF8):
            del data[: len(BOM_UTF8)]
            offset = len(BOM_UTF8)
        if last:
            yield Block(data, offset, last=True)
            return
        end = cut(data, len(data) - 1)
        if not end and filled > MAX_LINE_BYTES + 2:  # room for CRLF
            limit = f"{MAX_LINE_BYTES >> 20} MiB"
            raise ByteFault(offset, f"the row is longer than the limit of {limit}. Is a line break or a quote missing?")
        # Blocks grow to their size, so that a middling file is shared among the cores too.
        rest, more = data[end:], min(size, max(size // 8, (offset - start) // 8))
        if end:
            del data[end:]
            yield Block(data, offset, last=False)
            offset += end
