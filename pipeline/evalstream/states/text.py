"""The sums of the text task."""

from dataclasses import dataclass, replace

from evalstream.batch.slicing import Slicing
from evalstream.batch.text import TextRows
from evalstream.states.base import Summary
from evalstream.states.sums import Sums
from evalstream_kernels.edits import Unit


@dataclass(frozen=True)
class EditTotals(Summary):
    """The `mass` of all pairs and of the `wrong` ones, and the sums of `distance` and of the reference's `length`."""

    unit: Unit
    weighted: bool = True

    def accumulate(self, rows: TextRows, slicing: Slicing) -> Sums:
        edits, weight = rows.edits(self.unit), rows.batch.weight if self.weighted else None
        return Sums.tally(slicing, weight, wrong=edits.distance > 0, distance=edits.distance, length=edits.length)

    def unweighted(self) -> Summary:
        return replace(self, weighted=False)


@dataclass(frozen=True)
class EditKinds(Summary):
    """The sums of `substitutions`, `deletions` and `insertions` of words."""

    priority = 1

    def accumulate(self, rows: TextRows, slicing: Slicing) -> Sums:
        edits = rows.edits("words", counts=True)
        kinds = {"substitutions": edits.substitutions, "deletions": edits.deletions, "insertions": edits.insertions}
        return Sums.tally(slicing, rows.batch.weight, **kinds)


@dataclass(frozen=True)
class EditRates(Summary):
    """The `mass` of all pairs, and the sum of each pair's `distance` over its reference's length."""

    def accumulate(self, rows: TextRows, slicing: Slicing) -> Sums:
        return Sums.tally(slicing, rows.batch.weight, distance=rows.rates())
