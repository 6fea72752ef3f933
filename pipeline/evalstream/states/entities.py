"""The summaries of per-entity metrics: each entity is scored whole, and its score is then summed like a row's."""

from dataclasses import dataclass

import numpy as np

from evalstream.batch.binary import BinaryRows
from evalstream.batch.entities import Entities
from evalstream.batch.ranking import Placed, RankingRows, places
from evalstream.batch.slicing import Slicing
from evalstream.states.base import Summary
from evalstream.states.sums import Sums
from evalstream_kernels import curve, sums
from evalstream_kernels.arrays import Array, Groups, namespace


@dataclass(frozen=True)
class GroupAreas(Summary):
    """Over the groups with both classes: their rows' `mass`, and the sum of each group's `auc` times its mass."""

    group: str

    def accumulate(self, rows: BinaryRows, slicing: Slicing) -> Sums:
        batch = rows.batch
        entities, window = batch.shared("groups", Entities.of, batch, batch.layout.entity), batch.config.window
        for by in slicing.entry:
            if window and window.size > 1 and by.wanted.role == "step":
                cause = (
                    f"differs within one {self.group!r}, whose AUC over several steps does not follow from that of "
                    "each step. Use a window of `size: 1`, or groups that lie in one step."
                )
                entities.require_constant(batch, slicing.codes(by), by.wanted, cause)
        entities = entities.within(slicing.groups)
        points = curve.build(*rows.trials(entities.groups), 2 * batch.rows)
        areas = curve.areas(points.negative, points.positive, points.offsets)
        both = batch.xp.flatnonzero(areas.negatives * areas.positives)
        negatives, positives = areas.negatives[both], areas.positives[both]
        return _summed(
            slicing, entities.rows[both], negatives + positives, auc=areas.ordered[both] / (negatives * positives)
        )


@dataclass(frozen=True)
class QueryScores(Summary):
    """The `mass` of the queries, and the sums of their `ndcg`, `average_precision`, `reciprocal_rank`, `precision`,
    `recall` and `hit` at the cut-off k.
    """

    k: int | None

    def accumulate(self, rows: RankingRows, slicing: Slicing) -> Sums:
        batch, queries = rows.batch, rows.queries
        for by in slicing.entry:
            cause = "differs within one query, and a query lies in one slice."
            queries.require_constant(batch, slicing.codes(by), by.wanted, cause)
        if batch.layout.weight is not None:
            queries.require_constant(
                batch, batch.weight, batch.layout.weight, "differs within one query, which has one weight."
            )
        scores = batch.shared((self, rows.model), self._scores, rows)
        return _summed(slicing, queries.rows, None if batch.weight is None else batch.weight[queries.rows], **scores)

    def _scores(self, rows: RankingRows) -> dict[str, Array]:
        xp, queries = rows.xp, len(rows.queries.rows)
        found, ideal = self._cut(rows.placed), self._cut(rows.ideal)

        def total(query: Array, values: Array | None = None) -> Array:
            return xp.bincount(query, values, queries) if len(query) else xp.zeros(queries)

        def share(part: Array, whole: Array) -> Array:
            return part / xp.where(whole > 0, whole, 1)

        dcg, best = (total(side.query, side.gain / xp.log2(side.rank + 1.0)) for side in (found, ideal))
        hits, relevant, nth = total(found.query), total(rows.ideal.query), places(found.query)
        return {
            "ndcg": share(dcg, best),
            "average_precision": share(total(found.query, nth / found.rank), relevant),
            "reciprocal_rank": total(found.query, (nth == 1) / found.rank),
            "precision": share(hits, total(rows.retrieved)) if self.k is None else hits / self.k,
            "recall": share(hits, relevant),
            "hit": (hits > 0).astype(np.float64),
        }

    def _cut(self, placed: Placed) -> Placed:
        if self.k is None:
            return placed
        kept = namespace(placed.rank).flatnonzero(placed.rank <= self.k)
        return Placed(*(column[kept] for column in placed))


def _summed(slicing: Slicing, rows: Array, weight: Array | None, **columns: Array) -> Sums:
    """Sum one value for each entity. An entity's group is that of its row in `rows`."""

    def kernel(groups: Groups) -> Array:
        return sums.tally(
            list(columns.values()), weight, groups if groups.ids is None else Groups(groups.ids[rows], groups.count)
        )

    return Sums.of(slicing, ("mass", *columns), kernel)
