"""Multilabel decisions: each score[rows, classes] against its class's threshold and its 0/1 label, in one pass.

Scores are floats, integers or booleans, and are compared as float64 with `thresholds`, which is float64[classes]. A NaN
score, or a label other than 0 and 1, raises BadValueError.
"""

import numpy as np

from evalstream_kernels.arrays import Array, BadValueError, backend, namespace, require


def cells(scores: Array, labels: Array, thresholds: Array) -> Array:
    """Return int32[rows, classes]: 4 * class + 2 * label + predicted, to be tallied."""
    return _compare(scores, labels, thresholds, namespace(scores).empty(scores.shape, np.int32))


def mistakes(scores: Array, labels: Array, thresholds: Array) -> Array:
    """Return int32[rows]: how many of each row's classes are predicted wrong."""
    return _compare(scores, labels, thresholds, namespace(scores).zeros(len(scores), np.int32))


def _compare(scores: Array, labels: Array, thresholds: Array, out: Array) -> Array:
    require("scores", scores, "biuf", (None, None), scores)
    require("labels", labels, "biuf", scores.shape, scores)
    require("thresholds", thresholds, np.float64, scores.shape[1:], scores)
    if scores.shape[1] >= 2**29:
        raise ValueError(f"a row must have under 2^29 classes; got {scores.shape[1]}")
    if scores.size and not backend(__name__, scores).compare(scores, labels, thresholds, out):
        raise BadValueError("a score is NaN, or a label is neither 0 nor 1")
    return out
