"""Verdicts: pass if the whole interval meets a gate's bounds, fail if none of it does, else inconclusive."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evalstream.analysis.estimates import ROUNDING, Estimates
from evalstream.analysis.records import Record, records
from evalstream.analysis.sections import Section
from evalstream.config.decisions import Gate
from evalstream.plan import Plan

Verdict: TypeAlias = Literal["pass", "fail", "inconclusive"]
WORST_FIRST: tuple[Verdict, ...] = ("fail", "inconclusive", "pass")


class Judged(NamedTuple):
    gates: list[Record]
    skipped: list[Record]
    """The slices under a gate's `min_rows`."""


def judge(plan: Plan, sections: Sequence[Section]) -> Judged:
    judged = Judged([], [])
    for index, gate in enumerate(plan.config.gates):
        for model in [gate.model] if gate.model else [name for name in plan.config.models if name != gate.versus]:
            head = {"gate": index, "metric": plan.gated(gate).name, "model": model, "versus": gate.versus}
            head |= {"at_least": gate.at_least, "at_most": gate.at_most}
            gates, skipped = _judge(plan, gate, model, sections)
            if not gates:
                blank = dict.fromkeys(("class", "window", "value", "count", "low", "high"))
                note = f"nothing has {max(gate.min_rows, 1):,} rows or more"
                gates = [{"slice": {}, **blank, "note": note, "verdict": "inconclusive"}]
            judged.gates.extend(head | record for record in gates)
            judged.skipped.extend(head | record for record in skipped)
    return judged


def overall(gates: Sequence[Record]) -> Verdict | None:
    """Return the worst verdict, or None with no gates."""
    verdicts = {gate["verdict"] for gate in gates}
    return next((verdict for verdict in WORST_FIRST if verdict in verdicts), None)


def _judge(plan: Plan, gate: Gate, model: str, sections: Sequence[Section]) -> Judged:
    covered = [
        (section, one, one.shown(), section.counts[one.slice[one.shown()]] >= gate.min_rows)
        for section in sections
        if section.kind == ("slices" if gate.slices else "all")
        for one in section.estimates
        if (one.chosen.name, one.model, one.baseline) == (plan.gated(gate).name, model, gate.versus)
    ]
    tests = sum(int(large.sum()) for *_, large in covered)
    judged = Judged([], [])
    for section, one, rows, large in covered:
        verdicts = _verdicts(plan, gate, one, max(tests, 1))[rows[large]].tolist()
        for record, verdict in zip(records(section, one, rows[large]), verdicts, strict=True):
            judged.gates.append(_trimmed(record) | {"verdict": verdict})
        judged.skipped.extend(map(_trimmed, records(section, one, rows[~large])))
    return judged


def _verdicts(plan: Plan, gate: Gate, one: Estimates, tests: int) -> NDArray[np.str_]:
    low = high = widest_low = widest_high = one.value
    if one.spread is not None and plan.config.confidence is not None:
        from evalstream.analysis.intervals import corrected  # SciPy is slow to import

        low, high = one.spread.low, one.spread.high
        widest_low, widest_high = corrected(one, plan.config.confidence.level, tests)
    floor = -math.inf if gate.at_least is None else gate.at_least - abs(gate.at_least) * ROUNDING
    ceiling = math.inf if gate.at_most is None else gate.at_most + abs(gate.at_most) * ROUNDING
    passes, fails = (low >= floor) & (high <= ceiling), (widest_high < floor) | (widest_low > ceiling)
    return np.where(passes, "pass", np.where(fails, "fail", "inconclusive"))


def _trimmed(record: Record) -> Record:
    return {
        key: value
        for key, value in record.items()
        if key not in ("baseline", "p_value", "p_corrected", "error_bound", "threshold")
    }
