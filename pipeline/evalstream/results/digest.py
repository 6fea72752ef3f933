"""A result's records, sorted by what they break down, as every view needs them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any, Literal, TypeAlias

from evalstream.analysis.records import Record

Axis: TypeAlias = Literal["all", "slice", "window", "class", "pair", "other"]
"""What a record is a value of. Classes inside slices or windows are "other"."""
Tone: TypeAlias = Literal["", "good", "bad", "unsure"]

Place: TypeAlias = dict[tuple[str, bool], Record]
"""One metric's records for one slice, window or class, by their model and whether they are its difference."""


class Digest:
    def __init__(self, content: Mapping[str, Any]) -> None:
        self.content = content
        self.models: list[str] = content["models"]
        self.baseline: str = content["baseline"]
        self.challengers = [model for model in self.models if model != self.baseline]
        self.newest = (self.challengers or self.models)[-1]
        """The model whose weak spots are shown."""
        self._records: defaultdict[tuple[Axis, str, str, bool], list[Record]] = defaultdict(list)
        for table, is_difference in (("metrics", False), ("comparisons", True)):
            for row in content[table]:
                self._records[_axis(row), row["metric"], row["model"], is_difference].append(row)

    def metrics(self, axis: Axis) -> list[str]:
        return [metric for metric in self.content["better"] if self.values(axis, metric, self.newest)]

    def values(self, axis: Axis, metric: str, model: str) -> list[Record]:
        return self._records[axis, metric, model, False]

    def places(self, rows: Sequence[Record]) -> list[Place]:
        """Put every model's records beside these, which are the newest model's for one metric and axis."""
        if not rows:
            return []
        found = {_where(row): {(self.newest, False): row} for row in rows}
        for column in {*product(self.models, (False, True))} - {(self.newest, False)}:
            for row in self._records[_axis(rows[0]), rows[0]["metric"], *column]:
                if place := found.get(_where(row)):
                    place[column] = row
        return list(found.values())

    def overall(self, metric: str) -> Place:
        return self.places(self.values("all", metric, self.newest))[0]

    def direction(self, metric: str) -> int:
        """Return 1 if higher is better, -1 if lower is, and else 0."""
        return {"higher": 1, "lower": -1, None: 0}[self.content["better"][metric]]

    def tone(self, difference: Record) -> Tone:
        """Say whether a difference is significantly good or bad; for a slice, corrected for their number."""
        gain = (difference["value"] or 0) * self.direction(difference["metric"])
        if not gain or difference["low"] is None or difference["low"] <= 0 <= difference["high"]:
            return ""
        if (difference["p_corrected"] or 0) >= 1 - self.content["confidence"]["level"]:
            return ""
        return "good" if gain > 0 else "bad"


def _where(row: Record) -> tuple[Any, ...]:
    return *row["slice"].items(), row["window"], row["class"], row.get("predicted")


def _axis(row: Record) -> Axis:
    if row["class"] is None:
        return "slice" if row["slice"] else "all" if row["window"] is None else "window"
    return "other" if row["slice"] or row["window"] is not None else "pair" if "predicted" in row else "class"
