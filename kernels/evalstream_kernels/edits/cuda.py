"""Launchers for short.cu, which gives a pair to a thread, and long.cu, which spreads one over many warps."""

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.edits import Unit
from evalstream_kernels.edits.cuda_tokens import Tokens, tokenize
from evalstream_kernels.launch import NULL, grid, kernel, multiprocessors

_THREADS = 128
_MAX_BATCH = 1024
_SHORT = 512
_SHORT_WITH_COUNTS = 256  # a thread's trace grows with the square of this
_STRIP = 1024
_SCRATCH_BYTES = 2**28
"""About the most that traces take, and the edges of long pairs. A pair of the greatest length takes twice this."""


def compare(references: Ragged, hypotheses: Ragged, unit: Unit, fields: Array) -> None:
    """Fill `fields`, which has a row for each field of Edits that is wanted."""
    tokens, counts = tokenize(references, hypotheses, unit), len(fields) > 2
    limit = max(1, min(tokens.longest, _SHORT_WITH_COUNTS if counts else _SHORT))
    _solve_short(tokens, limit, counts, fields)
    if tokens.longest <= limit:
        return
    lengths = cp.stack([cp.diff(side.offsets) for side in (tokens.references, tokens.hypotheses)])
    long = cp.flatnonzero((cp.maximum(*lengths) > limit) & (cp.minimum(*lengths) > 0))
    rows, (m, n) = long.get(), lengths[:, long].get().astype(np.int64)
    strips = -(-m // _STRIP)
    words = (strips - 1) * -(-n // 16) + counts * strips * ((n - 1) // _STRIP) * 64  # the scratch that long.cu lays out
    launches = np.cumsum(4 * words) // _SCRATCH_BYTES
    for launch in np.unique(launches):
        part = launches == launch
        _solve_long(tokens, rows[part], strips[part], words[part], counts, fields)


def _solve_short(tokens: Tokens, limit: int, counts: bool, fields: Array) -> None:
    rows = fields.shape[1]
    # Larger batches sort better, but there must be enough of them to keep the card busy to the end.
    batch = min(_MAX_BATCH, _THREADS * (1 + rows // (_THREADS * 16 * multiprocessors())))
    (blocks,), traces = grid(rows, batch, 256), NULL
    if counts:
        cells = _THREADS * limit * -(-limit // 32)
        blocks = min(blocks, _SCRATCH_BYTES // (8 * cells))
        traces = cp.empty((blocks, cells), np.uint64)
    sizes = {"THREADS": _THREADS, "MAX_BATCH": _MAX_BATCH, "MAX_LIMIT": _SHORT}
    solve = kernel("edits/short.cu", "solve_short", LAYERS=tokens.layers, COUNTS=int(counts), **sizes)
    solve((blocks,), (_THREADS,), (*tokens.columns(), np.int64(rows), np.int32(batch), np.int32(limit), traces, fields))


def _solve_long(tokens: Tokens, rows: Array, strips: Array, words: Array, counts: bool, fields: Array) -> None:
    """`rows`, and the `strips` and `words` of scratch of each, are on the host."""
    sweep, walk = (
        kernel("edits/long.cu", name, LAYERS=tokens.layers, STRIP=_STRIP) for name in ("sweep_strips", "walk_back")
    )
    jobs = cp.asarray(np.column_stack([rows, np.cumsum(words) - words]))
    job = np.repeat(np.arange(len(rows)), strips)
    strip = np.arange(len(job)) - (np.cumsum(strips) - strips)[job]
    # Every pair's first strip goes before any second one, which then seldom has to wait.
    tasks = cp.asarray(np.column_stack([job, strip]).astype(np.int32)[np.argsort(strip, kind="stable")])
    scratch, ticket = cp.full(int(words.sum()), -1, np.int32), cp.zeros(1, np.int32)
    common, warps = (*tokens.columns(), jobs), _THREADS // 32
    arguments = (*common, tasks, np.int32(len(job)), ticket, scratch, np.bool_(counts), fields)
    sweep(grid(len(job), warps), (_THREADS,), arguments)
    if counts:
        width = min(tokens.longest, _STRIP)
        blocks = min(-(-len(rows) // warps), _SCRATCH_BYTES // (8 * _THREADS * width))
        traces = cp.empty((blocks, _THREADS * width), np.uint64)
        arguments = (*common, np.int32(len(rows)), scratch, traces, np.int32(width), fields, np.int64(fields.shape[1]))
        walk((blocks,), (_THREADS,), arguments)
