"""All the numbers of a run: one section for all rows, one for each entry of slices and one for the windows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from evalstream.analysis.estimates import Estimates
from evalstream.analysis.replicates import Draws
from evalstream.analysis.values import Finishing
from evalstream.analysis.windows import windows
from evalstream.batch.slicing import By, Entry, Key
from evalstream.lazy import lazy
from evalstream.plain import plain
from evalstream.plan import Plan
from evalstream.states.partial import Partial

Kind = Literal["all", "slices", "windows"]


@dataclass(frozen=True, eq=False)
class Section:
    kind: Kind
    entry: Entry
    keys: tuple[Key, ...]
    counts: NDArray[np.int64]
    classes: Sequence[Any]
    estimates: Sequence[Estimates]
    """Every model's values, and the differences that the baseline or a gate asks for."""

    def places(self, one: Estimates, rows: NDArray[np.intp]) -> list[dict[str, Any]]:
        """Return the `slice`, `class` and `window` of these values, as results show them."""
        found = [{**self._places[i], "slice": {**self._places[i]["slice"]}} for i in one.slice[rows].tolist()]
        if one.chosen.options.breakdown != "slice":
            for place, cell in zip(found, one.cell[rows].tolist(), strict=True):
                place["class"] = one.class_of(cell, self.classes)
                if one.chosen.options.breakdown == "pair":
                    place["class"], place["predicted"] = place["class"]
        return found

    @lazy
    def _places(self) -> list[dict[str, Any]]:
        if self.kind == "windows":
            return [{"slice": {}, "class": None, "window": plain(step)} for (step,) in self.keys]
        return [
            {
                "slice": {by.wanted.column: _shown(by, value) for by, value in zip(self.entry, key, strict=True)},
                "class": None,
                "window": None,
            }
            for key in self.keys
        ]


def analyse(plan: Plan, partial: Partial) -> list[Section]:
    """`partial` has rows."""
    config, draws = plan.config, None
    if config.confidence and plan.census:
        draws = Draws(partial.entries[0].states[plan.census], config.confidence.replicates, config.seed)
    sections = []
    for i, sliced in enumerate(partial.entries):
        kind: Kind = "slices" if i else "all"
        if config.window and i == len(partial.entries) - 1:
            if (windowed := windows(sliced, config.window.size)) is None:
                continue
            kind, sliced = "windows", windowed
        finishing = Finishing.of(plan, sliced, partial.facts)
        estimates = _estimates(plan, finishing)
        if draws is not None:
            from evalstream.analysis.intervals import with_intervals  # SciPy is slow to import

            estimates = with_intervals(plan, finishing, estimates, draws)
        sections.append(Section(kind, sliced.entry, sliced.keys, sliced.counts, finishing.classes, estimates))
    return sections


def _estimates(plan: Plan, finishing: Finishing) -> list[Estimates]:
    config, found = plan.config, list[Estimates]()
    for chosen in plan.metrics:
        values = finishing.estimates(chosen, list(config.models))
        baselines = [
            config.baseline_model,
            *(gate.versus for gate in config.gates if gate.versus and plan.gated(gate) is chosen),
        ]
        found += values.values()
        found += [
            one.minus(values[other])
            for other in dict.fromkeys(baselines)
            for one in values.values()
            if one.model != other
        ]
    return found


def _shown(by: By, value: Any) -> Any:
    if by.edges is None or value is None:
        return plain(value)
    low, high = (-math.inf, *by.edges, math.inf)[value : value + 2]
    return f"{'[' if value else '('}{low}, {high})"
