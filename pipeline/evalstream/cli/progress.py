"""The progress bar, on standard error and only where that is a terminal."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from evalstream.engine.run import Progress, Silent

if TYPE_CHECKING:
    import rich.progress


class _Bar:
    def __init__(self, display: "rich.progress.Progress") -> None:
        self._display = display
        self._task = display.add_task("", total=None, rate=0)

    def start(self, rows: int | None) -> None:
        self._display.update(self._task, total=rows)

    def advance(self, rows: int) -> None:
        self._display.advance(self._task, rows)
        (task,) = self._display.tasks
        self._display.update(self._task, rate=task.speed or task.completed / (task.elapsed or 1))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield Silent()
        return
    import rich.progress
    from rich.console import Console

    counts = rich.progress.TextColumn("{task.completed:,} rows, {task.fields[rate]:,.0f}/s")
    columns = rich.progress.BarColumn(), counts, rich.progress.TimeRemainingColumn()
    with rich.progress.Progress(*columns, console=Console(stderr=True), transient=True) as display:
        yield _Bar(display)
