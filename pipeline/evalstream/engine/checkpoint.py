"""Saving a segment's work as it goes, as often as that stays cheap."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalstream.errors import EvalError
from evalstream.plan import Plan
from evalstream.sources.contract import Input, Part
from evalstream.store import state
from evalstream.store.resume import counted
from evalstream.store.tally import Tally
from evalstream_kernels.arrays import Device

SHORTEST_INTERVAL = 1.0
"""Seconds between two checkpoints of an unfinished segment."""
_SHARE_OF_TIME = 0.04
_BYTES_A_SECOND = 5e8
"""Of a state in memory, merged and written. A disk that proves slower is believed."""
_FREE_BYTES = 2**20
"""A finished segment's state that is this small is always saved."""


@dataclass(frozen=True)
class Target:
    """Where one segment's checkpoint goes. Each one holds all the segment's work so far, and replaces the last."""

    path: Path
    fingerprint: str
    inputs: Mapping[int, Input]


class Checkpoint:
    def __init__(self, target: Target, plan: Plan, device: Device, parts: Sequence[Part]) -> None:
        self._target, self._plan, self._device, self._parts = target, plan, device, parts
        self._since, self._last_cost = time.monotonic(), 0.0

    def restore(self) -> tuple[int, Tally] | None:
        """Return the number of parts that a lost worker finished of this segment, and their state."""
        try:
            saved = state.load(self._target.path, self._plan)
        except EvalError:
            return None
        rows = sum(stop - start for stretches in saved.counted.values() for start, stop in stretches)
        for done, part in enumerate(self._parts, 1):
            if not (rows := rows - sum(span.stop - span.start for span in part.spans)):
                return done, saved.tally
        return None

    def is_due(self, nbytes: int, finished: bool = False) -> bool:
        at_stake = time.monotonic() - self._since
        cheap = max(self._last_cost, nbytes / _BYTES_A_SECOND) <= _SHARE_OF_TIME * at_stake
        return cheap or nbytes <= _FREE_BYTES if finished else cheap and at_stake >= SHORTEST_INTERVAL

    def save(self, done: int, tally: Tally) -> None:
        """Save the state of the first `done` parts."""
        began, target = time.monotonic(), self._target
        rows = counted((span for part in self._parts[:done] for span in part.spans), target.inputs)
        state.save(target.path, state.Saved(self._plan, tally, self._device, rows, target.fingerprint))
        self._since = time.monotonic()
        self._last_cost = self._since - began
