"""Whether saved states add up to the state of one run over all their data."""

from collections.abc import Hashable, Iterable, Iterator

import numpy as np

from evalstream.errors import EvalError
from evalstream.plan import Plan
from evalstream.sources.contract import Input
from evalstream.sources.pieces import FILE_COLUMN
from evalstream.store import settings
from evalstream.store.state import WHOLE, Saved


class Fit:
    """Takes states one at a time, and refuses the first that does not fit those before it."""

    def __init__(self, plan: Plan, name: str) -> None:
        self._plan, self._first = plan, name
        self._kinds: dict[str, tuple[str, str]] = {}
        self._facts: dict[str, tuple[str, str]] = {}
        self._inputs: dict[tuple[Hashable, ...], tuple[str, Input]] = {}
        self._entities: list[tuple[str, np.ndarray]] = []

    def add(self, saved: Saved, name: str) -> None:
        if saved.live and saved.live.window:
            raise EvalError(f"{name} is an evaluator's window of batches. Merge it with `Evaluator.merge`.")
        if any(tuple(rows) != WHOLE for rows in saved.counted.values()):
            raise EvalError(f"{name} is a checkpoint, not a finished run. Finish the run, and name its folder.")
        if differing := settings.differences(self._plan, saved.plan):
            raise _refusal(self._first, name, f"their configs differ in {', '.join(differing)}.")
        self._add_inputs((one for one in saved.counted if one.role != "lookup"), name)
        for column, kind in saved.tally.kinds.items():
            other, known = self._kinds.setdefault(column, (name, kind))
            if known != kind:
                cause = f"column {column} holds {known} in one and {kind} in the other."
                raise _refusal(other, name, f"{cause} Store it in one type, or evaluate all the data in one run.")
        for fact, value in saved.tally.partial.facts.items():
            other, known = self._facts.setdefault(fact, (name, value))
            if known != value:
                raise _refusal(other, name, f"they disagree on {fact}: one has {known!r}, the other {value!r}.")
        self._entities.append((name, saved.tally.all_entities()))

    def require_whole_entities(self) -> None:
        """A query or group that two runs share was scored as two."""
        hashes = np.sort(np.concatenate([hashes for _, hashes in self._entities]))
        shared = hashes[1:][hashes[1:] == hashes[:-1]]
        names = [name for name, hashes in self._entities if len(shared) and shared[0] in hashes]
        if len(names) > 1 and (entity := self._plan.layout.entity):
            cause = f"they share values of {entity.column!r}, and all the rows of each must be scored together."
            raise _refusal(names[0], names[1], f"{cause} Evaluate all the data in one run.")

    def _add_inputs(self, inputs: Iterable[Input], name: str) -> None:
        marks = {mark: (name, one) for one in inputs for mark in self._marks(one)}
        for mark, (_, one) in marks.items():
            if mark in self._inputs:
                other, earlier = self._inputs[mark]
                raise _refusal(other, name, _clash(mark[0], earlier, one))
        self._inputs.update(marks)

    def _marks(self, one: Input) -> Iterator[tuple[Hashable, ...]]:
        """Yield what no input of another state may share with this one. Inside one run, files may repeat."""
        if one.path:
            yield "path", one.path
        # Two runs may well predict the same for different rows, so only the data is known by its content.
        if one.role != "joined":
            yield "content", one.size, one.digest, one.keys
            if self._plan.draws_by_position:
                yield "draws", one.name
            if one.path and any(wanted.column == FILE_COLUMN for wanted in self._plan.request.wanted):
                yield "file", one.name


def _clash(kind: Hashable, first: Input, second: Input) -> str:
    if kind == "draws":
        return (
            f"rows without an `id` draw random numbers by their place, and both have a {first.name!r}. "
            "Set `id`, or give each file its own name and each evaluator its own `shard`."
        )
    if kind == "file":
        return f"both have a file named {first.name!r}, so the column {FILE_COLUMN!r} would pool two files."
    if first.role == "memory":
        return "both hold the same rows from memory, which would be counted twice."
    if first.path != second.path:
        return f"{second.path} is a copy of {first.path}, so its rows would be counted twice."
    changed = "" if (first.size, first.digest) == (second.size, second.digest) else " It changed between the runs."
    return f"both read {first.path}, so its rows would be counted twice.{changed}"


def _refusal(first: str, second: str, cause: str) -> EvalError:
    return EvalError(f"Cannot merge {first} and {second}: {cause}")
