"""What all states and all summaries offer."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalstream.batch.slicing import Slicing
from evalstream.states.shape import Shape
from evalstream.states.tables import CurveTable, Table
from evalstream_kernels.arrays import Device

View: TypeAlias = Table | CurveTable


class Resampler(NamedTuple):
    """Some slices of a state, ready to be resampled."""

    whole: View
    """With each bucket counted once."""
    replicate: Callable[[NDArray[np.float64]], View]
    """From counts[replicates, buckets] to the same view with a leading axis of replicates."""


class State(Protocol):
    """No method changes a state. Merging is associative and commutative."""

    @property
    def shape(self) -> Shape: ...

    def merge(self, others: Sequence[Self]) -> Self:
        """Return the state of all the rows behind this one and `others`, which have the same slices."""

    def regroup(self, slice_map: NDArray[Any], slices: int) -> Self:
        """Return the state with slice i as slice `slice_map[i]` of `slices`, or left out where that is -1."""

    def to(self, device: Device) -> Self:
        """Return the state with whatever it keeps on a device moved to this one."""


class Bucketed(State, Protocol):
    """A state that replicates can be drawn from."""

    def sizes(self) -> NDArray[np.int64]:
        """Return about how many entries each slice has in a view."""

    def resampler(self, first: int, last: int) -> Resampler:
        """Prepare the slices from `first` up to `last`."""


@dataclass(frozen=True)
class Summary(ABC):
    """A recipe for one state. Its fields are its identity."""

    priority: ClassVar[int] = 0
    """Higher goes first, so that a cheaper summary can reuse its work."""

    @abstractmethod
    def accumulate(self, rows: Any, slicing: Slicing) -> State:
        """Return the state of one model's rows in one batch. `rows` is the task's subclass of `Rows`."""

    def explain(self, rows: Any) -> None:  # noqa: B027
        """Raise the EvalError for a value that the task takes but this summary does not."""

    def for_intervals(self) -> "Summary":
        """Return the summary that replicates are drawn from."""
        return self

    def unweighted(self) -> "Summary":
        """Return the summary that counts rows where this one sums weights."""
        return self
