"""A result's records, sorted by what they break down, as every view needs them."""

from collections import defaultdict
from collections.abc import Mapping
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
        self._records: defaultdict[tuple[Axis, str], list[Record]] = defaultdict(list)
        self._places: dict[tuple[Axis, str], list[Place]] = {}
        for table in ("metrics", "comparisons"):
            for row in content[table]:
                self._records[_axis(row), row["metric"]].append(row)

    def metrics(self, axis: Axis) -> list[str]:
        return [metric for metric in self.content["better"] if (axis, metric) in self._records]

    def places(self, axis: Axis, metric: str) -> list[Place]:
        if (axis, metric) not in self._places:
            found: defaultdict[Any, Place] = defaultdict(dict)
            for row in self._records[axis, metric]:
                key = (*row["slice"].items(),) if axis == "slice" else row["window"], row["class"], row.get("predicted")
                found[key][row["model"], "baseline" in row] = row
            self._places[axis, metric] = list(found.values())
        return self._places[axis, metric]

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


def any_record(place: Place) -> Record:
    return next(iter(place.values()))


def _axis(row: Record) -> Axis:
    if row["class"] is None:
        return "slice" if row["slice"] else "all" if row["window"] is None else "window"
    return "other" if row["slice"] or row["window"] is not None else "pair" if "predicted" in row else "class"
