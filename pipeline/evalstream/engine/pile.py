"""The running total of a segment, in bounded memory."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace

from evalstream.states.partial import Fold, Partial
from evalstream.store.tally import Tally

FAN_IN = 8
"""The most states that one merge takes, in a segment and in the tree."""


class Pile:
    """Any thread may add to it. Once the states that wait take `budget` bytes, they are merged into the total."""

    def __init__(self, budget: int, on_device: Callable[[], AbstractContextManager[None]]) -> None:
        self._budget, self._on_device = budget, on_device
        self._lock = threading.Lock()
        self._fold = Fold(FAN_IN)
        self._rest: list[Tally] = []
        self._merged = self._waiting = 0

    @property
    def nbytes(self) -> int:
        """At least the size of the total."""
        return self._merged + self._waiting

    def add(self, tally: Tally) -> None:
        with self._lock, self._on_device():
            self._fold.add(tally.partial)
            self._rest.append(replace(tally, partial=Partial()))
            self._waiting += tally.nbytes
            if self._waiting > self._budget:
                self._merge()

    def total(self) -> Tally:
        with self._lock, self._on_device():
            return self._merge()

    def _merge(self) -> Tally:
        self._rest = [Tally().merge(self._rest)]
        total = replace(self._rest[0], partial=self._fold.total())
        self._fold, self._merged, self._waiting = Fold(FAN_IN, total.partial), total.nbytes, 0
        return total
