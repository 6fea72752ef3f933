"""What a row of class scores says of its label: its rank, the best class and the losses, in one pass with no sort."""

from dataclasses import dataclass

import numpy as np

from evalstream_kernels.arrays import Array, BadValueError, Ragged, backend, namespace, require

ABSENT = 2**31 - 1
"""The position of a label that its row does not list. No k reaches it."""


@dataclass(frozen=True, slots=True)
class Ranks:
    """int32[n] arrays. Of two classes with equal scores, the lower index wins."""

    rank: Array  # how many classes beat the label, which is in the top k when rank < k
    best: Array  # the class that beats all others


@dataclass(frozen=True, slots=True)
class Losses:
    """float64[n] arrays."""

    log_loss: Array  # -log of the label's score, clipped to [eps, 1 - eps] of the score's type
    brier: Array  # the squared distance from the one-hot label
    total: Array  # the sum of the scores


def from_scores(scores: Array, label: Array) -> Ranks:
    """Rank each row's integer label among its scores[n, classes], which are compared exactly in their own type.

    A NaN score or a label outside [0, classes) is a bad value. Infinities are ordinary scores.
    """
    _require_matrix(scores, label)
    ranks = Ranks(*(namespace(scores).empty(len(label), np.int32) for _ in range(2)))
    if len(label) and not backend(__name__, scores).from_scores(scores, label, ranks):
        raise BadValueError(f"a score is NaN, or a label is outside [0, {scores.shape[1]})")
    return ranks


def from_classes(ranked: Ragged, label: Array) -> Array:
    """Return int32[n]: where each row's list of integer classes first has its label, or `ABSENT`."""
    require("ranked classes", ranked.values, "iu", (None,), label)
    require("offsets", ranked.offsets, "i", (None,), label)
    require("label", label, "biu", (len(ranked),), label)
    positions = namespace(label).empty(len(label), np.int32)
    if len(label):
        backend(__name__, label).from_classes(ranked, label, positions)
    return positions


def probability_losses(scores: Array, label: Array) -> Losses:
    """Return each row's losses from probabilities[n, classes], as given: rows are not rescaled to sum to 1.

    A score outside [0, 1] or a label outside [0, classes) is a bad value. Integer scores are clipped as float64.
    """
    _require_matrix(scores, label)
    losses = Losses(*(namespace(scores).empty(len(label), np.float64) for _ in range(3)))
    eps = np.float64(np.finfo(scores.dtype if scores.dtype.kind == "f" else np.float64).eps)
    if len(label) and not backend(__name__, scores).probability_losses(scores, label, eps, losses):
        raise BadValueError(f"a score is outside [0, 1], or a label is outside [0, {scores.shape[1]})")
    return losses


def _require_matrix(scores: Array, label: Array) -> None:
    require("scores", scores, "biuf", (None, None), scores)
    require("label", label, "biu", (len(scores),), scores)
    if scores.shape[1] > 2**30:
        raise ValueError(f"a row may have at most 2^30 scores; got {scores.shape[1]}")
    if len(label) and not scores.shape[1]:
        raise BadValueError("the rows have labels but no scores")
