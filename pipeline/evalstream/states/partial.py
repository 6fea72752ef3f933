"""All that a run knows of some rows: every state, for every entry of slices."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalstream.batch.batch import Facts
from evalstream.batch.slicing import Entry, Key, require_few, slice_order
from evalstream.errors import EvalError
from evalstream.states.base import Summary
from evalstream.states.sample import Sample
from evalstream.states.shape import MOST_BITS
from evalstream.states.sums import Sums
from evalstream_kernels.arrays import Device

StateKey: TypeAlias = tuple[str, Summary]
"""A model's name and a summary."""


class DisagreementError(EvalError):
    """Two parts of the data settled a fact differently. Reading again with `facts` known names the first such row."""

    def __init__(self, message: str, facts: Facts) -> None:
        super().__init__(message)
        self.facts = facts

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.facts)


@dataclass(frozen=True, eq=False)
class Sliced:
    """The states of one entry."""

    entry: Entry
    keys: tuple[Key, ...]
    counts: NDArray[np.int64]
    """Each slice's rows."""
    states: Mapping[StateKey, Any]

    def merge(self, others: Sequence["Sliced"]) -> "Sliced":
        parts = [self, *others]
        if any(part.keys != self.keys for part in others):
            keys = tuple(sorted({key for part in parts for key in part.keys}, key=slice_order))
            require_few(len(keys), self.entry)
            position = {key: i for i, key in enumerate(keys)}
            parts = [part.regroup(np.array([position[key] for key in part.keys]), keys) for part in parts]
        first, *rest = parts
        states = {key: state.merge([part.states[key] for part in rest]) for key, state in first.states.items()}
        return replace(first, counts=sum((part.counts for part in rest), first.counts), states=states)

    def regroup(self, slice_map: NDArray[Any], keys: tuple[Key, ...]) -> "Sliced":
        """Move slice i to position `slice_map[i]` of `keys`, or leave it out where that is -1."""
        if len(keys) == len(self.keys) and np.array_equal(slice_map, np.arange(len(keys))):
            return replace(self, keys=keys)
        counts = np.zeros(len(keys), np.int64)
        np.add.at(counts, slice_map[slice_map >= 0], self.counts[slice_map >= 0])
        return Sliced(
            self.entry, keys, counts, {key: state.regroup(slice_map, len(keys)) for key, state in self.states.items()}
        )


@dataclass(frozen=True, eq=False)
class Partial:
    """With no arguments, the state of no rows."""

    rows: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    facts: Facts = field(default_factory=dict)
    entries: tuple[Sliced, ...] = ()
    """One for each entry of the plan, or none if there are no rows."""
    samples: Mapping[str, Sample] = field(default_factory=dict)

    def merge(self, others: Sequence["Partial"]) -> "Partial":
        parts = [self, *others]
        facts, dropped = (
            agreed([part.facts for part in parts]),
            sum((part.dropped for part in parts if part.dropped), Counter[str]()),
        )
        first, *rest = [part for part in parts if part.rows] or [self]
        if not rest:
            return replace(first, dropped=dropped)
        entries = tuple(entry.merge([part.entries[i] for part in rest]) for i, entry in enumerate(first.entries))
        samples = {name: sample.merge([part.samples[name] for part in rest]) for name, sample in first.samples.items()}
        return Partial(sum(part.rows for part in parts), dropped, facts, entries, samples)

    def to(self, device: Device) -> "Partial":
        entries = (
            replace(entry, states={key: state.to(device) for key, state in entry.states.items()})
            for entry in self.entries
        )
        return replace(self, entries=tuple(entries))


class Fold:
    """Merges partials as they come, like with like, so that a growing curve is not rewritten for each one."""

    def __init__(self, fan_in: int, start: Partial | None = None) -> None:
        self._fan_in = fan_in
        self._start = start or Partial()
        self._levels: list[list[Partial]] = [[]]

    def add(self, partial: Partial) -> None:
        for level in self._levels:
            if len(level) + 1 < self._fan_in:
                level.append(partial)
                return
            partial = level[0].merge([*level[1:], partial])
            level.clear()
        self._levels.append([partial])

    def total(self) -> Partial:
        parts = [part for level in reversed(self._levels) for part in level]
        return self._start.merge(parts)


def pooled_sums(entries: Sequence[Sliced]) -> dict[StateKey, Sums]:
    """Return the bucketed sums of all rows, from the entry with the fewest slices, if that has kept all buckets."""
    fewest = min(entries, key=lambda entry: len(entry.keys))
    return {
        key: state.regroup(np.zeros(len(fewest.keys), np.int64), 1)
        for key, state in fewest.states.items()
        if isinstance(state, Sums) and state.shape.bits == MOST_BITS
    }


def agreed(parts: Sequence[Facts]) -> Facts:
    facts: dict[str, str] = {}
    for part in parts:
        for fact, value in part.items():
            if facts.setdefault(fact, value) != value:
                raise DisagreementError(
                    f"The rows disagree on {fact}: some have {facts[fact]!r}, others {value!r}.", facts
                )
    return facts
