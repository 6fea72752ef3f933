"""Evaluation batch by batch, as in a training loop."""

import os
from collections import deque
from collections.abc import Mapping
from pathlib import Path
from typing import Self

import numpy as np

from evalstream.api.staging import Staging
from evalstream.batch.batch import Batch, Facts
from evalstream.config.load import ConfigLike, load
from evalstream.engine.placement import require_gpu
from evalstream.errors import EvalError
from evalstream.plan import Plan
from evalstream.results.result import Result
from evalstream.sources import chunk_of
from evalstream.sources.contract import Chunk, Input
from evalstream.sources.inputs import in_memory
from evalstream.states.partial import Fold, Partial, agreed
from evalstream.store import settings, state
from evalstream.store.folder import require_replaceable
from evalstream.store.tally import Tally, kinds_of
from evalstream_kernels.arrays import Device, to_host

_SHARD_BITS = 44
"""A shard numbers its rows from shard << 44."""
_FAN_IN = 16


class Evaluator:
    """Takes batches one at a time, and gives the result that `evaluate` would for all of them together.

    config: as for `evaluate`; its `data` is not read. A batch is scored where it is, unless `engine.device` says.
    window: keep only the last so many batches.
    shard: this worker's number, which keeps its random draws apart from those of evaluators that it is merged with.
    """

    def __init__(self, config: ConfigLike, window: int | None = None, shard: int = 0) -> None:
        if window is not None and not (isinstance(window, int) and window >= 1):
            raise EvalError(f"`window` is a number of batches, at least 1; got {window!r}.")
        if not (isinstance(shard, int) and 0 <= shard < 1 << (64 - _SHARD_BITS)):
            raise EvalError(f"`shard` is a number from 0 to {(1 << (64 - _SHARD_BITS)) - 1:,}; got {shard!r}.")
        loaded = load(config)
        self._plan = Plan.of(loaded.config, loaded.folder)
        device = loaded.config.engine.device
        if device == "gpu":
            require_gpu(rapids=False)
        self._forced: Device | None = None if device == "auto" else device
        self._window, self._shard = window, shard
        self.reset()

    def reset(self) -> None:
        """Forget all batches."""
        self._fold = Fold(_FAN_IN)
        self._recent: deque[Partial] = deque(maxlen=self._window)
        self._staging = Staging(self._plan)
        self._facts: Facts = {}
        self._entities: dict[int, int] = {}
        self._inputs: dict[Input, None] = {}
        """The files, and the evaluators' series of batches, that the state counts."""
        self._kinds: dict[str, str] = {}
        self._batches = self._position = 0
        self._device: Device = self._forced or "cpu"

    def update(self, batch: object) -> None:
        """Add a frame or a dict of arrays. A bad batch raises EvalError and changes nothing."""
        chunk = self._chunk(batch, self._position, f"batch {self._batches + 1}")
        if not self._staging.take(chunk):
            self._flush()
            if self._score(chunk) == chunk.rows and not self._window:
                self._staging.learn(chunk)
        self._batches += 1
        self._position += chunk.read

    def merge(self, other: "Evaluator") -> Self:
        """Add another evaluator's rows to this one. With a window, the two's batches pair up from the latest back."""
        self._require_mergeable(other)
        for one in (self, other):
            one._flush()
        facts = agreed([self._facts, other._facts])
        if self._window:
            mine, theirs = (
                [Partial()] * (self._window - len(one._recent)) + list(one._recent) for one in (self, other)
            )
            pairs = list(zip(mine, theirs, strict=True))[-max(len(self._recent), len(other._recent), 1) :]
            self._recent = deque([a.merge([b]) for a, b in pairs], self._window)
        else:
            total = self._total().merge([other._total()])
            self._fold = Fold(_FAN_IN, total)
        self._facts, self._inputs, self._kinds = facts, self._inputs | other._inputs, other._kinds | self._kinds
        self._entities |= {key: batch - other._batches + self._batches for key, batch in other._live_entities().items()}
        self._device = max(self._device, other._device)
        return self

    def result(self) -> Result:
        """Return the result of the batches so far, or of those in the window."""
        return Result.of(self._plan, self._total(), self._device)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write everything to one file, from which `load` goes on and which `evalstream merge` takes."""
        target, entities = Path(path).expanduser(), self._live_entities()
        require_replaceable(target)
        hashes, batches = np.array(list(entities), np.uint64), np.array(list(entities.values()), np.int64)
        tally = Tally(Partial() if self._window else self._total(), kinds=self._kinds, entities=(hashes,))
        live = state.Live(
            self._window, self._shard, self._batches, self._position, self._facts, list(self._recent), batches
        )
        target.parent.mkdir(parents=True, exist_ok=True)
        counted = dict.fromkeys(self._inputs, state.WHOLE)
        state.save(target, state.Saved(self._plan, tally, self._device, counted, live=live))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Go on from a file that `save` wrote, or from a finished run's output folder, on either device."""
        saved = state.load(Path(path).expanduser())
        total, entities = saved.tally.partial, saved.tally.all_entities()
        # A frame's rows were numbered by position too, and fewer than half a shard has.
        after = 1 << (_SHARD_BITS - 1)
        live = saved.live or state.Live(None, 0, 0, after, total.facts, (), np.full(len(entities), -1))
        self = cls(saved.plan.config, live.window, live.shard)
        self._fold = Fold(_FAN_IN, total)
        self._recent.extend(live.recent)
        self._facts, self._kinds, self._inputs = live.facts, dict(saved.tally.kinds), dict.fromkeys(saved.counted)
        self._entities = dict(zip(entities.tolist(), live.entity_batches.tolist(), strict=True))
        self._batches, self._position = live.batches, live.position
        return self

    def _chunk(self, batch: object, position: int, name: str) -> Chunk:
        return chunk_of(batch, self._plan.request, self._forced, self._shard << _SHARD_BITS | position, name)

    def _score(self, chunk: Chunk) -> int:
        """Add a chunk to the state, and return how many of its rows count."""
        rows, models = self._plan.batch(chunk, self._facts)
        partial = self._plan.accumulate(rows, models)
        kinds = kinds_of(chunk) if rows.rows else {}
        self._require_like(kinds, "this batch")
        self._entities.update(self._new_entities(rows))
        if self._window:
            self._recent.append(partial)
        else:
            self._fold.add(partial)
        if not partial.facts.items() <= self._facts.items():
            self._facts = {**self._facts, **partial.facts}
        if not self._batches:
            self._inputs[in_memory(self._shard)] = None
        self._kinds = kinds | self._kinds
        self._device = max(self._device, chunk.device)
        return rows.rows

    def _flush(self) -> None:
        if self._staging.rows:
            self._score(self._chunk(self._staging.waiting(), self._position - self._staging.rows, "the last batches"))
            self._staging.rows = 0

    def _total(self) -> Partial:
        self._flush()
        if self._window:
            return Partial().merge(self._recent)
        self._fold = Fold(_FAN_IN, self._fold.total())
        return self._fold.total()

    def _new_entities(self, rows: Batch) -> dict[int, int]:
        """A query or group is scored within its batch, so one that comes again would be scored as two."""
        entity = self._plan.layout.entity
        if entity is None or not rows.rows:
            return {}
        hashes, first_rows = np.unique(to_host(rows.hashed(entity).array()), return_index=True)
        oldest = self._batches - self._window + 1 if self._window else None
        for key, row in zip(hashes.tolist(), first_rows.tolist(), strict=True):
            if key in self._entities and (oldest is None or self._entities[key] >= oldest):
                rows.refuse(
                    row, entity, "came in an earlier batch too. Put all its rows in one batch, or use `evaluate`."
                )
        return dict.fromkeys(hashes.tolist(), self._batches)

    def _live_entities(self) -> dict[int, int]:
        window = self._window
        return {key: batch for key, batch in self._entities.items() if not window or batch >= self._batches - window}

    def _require_like(self, kinds: Mapping[str, str], where: str) -> None:
        """The slice or query 1 and the text "1" would count as two."""
        for column, kind in kinds.items():
            if (kind == "text") != ((known := self._kinds.get(column, kind)) == "text"):
                raise EvalError(f"Column {column} holds {kind} in {where}, but {known} in the batches before.")

    def _require_mergeable(self, other: "Evaluator") -> None:
        self._require_like(other._kinds, "the other evaluator")
        if other is self:
            raise EvalError("An evaluator merged with itself would count every row twice.")
        if differing := settings.differences(self._plan, other._plan) + ["window"] * (self._window != other._window):
            raise EvalError(f"These evaluators cannot be merged: they differ in {', '.join(differing)}.")
        # A window forgets its batches, so the same evaluator may rightly be merged into it again later.
        if not self._window and any(one in other._inputs and one.role != "lookup" for one in self._inputs):
            raise EvalError("These evaluators hold some of the same rows, which would be counted twice.")
        names = {one.name for one in self._inputs}
        if self._plan.draws_by_position and any(one.name in names for one in other._inputs):
            raise EvalError("These evaluators drew the same random numbers. Give each its own `shard`, or set `id`.")
        if not self._live_entities().keys().isdisjoint(other._live_entities()):
            raise EvalError("These evaluators share a query or group, which must be scored whole by one of them.")
