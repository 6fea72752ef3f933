"""How many rows each bucket has, which says how far an interval can be trusted."""

from dataclasses import dataclass

from evalstream.batch.rows import Rows
from evalstream.batch.slicing import Slicing
from evalstream.states.base import Summary
from evalstream.states.sums import Sums
from evalstream_kernels import sums


@dataclass(frozen=True)
class Census(Summary):
    def accumulate(self, rows: Rows, slicing: Slicing) -> Sums:
        return Sums.of(slicing, ("rows",), lambda groups: sums.tally([], None, groups))
