"""The graph's first level: folding a list of parts into one state."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from evalstream.engine.checkpoint import Checkpoint, Target
from evalstream.engine.job import Job
from evalstream.engine.pile import Pile
from evalstream.engine.watch import StoppedError
from evalstream.sources.contract import Chunk, Part, dealt
from evalstream.sources.rows import rows_after
from evalstream.store.tally import Tally

if TYPE_CHECKING:
    from evalstream.engine.stash import Slot

_FIRST_RETRY_ROWS = 2**25
_LAST_RETRY_ROWS = 2**7


@dataclass(frozen=True)
class Segment:
    number: int
    parts: Sequence[Part]
    threads: int
    target: Target | None = None
    slot: "Slot | None" = None

    def fold(self, job: Job, *inputs: Any) -> Tally:
        """`inputs` are the results of the parts' `needs`."""
        with job.watch.reporting() as report:
            if self.slot and (kept := self.slot.recall()):
                return kept
            tally = _Folding(self, replace(job, threads=self.threads), inputs, report).run()
        if self.slot:
            with job.on_device():
                self.slot.keep(tally)
        return tally


class _Folding:
    """One attempt at a segment. Its threads take parts in order and share one pile."""

    def __init__(self, segment: Segment, job: Job, inputs: Sequence[Any], report: Callable[[int], None]) -> None:
        self._segment, self._job, self._parts = segment, job, segment.parts
        self._inputs = dealt(segment.parts, inputs)
        self._report = report
        self._pile = Pile(job.device, segment.threads, job.on_device)
        self._checkpoint = segment.target and Checkpoint(segment.target, job.plan, job.device, segment.parts)
        self._readers = min(segment.threads, len(segment.parts))
        self._lock, self._taken, self._failed = threading.Lock(), 0, False

    def run(self) -> Tally:
        job, checkpoint = self._job, self._checkpoint
        if checkpoint and (restored := checkpoint.restore()):
            self._taken, tally = restored
            self._pile.add(job.moved(tally))
        while True:
            self._read_on_threads()
            total, finished = self._pile.total(), self._taken == len(self._parts)
            if checkpoint and checkpoint.is_due(total.nbytes, finished):
                with job.on_device():
                    checkpoint.save(self._taken, total)
            if finished:
                return total
            del total  # or it would outlive its next merge

    def _read_on_threads(self) -> None:
        if self._readers <= 1:
            return self._read_parts()
        with ThreadPoolExecutor(self._readers) as pool:
            futures = [pool.submit(self._read_parts) for _ in range(self._readers)]
            for future in wait(futures, return_when=FIRST_EXCEPTION).done:
                if error := future.exception():
                    self._failed = True
                    raise error
        return None

    def _read_parts(self) -> None:
        """Read until no part is left or a checkpoint is due."""
        while True:
            with self._lock:
                if (number := self._taken) == len(self._parts):
                    return
                self._taken += 1
            with self._job.on_device():
                self._read_part(number)
            if self._checkpoint and self._checkpoint.is_due(self._pile.nbytes):
                return

    def _read_part(self, number: int) -> None:
        """With threads to spare, they score chunks while this one reads on."""
        spare = self._segment.threads // self._readers
        chunks = enumerate(_patiently(self._parts[number], self._inputs[number]))
        if spare == 1:
            for position, chunk in chunks:
                self._score(chunk, number, position)
                del chunk  # free it before the next is read
            return
        with ThreadPoolExecutor(spare) as pool:
            pending: deque[Future[None]] = deque()
            for position, chunk in chunks:
                self._job.synchronise()
                pending.append(pool.submit(self._score, chunk, number, position))
                while pending and (len(pending) > spare or pending[0].done()):
                    pending.popleft().result()
            for future in pending:
                future.result()

    def _score(self, chunk: Chunk, part: int, position: int) -> None:
        if self._failed:
            raise StoppedError
        for tally in self._job.accumulate(chunk, f"part-{self._segment.number:05}-{part:05}-{position:05}"):
            self._pile.add(tally)
        self._report(chunk.rows)


def _patiently(part: Part, inputs: Sequence[Any]) -> Iterator[Chunk]:
    """Yield a part's chunks. Where memory runs out, read it again in smaller ones, and go on after the rows yielded."""
    done, most = 0, None
    while True:
        skip = done
        try:
            for chunk in part.read_smaller(most, *inputs) if most else part.read(*inputs):
                if skip and skip >= chunk.rows:
                    skip -= chunk.rows
                    continue
                if skip:
                    chunk, skip = rows_after(chunk, skip), 0
                done += chunk.rows
                yield chunk
                del chunk
            return
        except MemoryError:
            most = most // 4 if most else _FIRST_RETRY_ROWS
            if most < _LAST_RETRY_ROWS:
                raise
