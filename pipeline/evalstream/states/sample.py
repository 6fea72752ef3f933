"""The state of the k rows with the smallest keys: random samples and worst examples."""

import heapq
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalstream.batch.batch import Batch
from evalstream.batch.rows import Rows
from evalstream.batch.text import TextRows
from evalstream.config.decisions import Sample as SampleSpec
from evalstream.errors import EvalError
from evalstream.sources.contract import Wanted
from evalstream_kernels import hashing
from evalstream_kernels.arrays import Array, namespace, to_device, to_host
from evalstream_kernels.hashing import Identities

Record: TypeAlias = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Sample:
    size: int
    keys: NDArray[np.float64]
    """Ascending."""
    identities: NDArray[np.uint64]
    """They break ties between keys."""
    weights: NDArray[np.float64]
    records: tuple[Record, ...]

    def merge(self, others: Sequence[Self]) -> Self:
        parts = (self, *others)
        keys, identities, weights = (
            np.concatenate([getattr(part, name) for part in parts]) for name in ("keys", "identities", "weights")
        )
        records = [record for part in parts for record in part.records]
        kept = np.lexsort((identities, keys))[: self.size]
        return replace(
            self,
            keys=keys[kept],
            identities=identities[kept],
            weights=weights[kept],
            records=tuple(records[i] for i in kept),
        )


@dataclass(frozen=True)
class Sampler:
    """The recipe for one entry of `samples`."""

    name: str
    spec: SampleSpec
    model: str
    baseline: str
    seed: int
    shown: tuple[Wanted, ...]
    """The columns of a record."""

    @property
    def weight(self) -> Wanted | None:
        return None if self.spec.weight is None else Wanted(self.spec.weight, "number")

    def accumulate(self, batch: Batch, models: Mapping[str, Rows]) -> Sample:
        ranked = self.spec.worst or self.spec.worse
        rows, keys, identities, weights = self._worst(batch, models) if ranked else self._random(batch)
        records = self._records(batch, rows, type(models[self.model])) if len(rows) else []
        if ranked:
            name = "loss" if self.spec.worst else "loss_increase"
            records = [record | {name: 0 - key} for record, key in zip(records, keys.tolist(), strict=True)]
        return Sample(self.spec.size, keys, identities, weights, tuple(records))

    def finish(self, sample: Sample) -> list[Record]:
        """With replacement, a row comes again at each sum of its next exponential draws.

        A row that is not among the k first to arrive cannot have any of the k first arrivals, so the state suffices.
        """
        if not (self.spec.worst or self.spec.worse) and len(np.unique(sample.identities)) < len(sample.identities):
            raise EvalError(
                f"The sample {self.name!r} met rows with the same `id`, and rows are drawn by their ids. Name a column "
                "whose values are unique, or leave `id` out."
            )
        if not self.spec.replacement or not sample.records:
            return list(sample.records)
        arrivals = [(key, row, 0) for row, key in enumerate(sample.keys.tolist())]
        drawn = []
        for _ in range(self.spec.size):
            key, row, draw = arrivals[0]
            drawn.append(sample.records[row])
            gap = self._exponentials(Identities(1, "cpu", int(sample.identities[row])), draw + 1)[0]
            heapq.heapreplace(arrivals, (key + gap / sample.weights[row], row, draw + 1))
        return drawn

    def _worst(self, batch: Batch, models: Mapping[str, Rows]) -> tuple[NDArray[Any], ...]:
        keys = -models[self.model].loss()
        if self.spec.worse:
            keys += models[self.baseline].loss()
            keys = batch.xp.where(keys < 0, keys, np.inf)
        rows = _candidates(keys, self.spec.size)
        identities = _identities(batch).array()[rows]
        order = _smallest(keys[rows], identities, self.spec.size)
        return to_host(rows[order]), to_host(keys[rows[order]]), to_host(identities[order]), np.ones(len(order))

    def _random(self, batch: Batch) -> tuple[NDArray[Any], ...]:
        """The device only shortlists rows. Keys come from the host's logarithm, so both devices draw alike."""
        weights = batch.xp.ones(batch.rows) if self.weight is None else batch.numbers(self.weight).astype(np.float64)
        if self.weight is not None:
            bad = ~((weights >= 0) & (weights < np.inf))
            if (nulls := batch.column(self.weight).nulls()) is not None:
                bad |= nulls
            batch.refuse_any(bad, (self.weight,), "cannot be a weight to draw with, which is finite and at least 0.")
        everyone = _identities(batch)
        with np.errstate(divide="ignore", over="ignore"):
            # A weight of -0.0 would otherwise come first.
            rows = _candidates(self._exponentials(everyone, 0) / abs(weights), self.spec.size)
        identities, weights = to_host(everyone.array()[rows]), to_host(weights[rows])
        keys = self._exponentials(Identities(len(rows), "cpu", values=identities), 0) / weights
        order = _smallest(keys, identities, self.spec.size)
        return to_host(rows)[order], keys[order], identities[order], weights[order]

    def _exponentials(self, identities: Identities, draw: int) -> Array:
        # Samples of different names are independent.
        uniforms = hashing.uniforms(identities, self.seed, zlib.crc32(self.name.encode()) << 32 | draw)
        return -namespace(uniforms).log(uniforms)

    def _records(self, batch: Batch, rows: NDArray[Any], task: type[Rows]) -> list[Record]:
        chunk = batch.chunk.take(to_device(rows, batch.chunk.device))
        names = batch.layout.output_names(chunk, self.shown)
        columns = {name: chunk.columns[wanted].to_arrow().to_pylist() for wanted, name in names.items()}
        if task is TextRows:
            chosen = Batch(chunk, batch.layout, batch.facts)
            columns["alignment"] = TextRows(chosen, self.model).alignments()
            if self.spec.worse:
                columns["baseline_alignment"] = TextRows(chosen, self.baseline).alignments()
        return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def _identities(batch: Batch) -> Identities:
    """A document's id comes again in other queries, so there it takes both to name a row."""
    layout = batch.layout
    if batch.config.query is None or layout.id is None or layout.entity is None:
        return batch.identities
    query = hashing.hash_numbers(batch.hashed(layout.entity).array())
    return replace(batch.identities, values=query + batch.identities.array())


def _candidates(keys: Array, size: int) -> Array:
    """Return the rows whose keys may be among the `size` smallest, give or take rounding. A key of +inf never is."""
    xp = namespace(keys)
    probe = keys[:: max(1, math.isqrt(len(keys) // size))]
    bound = float(xp.sort(probe)[size - 1]) if len(probe) > size else math.inf
    return xp.flatnonzero(keys <= min(bound * (1 + 1e-12) if bound > 0 else bound, np.finfo(np.float64).max))


def _smallest(keys: Array, identities: Array, size: int) -> Array:
    order = identities.argsort(kind="stable")
    return order[keys[order].argsort(kind="stable")[:size]]
