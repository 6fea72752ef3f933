"""A result as aligned text that ends with the answer."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from rich.cells import cell_len, chop_cells

from evalstream.results.digest import Digest, Tone
from evalstream.results.findings import findings, headline, remarks, scope
from evalstream.results.sheets import Cell, Sheet, brief
from evalstream.results.wording import printable

_STYLES = {"good": "32", "bad": "31", "unsure": "33", "title": "1"}
_GAP = "  "
_NARROWEST_NAME = 12


@dataclass(frozen=True)
class Screen:
    width: int = 100
    encoding: str = "utf-8"
    colour: bool = False

    def safe(self, text: str) -> str:
        return printable(text).encode(self.encoding, "backslashreplace").decode(self.encoding)

    def painted(self, text: str, style: str) -> str:
        return f"\x1b[{_STYLES[style]}m{text}\x1b[0m" if self.colour and style else text

    def paragraph(self, text: str, style: str = "") -> str:
        lines = textwrap.fill(self.safe(text), self.width, subsequent_indent=_GAP, break_on_hyphens=False)
        return self.painted(lines, style)


class _Column(NamedTuple):
    width: int
    cells: list[list[str]]
    """The padded lines of the heading and of each row."""
    tones: list[Tone]


def as_text(content: Mapping[str, Any], screen: Screen) -> str:
    """The eye rests on the last lines of a terminal, so the most telling table comes last."""
    digest = Digest(content)
    tables = ["\n".join(_table(sheet, screen)) for sheet in reversed(brief(digest))]
    lines = [screen.paragraph(text) for text in (*remarks(digest), scope(digest))]
    lines += [screen.paragraph(*finding) for finding in findings(digest)]
    if content["gates"]:
        verdict = headline(digest)
        lines.append(screen.paragraph(f"{verdict.text}.", verdict.tone))
    return "\n\n".join([*tables, "\n".join(lines)])


def _table(sheet: Sheet, screen: Screen) -> Iterator[str]:
    yield screen.paragraph(sheet.title, "title")
    for i, block in enumerate(_blocks(_fitted(sheet, screen), sheet.labels, screen.width)):
        if i:
            yield ""
        for row in range(len(sheet.rows) + 1):
            for pieces in zip_longest(*(column.cells[row] for column in block)):
                yield _GAP.join(
                    screen.painted(piece, column.tones[row]) if piece else " " * column.width
                    for piece, column in zip(pieces, block, strict=True)
                ).rstrip()
            if not row:
                yield _GAP.join("-" * column.width for column in block)
    if sheet.left_out:
        yield screen.paragraph(f"... and {sheet.left_out:,} more; --json and --out give all.")


def _fitted(sheet: Sheet, screen: Screen) -> list[_Column]:
    """Give each row one line if that fits. Otherwise put intervals below their values, and then wrap long names."""
    texts = [
        [Cell(screen.safe(cell.text), screen.safe(cell.detail), cell.tone) for cell in column]
        for column in zip(map(Cell, sheet.header), *sheet.rows, strict=True)
    ]
    for stacked, most in [(False, screen.width), *((True, most) for most in (48, 36, 28, 22, 16, _NARROWEST_NAME))]:
        columns = [
            _names(cells, stacked, most) if i < sheet.labels else _numbers(cells, stacked, most)
            for i, cells in enumerate(texts)
        ]
        if _width(columns) <= screen.width:
            break
    return columns


def _names(cells: Sequence[Cell], stacked: bool, most: int) -> _Column:
    parts = [
        [cell.text, cell.detail] if stacked else [f"{cell.text} ({cell.detail})" if cell.detail else cell.text]
        for cell in cells
    ]
    return _padded(cells, [[line for text in texts for line in _wrapped(text, most)] for texts in parts], right=False)


def _numbers(cells: Sequence[Cell], stacked: bool, most: int) -> _Column:
    heading, *rows = cells
    if stacked:
        lines = [[cell.text, *_wrapped(cell.detail, 28)] for cell in rows]
    else:
        details = max(len(cell.detail) for cell in rows)
        lines = [[f"{cell.text} {cell.detail:{details}}" if details else cell.text] for cell in rows]
    return _padded(cells, [_wrapped(heading.text, most), *lines], right=True)


def _wrapped(text: str, most: int) -> list[str]:
    """Break at spaces, and further where wide characters make a line too long."""
    return [piece for line in textwrap.wrap(text, most) for piece in chop_cells(line, most)]


def _padded(cells: Sequence[Cell], lines: list[list[str]], right: bool) -> _Column:
    width = max((cell_len(line) for texts in lines for line in texts), default=0)

    def pad(line: str) -> str:
        room = " " * (width - cell_len(line))
        return room + line if right else line + room

    return _Column(width, [[pad(line) for line in texts] for texts in lines], [cell.tone for cell in cells])


def _blocks(columns: list[_Column], labels: int, width: int) -> list[list[_Column]]:
    """Split a table that is still too wide, and repeat its names in each part."""
    blocks = [columns[: labels + 1]]
    for column in columns[labels + 1 :]:
        if _width([*blocks[-1], column]) > width:
            blocks.append(columns[:labels])
        blocks[-1].append(column)
    return blocks


def _width(columns: Sequence[_Column]) -> int:
    return sum(column.width for column in columns) + len(_GAP) * (len(columns) - 1)
