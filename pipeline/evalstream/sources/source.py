"""The one implementation of `Source`: the data and the files beside it, made into the wanted rows."""

import copy
from collections.abc import Collection, Sequence
from functools import reduce

from evalstream.config.inputs import Files
from evalstream.errors import EvalError, suggest
from evalstream.sources.columns.convert import library_of
from evalstream.sources.contract import Feed, Input, Request, Span, Wanted
from evalstream.sources.files import FileTable
from evalstream.sources.fileset import FileSet
from evalstream.sources.frames import FrameTable
from evalstream.sources.inputs import in_memory, inputs_of
from evalstream.sources.join.match import Join, Side
from evalstream.sources.join.positional import require_equal, zipped
from evalstream.sources.names import Asked, find
from evalstream.sources.recipe import Other, Recipe
from evalstream.sources.rows import Rows
from evalstream.sources.spread import spread
from evalstream.sources.table import Pace, Stream, Table
from evalstream_kernels.arrays import Device


class Tables:
    def __init__(self, data: Files | object, request: Request) -> None:
        self._request = request
        self._recipe = recipe = Recipe(request)
        self._tables = [_open_data(data, recipe, request)]
        self._sides: list[Side] = []
        for other in sorted(recipe.others, key=lambda other: other.lookup):
            self._open_side(other, recipe.others[other])
        first = self._tables[0]
        self.name, self.rows, self.device = first.name, first.rows, first.device
        self.files = sum(table.files for table in self._tables)
        self.size = sum(table.size for table in self._tables)
        self.delivers = None if recipe.keys or recipe.tests else self.rows
        self.divisible = isinstance(first, FileTable) and not (self._sides or request.together)
        self._finished = False
        if not recipe.keys:
            require_equal([table.name for table in self._tables], [table.rows for table in self._tables])

    @property
    def schema(self) -> str:
        return "; ".join(table.schema for table in self._tables if isinstance(table, FileTable))

    def inputs(self) -> list[Input]:
        data, *others = self._tables
        found = inputs_of("data", data.entries) if isinstance(data, FileTable) else [in_memory(0)]
        for side, table in zip(self._sides, others, strict=True):
            assert isinstance(table, FileTable)
            found += inputs_of("lookup" if side.lookup else "joined", table.entries)
        return found

    def without(self, done: Sequence[Span]) -> "Tables":
        rest, data = copy.copy(self), self._tables[0]
        if self.divisible and isinstance(data, FileTable):
            rest._tables = [left := data.without(done)]
            rest.size, rest.rows = left.size, left.rows
        else:
            rest.size = rest.rows = 0
        rest.delivers = self.delivers and rest.rows
        rest._finished = not rest.size
        return rest

    def feed(self, device: Device, partition_rows: int | None, readers: int) -> Feed:
        if self._finished:
            return Feed([])
        request, pace = self._request, Pace(device, partition_rows, readers)
        if self._recipe.keys:
            from evalstream.sources.join.keyed import joined

            join = Join(self.name, self._sides, self._recipe, request.missing, request.keep_unmatched)
            stream = joined(join, self._tables, request.together, pace)
        elif request.together:
            from evalstream.sources.join.keyed import grouped

            stream = grouped(self._in_order, self._head, self._tables, request.together, pace)
        else:
            stream = spread(self._in_order(pace), pace)
        if stream.graph and "gpu" in (device, self.device):
            from evalstream.sources.tasks import synchronised

            return Feed(stream.parts, synchronised(stream.graph))
        return Feed(stream.parts, stream.graph)

    def _in_order(self, pace: Pace) -> Stream:
        stream = zipped(self._tables, pace) if self._sides else self._tables[0].stream(pace)
        return stream.map(self._recipe.finish)

    def _head(self) -> Rows:
        return self._recipe.finish(reduce(Rows.beside, (table.head() for table in self._tables)))

    def _open_side(self, other: Other, asked: Asked) -> None:
        keys = {key: key.column for key in self._recipe.keys if key.column}
        found = FileSet(other.files, self._request.folder, _expected(asked, keys.values()))
        shared = {key: name for key, name in keys.items() if find(name, found.names, found.name)}
        lacking = [name for key, name in keys.items() if key not in shared]
        if lacking and not (other.lookup and shared):
            raise EvalError(
                f"{found.name} has no column {lacking[0]!r} to join on. {suggest(lacking[0], found.names)} "
                "Without `id`, files are matched by row position."
            )
        # A lookup that names no column gives the one of its own name, or else its only one.
        own = {
            wanted: name or (wanted.column and find(wanted.column, found.names, found.name))
            for wanted, name in asked.items()
        }
        columns = {key: Wanted(name, "key", other.files) for key, name in shared.items()}
        table = FileTable(found, {**own, **{key: key.column for key in columns.values()}}, self._request.keys, {})
        self._tables.append(table)
        self._sides.append(Side(table.name, columns, list(asked), other.lookup))


def _open_data(data: Files | object, recipe: Recipe, request: Request) -> Table:
    if not recipe.data:
        raise EvalError("No column is read from `data`. Make the file that holds the labels the data.")
    if isinstance(data, Files):
        tests = recipe.pushable
        found = FileSet(data, request.folder, _expected(recipe.data, request.keys), tests.values())
        return FileTable(found, recipe.data, request.keys, tests)
    if library_of(data) in ("dask", "dask_cudf") and hasattr(data, "_meta"):
        from evalstream.sources.partitions import DaskTable

        return DaskTable(data, recipe.data, request.keys, request.identified)
    return FrameTable(data, recipe.data, request.keys)


def _expected(asked: Asked, keys: Collection[str]) -> list[str]:
    return [name for name in (*asked.values(), *keys) if name]
