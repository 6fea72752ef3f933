"""Joining one bucket of keys, with array operations that serve both devices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from evalstream.config.spec import Missing
from evalstream.sources.columns.combine import concatenate_columns
from evalstream.sources.contract import Wanted
from evalstream.sources.join.audit import Audit, Fault
from evalstream.sources.join.keys import as_key, key_type, shared_codes
from evalstream.sources.recipe import Recipe
from evalstream.sources.rows import Rows
from evalstream_kernels.arrays import Array, module_for, namespace

_DROP = "To leave out the ids that are not in every file, set `missing: drop`."
_EMPTY = "For an absent hypothesis, `missing: empty` scores deletions and `missing: drop` leaves the row out."
_UNIQUE = "Each id must occur once in each file."


class Side(NamedTuple):
    """A table beside the data."""

    name: str
    keys: dict[Wanted, Wanted]
    """Its column for each of the data's keys. A lookup may have only some of them."""
    columns: Sequence[Wanted]
    lookup: bool


@dataclass(frozen=True, slots=True)
class Join:
    data: str
    sides: Sequence[Side]
    """Lookups last."""
    recipe: Recipe
    missing: Missing
    outer: bool

    def match(self, tables: Sequence[Rows]) -> tuple[Rows, Audit]:
        """Return the joined and filtered rows, or none if the audit has faults. `tables` are the data and the sides."""
        data, *others = tables
        audit, keys = Audit([table.rows for table in tables]), self.recipe.keys
        models = [other for side, other in zip(self.sides, others, strict=True) if not side.lookup]
        (ours, *theirs), count = self._codes(data, keys, self.sides, models)
        slots = [self._slots(*each, count, audit) for each in zip(self.sides, models, theirs, strict=False)]
        extras, distinct = _extras(ours, theirs, count)
        rows, codes = data, ours
        if self.outer:
            rows = self._extended(data, models, extras)
            codes = namespace(ours).concatenate(
                [ours, *(each[extra] for each, extra in zip(theirs, extras, strict=True))]
            )
        else:
            for side, other, extra in zip(self.sides, models, extras, strict=False):
                fault = Fault(f"in {side.name} but not in {self.data}", _DROP)
                self._unmatched(audit, fault, other, extra, [*side.keys.values()])
        for index, (side, other) in enumerate(zip(self.sides, others, strict=True)):
            if side.lookup:
                (own, its), bound = self._codes(rows, [*side.keys], [side], [other])
                found = self._slots(side, other, its, bound, audit)[own]
            else:
                found = slots[index][codes]
            rows = rows.beside(other.only(side.columns).take_or_null(found))
        rows = self.recipe.with_cuts(rows)
        kept = self.recipe.passes(rows, lambda wanted: self._unknown(rows, wanted))
        if distinct < data.rows:
            self._repeats(audit, self.data, data, ours, keys, None if kept is None else kept[: data.rows])
        kept = self._without_missing(rows, kept, audit)
        rows = rows.only(self.recipe.output)
        audit.no_rows = rows.none() if audit.dropped else None
        return rows.none() if audit.faults else rows if kept is None else rows.keep(kept), audit

    def _codes(
        self, rows: Rows, keys: Sequence[Wanted], sides: Sequence[Side], others: Sequence[Rows]
    ) -> tuple[list[Array], int]:
        theirs = [[other.columns[side.keys[key]] for key in keys] for side, other in zip(sides, others, strict=False)]
        return shared_codes([[rows.columns[key] for key in keys], *theirs], [rows.names[key] for key in keys])

    def _slots(self, side: Side, rows: Rows, codes: Array, count: int, audit: Audit) -> Array:
        """Return the side's row for each code, or -1."""
        xp = module_for(rows.device)
        slots = xp.full(count, -1, np.int32)
        slots[codes] = xp.arange(rows.rows, dtype=np.int32)
        if int(xp.count_nonzero(slots >= 0)) < rows.rows:
            self._repeats(audit, side.name, rows, codes, [*side.keys.values()], None)
        return slots

    def _repeats(
        self, audit: Audit, name: str, rows: Rows, codes: Array, keys: Sequence[Wanted], among: Array | None
    ) -> None:
        """Record each repeated key once, at its second row."""
        xp = module_for(rows.device)
        positions = xp.arange(rows.rows) if among is None else xp.flatnonzero(among)
        positions = positions[xp.argsort(codes[positions], kind="stable")]
        ordered = codes[positions]
        again = ordered[1:] == ordered[:-1]
        again[1:] &= ~again[:-1].copy()
        audit.record(Fault(f"repeated in {name}", _UNIQUE), rows, xp.sort(positions[1:][again]), keys)

    def _extended(self, data: Rows, models: Sequence[Rows], extras: Sequence[Array]) -> Rows:
        """Return the data with a row for each key that it lacks: null, but for the key."""
        xp, keys = module_for(data.device), {}
        for wanted in filter(self.recipe.is_key, data.columns):
            key = Wanted(wanted.column, "key")
            added = zip(self.sides, models, extras, strict=False)
            pieces = [data.columns[wanted], *(other.columns[side.keys[key]].take(rows) for side, other, rows in added)]
            type = key_type([piece.type for piece in pieces], data.names[key])
            keys[wanted] = concatenate_columns([as_key(piece, type) for piece in pieces], data.names[key])
        rest = data.only(wanted for wanted in data.columns if wanted not in keys)
        rows = rest.take_or_null(xp.concatenate([xp.arange(data.rows), xp.full(sum(map(len, extras)), -1)]))
        return replace(rows, columns={**rows.columns, **keys})

    def _unknown(self, rows: Rows, wanted: Wanted) -> Array | None:
        """Mask the rows that a column's table lacks. `where` must not hide them from the audit."""
        return None if self.recipe.from_keys(wanted) else rows.origins[rows.tables.get(wanted, 0)].absent()

    def _without_missing(self, rows: Rows, kept: Array | None, audit: Audit) -> Array | None:
        """Account for the kept rows that a side lacks, and return the mask of those that stay."""
        added = rows.origins[0].absent()
        for side, origin in zip(self.sides, rows.origins[1:], strict=True):
            absent = origin.absent()
            if absent is None or (not side.lookup and (self.outer or self.missing == "empty")):
                continue
            absent = absent if kept is None else absent & kept
            absent = absent if added is None else absent & ~added
            positions = namespace(absent).flatnonzero(absent)
            texts = not side.lookup and any(wanted.role == "text" for wanted in side.columns)
            fault = Fault(f"in {self.data} but not in {side.name}", _EMPTY if texts else _DROP)
            self._unmatched(audit, fault, rows, positions, self.recipe.keys)
            if self.missing == "drop":
                kept = ~absent if kept is None else kept & ~absent
        return kept

    def _unmatched(self, audit: Audit, fault: Fault, rows: Rows, positions: Array, keys: Sequence[Wanted]) -> None:
        if self.missing != "drop":
            audit.record(fault, rows, positions, keys)
        elif len(positions):
            audit.dropped[f"id {fault.description}"] += len(positions)


def _extras(ours: Array, theirs: Sequence[Array], count: int) -> tuple[list[Array], int]:
    """Return each side's rows whose key neither the data nor an earlier side has, and the data's distinct keys."""
    xp = namespace(ours)
    seen, extras = xp.zeros(count, np.bool_), []
    seen[ours] = True
    distinct = int(xp.count_nonzero(seen))
    for codes in theirs:
        extras.append(xp.flatnonzero(~seen[codes]))
        seen[codes[extras[-1]]] = True
    return extras, distinct
