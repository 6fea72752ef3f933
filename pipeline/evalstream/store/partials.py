"""Each kind of state in version 1 of the format.

Every name in a file is spelled out here, and a state is filed under the metrics that it serves. So classes and
fields can be renamed, and old files still open.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalstream.errors import EvalError
from evalstream.plan import Plan
from evalstream.states.census import Roster
from evalstream.states.curve import Curve
from evalstream.states.partial import Partial, Sliced, StateKey
from evalstream.states.regression import Moments
from evalstream.states.sample import Sample
from evalstream.states.shape import Shape
from evalstream.states.sketch import Sketch
from evalstream.states.sums import Sums
from evalstream.store import values
from evalstream.store.container import number_type
from evalstream_kernels.arrays import Array, to_host
from evalstream_kernels.curve import Points

Json: TypeAlias = dict[str, Any]

_SUMS: dict[str, type[Sums]] = {"sums": Sums, "moments": Moments}
_LEAST_ON_DEVICE = 2**16


def purposes(plan: Plan) -> dict[StateKey, list[list[str]]]:
    """Return what each state is for, in the config's terms: [purpose, model, metric]."""
    found: dict[Any, list[list[str]]] = defaultdict(list)
    for chosen in plan.metrics:
        summaries = {"value": chosen.summary, "replicates": chosen.summary.for_intervals(), "trials": chosen.counted}
        for model in plan.config.models:
            for purpose, summary in summaries.items():
                found[model, summary].append([purpose, model, chosen.name])
    found[plan.census].append(["census"])
    found[plan.roster].append(["roster"])
    return {key: found[key] for key in plan.states}


@dataclass(frozen=True)
class Encoder:
    plan: Plan
    array: Callable[[NDArray[Any]], Json]

    def partial(self, partial: Partial) -> Json:
        serves = purposes(self.plan)
        return {
            "rows": int(partial.rows),
            "dropped": {reason: int(count) for reason, count in partial.dropped.items()},
            "facts": dict(partial.facts),
            "entries": [self._entry(entry, serves) for entry in partial.entries],
            "samples": {name: self._sample(sample) for name, sample in partial.samples.items()},
        }

    def _entry(self, entry: Sliced, serves: Mapping[StateKey, object]) -> Json:
        return {
            "slices": values.encode([list(key) for key in entry.keys]),
            "rows": self.array(entry.counts),
            "states": [{"serves": serves[key], **self._state(state)} for key, state in entry.states.items()],
        }

    def _state(self, state: Any) -> Json:
        shape = [int(state.shape.slices), int(state.shape.bits), int(state.shape.classes)]
        for kind, sums in _SUMS.items():
            if type(state) is sums:
                return {"kind": kind, "shape": shape, **self._sums(state)}
        if type(state) is Curve:
            limits = {"max_points": state.max_points, "binned": state.binned}
            return {"kind": "curve", "shape": shape, "points": self._points(state.points), **limits}
        if type(state) is Sketch:
            curves = {"levels": self._points(state.levels), "cells": self._points(state.cells)}
            return {"kind": "sketch", "shape": shape, **curves}
        if type(state) is Roster:
            return {"kind": "roster", "shape": shape, "keys": self.array(state.keys)}
        raise EvalError(f"A {type(state).__name__} cannot be saved. Build the metric on sums or on a curve.")

    def _sums(self, state: Sums) -> Json:
        names = state.names
        return {
            "fields": state.fields,
            "keys": self.array(state.keys),
            "values": self.array(state.values),
            "cells": int(state.cells),
            "classes": None if names is None else names.tolist() if names.dtype == object else self.array(names),
            "paired": state.paired,
        }

    def _points(self, points: Points) -> Json:
        return {
            "score_type": points.dtype.name,
            "shift": int(points.shift),
            "keys": self.array(to_host(points.keys)),
            "offsets": self._narrowed(to_host(points.offsets)),
            "negative": self._mass(points.negative),
            "positive": self._mass(points.positive),
        }

    def _mass(self, mass: Array) -> Json:
        """A large curve's counts are mostly tiny. With them narrowed on its device, it takes a third of the room."""
        if mass.dtype.kind == "f":
            return self.array(to_host(mass))
        return self._narrowed(mass if len(mass) >= _LEAST_ON_DEVICE else to_host(mass))

    def _narrowed(self, counts: Array) -> Json:
        most = int(counts.max()) if len(counts) else 0
        return self.array(to_host(counts.astype(np.min_scalar_type(most))))

    def _sample(self, sample: Sample) -> Json:
        return {
            "size": sample.size,
            "keys": self.array(sample.keys),
            "identities": self.array(sample.identities),
            "weights": self.array(sample.weights),
            "records": values.encode(list(sample.records)),
        }


@dataclass(frozen=True)
class Decoder:
    plan: Plan
    array: Callable[[Json], NDArray[Any]]

    def partial(self, saved: Json) -> Partial:
        serves, entries = purposes(self.plan), []
        for entry, one in zip(self.plan.entries if saved["rows"] else (), saved["entries"], strict=True):
            filed = {tuple(purpose): state for state in one["states"] for purpose in state["serves"]}
            states = {key: self._state(filed[tuple(first)]) for key, (first, *_) in serves.items()}
            keys = tuple(map(tuple, values.decode(one["slices"])))
            entries.append(Sliced(entry=entry, keys=keys, counts=self._small(one["rows"]), states=states))
        return Partial(
            rows=saved["rows"],
            dropped=Counter(saved["dropped"]),
            facts=saved["facts"],
            entries=tuple(entries),
            samples={name: self._sample(sample) for name, sample in saved["samples"].items()},
        )

    def _state(self, saved: Json) -> Any:
        slices, bits, classes = saved["shape"]
        shape = Shape(slices=slices, bits=bits, classes=classes)
        if saved["kind"] == "curve":
            points = self._points(saved["points"])
            return Curve(shape=shape, points=points, max_points=saved["max_points"], binned=saved["binned"])
        if saved["kind"] == "sketch":
            return Sketch(shape=shape, levels=self._points(saved["levels"]), cells=self._points(saved["cells"]))
        if saved["kind"] == "roster":
            return Roster(shape=shape, keys=self._small(saved["keys"]))
        names = saved["classes"]
        if names is not None:
            names = np.array(names, object) if isinstance(names, list) else self._small(names)
        return _SUMS[saved["kind"]](
            shape=shape,
            fields=tuple(saved["fields"]),
            keys=self._small(saved["keys"]),
            values=self._small(saved["values"]),
            cells=saved["cells"],
            names=names,
            paired=saved["paired"],
        )

    def _points(self, saved: Json) -> Points:
        negative, positive = (self.array(saved[side]) for side in ("negative", "positive"))
        mass = np.float64 if negative.dtype.kind == "f" else np.int64
        return Points(
            keys=self.array(saved["keys"]),
            offsets=self.array(saved["offsets"]).astype(np.int64),
            negative=negative.astype(mass, copy=False),
            positive=positive.astype(mass, copy=False),
            dtype=number_type(saved["score_type"]),
            shift=saved["shift"],
        )

    def _sample(self, saved: Json) -> Sample:
        return Sample(
            size=saved["size"],
            keys=self._small(saved["keys"]),
            identities=self._small(saved["identities"]),
            weights=self._small(saved["weights"]),
            records=tuple(values.decode(saved["records"])),
        )

    def _small(self, entry: Json) -> NDArray[Any]:
        """A view would keep the whole file in memory after its curves have been merged."""
        return self.array(entry).copy()
