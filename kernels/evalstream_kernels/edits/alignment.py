"""The alignment of one pair, for display. A Python integer holds a whole column of the table, two bits to a cell."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence


def align(reference: Sequence[Hashable], hypothesis: Sequence[Hashable]) -> list[tuple[int | None, int | None]]:
    """Return the index pairs of the alignment whose edits `compare` counts, in order.

    (i, j) is a match or a substitution, (i, None) a deletion and (None, j) an insertion.
    """
    columns = list(_columns(reference, hypothesis))
    steps: list[tuple[int | None, int | None]] = []
    i, j = len(reference) - 1, len(hypothesis) - 1
    while i >= 0 or j >= 0:
        inserts = i < 0 or (j >= 0 and columns[j][0] >> i & 1)
        deletes = not inserts and (j < 0 or columns[j][1] >> i & 1)
        steps.append((None if inserts else i, None if deletes else j))
        i -= not inserts
        j -= not deletes
    return steps[::-1]


def _columns(reference: Sequence[Hashable], hypothesis: Sequence[Hashable]) -> Iterator[tuple[int, int]]:
    """Yield, for each hypothesis token, the rows that an insertion reaches at least cost, and those a deletion does."""
    places: defaultdict[Hashable, int] = defaultdict(int)
    for row, token in enumerate(reference):
        places[token] |= 1 << row
    every_row = (1 << len(reference)) - 1
    vp, vn = every_row, 0
    for token in hypothesis:
        equal = places[token]
        seeds = equal & vp
        hn_above = (seeds + vp) ^ seeds ^ vp
        free = hn_above | equal | vn
        hp = (vn | ~(free | vp)) & every_row
        hp_above = hp << 1 | 1
        vp, vn = (hn_above | ~(free | hp_above)) & every_row, hp_above & free & every_row
        yield hp, vp
