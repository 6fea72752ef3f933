"""A result as aligned plain text."""

from collections.abc import Mapping
from typing import Any

from rich.cells import cell_len

from evalstream.results.digest import Sheet, closing_lines, sheets

_LONGEST_CELL = 80


def as_text(content: Mapping[str, Any]) -> str:
    return "\n\n".join([*map(_aligned, sheets(content)), "\n".join(map(printable, closing_lines(content)))])


def printable(text: str) -> str:
    """Write out control characters, so that users' text cannot drive the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _aligned(sheet: Sheet) -> str:
    rows = [[_cut(printable(cell)) for cell in row] for row in (sheet.header, *sheet.rows)]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [
        "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)).rstrip()
        for row in rows
    ]
    more = [f"... and {sheet.left_out:,} more; --json and --out give all."] if sheet.left_out else []
    return "\n".join([*([printable(sheet.title)] if sheet.title else []), *lines, *more])


def _cut(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 3]}..."
