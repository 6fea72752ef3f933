"""Ranking rows: a query, a document's relevance to it, and the score that a model ranks the document by."""

from functools import reduce
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from evalstream.batch.batch import DROP_HINT, Batch, Facts
from evalstream.batch.entities import Entities
from evalstream.batch.layout import Field, Layout
from evalstream.batch.rows import Rows
from evalstream.batch.values import either
from evalstream.lazy import lazy
from evalstream.sources.contract import Chunk, Column, Wanted
from evalstream_kernels.arrays import Array, as_float64, namespace, to_device
from evalstream_kernels.curve.keys import encode


class RankingBatch(Batch):
    """After a join, a null relevance is an unjudged result and a null score a document that was not retrieved.

    Queries with no judgement at all are left out. A row that some file lacks takes the weight, slices and unit of its
    query, whichever of the files holds them.
    """

    def __init__(self, chunk: Chunk, layout: Layout, known: Facts) -> None:
        self._completed: dict[Wanted, Column] = {}
        super().__init__(chunk, layout, known)

    def column(self, wanted: Wanted) -> Column:
        return self._completed[wanted] if wanted in self._completed else super().column(wanted)

    def _clean(self) -> None:
        if not (_joined(self.layout) and self.rows):
            super()._clean()
            return
        self._complete()
        self._keep_judged()
        judged = self.rows
        super()._clean()
        if self.config.missing == "drop" and self.rows:
            self.drop({wanted: _nans(self, wanted) for wanted in self.layout.scored})
        if 0 < self.rows < judged:
            self._keep_judged()

    def _keep(self, mask: Array) -> None:
        super()._keep(mask)
        self._completed = {wanted: column.take(self.xp.flatnonzero(mask)) for wanted, column in self._completed.items()}

    def _complete(self) -> None:
        layout = self.layout
        described = [
            wanted for wanted in self.chunk.columns if wanted not in (*layout.scored, layout.id, layout.entity)
        ]
        gaps = {wanted: nulls for wanted in described if (nulls := self.column(wanted).nulls()) is not None}
        unmatched = reduce(either, (self.column(wanted).nulls() for wanted in layout.scored)) if gaps else None
        if unmatched is None:
            return
        for wanted, nulls in gaps.items():
            donors = self._in_query(~nulls)
            rows = self.xp.where(nulls & unmatched & (donors >= 0), donors, self.xp.arange(self.rows))
            self._completed[wanted] = self.column(wanted).take(rows)

    def _keep_judged(self) -> None:
        if (unjudged := self.column(self.layout.label[0]).nulls()) is not None:
            self._keep(self._in_query(~unjudged) >= 0)

    def _in_query(self, mask: Array) -> Array:
        """Return for each row one of its query's rows where `mask` is true, or -1."""
        assert self.layout.entity is not None
        codes, queries = self.column(self.layout.entity).encode()
        rows, chosen = self.xp.flatnonzero(mask), self.xp.full(len(queries), -1, np.int64)
        chosen[codes[rows]] = rows
        return chosen[codes]

    def _required(self) -> Field:
        assert self.layout.entity is not None
        return (self.layout.entity, *(() if _joined(self.layout) else self.layout.scored))


class Placed(NamedTuple):
    """The relevant documents of a ranking, ordered by query and rank."""

    query: Array
    rank: Array
    """From 1."""
    gain: Array


class RankingRows(Rows):
    @property
    def queries(self) -> Entities:
        return self.batch.shared("queries", Entities.of, self.batch, self.batch.layout.entity)

    @property
    def gain(self) -> Array:
        """float64[rows]: the relevance, or 0 where that is negative or not judged."""
        return self.batch.shared("gain", self._gain)

    @property
    def ideal(self) -> Placed:
        """All relevant documents, best first."""
        return self.batch.shared("ideal", self._ideal)

    @lazy
    def placed(self) -> Placed:
        """The relevant documents that the model retrieved."""
        rows, rank = self._ranking
        relevant = self.xp.flatnonzero(self.gain[rows])
        rows = rows[relevant]
        return Placed(self.queries.ids[rows], rank[relevant], self.gain[rows])

    @property
    def retrieved(self) -> Array:
        """The query of each result."""
        return self.queries.ids[self._ranking[0]]

    def loss(self) -> Array:
        """The discounted gain that a document loses by not being first."""
        rank = self._ranks()
        return self.gain * self.xp.where(rank > 0, 1 - 1 / self.xp.log2(self.xp.maximum(rank, 1) + 1.0), 1)

    def results(self) -> dict[str, Array]:
        return {"rank": self._ranks(), **super().results()}

    def _ranks(self) -> Array:
        ranks = self.xp.zeros(self.batch.rows, np.int64)
        ranks[self._ranking[0]] = self._ranking[1]
        return ranks

    def _gain(self) -> Array:
        rows, relevance = self._present(self.label_field[0])
        gain = self.xp.zeros(self.batch.rows)
        gain[rows] = as_float64(relevance)
        self.batch.refuse_any(self.xp.isinf(gain), self.label_field, "is not a finite relevance.")
        return self.xp.maximum(gain, 0)

    def _ideal(self) -> Placed:
        rows = self.xp.flatnonzero(self.gain)
        rows = rows[_by_query_and_score(self.queries.ids[rows], self.gain[rows])]
        query = self.queries.ids[rows]
        return Placed(query, places(query), self.gain[rows])

    @lazy
    def _ranking(self) -> tuple[Array, Array]:
        """The retrieved rows in ranked order, and the rank of each."""
        rows, score = self._present(self.field[0])
        query, score = self.queries.ids[rows], encode(score)  # integers, which CuPy too compares exactly
        order = _by_query_and_score(query, score)
        rows, score, query = rows[order], score[order], query[order]
        tied = (query[1:] == query[:-1]) & (score[1:] == score[:-1])
        if tied.any():
            edge = self.xp.zeros(1, np.bool_)
            follows = self.xp.concatenate([edge, tied])
            members = self.xp.flatnonzero(follows | self.xp.concatenate([tied, edge]))
            order = _by_query_and_score((~follows[members]).cumsum(), self._precedence(rows[members]))
            rows[members] = rows[members[order]]
        return rows, places(query)

    def _precedence(self, rows: Array) -> Array:
        """Of equal scores, the id that is greater as text goes first, as in trec_eval; with no id, the earlier row."""
        if self.batch.layout.id is None:
            return ~self.batch.identities.array()[rows]
        codes, ids = self.batch.key(self.batch.layout.id).take(rows).encode()
        stored_as_bytes = "binary" in str(ids.type)
        order = pc.rank(ids if stored_as_bytes else ids.cast(pa.string()))
        return to_device(np.from_dlpack(order), self.batch.chunk.device)[codes]

    def _present(self, wanted: Wanted) -> tuple[Array, Array]:
        """Return the rows that have a value in a column of numbers, and those values."""
        values, nulls = self.batch.numbers(wanted), self.batch.column(wanted).nulls()
        if (nans := _nans(self.batch, wanted)) is not None:
            self.batch.refuse_any(nans, (wanted,), f"is a missing value. {DROP_HINT}")
        return (self.xp.arange(len(values)), values) if nulls is None else (self.xp.flatnonzero(~nulls), values[~nulls])


def places(runs: Array) -> Array:
    """Return each element's place, from 1, in its run of equal neighbours."""
    xp = namespace(runs)
    new = xp.ones(len(runs), np.bool_)
    new[1:] = runs[1:] != runs[:-1]
    return xp.arange(1, len(runs) + 1) - xp.flatnonzero(new)[new.cumsum() - 1]


def _by_query_and_score(query: Array, score: Array) -> Array:
    """Return the order of ascending query and descending score. Sorting packed keys beats a lexsort by far."""
    xp = namespace(score)
    descending = score.argsort()[::-1]
    packed = query[descending].astype(np.int64) << 32 | xp.arange(len(score))
    packed.sort()
    return descending[packed & 0xFFFFFFFF]


def _nans(batch: Batch, wanted: Wanted) -> Array | None:
    """Unlike a null, which a join may have left, a NaN is always a missing value."""
    values, nulls = batch.numbers(wanted), batch.column(wanted).nulls()
    if values.dtype.kind != "f":
        return None
    return batch.xp.isnan(values) if nulls is None else batch.xp.isnan(values) & ~nulls


def _joined(layout: Layout) -> bool:
    return any(wanted.files for wanted in layout.scored)
