"""What the graph's tasks do: fold a segment of parts into one state, merge states, and finish."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any

from evalstream.batch.batch import Facts
from evalstream.engine import gpu
from evalstream.engine.row_files import write_rows
from evalstream.plan import Plan
from evalstream.results.result import Result
from evalstream.sources.contract import Chunk, Part
from evalstream.states.partial import Fold, Partial
from evalstream_kernels.arrays import Device

FAN_IN = 8
"""The most states that one merge takes, in a segment and in the tree."""


@dataclass(frozen=True)
class Watch:
    """The link from tasks to a caller in the same process."""

    advance: Callable[[int], None]
    stopped: threading.Event = field(default_factory=threading.Event)


@dataclass(frozen=True)
class Job:
    plan: Plan
    device: Device
    known: Facts
    row_folder: Path | None = None
    gpu: int = 0
    cudf: bool = False
    """Whether each process must start cuDF."""
    watch: Watch | None = None

    def fold(self, segment: int, parts: Sequence[Part], threads: int, *inputs: Any) -> Partial:
        """Read these parts in turn. With more than one thread, the others accumulate while this one reads on."""
        fold = Fold(FAN_IN)
        with self._on_device():
            chunks = enumerate(self._chunks(parts, iter(inputs)))
            if threads == 1:
                for number, chunk in chunks:
                    fold.add(self._accumulate(chunk, segment, number))
                    del chunk  # free it before the next is read
                return fold.total()
            with ThreadPoolExecutor(threads) as pool:
                pending: deque[Future[Partial]] = deque()
                for number, chunk in chunks:
                    if self.device == "gpu":
                        gpu.current_gpu()
                    pending.append(pool.submit(self._accumulate, chunk, segment, number))
                    while pending and (len(pending) > threads or pending[0].done()):
                        fold.add(pending.popleft().result())
                for future in pending:
                    fold.add(future.result())
            return fold.total()

    def merge(self, *partials: Partial) -> Partial:
        with self._on_device():
            return partials[0].merge(partials[1:])

    def finish(self, partial: Partial) -> Result:
        with self._on_device():
            return Result.of(self.plan, partial, self.device)

    def _chunks(self, parts: Sequence[Part], inputs: Iterator[Any]) -> Iterator[Chunk]:
        for part in parts:
            for chunk in part.read(*islice(inputs, len(part.needs))):
                if self.watch and self.watch.stopped.is_set():
                    raise InterruptedError
                yield chunk
                del chunk

    def _accumulate(self, chunk: Chunk, segment: int, number: int) -> Partial:
        with self._on_device():
            batch, models = self.plan.batch(chunk, self.known)
            partial = self.plan.accumulate(batch, models)
            if self.row_folder and batch.rows:
                write_rows(self.plan, batch, models, self.row_folder / f"part-{segment:05}-{number:05}.parquet")
        if self.watch:
            self.watch.advance(chunk.rows)
        return partial

    def _on_device(self) -> AbstractContextManager[None]:
        if self.cudf:
            gpu.start_cudf()
        return gpu.own_stream(self.gpu) if self.device == "gpu" else nullcontext()
