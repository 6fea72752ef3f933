"""CSV and TSV.

A block is read in up to three ways, each only if the one before it fails: by Arrow straight into the roles' types;
by Arrow as text, which is then converted; and after its records were tidied or refused one by one.
"""

from codecs import BOM_UTF8
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from functools import cached_property
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from evalstream.sources.columns.buffers import whole
from evalstream.sources.contract import Role
from evalstream.sources.text.arrays import contains, holds
from evalstream.sources.text.dialect import Dialect, dialect, tabs_are_quoted, unquote
from evalstream.sources.text.faults import ByteFault, RowFault, shown
from evalstream.sources.text.file import Columns, TextFile
from evalstream.sources.text.layout import find_layout
from evalstream.sources.text.numerals import NULLS, NUMERAL
from evalstream.sources.text.roles import convert, convert_lists, guess
from evalstream.sources.text.stream import Block, Stream, line_end
from evalstream.sources.text.totals import is_total, may_be_total
from evalstream.sources.text.unlocked import has_byte

_BROKEN_QUOTE = (
    "a quote opens a field here, but no quote closes it right before a separator or the end of a line. "
    'Put the whole field in quotes, and write each quote inside it twice ("").'
)


class CsvFile(TextFile):
    _separator = ","

    def __init__(self, stream: Stream, expected: Collection[str]) -> None:
        super().__init__(stream)
        self._layout = layout = find_layout(stream.head(), self._separator, expected)
        self._start = layout.start
        self._index = {name: index for index, name in enumerate(layout.names)}
        self.columns = tuple(filter(None, layout.names))

    def _parse(self, block: Block, columns: Columns) -> list[pa.Array]:
        indices = [self._index[name] for name, _ in columns]
        others = {index for index, (_, role) in zip(indices, columns, strict=True) if role != "number"}
        cells = self._cells(block, indices, numbers=set(indices) - others - self._layout.lists)
        if block.last:
            self._refuse_total(block)
        return [self._convert(cells[index], index, role) for index, (_, role) in zip(indices, columns, strict=True)]

    def _guess(self, block: Block) -> list[pa.Array]:
        layout = self._layout
        named = [index for index, name in enumerate(layout.names) if name]
        cells = self._cells(block, named)
        arrays = {index: guess(cells[index], layout.marks[index]) for index in named}
        for index in layout.lists.intersection(named):
            with suppress(RowFault):  # the column may be one that nobody asks for
                arrays[index] = self._convert(cells[index], index, "class")
        return list(arrays.values())

    def _starts(self, block: Block) -> Iterator[int]:
        return (start for start, _ in self._records(block))

    def _count(self, block: Block) -> int:
        return len(self._cells(block, [0])[0])

    def _cut(self, data: bytearray, stop: int) -> int:
        return self._dialect_of(data).cut(data, stop)

    @cached_property
    def _dialect(self) -> Dialect:
        """The dialect, asked for only once a quote is met: for tabs, finding it can take a pass over the file."""
        quoting = dialect(self._layout.separator)
        if quoting.separator != "\t" or any(field.startswith(b'"') for field in self._layout.header):
            return quoting
        with suppress(ByteFault), closing(self._stream.blocks(start=self._start, cut=quoting.cut)) as blocks:
            evidence = (tabs_are_quoted(block.data) for block in blocks)
            return dialect("\t", next((quoted for quoted in evidence if quoted is not None), True))
        return dialect("\t", quoted=False)  # a quote that never closes; any other fault comes up again

    def _dialect_of(self, data: bytearray) -> Dialect:
        return self._dialect if has_byte(data, b'"') else dialect(self._layout.separator, quoted=False)

    def _convert(self, cells: pa.Array, index: int, role: Role) -> pa.Array:
        layout = self._layout
        if cells.type == pa.float64():
            return cells
        if index in layout.lists and role in ("number", "class"):
            return convert_lists(cells, role, layout.names[index])
        if role == "text" and layout.padded and index:
            return pc.ascii_ltrim(cells, " ")
        return convert(cells, role, layout.names[index], layout.marks[index])

    def _cells(self, block: Block, indices: Iterable[int], numbers: Collection[int] = ()) -> dict[int, pa.Array]:
        """Return a block's columns by position, as text. Those in `numbers` are float64 if Arrow can parse them."""
        names, marks = self._layout.names, self._layout.marks
        texts = dict.fromkeys(indices, pa.string())
        # A repeated header shows in any column whose name is no number.
        witness = next((index for index in chain(texts, range(len(names))) if _is_word(names[index])), None)
        if witness is not None:
            texts[witness] = pa.string()
        mark = "," if any(marks[index] == "," for index in numbers) else "."  # Arrow takes one for all columns
        typed = texts | {index: pa.float64() for index in numbers if (marks[index] or ".") == mark}
        grammar = self._dialect_of(block.data)
        if grammar.is_regular(block.data):
            for types in [typed, texts] if numbers else [texts]:
                with suppress(pa.ArrowInvalid):
                    cells = self._arrow(block.data, grammar, types, self._layout.width, mark)
                    if self._has_empty_row(block, cells) or (witness is not None and self._has_header(cells, witness)):
                        break
                    return cells
        separator = self._layout.separator.encode()
        tidy = b"\n".join(separator.join(fields) for _, fields in self._records(block))
        return self._arrow(tidy, grammar, texts, len(names), mark)

    def _arrow(
        self, data: bytes | bytearray, grammar: Dialect, types: Mapping[int, pa.DataType], width: int, mark: str
    ) -> dict[int, pa.Array]:
        if not data:
            return {index: pa.nulls(0, type) for index, type in types.items()}
        if data.startswith(BOM_UTF8):  # Arrow would drop it, but only where a block happens to start
            data = b"\n" + data
        trailing = dict.fromkeys(range(len(self._layout.names), width), pa.null())  # fails unless they are empty
        named = {str(index): type for index, type in {**types, **trailing}.items()}
        # Blocks already run in parallel. Arrow's own threads would also hold on to `data` after the call, and abort
        # the process if they let go of it while Python exits.
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=list(map(str, range(width)))),
            csv.ParseOptions(
                delimiter=grammar.separator, quote_char=grammar.quoted and '"', newlines_in_values=grammar.quoted
            ),
            csv.ConvertOptions(
                check_utf8=False,  # the whole block was checked
                column_types=named,
                include_columns=list(named),
                null_values=NULLS,
                decimal_point=mark,
            ),
        )
        return {index: whole(column) for index, column in zip(types, table.columns, strict=False)}

    def _has_empty_row(self, block: Block, cells: Mapping[int, pa.Array]) -> bool:
        """Search the block only if every column has a blank cell. Numbers come first: theirs are already counted."""
        pattern = rf"(?:\A|[\r\n])[ \t{self._layout.separator}]+(?:[\r\n]|\z)"
        columns = sorted(cells.values(), key=lambda column: column.type != pa.float64())
        return all(map(_has_blank, columns)) and contains(block.data, pattern)

    def _has_header(self, cells: Mapping[int, pa.Array], index: int) -> bool:
        if cells[index].type == pa.float64():
            return False
        field = self._layout.header[index]
        spellings = [unquote(field)] if index else [unquote(field), (BOM_UTF8 + field).decode()]
        return any(holds(cells[index], spelling) for spelling in spellings)

    def _records(self, block: Block) -> Iterator[tuple[int, list[bytes]]]:
        """Yield the start and the fields of each record that is a row, and refuse a broken one."""
        layout = self._layout
        width = len(layout.names)
        header = list(map(unquote, layout.header)) if any(map(_is_word, layout.names)) else None
        for start, fields in self._dialect_of(block.data).records(block.data):
            if fields is None:
                raise ByteFault(block.offset + start, _BROKEN_QUOTE)
            if not b"".join(fields).strip(b" \t"):
                continue
            if len(fields) != width:
                if len(fields) < width or any(unquote(field).strip() for field in fields[width:]):
                    raise ByteFault(block.offset + start, self._wrong_width(fields))
                del fields[width:]
            repeated = header and header[-1] == unquote(fields[-1].removeprefix(BOM_UTF8))
            if not (repeated and header == [unquote(field.removeprefix(BOM_UTF8)) for field in fields]):
                yield start, fields

    def _wrong_width(self, fields: list[bytes]) -> str:
        separator, width = self._layout.separator, len(self._layout.names)
        count = f"{len(fields)} field{'s' * (len(fields) > 1)}"
        cause = f"the row {shown(separator.encode().join(fields))} has {count}, but the header has {width}."
        return f"{cause} A value that holds {separator!r} needs quotes around it." if len(fields) > width else cause

    def _refuse_total(self, block: Block) -> None:
        """Refuse a last row that sums up the others. Scored as a prediction, it would go unnoticed."""
        layout = self._layout
        data = block.data.rstrip(f" \t\r\n{layout.separator}".encode())
        line = data[line_end(data, len(data) - 1) :] if data else b""
        _, fields = next(dialect(layout.separator).records(line), (0, None))
        last = [unquote(field).strip() for field in fields or ()][: len(layout.names)]
        if not may_be_total(last):
            return
        with closing(self._scan(lambda block: self._cells(block, range(len(last))))) as blocks:
            if is_total(last, blocks, layout.marks):
                cause = f"the last row, {shown(line)}, looks like a total of the rows above it."
                raise RowFault(-1, f"{cause} Delete it; if it is data, move it further up.")


class TsvFile(CsvFile):
    _separator = "\t"


def _is_word(name: str) -> bool:
    return name not in NULLS and not NUMERAL.fullmatch(name)


def _has_blank(cells: pa.Array) -> bool:
    if cells.type == pa.float64():
        return bool(cells.null_count)
    return holds(cells, "") or pc.ascii_is_space(cells).true_count > 0
