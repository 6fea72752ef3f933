"""The graphs that join tables on keys, and that bring an entity's rows together."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any
from uuid import uuid4

from evalstream.errors import EvalError
from evalstream.sources.contract import Wanted
from evalstream.sources.join.audit import Audit, conclude
from evalstream.sources.join.exchange import Flow, exchange
from evalstream.sources.join.match import Join
from evalstream.sources.rows import Rows
from evalstream.sources.table import Pace, Reading, Stream, Table
from evalstream.sources.tasks import task


def joined(join: Join, tables: Sequence[Table], together: Wanted | None, pace: Pace) -> Stream:
    """Plan the join of the data, which is the first table, with the sides. The last part concludes the audit."""
    data, *others = tables
    inner = _inner(tables, pace)
    shared = [key for key in join.recipe.keys if all(key in side.keys for side in join.sides)]
    on = [together] if together in shared and together is not None else shared

    def heads() -> list[Rows]:
        return [join.recipe.with_keys(data.head()), *(table.head() for table in others)]

    keyed = data.stream(inner).map(join.recipe.with_keys)
    flows = [Flow(keyed, on, lambda: heads()[0], partial(_units, [data]), data.drifts)]
    for side, table in zip(join.sides, others, strict=True):
        own = [side.keys[key] for key in on]
        flows.append(Flow(table.stream(inner), own, table.head, partial(_units, [table]), table.drifts))
    buckets, graph = exchange(flows, inner)

    name, size = f"join-{uuid4().hex}", max(1, sum(flow.size for flow in flows) // len(buckets))
    most = None if together else pace.chunk_rows(data.size / data.rows if data.rows else 1)
    parts, audits = [], []
    for number, bucket in enumerate(buckets):
        key, audit = (name, number), (f"audit-{name}", number)
        graph[key] = task(key, partial(_matched, join, bucket.open), bucket.needs)
        graph[audit] = task(audit, itemgetter(1), [key])
        parts.append(Reading(partial(_chunks, most), size, (key,)))
        audits.append(audit)
    stream = Stream(parts, graph)
    if together and len(buckets) > 1 and on != [together]:
        flow = Flow(stream, [together], lambda: join.match(heads())[0], partial(_units, tables), _any_drifts(tables))
        stream = _gathered(flow, inner)
    keys = " and ".join(repr(key.column) for key in join.recipe.keys)
    counts = [(table.name, table.rows) for table in tables]
    parts = [*stream.parts, Reading(partial(conclude, keys, counts), 0, audits)]
    return Stream(parts, stream.graph).map(partial(Rows.to, device=pace.device))


def grouped(
    plan: Callable[[Pace], Stream], head: Callable[[], Rows], tables: Sequence[Table], together: Wanted, pace: Pace
) -> Stream:
    """Plan chunks that each hold all the rows of their values of `together`."""
    inner = _inner(tables, pace)
    flow = Flow(plan(inner), [together], head, partial(_units, tables), _any_drifts(tables))
    return _gathered(flow, inner).map(partial(Rows.to, device=pace.device))


def _inner(tables: Sequence[Table], pace: Pace) -> Pace:
    """Rows that are parsed on the host are also matched there, which needs no cuDF."""
    on_gpu = pace.device == "gpu" and any(table.reaches_gpu() for table in tables)
    return Pace("gpu" if on_gpu else "cpu", pace.partition_rows, pace.readers)


def _gathered(flow: Flow, pace: Pace) -> Stream:
    buckets, graph = exchange([flow], pace)
    size = max(1, flow.size // len(buckets))
    return Stream([Reading(partial(_iterated, bucket.open), size, bucket.needs) for bucket in buckets], graph)


def _units(tables: Sequence[Table]) -> list[Any]:
    return [table.units() for table in tables]


def _any_drifts(tables: Sequence[Table]) -> bool:
    return any(table.drifts for table in tables)


def _iterated(open: Callable[..., list[Rows]], *inputs: Any) -> Iterator[Rows]:
    return iter(open(*inputs))


def _matched(join: Join, open: Callable[..., list[Rows]], *inputs: Any) -> tuple[Rows, Audit]:
    if not (tables := open(*inputs)):
        raise EvalError(f"There are no rows in {join.data}.")
    return join.match(tables)


def _chunks(most: int | None, matched: tuple[Rows, Audit]) -> Iterator[Rows]:
    return matched[0].split(most)
