"""A partial state, with what else a run must know of the same rows to check, save and merge it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from evalstream.sources.contract import Chunk
from evalstream.states.curve import Curve
from evalstream.states.partial import Partial
from evalstream.states.sketch import Sketch
from evalstream.states.sums import Sums


@dataclass(frozen=True, eq=False)
class Tally:
    partial: Partial = field(default_factory=Partial)
    left_out: int = 0
    """Rows that were read but are not in the state: those of weight zero, and dropped ones."""
    kinds: Mapping[str, str] = field(default_factory=dict)
    """What each column holds."""
    entities: tuple[NDArray[np.uint64], ...] = ()
    """The hashes of the queries or groups that were scored."""
    row_files: tuple[str, ...] = ()
    parked: bool = False
    """Whether it came from a file or from another process, and so is on the host whichever device made it."""

    def merge(self, others: Sequence["Tally"]) -> "Tally":
        parts = [self, *others]
        return Tally(
            self.partial.merge([part.partial for part in others]),
            sum(part.left_out for part in parts),
            {column: kind for part in parts for column, kind in part.kinds.items()},
            tuple(hashes for part in parts for hashes in part.entities),
            tuple(name for part in parts for name in part.row_files),
        )

    def all_entities(self) -> NDArray[np.uint64]:
        return np.concatenate([np.empty(0, np.uint64), *self.entities])

    @property
    def nbytes(self) -> int:
        """About how much memory the state takes."""
        return sum(_nbytes(state) for entry in self.partial.entries for state in entry.states.values())

    def __getstate__(self) -> dict[str, Any]:
        """Travel as host arrays. Dask unpickles on a thread of its own, whose stream no task waits for."""
        return {**vars(self), "partial": self.partial.to("cpu"), "parked": True}

    def __sizeof__(self) -> int:
        """Dask moves the smaller of two states to the larger, by this."""
        return self.nbytes


def kinds_of(chunk: Chunk) -> dict[str, str]:
    """Return what each column holds, as far as that shapes a state. The spelling of a class does not."""
    return {
        f"{chunk.name(wanted)!r} ({wanted.role})": _kind(column.type)
        for wanted, column in chunk.columns.items()
        if not pa.types.is_null(column.type) and (wanted.role != "class" or pa.types.is_list(column.type))
    }


def _kind(type: pa.DataType) -> str:
    """Thresholds, bins and clipping follow a narrow float's own precision."""
    if pa.types.is_list(type):
        return f"lists of {_kind(type.value_type)}"
    if pa.types.is_integer(type) or type in (pa.float64(), pa.bool_(), pa.null()):
        return "numbers"
    return {pa.float16(): "float16", pa.float32(): "float32", pa.string(): "text"}.get(type) or str(type)


def _nbytes(state: Any) -> int:
    if isinstance(state, Curve | Sketch):
        return (state.points if isinstance(state, Curve) else state.cells).nbytes
    return state.keys.nbytes + state.values.nbytes if isinstance(state, Sums) else getattr(state, "nbytes", 0)
