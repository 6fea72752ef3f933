"""Large merges on the CPU, cut into pieces that threads share, and whose steps reuse their memory."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import pairwise

import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.curve.cpu_fill import fill
from evalstream_kernels.curve.keys import cell_mask
from evalstream_kernels.curve.points import Points

PIECE = 2**20
"""In points. The arrays of a smaller one would get no huge pages, and cost more in page faults than threads save."""
_SAMPLES_IN_A_PIECE = 128

_THREADS = ContextVar("merging threads", default=1)


@contextmanager
def merging_on(threads: int) -> Iterator[None]:
    """Let each merge that this thread starts on the CPU use so many threads."""
    token = _THREADS.set(threads)
    try:
        yield
    finally:
        _THREADS.reset(token)


def in_pieces(
    merge: Callable[[Sequence[Points]], Points],
    parts: Sequence[Points],
    shift: int,
    at_once: Callable[[Sequence[Points], int], bool],
) -> Points:
    """Return `merge(parts)`, which must give their curve at `shift`. `at_once` says whether it takes one step."""
    total, threads, first = sum(len(part.keys) for part in parts), _THREADS.get(), parts[0]
    if total < 2 * PIECE or (threads <= 1 and at_once(parts, shift)):
        return merge(parts)
    loop = partial(_merge_pieces, merge, _pieces(parts, shift), threads)
    return fill(loop, (), total, first.groups, first.negative.dtype, first.dtype, shift)


def _pieces(parts: Sequence[Points], shift: int) -> list[tuple[int, list[Points]]]:
    """Cut all parts at the same cells. Return each piece's first group, and its views of the parts from there on."""
    step = max(1, PIECE // _SAMPLES_IN_A_PIECE)
    keys = np.concatenate([part.keys[::step] for part in parts]) & cell_mask(parts[0].dtype, shift)
    groups = np.concatenate([part.offsets.searchsorted(np.arange(0, len(part.keys), step), "right") for part in parts])
    chosen = np.lexsort((keys, groups))[_SAMPLES_IN_A_PIECE::_SAMPLES_IN_A_PIECE]
    cuts = list(zip((groups[chosen] - 1).tolist(), keys[chosen], strict=True))
    edges = [0, *(group for group, _ in cuts), parts[0].groups - 1]

    def views(part: Points) -> Iterator[Points]:
        offsets = part.offsets
        inner = (offsets[g] + part.keys[offsets[g] : offsets[g + 1]].searchsorted(key) for g, key in cuts)
        for (start, stop), (first, last) in zip(pairwise([0, *inner, len(part.keys)]), pairwise(edges), strict=True):
            yield part.between(start, stop, slice(first, last + 2))

    return [(group, piece) for group, *piece in zip(edges, *map(views, parts), strict=False)]


def _merge_pieces(
    merge: Callable[[Sequence[Points]], Points],
    pieces: Sequence[tuple[int, Sequence[Points]]],
    threads: int,
    keys: Array,
    offsets: Array,
    negative: Array,
    positive: Array,
) -> None:
    """A piece's place is known only once those before it are merged, so a few at a time are merged and then copied."""

    def copy(piece: Points, start: int) -> None:
        place = slice(start, start + len(piece.keys))
        keys[place], negative[place], positive[place] = piece.keys, piece.negative, piece.positive

    end = 0
    with ThreadPoolExecutor(threads) as pool:
        for first in range(0, len(pieces), threads):
            groups, views = zip(*pieces[first : first + threads], strict=True)
            merged, starts = list(pool.map(merge, views)), []
            for group, piece in zip(groups, merged, strict=True):
                offsets[group + 1 : group + len(piece.offsets)] = end + piece.offsets[1:]
                starts.append(end)
                end += len(piece.keys)
            list(pool.map(copy, merged, starts))
