"""Large unweighted batches without a sort: one partition pass, then a table in shared memory for each bucket."""

import cupy as cp
import numpy as np
from numpy.typing import NDArray

from evalstream_kernels.curve.cuda_marks import Marks
from evalstream_kernels.curve.cuda_rows import Rows, row_types
from evalstream_kernels.curve.points import Points
from evalstream_kernels.launch import ctype, grid, kernel, shared_memory_limit

FEWEST_ROWS = 1 << 24  # below this, sorting is faster
CELLS = 1 << 15  # in one bucket
PARTS = 4  # of a bucket: the table of one part is 64 KiB, which every supported card has
PIECE = 1 << 19  # the most entries that one block reads
THREADS = 1024
TABLE_THREADS = 512


def suits(rows: Rows) -> bool:
    """Say whether the rows are enough to repay the tables, and the buckets few enough for one partition pass."""
    return FEWEST_ROWS <= len(rows.score) <= 1 << 31 and 4 * (THREADS * _items() + _buckets(rows)) <= _shared_bytes()


def tally(rows: Rows) -> Points:
    n, buckets, table = len(rows.score), _buckets(rows), 8 * CELLS // PARTS
    macros = {"GROUPED": int(rows.groups.ids is not None), "THREADS": THREADS, "ITEMS": _items()}
    measure, scatter = (
        _allowed(kernel("curve/partition.cu", name, **macros, **row_types(rows.score, rows.labels)), _shared_bytes())
        for name in ("measure", "scatter")
    )
    mark, count = (
        kernel("curve/tables.cu", name, SCORE=ctype(rows.score.dtype), PARTS=PARTS, THREADS=TABLE_THREADS)
        for name in ("mark", "count")
    )

    counted = cp.zeros(buckets, np.uint32)
    measure(grid(n, THREADS, 1), (THREADS,), (*rows.cells, np.int32(buckets), counted), shared_mem=4 * buckets)
    entries, words = cp.empty(n, np.uint16), cp.zeros(buckets * CELLS // 32, np.uint32)
    sizes = counted.get().astype(np.int64)
    starts = sizes.cumsum() - sizes
    tile = THREADS * _items()
    arguments = *rows.cells, *rows.label_test, np.int32(buckets), cp.asarray(starts.astype(np.uint32)), entries
    scatter((-(-n // tile),), (THREADS,), arguments, shared_mem=4 * (tile + buckets))

    pieces = cp.asarray(_pieces(starts, sizes))
    mark((len(pieces),), (TABLE_THREADS,), (entries, pieces, words))
    groups = rows.groups.count
    first_cells = cp.arange(groups + 1, dtype=np.int64) << rows.packing.code_bits if groups > 1 else None
    marks = Marks.count(words)
    points = marks.allocate(first_cells, np.dtype(np.int64), rows.score.dtype, 0)
    points.negative.fill(0)
    points.positive.fill(0)
    arguments = entries, pieces, words, marks.before, *rows.coding, points.keys, points.negative, points.positive
    _allowed(count, table)((len(pieces) * PARTS,), (TABLE_THREADS,), arguments, shared_mem=table)
    return points


def _buckets(rows: Rows) -> int:
    return -(-(rows.groups.count << rows.packing.code_bits) // CELLS)


def _shared_bytes() -> int:
    """Return the dynamic shared memory that a block can have beside its few static words."""
    return shared_memory_limit() - 256


def _items() -> int:
    """Return the rows for each thread of a partition tile."""
    return 24 if _shared_bytes() > 128 << 10 else 8


@cp.memoize(for_each_device=True)  # type: ignore[untyped-decorator]
def _allowed(launch: cp.RawKernel, shared_bytes: int) -> cp.RawKernel:
    """Return `launch`, with its limit on dynamic shared memory raised."""
    launch.max_dynamic_shared_size_bytes = shared_bytes
    return launch


def _pieces(starts: NDArray[np.int64], sizes: NDArray[np.int64]) -> NDArray[np.uint32]:
    """Return (bucket, begin, end) for each piece, longest first so that no long one is left to run alone."""
    used = np.flatnonzero(sizes)  # few, as a rule
    starts, sizes = starts[used], sizes[used]
    counts = -(-sizes // PIECE)
    owner = np.repeat(np.arange(len(used)), counts)
    begin = starts[owner] + (np.arange(len(owner)) - (counts.cumsum() - counts)[owner]) * PIECE
    end = np.minimum(begin + PIECE, (starts + sizes)[owner])
    return np.stack([used[owner], begin, end], axis=1)[np.argsort(begin - end)].astype(np.uint32)
