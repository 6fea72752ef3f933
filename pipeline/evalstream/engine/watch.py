"""The link between running tasks and their caller: progress one way, and the word to stop the other."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

TOPIC = "evalstream-progress"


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
    def reporter(self) -> Callable[[int], None]:
        """Return, on a task's own thread, the function that takes its finished rows and may raise StoppedError."""


@dataclass(frozen=True)
class LocalWatch:
    progress: Progress
    stopped: threading.Event = field(default_factory=threading.Event)

    def reporter(self) -> Callable[[int], None]:
        return self._report

    def _report(self, rows: int) -> None:
        if self.stopped.is_set():
            raise StoppedError
        self.progress.advance(rows)


@dataclass(frozen=True)
class ClusterWatch:
    run: str

    def reporter(self) -> Callable[[int], None]:
        from distributed import get_worker

        worker: Any = get_worker()
        task = worker.state.tasks[worker.get_current_task()]

        def report(rows: int) -> None:
            if task.state == "cancelled":  # Dask lets a cancelled task run on, and a segment can be long
                raise StoppedError
            worker.log_event(TOPIC, (self.run, rows))

        return report
