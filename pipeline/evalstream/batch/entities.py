"""Rows that belong together, such as a query's or a user's. The source puts all of an entity's rows in one chunk."""

from dataclasses import dataclass

import numpy as np

from evalstream.batch.batch import Batch
from evalstream.sources.contract import Wanted
from evalstream_kernels.arrays import Array, Groups, namespace


@dataclass(frozen=True)
class Entities:
    ids: Array
    """Each row's entity, as int32."""
    rows: Array
    """One row of each entity."""

    @classmethod
    def of(cls, batch: Batch, wanted: Wanted) -> "Entities":
        """Null is an entity like any other value."""
        codes, values = batch.key(wanted).encode()
        entities = cls.numbered(codes, len(values))
        unit = batch.layout.unit
        if unit is not None and unit != wanted:
            cause = (
                f"differs within one {wanted.column!r}, so as `confidence.unit` it would split what belongs together."
            )
            entities.require_constant(batch, batch.units.values, unit, cause)
        return entities

    @classmethod
    def numbered(cls, codes: Array, count: int) -> "Entities":
        """Number the codes in [0, count) that occur."""
        xp = namespace(codes)
        rows = xp.full(count, -1, np.int64)
        rows[codes] = xp.arange(len(codes))
        occurs = rows >= 0
        return cls(codes, rows) if occurs.all() else cls((occurs.cumsum(dtype=np.int32) - 1)[codes], rows[occurs])

    @property
    def groups(self) -> Groups:
        return Groups(self.ids, len(self.rows))

    def within(self, slices: Groups) -> "Entities":
        """Split each entity by these slices."""
        if slices.ids is None or (slices.ids[self.rows][self.ids] == slices.ids).all():
            return self
        pairs, codes = namespace(self.ids).unique(
            self.ids.astype(np.int64) * slices.count + slices.ids, return_inverse=True
        )
        return Entities.numbered(codes.astype(np.int32), len(pairs))

    def require_constant(self, batch: Batch, values: Array, wanted: Wanted, cause: str) -> None:
        batch.refuse_any(values[self.rows][self.ids] != values, (wanted,), cause)
