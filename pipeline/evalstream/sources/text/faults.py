"""Faults as parsers find them, before their line is known. Lines are counted only once there is something to report."""

_SHOWN = 60


class ByteFault(Exception):
    """A fault at a byte of the decompressed file."""

    def __init__(self, offset: int, cause: str, column: str | None = None) -> None:
        self.offset, self.cause, self.column = offset, cause, column


class RowFault(Exception):
    """A fault in a row of one block."""

    def __init__(self, row: int, cause: str, column: str | None = None) -> None:
        self.row, self.cause, self.column = row, cause, column


def shown(value: str | bytes | bytearray) -> str:
    """Return a value quoted for a message, and cut if it is long."""
    text = value if isinstance(value, str) else value.decode(errors="replace")
    return repr(text if len(text) <= _SHOWN else text[:_SHOWN] + "...")
