"""Choosing, from the states in an output folder, those that still hold for this run."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evalstream.errors import EvalError
from evalstream.plan import Plan
from evalstream.sources.contract import Input, Source, Span
from evalstream.store import container, settings
from evalstream.store.folder import Folder
from evalstream.store.state import Counted, Label, read_label


@dataclass(frozen=True)
class Resume:
    folder: Folder
    fingerprint: str
    inputs: Sequence[Input]
    rows: bool
    """Whether each row's results are written."""
    reused: Sequence[Path]
    done: Sequence[Span]
    """The rows that `reused` count, each once."""
    current: bool
    """Whether the folder's state is already that of all the inputs, with this very config."""

    @classmethod
    def of(cls, folder: Folder, plan: Plan, source: Source, rows: bool) -> "Resume":
        """Take the last finished run's state if it holds, then checkpoints. Delete the checkpoints that do not."""
        inputs = list(source.inputs())
        fingerprint = settings.fingerprint(plan, source.schema, rows)
        numbers = {one: number for number, one in enumerate(inputs)}
        taken: dict[Input, list[tuple[int, int]]] = defaultdict(list)
        reused: dict[Path, Label] = {}

        def holds(label: Label) -> bool:
            unchanged = label.counted.keys() <= numbers.keys() if source.divisible else [*label.counted] == [*numbers]
            return unchanged and label.fingerprint == fingerprint and folder.has_row_files(label.row_files)

        for path in (folder.state, *sorted(folder.checkpoints.iterdir())):
            label = None if path.name.startswith(".") else _label(path)
            useful = label is not None and holds(label)
            if label and useful and not _overlaps(label.counted, taken) and (useful := _is_intact(path)):
                reused[path] = label
                for one, stretches in label.counted.items():
                    taken[one] += stretches
            if not useful and path != folder.state:
                path.unlink(missing_ok=True)
        done = [Span(numbers[one], *stretch) for one, stretches in taken.items() for stretch in stretches]
        last = reused.get(folder.state)
        current = last is not None and len(last.counted) == len(inputs) and last.config == settings.encode(plan)
        return cls(folder, fingerprint, inputs, rows, list(reused), done, current)

    def rest(self, source: Source) -> Source:
        return source.without(self.done) if self.done else source


def counted(spans: Iterable[Span], inputs: Mapping[int, Input]) -> Counted:
    """Return spans as a state records them, with neighbours joined."""
    found: dict[Input, list[tuple[int, int]]] = defaultdict(list)
    for file, start, stop in sorted(spans):
        stretches = found[inputs[file]]
        stretches.append((stretches.pop()[0] if stretches and stretches[-1][1] == start else start, stop))
    return found


def _overlaps(new: Counted, old: Counted) -> bool:
    return any(
        start < last and first < stop
        for one, stretches in new.items()
        for first, last in old.get(one, ())
        for start, stop in stretches
    )


def _label(path: Path) -> Label | None:
    try:
        return read_label(path)
    except EvalError:
        return None


def _is_intact(path: Path) -> bool:
    try:
        container.verify(path)
    except EvalError:
        return False
    return True
