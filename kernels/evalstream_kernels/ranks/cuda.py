"""Launchers for scores.cu, classes.cu and losses.cu."""

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array, Ragged
from evalstream_kernels.launch import NULL, ctype, kernel, multiprocessors
from evalstream_kernels.ranks import ABSENT, Losses, Ranks

_THREADS = 256
_SUMMARY_BYTES = 40
_LANE_BYTES = 128  # the least that a lane should read, to repay merging its summary
_PART_BYTES = 16384  # likewise for a part of a row
_MAX_PARTS = 2048  # one warp merges them
_PARTS_PER_MULTIPROCESSOR = 512  # several waves, so that the last one's idle warps cost little


def from_scores(scores: Array, label: Array, out: Ranks) -> bool:
    return _scan("ranks/scores.cu", "from_scores", scores, label, (out.rank, out.best))


def probability_losses(scores: Array, label: Array, eps: np.float64, out: Losses) -> bool:
    return _scan("ranks/losses.cu", "probability_losses", scores, label, (eps, out.log_loss, out.brier, out.total))


def from_classes(ranked: Ragged, label: Array, out: Array) -> None:
    rows = len(label)
    lanes = _team(len(ranked.values) // (4 * rows))
    types = {"CLASS": ctype(ranked.values.dtype), "OFFSET": ctype(ranked.offsets.dtype), "LABEL": ctype(label.dtype)}
    arguments = (ranked.values, ranked.offsets, label, np.int64(rows), np.int32(lanes), np.int32(ABSENT), out)
    kernel("ranks/classes.cu", "from_classes", **types)((-(-rows * lanes // _THREADS),), (_THREADS,), arguments)


def _team(lanes: int) -> int:
    """Round down to a power of two from 1 to 32."""
    return 1 << (min(max(lanes, 1), 32).bit_length() - 1)


def _scan(path: str, name: str, scores: Array, label: Array, arguments: tuple[object, ...]) -> bool:
    """Run a kernel built on scan.cuh, and return whether all values were good."""
    rows, classes = scores.shape
    row_bytes = classes * scores.itemsize
    lanes = _team(row_bytes // _LANE_BYTES)
    parts = max(1, min(row_bytes // _PART_BYTES, multiprocessors() * _PARTS_PER_MULTIPROCESSOR // rows, _MAX_PARTS))
    partial = cp.empty(rows * parts * _SUMMARY_BYTES, np.uint8) if parts > 1 else NULL
    status = cp.zeros(1 + rows if parts > 1 else 1, np.int32)
    shape = (np.int64(rows), np.int32(classes), np.int32(lanes), np.int32(parts))
    kernel(path, name, SCORE=ctype(scores.dtype), LABEL=ctype(label.dtype))(
        (-(-rows * parts * lanes // _THREADS),), (_THREADS,), (scores, label, *shape, partial, status, *arguments)
    )
    return not status.get()[0]
