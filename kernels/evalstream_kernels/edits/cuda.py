"""Launchers for short.cu, which gives a pair to a thread, and long.cu, which spreads one over many warps."""

from itertools import pairwise

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.edits import Unit
from evalstream_kernels.edits.cuda_tokens import Tokens, tokenize
from evalstream_kernels.launch import NULL, grid, kernel, multiprocessors

_THREADS = 128
_MAX_BATCH = 1024
_SHORT = 1024
_SHORT_WITH_COUNTS = 256  # a thread's trace grows with the square of this
_STRIP = 1024
_GROUP = 16  # as in myers.cuh
_SCRATCH_BYTES = 2**28
"""About the most that traces take, and the edges of long pairs. A pair of the greatest length takes twice this."""


def compare(references: Ragged, hypotheses: Ragged, unit: Unit, fields: Array) -> None:
    """Fill `fields`, which has a row for each field of Edits that is wanted."""
    tokens, counts = tokenize(references, hypotheses, unit), len(fields) > 2
    limit = max(1, min(tokens.longest, _SHORT_WITH_COUNTS if counts else _SHORT))
    _solve_short(tokens, limit, counts, fields)
    if tokens.longest > limit:
        _solve_long(tokens, limit, counts, fields)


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


def _solve_long(tokens: Tokens, limit: int, counts: bool, fields: Array) -> None:
    m, n = (cp.diff(side.offsets).astype(np.int64, copy=False) for side in (tokens.references, tokens.hypotheses))
    rows = cp.flatnonzero((cp.maximum(m, n) > limit) & (cp.minimum(m, n) > 0))
    if not len(rows):
        return
    strips, n = (m[rows] - 1) // _STRIP + 1, n[rows]
    words = (strips - 1) * ((n - 1) // _GROUP + 1)  # of scratch, as long.cu lays it out
    if counts:
        words += strips * ((n - 1) // _STRIP) * 64
    cuts = cp.flatnonzero(cp.diff(cp.cumsum(words) // (_SCRATCH_BYTES // 4))) + 1
    for start, stop in pairwise([0, *cuts.tolist(), len(rows)]):
        _launch_long(tokens, rows[start:stop], strips[start:stop], words[start:stop], counts, fields)


def _launch_long(tokens: Tokens, rows: Array, strips: Array, words: Array, counts: bool, fields: Array) -> None:
    sweep, walk = (
        kernel("edits/long.cu", name, LAYERS=tokens.layers, STRIP=_STRIP) for name in ("sweep_strips", "walk_back")
    )
    word_ends, task_ends = cp.cumsum(words), cp.cumsum(strips)
    jobs = cp.stack([rows, word_ends - words], axis=1)
    task = cp.arange(int(task_ends[-1]))
    job = cp.searchsorted(task_ends, task, "right")
    # Every pair's first strip goes before any second one, which then seldom has to wait.
    tasks = cp.sort((task - (task_ends - strips)[job]) * len(rows) + job)
    scratch, ticket = cp.full(int(word_ends[-1]), -1, np.int32), cp.zeros(1, np.int32)
    common, warps = (*tokens.columns(), jobs, np.int32(len(rows)), scratch, fields), _THREADS // 32
    sweep(grid(len(tasks), warps), (_THREADS,), (*common, tasks, np.int32(len(tasks)), ticket, np.bool_(counts)))
    if counts:
        width = min(tokens.longest, _STRIP)
        (blocks,) = grid(min(len(rows), _SCRATCH_BYTES // (8 * 32 * width)), warps)
        traces = cp.empty((blocks, _THREADS * width), np.uint64)
        walk((blocks,), (_THREADS,), (*common, np.int64(fields.shape[1]), traces, np.int32(width)))
