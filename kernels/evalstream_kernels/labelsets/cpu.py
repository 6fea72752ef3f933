"""The CPU twin of compare.cu."""

import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.jit import jit

_BLOCK = 1 << 13


def compare(scores: Array, labels: Array, thresholds: Array, out: Array) -> bool:
    # Numba has no float16.
    scores, labels = (side.astype(np.float32) if side.dtype == np.float16 else side for side in (scores, labels))
    classes = len(thresholds)
    rows = max(1, _BLOCK // classes)
    limits, firsts = np.tile(thresholds, rows), np.tile(4 * np.arange(classes, dtype=np.int32), rows)
    if out.ndim == 2:
        return _cells(scores.ravel(), labels.ravel(), limits, firsts, out.ravel())
    return _mistakes(scores.ravel(), labels.ravel(), limits, firsts, classes, out)


@jit
def _cells(scores: Array, labels: Array, limits: Array, firsts: Array, out: Array) -> bool:
    """Run over blocks of whole rows as if they were flat, since a loop over one short row would not vectorise."""
    valid = True
    for start in range(0, len(scores), len(limits)):
        stop = start + len(limits)
        score, label, cell = scores[start:stop], labels[start:stop], out[start:stop]
        for i in range(len(score)):
            valid &= (score[i] == score[i]) & ((label[i] == 0) | (label[i] == 1))
            cell[i] = firsts[i] + np.int32(2 * (label[i] == 1) + (np.float64(score[i]) >= limits[i]))
    return valid


@jit
def _mistakes(scores: Array, labels: Array, limits: Array, firsts: Array, classes: int, out: Array) -> bool:
    block = np.empty(len(limits), np.int32)
    for start in range(0, len(scores), len(block)):
        stop = min(start + len(block), len(scores))
        if not _cells(scores[start:stop], labels[start:stop], limits, firsts, block):
            return False
        for row in range((stop - start) // classes):
            wrong = np.int32(0)
            for cell in block[row * classes : (row + 1) * classes]:
                wrong = np.int32(wrong + ((cell ^ (cell >> 1)) & 1))
            out[start // classes + row] = wrong
    return True
