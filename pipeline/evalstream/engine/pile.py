"""The running total of a segment, in bounded memory."""

import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

from evalstream.engine import bands
from evalstream.states.partial import Fold, Partial
from evalstream.store.tally import Tally
from evalstream_kernels.arrays import Device

FAN_IN = 8
"""The most states that one merge of the tree takes."""

_WAITING_BYTES = {"cpu": 3 * 2**28, "gpu": 2**31}
_SHARED_FAN_IN = 16
"""Threads wait while a shared pile merges, so it does that less often."""


class Pile:
    """Any of `threads` may add to it. Once the states that wait are large enough, they are merged into the total."""

    def __init__(
        self, device: Device, threads: int = 1, on_device: Callable[[], AbstractContextManager[None]] = nullcontext
    ) -> None:
        self._device, self._threads, self._on_device = device, threads, on_device
        self._lock = threading.Lock()
        self._rest: list[Tally] = []
        self._fan_in = _SHARED_FAN_IN if threads > 1 else FAN_IN
        self._fold, self._largest, self._waiting = Fold(self._fan_in), 0, 0

    @property
    def nbytes(self) -> int:
        """A guess at the total's size: twice that of the largest state so far, since most states do not grow."""
        return 2 * self._largest

    def add(self, tally: Tally) -> None:
        with self._lock, self._on_device():
            self._fold.add(tally.partial)
            self._rest.append(replace(tally, partial=Partial()))
            self._waiting, self._largest = self._waiting + tally.nbytes, max(self._largest, tally.nbytes)
            if self._waiting > _WAITING_BYTES[self._device]:
                self._start_from(self._fold.total())

    def total(self) -> Tally:
        with self._lock, self._on_device():
            total = self._fold.total()
            self._start_from(Partial())  # frees the states that waited
            self._start_from(total := bands.joined(total))
            self._rest = [Tally().merge(self._rest)]
            return replace(self._rest[0], partial=total)

    def _start_from(self, total: Partial) -> None:
        self._largest, self._waiting = Tally(total).nbytes, 0
        start = bands.banded(total, self._threads) if self._device == "cpu" and self._threads > 1 else total
        self._fold = Fold(self._fan_in, start)
