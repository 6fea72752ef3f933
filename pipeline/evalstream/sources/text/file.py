"""What all text formats share: blocks become tables, and rows become lines."""

import copy
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from itertools import islice
from typing import Self, TypeAlias, TypeVar

import pyarrow as pa

from evalstream.errors import EvalError
from evalstream.sources.contract import Role
from evalstream.sources.text.ahead import parse_ahead
from evalstream.sources.text.faults import ByteFault, RowFault
from evalstream.sources.text.steps import Converter, choose_converter
from evalstream.sources.text.stream import BLOCK_BYTES, Block, Stream, line_end, until

Columns: TypeAlias = Sequence[tuple[str, Role]]
T = TypeVar("T")

_MOST_PREVIEW_BYTES = 16 << 20
_PREVIEW_BYTES = 256 << 10
_MOST_THREADS = 32


class TextFile(ABC):
    """A text file whose columns are known. It holds no rows and no open file, and pickles if its opener does."""

    columns: tuple[str, ...]
    _start = 0
    """The byte at which the rows start."""

    _stretch: tuple[int, int | None] | None = None
    """The bytes that `read` keeps to, in a file from `divided`."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        self._steps: dict[str, Converter] = {}

    def read(self, columns: Columns, batch_bytes: int, max_rows: int | None, threads: int = 1) -> Iterator[pa.Table]:
        """Yield all rows in order, in tables of about `batch_bytes` and at most `max_rows`. None is empty.

        A table's column i answers `columns[i]`, in the type of its role. Where the values' own type is kept (classes
        in JSON, the items of lists), it can differ from table to table. Raises EvalError at a broken row.
        """
        counts = Counter(self.columns)
        for name, _ in columns:
            if counts[name] > 1:
                raise EvalError(f"{self._stream.name} has {counts[name]} columns named {name!r}. Rename all but one.")
        with self._stream.locating():
            steps = self._step_converters(columns)

            def parse(block: Block) -> pa.Table:
                parsed = zip(columns, self._parse(block, columns), strict=True)
                arrays = [steps[name](array) if role == "step" else array for (name, role), array in parsed]
                return pa.Table.from_arrays(arrays, names=[name for name, _ in columns])

            with closing(self._scan(parse, batch_bytes // 4, threads, self._stretch)) as tables:
                for table in _batches(tables, batch_bytes):
                    rows = max_rows or table.num_rows
                    yield from (table.slice(start, rows) for start in range(0, table.num_rows, rows))

    def divided(self, columns: Columns, size: int) -> list[tuple[int, Self]]:
        """Return files that each read about `size` bytes of this one, with their first rows. This reads it all once."""
        firsts, starts, rows = [0], [self._start], 0
        with self._stream.locating(), closing(self._counted()) as counted:
            for block, count in counted:
                if count and block.offset - starts[-1] >= size:
                    firsts.append(rows)
                    starts.append(block.offset)
                rows += count
            self._step_converters(columns)
        files = [copy.copy(self) for _ in starts]
        for file, start, stop in zip(files, starts, [*starts[1:], None], strict=True):
            file._stretch = start, stop
        return list(zip(firsts, files, strict=True))

    def place(self, row: int) -> str:
        """Return the file and line of a row, counted from 0 as `read` yields them. This reads the file again."""
        with self._stream.locating(), closing(self._counted()) as counted:
            for block, rows in counted:
                if row < rows:
                    return self._stream.place(block.offset + self._start_of(block, row))
                row -= rows
        return self._stream.name

    def preview(self, rows: int) -> pa.Table:
        """Return up to `rows` first rows of all columns, in types guessed from their values."""
        data, offset = bytearray(), None
        with self._stream.locating(), closing(self._stream.blocks(_PREVIEW_BYTES, self._start, self._cut)) as blocks:
            wanted = rows
            for block in blocks:
                offset = block.offset if offset is None else offset
                starts = list(islice(self._starts(block), wanted + 1))
                data += block.data[: starts[wanted]] if wanted < len(starts) else block.data
                wanted -= len(starts)
                if wanted <= 0 or len(data) > _MOST_PREVIEW_BYTES:
                    break
            arrays = self._checked(self._guess, Block(data, offset or 0, last=False))
        return pa.Table.from_arrays(arrays, names=list(self.columns))

    @abstractmethod
    def _parse(self, block: Block, columns: Columns) -> list[pa.Array]:
        """Return a block's columns in their roles' types, except that steps are still text."""

    @abstractmethod
    def _guess(self, block: Block) -> list[pa.Array]:
        """Return all of a block's columns in the types that their values suggest."""

    @abstractmethod
    def _starts(self, block: Block) -> Iterable[int]:
        """Yield the byte of the block at which each of its rows starts."""

    def _count(self, block: Block) -> int:
        return sum(1 for _ in self._starts(block))

    def _counted(self) -> Generator[tuple[Block, int]]:
        """Yield every block with its number of rows."""
        return self._scan(lambda block: (block, self._count(block)))

    def _start_of(self, block: Block, row: int) -> int:
        return list(self._starts(block))[row]

    def _cut(self, data: bytearray, stop: int) -> int:
        """Return where the last record that ends before `stop` ends, or 0."""
        return line_end(data, stop)

    def _scan(
        self,
        parse: Callable[[Block], T],
        size: int = BLOCK_BYTES,
        threads: int | None = None,
        stretch: tuple[int, int | None] | None = None,
    ) -> Generator[T]:
        """Yield `parse` of every block of up to `size` bytes. By default all cores parse."""
        start, stop = stretch or (self._start, None)
        blocks = self._stream.blocks(max(1, min(size, BLOCK_BYTES)), start, self._cut)
        blocks = blocks if stop is None else until(stop, blocks)
        return parse_ahead(partial(self._checked, parse), blocks, min(threads or pa.cpu_count(), _MOST_THREADS))

    def _checked(self, parse: Callable[[Block], T], block: Block) -> T:
        block.check_encoding()
        try:
            return parse(block)
        except RowFault as fault:
            raise ByteFault(block.offset + self._start_of(block, fault.row), fault.cause, fault.column) from None

    def _step_converters(self, columns: Columns) -> dict[str, Converter]:
        for name, role in columns:
            if role == "step" and name not in self._steps:
                self._steps[name] = self._step_converter(name)
        return self._steps

    def _step_converter(self, name: str) -> Converter:
        """Choose a step's type from its whole column: a late value can change it, and tables cannot be recalled."""
        try:
            return choose_converter(lambda: self._scan(lambda block: self._parse(block, [(name, "step")])[0]))
        except RowFault as fault:
            raise EvalError(f"{self.place(fault.row)}, column {name!r}: {fault.cause}") from None


def _batches(tables: Iterable[pa.Table], batch_bytes: int) -> Iterator[pa.Table]:
    """Gather consecutive tables of one schema, without a copy."""
    batch: list[pa.Table] = []
    size = 0
    for table in tables:
        if not table.num_rows:
            continue
        added = table.get_total_buffer_size()
        if batch and (size + added > batch_bytes or table.schema != batch[0].schema):
            yield pa.concat_tables(batch)
            batch, size = [], 0
        batch.append(table)
        size += added
    if batch:
        yield pa.concat_tables(batch)
