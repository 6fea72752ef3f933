"""Numbers and names as text, the same in the terminal, the summary and the report."""

from collections.abc import Mapping, Sequence
from typing import Any


def printable(text: str) -> str:
    """Write out control characters, so that users' text cannot drive a terminal or reorder a page."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def shortened(text: str, most: int = 120) -> str:
    """Cut from the middle, since paths and ids often differ only at the end."""
    return text if len(text) <= most else f"{text[: most * 2 // 3]}...{text[-(most // 3 - 3) :]}"


def number(value: float | None, sign: str = "") -> str:
    return "undefined" if value is None else numbers([value], sign)[0]


def numbers(values: Sequence[float], sign: str = "") -> list[str]:
    """Write a value and the ends of its interval alike: whole if the value is a count, else as the largest needs."""
    size = max(map(abs, values))
    if size >= 1e15 or 0 < size < 0.0001:
        return [f"{value:{sign}.2e}" for value in values]
    whole = isinstance(values[0], int) or size >= 10_000
    digits = 0 if whole else 2 if size >= 100 else 6 if 0 < size < 0.001 else 4
    return [f"{value:{sign},.{digits}f}" for value in values]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listing(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def p_value(value: float | None) -> str:
    return "" if value is None else "<0.001" if value < 0.001 else f"{value:.3f}"


def value_name(value: Any) -> str:
    return "null" if value is None else '""' if value == "" else shortened(str(value))


def slice_name(values: Mapping[str, Any]) -> str:
    return " & ".join(f"{column}={value_name(value)}" for column, value in values.items()) or "all rows"


def metric_name(row: Mapping[str, Any]) -> str:
    if "predicted" in row:
        return f"{row['metric']} ({value_name(row['class'])} as {value_name(row['predicted'])})"
    return str(row["metric"]) if row["class"] is None else f"{row['metric']} ({value_name(row['class'])})"
