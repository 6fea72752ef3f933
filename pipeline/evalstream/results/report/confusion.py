"""Confusion matrices, cut to the classes that are mixed up most."""

import heapq
import math
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from evalstream.analysis.records import Record
from evalstream.results.digest import Digest
from evalstream.results.wording import number, value_name

MOST_CLASSES = 24


class Square(NamedTuple):
    text: str
    share: float
    """Of its label's rows, those in classes that are left out included."""


class Matrix(NamedTuple):
    model: str
    classes: list[str]
    rows: list[list[Square]]
    left_out: int


def matrices(digest: Digest, metric: str, cells: int) -> list[Matrix]:
    """Return each model's matrix, over the same classes, in about this many cells in all."""
    values = {model: digest.values("pair", metric, model) for model in digest.models}
    errors: Counter[Any] = Counter()
    for row in chain(*values.values()):
        if row["class"] != row["predicted"]:
            errors.update(dict.fromkeys((row["class"], row["predicted"]), row["value"] or 0))
    # Pairs come by label, so this is the classes' own order, then any class that is only ever predicted.
    every = {**dict.fromkeys(row["class"] for row in values[digest.newest]), **errors}
    kept = {*heapq.nlargest(min(MOST_CLASSES, math.isqrt(cells // len(values))), every, key=errors.__getitem__)}
    classes = [name for name in every if name in kept]
    names = [value_name(name) for name in classes]
    return [Matrix(model, names, _squares(rows, classes), len(every) - len(classes)) for model, rows in values.items()]


def _squares(rows: Sequence[Record], classes: Sequence[Any]) -> list[list[Square]]:
    masses: dict[Any, dict[Any, float]] = {label: {} for label in classes}
    for row in rows:
        if row["class"] in masses and row["value"]:
            masses[row["class"]][row["predicted"]] = row["value"]
    totals = {label: sum(of.values()) for label, of in masses.items()}
    return [
        [Square(number(of[name]), of[name] / totals[label]) if name in of else Square("", 0) for name in classes]
        for label, of in masses.items()
    ]
