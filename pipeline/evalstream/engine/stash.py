"""Copies of finished segments' states on a cluster's scheduler, where a worker's death cannot take them."""

from dataclasses import dataclass
from typing import Any

from distributed import Client, Scheduler, SchedulerPlugin, get_worker
from distributed.protocol import pickle
from distributed.utils import sync

from evalstream.store.tally import Tally

_KEY = "evalstream-stash"
_BYTES = 2**28
"""For all the segments of a run."""
_STATE_BYTES = 2**23
"""A larger state takes about as long to send as to compute again."""


class Stash:
    """It lasts as long as the client's connection, however that ends."""

    def __init__(self, client: Client, run: str) -> None:
        client.register_plugin(_Sweeper())
        self._keys = [_KEY, client.id, run]

    def slot(self, segment: int, segments: int) -> "Slot":
        return Slot([*self._keys, str(segment)], min(_STATE_BYTES, _BYTES // segments))


@dataclass(frozen=True)
class Slot:
    """One segment's place. Its methods are for the task that folds the segment."""

    keys: list[str]
    room: int

    def recall(self) -> Tally | None:
        kept = self._call("get_metadata", default=None)
        return None if kept is None else pickle.loads(kept)

    def keep(self, tally: Tally) -> None:
        if tally.nbytes <= self.room:
            self._call("set_metadata", value=pickle.dumps(tally))

    def _call(self, method: str, **arguments: Any) -> Any:
        worker = get_worker()
        return sync(worker.loop, getattr(worker.scheduler, method), keys=self.keys, **arguments)


class _Sweeper(SchedulerPlugin):
    name, idempotent = _KEY, True

    def remove_client(self, scheduler: Scheduler, client: str) -> None:
        stashes = scheduler.task_metadata.get(_KEY, {})
        for owner in [owner for owner in stashes if owner == client or owner not in scheduler.clients]:
            del stashes[owner]
