"""The populations that run.py draws from. Their truths follow from their definitions, not from evalstream."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit, ndtr

SEPARATION = 1.5
UNIT_SPREAD = 0.5
CLASS_SHARES = np.array([0.35, 0.25, 0.2, 0.1, 0.1])
RIGHT, WORD_ERRORS = (7.0, 3.0), (2.0, 12.0)
"""The beta distributions of a unit's chance of the right class, and of a wrong word."""


class Design(NamedTuple):
    """Each slice has `units` of `rows` correlated rows, or with no units `rows` independent ones."""

    rows: int
    units: int = 0
    slices: int = 1
    positives: float = 0.3

    def __str__(self) -> str:
        slices = f"{self.slices:,} slices of " if self.slices > 1 else ""
        units = f"{self.units} units of " if self.units else ""
        rare = f", {self.positives:.0%} positive" if self.positives < 0.1 else ""
        return f"{slices}{units}{self.rows:,} rows{rare}"

    @property
    def total(self) -> int:
        return self.slices * max(self.units, 1) * self.rows

    def keys(self) -> dict[str, NDArray[Any]]:
        row = np.arange(self.total)
        return {"slice": row // (self.total // self.slices)} | ({"unit": row // self.rows} if self.units else {})

    def effect(self, draw: Any, *parameters: float) -> NDArray[Any]:
        """Return a random value for each row, which the rows of a unit share."""
        together = self.rows if self.units else 1
        return np.repeat(draw(*parameters, self.total // together), together)


class Population(NamedTuple):
    task: str
    data: dict[str, Any]
    truths: dict[str, float]


def binary(rng: Generator, design: Design) -> Population:
    """Logits are normal in either class. A unit shifts them, and has its own separation of the classes."""
    share, y = design.positives, rng.random(design.total) < design.positives
    negative, positive = np.sqrt(1 + UNIT_SPREAD**2), np.sqrt(1 + 2 * UNIT_SPREAD**2)
    logits = np.linspace(-8, 10, 4001)
    recall, fpr = ndtr((SEPARATION - logits) / positive), ndtr(-logits / negative)
    truths = {
        "accuracy": share * ndtr((SEPARATION - 1) / positive) + (1 - share) * ndtr(1 / negative),
        "auc": ndtr(SEPARATION / np.hypot(negative, positive)),
        "average_precision": -np.trapezoid(share * recall / (share * recall + (1 - share) * fpr), recall),
    }
    return Population("binary", {"y": y, "a": _scores(rng, design, y), **design.keys()}, truths)


def equal_models(rng: Generator, design: Design) -> dict[str, Any]:
    y = rng.random(design.total) < design.positives
    shared = rng.standard_normal(design.total)
    return {"y": y, "a": _scores(rng, design, y, shared), "b": _scores(rng, design, y, shared), **design.keys()}


def multiclass(rng: Generator, design: Design) -> Population:
    """A wrong prediction is any other class alike."""
    classes, right = len(CLASS_SHARES), RIGHT[0] / sum(RIGHT)
    y = rng.choice(classes, design.total, p=CLASS_SHARES)
    wrong = rng.random(design.total) >= design.effect(rng.beta, *RIGHT)
    data = {"y": y, "a": (y + wrong * rng.integers(1, classes, design.total)) % classes, **design.keys()}
    predicted = CLASS_SHARES * right + (1 - CLASS_SHARES) * (1 - right) / (classes - 1)
    return Population("multiclass", data, {"f1": np.mean(2 * CLASS_SHARES * right / (CLASS_SHARES + predicted))})


def text(rng: Generator, design: Design) -> Population:
    """A wrong word is one that no reference has, so each costs exactly one edit."""
    lengths = rng.integers(3, 18, design.total)
    words, offsets = rng.integers(1, 1000, lengths.sum()), np.append(0, lengths.cumsum()).astype(np.int32)
    heard = np.where(rng.random(len(words)) < design.effect(rng.beta, *WORD_ERRORS).repeat(lengths), 0, words)
    data = {"y": pa.ListArray.from_arrays(offsets, words), "a": pa.ListArray.from_arrays(offsets, heard)}
    return Population("text", data | design.keys(), {"wer": WORD_ERRORS[0] / sum(WORD_ERRORS)})


def _scores(rng: Generator, design: Design, y: NDArray[Any], shared: NDArray[Any] | None = None) -> NDArray[Any]:
    noise = rng.standard_normal(design.total)
    if shared is not None:
        noise = 0.6 * noise + 0.8 * shared
    shift, separation = (design.effect(rng.normal, mean, UNIT_SPREAD) for mean in (0, SEPARATION))
    return expit(noise + shift + y * separation - 1).astype(np.float32)
