"""How a request's columns are made: which table stores each, which are cut from others, and which filter the rows."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import reduce
from operator import and_
from typing import NamedTuple

from evalstream.config.inputs import Files
from evalstream.errors import EvalError
from evalstream.sources.conditions import Test
from evalstream.sources.contract import Request, Wanted
from evalstream.sources.cuts import Cut
from evalstream.sources.rows import Rows
from evalstream_kernels.arrays import Array


class Other(NamedTuple):
    """Files beside the data."""

    files: Files
    lookup: bool
    """Whether they only describe the data's rows, for `columns`, and so may have more ids than the data."""


class Recipe:
    def __init__(self, request: Request) -> None:
        self.data: dict[Wanted, str | None] = {}
        self.others: dict[Other, dict[Wanted, str | None]] = {}
        self.cuts: dict[Wanted, tuple[Wanted, Cut]] = {}
        """Each cut column's source, sources first."""
        self.tests: dict[Wanted, Test] = {}
        for name, condition in request.where.items():
            test = Test(name, condition)
            self.tests[Wanted(name, test.role)] = test
        self.output = (*request.wanted, request.together) if request.together else request.wanted
        for wanted in (*self.output, *self.tests):
            self._add(wanted, request, ())
        looked_up = [name for name, extra in request.columns.items() if extra.files]
        self.keys = [Wanted(key, "key") for key in request.keys if key not in looked_up] if self.others else []
        """The data's columns that other files are joined on."""
        for wanted in self.keys:
            self._add(wanted, request, ())

    @property
    def pushable(self) -> Mapping[Wanted, Test]:
        """The tests that a reader may skip rows by. A join needs every row, to tell removed ids from extra ones."""
        return {} if self.others else {wanted: test for wanted, test in self.tests.items() if wanted in self.data}

    def with_cuts(self, rows: Rows) -> Rows:
        """Add each cut column that the rows lack and have the source of."""
        columns, names, tables = dict(rows.columns), dict(rows.names), dict(rows.tables)
        for wanted, (source, cut) in self.cuts.items():
            if source in columns and wanted not in columns:
                columns[wanted] = cut.apply(columns[source], wanted.role)
                names[wanted], tables[wanted] = cut.name, tables.get(source, 0)
        return replace(rows, columns=columns, names=names, tables=tables)

    def with_keys(self, rows: Rows) -> Rows:
        """Add the keys that are cuts. Other cuts wait for the join, which may add rows."""
        if all(key in rows.columns for key in self.keys):
            return rows
        return self.with_cuts(rows).only([*rows.columns, *self.keys])

    def is_key(self, wanted: Wanted) -> bool:
        return wanted.files is None and Wanted(wanted.column, "key") in self.keys

    def from_keys(self, wanted: Wanted) -> bool:
        """Return whether a column is a key, or is cut from one."""
        return self.is_key(wanted) or (wanted in self.cuts and self.from_keys(self.cuts[wanted][0]))

    def passes(self, rows: Rows, excused: Callable[[Wanted], Array | None] = lambda _: None) -> Array | None:
        """Return a mask of the rows that `where` keeps, or None for all. `excused` masks rows that skip a test."""
        masks = []
        for wanted, test in self.tests.items():
            mask, skips = test.matches(rows.columns[wanted]), excused(wanted)
            masks.append(mask if skips is None else mask | skips)
        return reduce(and_, masks) if masks else None

    def finish(self, rows: Rows) -> Rows:
        """Turn stored columns into the wanted columns of the wanted rows."""
        if not (self.cuts or self.tests):
            return rows
        rows = self.with_cuts(rows)
        mask = self.passes(rows)
        return rows.only(self.output) if mask is None else rows.only(self.output).keep(mask)

    def _add(self, wanted: Wanted, request: Request, pending: tuple[str, ...]) -> None:
        name = wanted.column
        if wanted.files is not None:
            self.others.setdefault(Other(wanted.files, False), {})[wanted] = name
        elif name is None or (extra := request.columns.get(name)) is None:
            self.data[wanted] = name
        elif extra.files is not None:
            self.others.setdefault(Other(extra.files, True), {})[wanted] = extra.column
        elif name in pending:
            raise EvalError(f"columns.{name} is cut from itself. Give the new column a new name.")
        else:
            source = Wanted(extra.source, "key")
            self._add(source, request, (*pending, name))
            self.cuts[wanted] = (source, Cut.compile(name, extra.pattern or ""))
