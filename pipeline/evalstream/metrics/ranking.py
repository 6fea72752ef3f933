"""Ranking metrics, as trec_eval defines them: means over the queries that have judgements."""

from pydantic import Field

from evalstream.metrics.registry import SHARE, Options, metric
from evalstream.states.base import Summary
from evalstream.states.entities import QueryScores
from evalstream.states.tables import Table
from evalstream_kernels.arrays import Array


class AtK(Options):
    k: int | None = Field(None, ge=1)

    def summary(self) -> Summary:
        return QueryScores(self.k)


@metric("ranking", AtK, better="higher", limits=SHARE)
def ndcg(q: Table) -> Array:
    """The sum of relevance / log2(1 + rank) over the first k results, over that of the best order."""
    return q.ndcg / q.mass


@metric("ranking", AtK, name="map", better="higher", limits=SHARE)
def mean_average_precision(q: Table) -> Array:
    """The sum of the precision at each relevant result among the first k, over the number of relevant documents."""
    return q.average_precision / q.mass


@metric("ranking", AtK, better="higher", limits=SHARE)
def mrr(q: Table) -> Array:
    """1 / the rank of the first relevant result, or 0 if none is among the first k."""
    return q.reciprocal_rank / q.mass


@metric("ranking", AtK, better="higher", limits=SHARE)
def precision(q: Table) -> Array:
    """The relevant results among the first k, over k; with no k, over the number of results."""
    return q.precision / q.mass


@metric("ranking", AtK, better="higher", limits=SHARE)
def recall(q: Table) -> Array:
    """The share of the relevant documents that are among the first k results."""
    return q.recall / q.mass


@metric("ranking", AtK, better="higher", limits=SHARE)
def hit_rate(q: Table) -> Array:
    """The share of queries with a relevant result among the first k."""
    return q.hit / q.mass
