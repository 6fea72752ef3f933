"""Confusion matrices, cut to the classes that are mixed up most."""

import math
from collections import Counter
from typing import Any, NamedTuple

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
    masses: dict[str, dict[tuple[Any, Any], float]] = {model: {} for model in digest.models}
    totals: dict[str, Counter[Any]] = {model: Counter() for model in digest.models}
    errors: Counter[Any] = Counter()
    for place in digest.places("pair", metric):
        for model in digest.models:
            row = place[model, False]
            label, predicted, mass = row["class"], row["predicted"], row["value"] or 0
            masses[model][label, predicted] = mass
            totals[model][label] += mass
            errors[label] += mass * (label != predicted)
            errors[predicted] += mass * (label != predicted)
    kept = dict(errors.most_common(min(MOST_CLASSES, math.isqrt(cells // len(digest.models)))))
    # Pairs come by label, so this is the classes' own order, then any class that is only ever predicted.
    classes = [name for name in {**totals[digest.baseline], **errors} if name in kept]

    def square(model: str, label: Any, predicted: Any) -> Square:
        mass = masses[model].get((label, predicted))
        return Square(number(mass), mass / totals[model][label]) if mass else Square("", 0)

    return [
        Matrix(
            model,
            [value_name(name) for name in classes],
            [[square(model, label, predicted) for predicted in classes] for label in classes],
            len(errors) - len(classes),
        )
        for model in digest.models
    ]
