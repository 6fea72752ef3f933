"""The launcher of compare.cu."""

import cupy as cp
import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.launch import ctype, kernel

_THREADS = 256
_ITEMS = 8


def compare(scores: Array, labels: Array, thresholds: Array, out: Array) -> bool:
    bad = cp.zeros(1, np.int32)
    types = {"SCORE": ctype(scores.dtype), "LABEL": ctype(labels.dtype)}
    launch = kernel("labelsets/compare.cu", "compare", **types, ITEMS=_ITEMS, MISTAKES=int(out.ndim == 1))
    arguments = (scores, labels, thresholds, np.int64(scores.size), np.uint32(scores.shape[1]), out, bad)
    launch((-(-scores.size // (_THREADS * _ITEMS)),), (_THREADS,), arguments)
    return not bad.get()[0]
