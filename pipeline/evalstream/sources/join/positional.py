"""Tables side by side, matched by row position."""

from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any, cast

from evalstream.errors import EvalError
from evalstream.sources.contract import dealt
from evalstream.sources.rows import Rows
from evalstream.sources.table import CountedTable, Pace, Reading, Stream, Table


def require_equal(names: Sequence[str], counts: Sequence[int | None]) -> None:
    """Refuse tables whose known lengths differ."""
    known = [(name, count) for name, count in zip(names, counts, strict=True) if count is not None]
    for name, count in known[1:]:
        if count != known[0][1]:
            raise EvalError(
                f"{known[0][0]} has {known[0][1]:,} rows, but {name} has {count:,}. Without `id`, files are matched "
                "by row position, and must be equally long."
            )


def zipped(tables: Sequence[Table], pace: Pace) -> Stream:
    names, size, rows = [table.name for table in tables], sum(table.size for table in tables), tables[0].rows
    if rows and all(table.rows for table in tables):
        stretches = Pace(pace.device, None, pace.readers).stretches(size, rows)
        counted = cast(Sequence[CountedTable], tables)
        return Stream([_part(names, [[table.between(*each, pace)] for table in counted]) for each in stretches])
    # Where a row of text starts is known only by reading up to it, so one task reads all.
    streams = [table.stream(pace) for table in tables]
    graph = {key: task for stream in streams for key, task in stream.graph.items()}
    return Stream([_part(names, [stream.parts for stream in streams])], graph)


def _part(names: Sequence[str], tables: Sequence[Sequence[Reading]]) -> Reading:
    parts = [part for table in tables for part in table]
    needs = [key for part in parts for key in part.needs]
    return Reading(partial(_read, names, tables), sum(part.size for part in parts), needs)


def _read(names: Sequence[str], tables: Sequence[Sequence[Reading]], *inputs: Any) -> Iterator[Rows]:
    given = iter(inputs)
    readers = [_chained(parts, dealt(parts, given)) for parts in tables]
    pending, done = [next(reader, None) for reader in readers], 0
    while len(chunks := [rows for rows in pending if rows is not None]) == len(readers):
        count = min(rows.rows for rows in chunks)
        yield reduce(Rows.beside, (rows.slice(0, count) for rows in chunks))
        pending = [
            rows.slice(count, rows.rows) if rows.rows > count else next(reader, None)
            for rows, reader in zip(chunks, readers, strict=True)
        ]
        done += count
    left = [
        (rows.rows if rows else 0) + sum(more.rows for more in reader)
        for rows, reader in zip(pending, readers, strict=True)
    ]
    require_equal(names, [done + count for count in left])


def _chained(parts: Sequence[Reading], inputs: Sequence[list[Any]]) -> Iterator[Rows]:
    return (rows for part, own in zip(parts, inputs, strict=True) for rows in part.read(*own))
