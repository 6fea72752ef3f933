"""The summaries of per-entity metrics: each entity is scored whole, and its score is then summed like a row's."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from evalstream.batch.binary import BinaryRows
from evalstream.batch.entities import Entities
from evalstream.batch.ranking import Placed, RankingRows, places
from evalstream.batch.slicing import Slicing
from evalstream.batch.values import recode
from evalstream.errors import EvalError
from evalstream.plain import plain
from evalstream.states.base import Summary
from evalstream.states.sums import Sums, bucketed, cell_keys, compact
from evalstream_kernels import curve, sums
from evalstream_kernels.arrays import Array, Groups, namespace

STEPS = "the steps of gauc's windows"
"""A fact: all the data's steps in order, as JSON; or empty, where they are not known beforehand."""


@dataclass(frozen=True)
class GroupAreas(Summary):
    """Over the groups with both classes: their rows' `mass`, and the sum of each group's `auc` times its mass."""

    group: str

    def accumulate(self, rows: BinaryRows, slicing: Slicing) -> Sums:
        batch = rows.batch
        entities, window = batch.shared("groups", Entities.of, batch, batch.layout.entity), batch.config.window
        if window and window.size > 1 and slicing.entry and (by := slicing.entry[0]).wanted.role == "step":
            if steps := batch.agree(STEPS, ""):
                return _by_window(rows, slicing, entities, json.loads(steps), window.size)
            cause = (
                f"differs within one {self.group!r}. Scoring a group over several steps needs all steps to be known "
                "beforehand: use `evaluate`, or a window of `size: 1`."
            )
            entities.require_constant(batch, slicing.codes(by), by.wanted, cause)
        first_rows, mass, auc = _areas(rows, entities.within(slicing.groups))
        return _summed(slicing, first_rows, mass, auc=auc)


def _areas(rows: BinaryRows, entities: Entities) -> tuple[Array, Array, Array]:
    """Return a row, the mass and the AUC of each entity with both classes."""
    points = curve.build(*rows.trials(entities.groups), 2 * rows.batch.rows)
    areas = curve.areas(points.negative, points.positive, points.offsets)
    both = rows.xp.flatnonzero(areas.negatives * areas.positives)
    negatives, positives = areas.negatives[both], areas.positives[both]
    return entities.rows[both], negatives + positives, areas.ordered[both] / (negatives * positives)


def _by_window(rows: BinaryRows, slicing: Slicing, entities: Entities, steps: list[Any], size: int) -> Sums:
    """A group's AUC over several steps does not follow from that of each, so here a cell is a whole window.

    Windows that end `size` steps apart do not overlap, and are scored in one pass.
    """
    count, size = len(steps), min(size, len(steps))
    position = {step: i for i, step in enumerate(steps)}
    found = [None if step is None else position.get(plain(step), -1) for (step,) in slicing.keys]
    if -1 in found:
        raise EvalError(
            f"The step {slicing.keys[found.index(-1)][0]!r} is new, and gauc's windows are already settled."
        )
    (groups, shape), parts = bucketed(slicing), []
    for phase in range(size):
        ends = [count if step is None else min(step + (phase - step) % size, count) for step in found]
        window = recode(slicing.groups.ids, ends)  # `count` stands for no window
        first_rows, mass, auc = _areas(rows, entities.within(Groups(window, count + 1)))
        kept = rows.xp.flatnonzero(window[first_rows] < count)
        first_rows = first_rows[kept]
        keys, (ids,) = compact(cell_keys(_at(groups, first_rows), window[first_rows], count))
        table = sums.tally([auc[kept]], mass[kept], Groups(ids, max(len(keys), 1)))
        parts.append(Sums(shape, ("mass", "auc"), keys, table[: len(keys)], count))
    return parts[0].merge(parts[1:])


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
        return sums.tally(list(columns.values()), weight, _at(groups, rows))

    return Sums.of(slicing, ("mass", *columns), kernel)


def _at(groups: Groups, rows: Array) -> Groups:
    return groups if groups.ids is None else Groups(groups.ids[rows], groups.count)
