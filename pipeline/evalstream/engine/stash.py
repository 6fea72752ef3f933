"""Copies of finished segments' states on a cluster's scheduler, where a worker's death cannot take them."""

from dataclasses import dataclass
from typing import Any

from evalstream.store.tally import Tally

_KEY = "evalstream-stash"
_BYTES = 2**28
"""For all the segments of a run."""
_STATE_BYTES = 2**23
"""A larger state takes about as long to send as to compute again."""


@dataclass(frozen=True)
class Stash:
    run: str

    def slot(self, segment: int, segments: int) -> "Slot":
        return Slot([_KEY, self.run, str(segment)], min(_STATE_BYTES, _BYTES // segments))

    def clear(self, client: Any) -> None:
        run = self.run
        client.run_on_scheduler(lambda dask_scheduler: bool(dask_scheduler.task_metadata.get(_KEY, {}).pop(run, None)))


@dataclass(frozen=True)
class Slot:
    """One segment's place. Its methods are for the task that folds the segment."""

    keys: list[str]
    room: int

    def recall(self) -> Tally | None:
        from distributed.protocol import pickle

        kept = self._call("get_metadata", default=None)
        return None if kept is None else pickle.loads(kept)

    def keep(self, tally: Tally) -> None:
        from distributed.protocol import pickle

        if tally.nbytes <= self.room:
            self._call("set_metadata", value=pickle.dumps(tally))

    def _call(self, method: str, **arguments: Any) -> Any:
        from distributed import get_worker
        from distributed.utils import sync

        worker = get_worker()
        return sync(worker.loop, getattr(worker.scheduler, method), keys=self.keys, **arguments)
