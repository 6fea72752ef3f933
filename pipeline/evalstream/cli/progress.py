"""The progress bar, on standard error and only where that is a terminal."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from evalstream.engine.watch import Progress, Silent

if TYPE_CHECKING:
    from rich.console import RenderableType

_BAR_WIDTH = 28


class Meter:
    """Counts rows from any thread. The display draws it on a clock of its own, so counting costs nothing."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.start(None)

    def start(self, rows: int | None) -> None:
        self._total, self._done, self._began = rows, 0, time.monotonic()

    def advance(self, rows: int) -> None:
        with self._lock:
            self._done += rows

    def __rich__(self) -> "RenderableType":
        from rich.progress_bar import ProgressBar
        from rich.table import Table

        line = Table.grid(padding=(0, 2))
        line.add_column()
        line.add_column(no_wrap=True, overflow="crop")
        bar = ProgressBar(self._total, self._done, _BAR_WIDTH, pulse=not self._done, complete_style="blue")
        line.add_row(bar, status(self._done, self._total, time.monotonic() - self._began))
        return line


def status(done: int, total: int | None, seconds: float) -> str:
    """The time left needs a total, which text files do not give."""
    if not done or not seconds:
        return f"starting, {_clock(seconds)}"
    speed = f"{_short(done / seconds)} rows/s"
    if total is None:
        return f"{_short(done)} rows, {speed}, {_clock(seconds)} so far"
    if done >= total:
        return f"{_short(done)} rows read, finishing, {_clock(seconds)} so far"
    return f"{_short(done)} of {_short(total)} rows, {speed}, {_clock((total - done) * seconds / done)} left"


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Silent()
        return
    from rich.console import Console
    from rich.live import Live

    meter = Meter()
    with Live(meter, console=Console(stderr=True), refresh_per_second=8, transient=True, redirect_stdout=False):
        yield meter


def _short(count: float) -> str:
    size, unit = next(step for step in ((1e9, "G"), (1e6, "M"), (1e3, "k"), (0, "")) if count >= step[0])
    return f"{count / size:.1f}{unit}" if size else f"{count:.0f}"


def _clock(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{second:02}" if minutes >= 60 else f"{minutes}:{second:02}"
