"""Sliding windows, from the merged states of their steps."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evalstream.states.entities import GroupAreas
from evalstream.states.partial import Sliced


def windows(steps: Sliced, size: int) -> Sliced | None:
    """Return, for each step in order, the state of it and the `size - 1` before it. A null step is in no window."""
    named = [key for key in steps.keys if key[0] is not None]
    if not named:
        return None
    order = _order([key[0] for key in named])
    keys = tuple(sorted(named, key=lambda key: order(key[0])) if order else named)
    position = {key: i for i, key in enumerate(keys)}
    span = steps.regroup(np.array([position.get(key, -1) for key in steps.keys]), keys)
    whole = {
        key: state.cells_as_slices()
        for key, state in span.states.items()
        if isinstance(key[1], GroupAreas) and state.cells > 1
    }

    def later(state: Sliced, by: int) -> Sliced:
        target = np.arange(len(keys)) + by
        return state.regroup(np.where(target < len(keys), target, -1), keys)

    # Doubling: `span` covers `width` steps, and the bits of `size` say which spans make up a window.
    parts, covered, width, size = [], 0, 1, min(size, len(keys))
    while width <= size:
        if size & width:
            parts.append(later(span, covered))
            covered += width
        if 2 * width <= size:
            span = span.merge([later(span, width)])
        width *= 2
    summed = parts[0].merge(parts[1:])
    return replace(summed, states={**summed.states, **whole})


def _order(steps: Sequence[Any]) -> Callable[[str], Any] | None:
    """Texts go by value if all are numbers, else with runs of digits as numbers, so that part-9 precedes part-10."""
    if not all(isinstance(step, str) for step in steps):
        return None
    if all(re.fullmatch(r"[+-]?\d+(\.\d*)?", step) for step in steps):
        return float
    return lambda step: [int(piece) if i % 2 else piece for i, piece in enumerate(re.split(r"(\d+)", step))]
