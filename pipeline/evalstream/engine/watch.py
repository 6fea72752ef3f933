"""The link between running tasks and their caller: progress one way, and the word to stop the other."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

TOPIC = "evalstream-progress"
_REPORT_SECONDS = 0.25
"""Each report costs the scheduler far more than a partition does."""


class Progress(Protocol):
    def start(self, rows: int | None) -> None:
        """Begin, with the number of rows if it is known."""

    def advance(self, rows: int) -> None:
        """May be called from any thread."""


class Silent:
    def start(self, rows: int | None) -> None:
        pass

    def advance(self, rows: int) -> None:
        pass


class StoppedError(Exception):
    """Nobody waits for this task any more."""


class Watch(Protocol):
    def reporting(self) -> AbstractContextManager[Callable[[int], None]]:
        """Give a task, on its own thread, the function that takes its finished rows and may raise StoppedError."""


class LocalWatch:
    def __init__(self, progress: Progress) -> None:
        self._progress = progress
        self._changed, self._running, self._stopped = threading.Condition(), 0, False

    @contextmanager
    def reporting(self) -> Iterator[Callable[[int], None]]:
        with self._changed:
            if self._stopped:
                raise StoppedError
            self._running += 1
        try:
            yield self._report
        finally:
            with self._changed:
                self._running -= 1
                self._changed.notify()

    def stop(self) -> None:
        """Wait for tasks to end at their next chunk. Dask would leave them reading and writing after an error."""
        with self._changed:
            self._stopped = True
            self._changed.wait_for(lambda: not self._running)

    def _report(self, rows: int) -> None:
        if self._stopped:
            raise StoppedError
        self._progress.advance(rows)


@dataclass(frozen=True)
class ClusterWatch:
    run: str

    @contextmanager
    def reporting(self) -> Iterator[Callable[[int], None]]:
        from distributed import get_worker

        worker: Any = get_worker()
        task = worker.state.tasks[worker.get_current_task()]
        lock, unsent, sent_at = threading.Lock(), 0, -math.inf

        def report(rows: int, interval: float = _REPORT_SECONDS) -> None:
            nonlocal unsent, sent_at
            if task.state == "cancelled":  # Dask lets a cancelled task run on, and a segment can be long
                raise StoppedError
            with lock:
                unsent += rows
                if unsent and time.monotonic() - sent_at >= interval:
                    worker.log_event(TOPIC, (self.run, unsent))
                    unsent, sent_at = 0, time.monotonic()

        yield report
        report(0, interval=0)
