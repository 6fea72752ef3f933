"""Small batches gathered into a large one, without giving up the refusal of a bad batch at once.

Scoring a batch has a fixed cost, far above that of a thousand rows. But for plain columns of numbers, what a task
accepts is a range (or, for binary labels, two values). So a batch that stays within the ranges of batches already
accepted is known to be good, and can wait.
"""

from dataclasses import dataclass
from typing import Any, Literal

import pyarrow as pa
from numpy.typing import NDArray

from evalstream.plan import Plan
from evalstream.sources.contract import Chunk, Column, Wanted
from evalstream_kernels.arrays import Device, copy_to_host, host_buffer, to_device, to_host

_LARGEST_BATCH = 2**14
_CAPACITY = 2**18


@dataclass
class _Lane:
    """One column's waiting rows, and what it is known to accept."""

    name: str
    type: pa.DataType
    buffer: NDArray[Any]
    low: Any
    high: Any
    rule: Literal["any", "ends", "between"]

    def accepts(self, values: NDArray[Any]) -> bool:
        if self.rule == "any":
            return True
        if self.rule == "ends":
            return bool(((values == self.low) | (values == self.high)).all())
        return bool(values.min() >= self.low and values.max() <= self.high)


class Staging:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._suited = plan, _suits(plan)
        self._lanes: dict[Wanted, _Lane] = {}
        self._device: Device = "cpu"
        self.rows = 0

    def learn(self, chunk: Chunk) -> None:
        """Widen the ranges by a batch whose every row was scored. No rows may be waiting."""
        columns, binary = chunk.columns, self._plan.config.task == "binary"
        if not (self._suited and 0 < chunk.rows <= _LARGEST_BATCH):
            return
        if not all(_is_plain(column, wanted.role == "class" and not binary) for wanted, column in columns.items()):
            return
        if not self._matches(chunk):
            self._lanes, self._device = {}, chunk.device
        for wanted, column in columns.items():
            values = to_host(column.numbers())
            low, high = values.min(), values.max()
            if wanted.role == "number" and wanted in self._plan.layout.scored:
                low, high = min(low, 0), max(high, 1)  # every metric takes a probability
            if lane := self._lanes.get(wanted):
                lane.low, lane.high = min(lane.low, low), max(lane.high, high)
            else:
                buffer = host_buffer(_CAPACITY, values.dtype, chunk.device)
                self._lanes[wanted] = _Lane(chunk.name(wanted), column.type, buffer, low, high, _rule(wanted, binary))

    def take(self, chunk: Chunk) -> bool:
        """Copy a batch in if it is known to be good and there is room, and say whether it was."""
        stop = self.rows + chunk.rows
        if not (0 < chunk.rows <= _LARGEST_BATCH and stop <= _CAPACITY and self._matches(chunk)):
            return False
        targets = [lane.buffer[self.rows : stop] for lane in self._lanes.values()]
        copy_to_host([chunk.columns[wanted].numbers() for wanted in self._lanes], targets)
        if not all(map(_Lane.accepts, self._lanes.values(), targets)):
            return False
        self.rows = stop
        return True

    def waiting(self) -> dict[str, Any]:
        """Return the waiting rows on the device that they came from. Set `rows` to 0 once they are scored."""
        return {lane.name: to_device(lane.buffer[: self.rows], self._device) for lane in self._lanes.values()}

    def _matches(self, chunk: Chunk) -> bool:
        columns = chunk.columns
        return (
            bool(self._lanes)
            and chunk.device == self._device
            and all(
                columns[key].type == lane.type and columns[key].nulls() is None for key, lane in self._lanes.items()
            )
        )


def _suits(plan: Plan) -> bool:
    """Whether each column's values are good or bad by themselves, and each row keeps its position."""
    config, layout = plan.config, plan.layout
    if config.where or config.columns or layout.entity or layout.aggregated:
        return False
    if not all(type(summary).__module__.startswith("evalstream.") for _, summary in plan.states):
        return False
    if config.task == "multiclass":
        numbered = layout.classes is None or layout.classes.numbered
        return numbered and all(wanted.role == "class" for wanted in layout.scored)
    return config.task == "regression" or (
        config.task == "binary" and all(wanted.role == "number" for wanted in layout.scored[1:])
    )


def _rule(wanted: Wanted, binary: bool) -> Literal["any", "ends", "between"]:
    if wanted.role in ("key", "step"):
        return "any"
    return "ends" if binary and wanted.role == "class" else "between"


def _is_plain(column: Column, whole: bool) -> bool:
    kind = column.type
    numeric = pa.types.is_integer(kind) or (not whole and (pa.types.is_floating(kind) or pa.types.is_boolean(kind)))
    return bool(numeric) and column.nulls() is None
