"""What a join found wrong, counted over the whole input."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from evalstream.errors import EvalError, require_counted
from evalstream.sources.contract import Wanted
from evalstream.sources.rows import Rows
from evalstream_kernels.arrays import Array, namespace

EXAMPLES = 3


class Fault(NamedTuple):
    description: str
    """Follows a count of ids."""
    remedy: str


class Example(NamedTuple):
    key: str
    place: Callable[[], str]
    """Called only for the examples that are shown, since finding a line reads its file again."""


@dataclass
class Audit:
    """The findings of one bucket of keys."""

    rows: Sequence[int]
    """Of each table."""
    faults: Counter[Fault] = field(default_factory=Counter)
    examples: dict[Fault, list[Example]] = field(default_factory=dict)
    dropped: Counter[str] = field(default_factory=Counter)
    no_rows: Rows | None = None
    """A chunk to carry the report of what was dropped."""

    def record(self, fault: Fault, rows: Rows, positions: Array, keys: Sequence[Wanted]) -> None:
        """Count the rows at `positions` as faults."""
        if not len(positions):
            return
        self.faults[fault] += len(positions)
        few = rows.only(keys).take(namespace(positions).ascontiguousarray(positions[:EXAMPLES])).to("cpu")
        values = zip(*(few.columns[key].to_arrow().to_pylist() for key in keys), strict=True)
        self.examples[fault] = [
            Example(_shown(value), partial(few.place, row, keys[0])) for row, value in enumerate(values)
        ]


def conclude(key: str, tables: Sequence[tuple[str, int | None]], *audits: Audit) -> Iterator[Rows]:
    """Refuse a join that has faults, or else report what it dropped. `tables` are names, with rows where known."""
    for (name, expected), *counts in zip(tables, *(audit.rows for audit in audits), strict=True):
        require_counted(name, expected, sum(counts))
    faults = sum((audit.faults for audit in audits), Counter())
    if faults:
        lines = [
            _line(fault, faults[fault], (example for audit in audits for example in audit.examples.get(fault, ())))
            for fault in sorted(faults)
        ]
        remedies = " ".join(dict.fromkeys(fault.remedy for fault in sorted(faults)))
        raise EvalError("\n".join([f"The files do not match on {key}:", *lines, remedies]))
    dropped = sum((audit.dropped for audit in audits), Counter())
    if dropped:
        yield next(replace(audit.no_rows, dropped=dropped) for audit in audits if audit.no_rows is not None)


def _line(fault: Fault, count: int, examples: Iterable[Example]) -> str:
    shown = sorted(examples, key=lambda example: example.key)[:EXAMPLES]
    listed = ", ".join(f"{example.key} ({example.place()})" for example in shown)
    ids, before = "id" if count == 1 else "ids", ", such as" if count > len(shown) else ":"
    return f"  {count:,} {ids} {fault.description}{before} {listed}"


def _shown(key: tuple[object, ...]) -> str:
    parts = ["null" if value is None else f"{value!r:.80}" if isinstance(value, str) else str(value) for value in key]
    return parts[0] if len(parts) == 1 else f"({', '.join(parts)})"
