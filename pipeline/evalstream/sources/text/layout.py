"""What the start of a delimited file shows: its separator, its header, and how it writes numbers and lists."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import compress, islice
from typing import NamedTuple

from evalstream.sources.text.dialect import dialect, unquote
from evalstream.sources.text.faults import ByteFault, shown
from evalstream.sources.text.numerals import NULLS, NUMERAL, Mark, find_mark
from evalstream.sources.text.roles import LIST
from evalstream.sources.text.stream import Block

_SEPARATORS = ",;\t|"
_DECLARED = re.compile(rb'"?sep=([,;\t|:~])"?[,;\t]*(?:\r\n?|\n)', re.IGNORECASE)
_FRACTION = re.compile(rb"\.(?<!\.\d\d\.)(?<!\.\d\.)\d++(?!\.)")  # but not a part of 31.01.2024
_TITLE_LINES = 30
_ROWS_COMPARED = 8
_ROWS_SAMPLED = 200


@dataclass(frozen=True, slots=True)
class Layout:
    separator: str
    header: tuple[bytes, ...]
    """The header's fields as written, without the empty ones at its end."""
    names: tuple[str, ...]
    start: int
    """The byte of the file after the header."""
    width: int
    """The fields in the first row: more than the header's if separators trail."""
    marks: tuple[Mark, ...]
    """Each column's decimal mark."""
    lists: frozenset[int]
    """The columns that hold lists."""

    @property
    def padded(self) -> bool:
        """Whether the writer put a space after each separator."""
        return len(self.header) > 1 and all(field.startswith(b" ") for field in self.header[1:])


class _Row(NamedTuple):
    start: int
    end: int
    fields: list[bytes]
    cells: list[str]
    """The fields unquoted and stripped, without the empty ones at the end."""


class _Candidate(NamedTuple):
    separator: str
    row: _Row
    above: _Row | None
    below: list[_Row]

    @property
    def fit(self) -> float:
        """The share of the rows below that are as wide as this one."""
        width = len(self.row.cells)
        fitting = sum(len(row.cells) <= width <= len(row.fields) for row in self.below)
        return fitting / len(self.below) if self.below else 0.5

    @property
    def is_table(self) -> bool:
        """Whether this looks like the first row of several columns, whatever their names."""
        cells = self.row.cells
        if len(cells) < 2 or self.fit < 0.5 or (self.above is not None and _all_numerals(cells)):
            return False
        if len(self.below) < 2 or self.below[0].start == self.row.end:
            return True
        # Words below an empty line, with numbers below them, are the header; this is a title with a comma in it.
        first, second = (any(map(NUMERAL.fullmatch, row.cells)) for row in self.below[:2])
        return first or not second

    def matches(self, expected: Collection[str]) -> int:
        """Return how many expected names this row has. One alone, amid the rows of a table, is just a value."""
        count = len({cell.casefold() for cell in self.row.cells}.intersection(expected))
        above = self.above
        amid = above is not None and above.end == self.row.start and len(above.cells) == len(self.row.cells) > 1
        return 0 if count == 1 and amid else count


def find_layout(head: Block, default: str, expected: Collection[str]) -> Layout:
    """Return the layout of a file that starts with `head`. `expected` are case-folded names that it may have."""
    data, start = bytes(head.data), 0
    separators = [default, *(other for other in _SEPARATORS if other != default and other.encode() in data)]
    if declared := _DECLARED.match(data):
        separators, start = [declared[1].decode()], declared.end()
    found = _find_header(data, start, separators, expected)
    if found is None:
        return Layout(default, (), (), head.offset + len(data), 0, (), frozenset())
    separator, header, _, below = found
    names = tuple(header.cells)
    if _all_numerals(header.cells) and not found.matches(expected) and names != tuple(map(str, range(len(names)))):
        cause = f"the file has no header: it starts with the numbers {shown(data[header.start : header.end].strip())}."
        raise ByteFault(head.offset + header.start, f"{cause} Add a line of column names.")
    if len(names) == 1 and separator == "," and _is_one_decimal_column(data[header.end :]):
        separator = ";"
    width = len(below[0].fields) if below and len(below[0].cells) <= len(names) < len(below[0].fields) else len(names)
    marks, lists = _column_styles(data[header.end :], separator, [name.casefold() in expected for name in names])
    fields = tuple(header.fields[: len(names)])
    return Layout(separator, fields, names, head.offset + header.end, width, marks, lists)


def _rows(data: bytes, start: int, separator: str) -> Iterator[_Row]:
    """Yield the rows that are not empty. Broken ones are left for the reader to report."""
    records = dialect(separator).records(data, start)
    start, fields = next(records, (0, None))
    while start < len(data):
        end, following = next(records, (len(data), None))
        cells = [unquote(field).strip() for field in fields or ()]
        while cells and not cells[-1]:
            cells.pop()
        if fields and cells:
            yield _Row(start, end, fields, cells)
        start, fields = end, following


def _find_header(data: bytes, start: int, separators: list[str], expected: Collection[str]) -> _Candidate | None:
    candidates: list[_Candidate] = []
    for separator in separators:
        rows = _rows(data, start, separator)
        seen = list(islice(rows, 2))
        first = _Candidate(separator, seen[0], None, seen[1:]) if seen else None
        if first and first.fit == 1 and first.matches(expected) == len(expected) > 1:
            return first  # the usual case, which no other row can better
        seen += islice(rows, _TITLE_LINES + _ROWS_COMPARED)
        for index, row in enumerate(seen[: _TITLE_LINES + 1]):
            below = seen[index + 1 : index + 1 + _ROWS_COMPARED]
            candidates.append(_Candidate(separator, row, seen[index - 1] if index else None, below))
    candidates.sort(key=lambda candidate: candidate.row.start)
    if named := [candidate for candidate in candidates if candidate.matches(expected)]:
        return max(named, key=lambda candidate: (candidate.matches(expected), candidate.is_table))
    if table := next((candidate for candidate in candidates if candidate.is_table), None):
        rivals = (other for other in candidates if other.row.start == table.row.start and other.is_table)
        return max(rivals, key=lambda candidate: (candidate.fit, len(candidate.row.cells)))
    return candidates[0] if candidates else None


def _all_numerals(cells: list[str]) -> bool:
    return all(map(NUMERAL.fullmatch, cells))


def _is_one_decimal_column(body: bytes) -> bool:
    return b"," in body and all(re.fullmatch(rb"[-+]?\d+(?:,\d+(?:[eE][-+]?\d+)?)?", cell) for cell in body.split())


def _column_styles(body: bytes, separator: str, wanted: list[bool]) -> tuple[tuple[Mark, ...], frozenset[int]]:
    """Return each column's decimal mark, and the columns of lists. A column that shows no mark takes the file's."""
    width = len(wanted)
    commas = b'"' in body and re.search(rb'"[-+\d. ]*,\d', body) if separator == "," else re.search(rb",\d", body)
    if not commas and b"[" not in body:
        return ("." if _FRACTION.search(body) else None,) * width, frozenset()
    rows = [row.cells for row in islice(_rows(body, 0, separator), _ROWS_SAMPLED)]
    columns = [{row[index] for row in rows if index < len(row)}.difference(NULLS) for index in range(width)]
    marks = [find_mark(cells) for cells in columns]
    # Semicolons go with decimal commas. Elsewhere "1,2" in a column that nobody asks for may well be a list.
    telling = marks if separator == ";" else list(compress(marks, wanted))
    usual: Mark = "." if "." in marks else "," if "," in telling else None
    lists = frozenset(index for index, cells in enumerate(columns) if 2 * sum(map(_is_list, cells)) > len(cells))
    return tuple(mark or usual for mark in marks), lists


def _is_list(cell: str) -> bool:
    return LIST.fullmatch(cell) is not None
