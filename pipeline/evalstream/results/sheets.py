"""A result's tables, as cells of plain text that each view lays out in its own way."""

import heapq
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from evalstream.analysis.gates import WORST_FIRST
from evalstream.analysis.records import Record
from evalstream.results.digest import Axis, Digest, Tone
from evalstream.results.findings import VERDICT_TONES
from evalstream.results.wording import metric_name, number, numbers, p_value, slice_name, value_name

BRIEF = 10
"""The most slices, classes, windows or gates in a table of the terminal or the summary."""


class Cell(NamedTuple):
    text: str = ""
    detail: str = ""
    """An interval, error bound or threshold."""
    tone: Tone = ""
    value: float | None = None
    """The number in `text`."""
    span: tuple[float, float] | None = None
    """A difference's interval."""
    note: str = ""


class Sheet(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    labels: int
    """How many columns hold names. Numbers follow them."""
    left_out: int = 0


def brief(digest: Digest, most: int = BRIEF) -> list[Sheet]:
    """Return the tables that matter most, the most telling first. Slices and windows show one metric."""
    found = [gates(digest, most), overall(digest, 8 * most), worse(digest, most)]
    found += [breakdown(digest, "slice", metric, most) for metric in digest.metrics("slice")[:1]]
    found += [breakdown(digest, "window", metric, most) for metric in digest.metrics("window")[:1]]
    found += [breakdown(digest, "class", metric, most) for metric in digest.metrics("class")[:4]]
    found += [confusions(digest, metric, most) for metric in digest.metrics("pair")[:1]]
    return [sheet for sheet in found if sheet.rows]


def gates(digest: Digest, most: int) -> Sheet:
    """The worst verdicts come first. The slices and classes where one gate passes for one model share a row."""
    groups: dict[object, list[Record]] = {}
    for i, gate in enumerate(digest.content["gates"]):
        groups.setdefault((gate["gate"], gate["model"]) if gate["verdict"] == "pass" else i, []).append(gate)
    shown = heapq.nsmallest(most, groups.values(), key=lambda group: WORST_FIRST.index(group[0]["verdict"]))
    header = ["verdict", "metric", "model", "slice", "needs", "value"]
    return Sheet("Gates", header, [_gate(group) for group in shown], 5, len(groups) - len(shown))


def overall(digest: Digest, most: int) -> Sheet:
    """A row for each metric and model, which stays narrow however many models there are."""
    places = [(metric, digest.overall(metric)) for metric in digest.metrics("all")]
    if not digest.challengers:
        rows = [[Cell(metric), _estimate(place[digest.baseline, False])] for metric, place in places]
        return Sheet("Metrics", ["metric", "value"], rows[:most], 1, len(rows[most:]))
    header = ["metric", "model", "value", "difference", *(["p"] if digest.content["confidence"] else [])]
    rows = []
    for metric, place in places:
        rows.append([Cell(metric), Cell(digest.baseline), _estimate(place[digest.baseline, False]), Cell(), Cell()])
        for model in digest.challengers:
            change = place.get((model, True))  # a result of no rows has no comparisons
            cells = (
                _estimate(place[model, False]),
                _difference(digest, change),
                _p(change["p_value"] if change else None),
            )
            rows.append([Cell(), Cell(model), *cells])
    shown = [row[: len(header)] for row in rows[:most]]
    return Sheet(f"Metrics against {digest.baseline}", header, shown, 2, len(rows) - len(shown))


def worse(digest: Digest, most: int) -> Sheet:
    every = digest.content["worse_slices"]
    rows = [
        [
            *map(Cell, (slice_name(row["slice"]), metric_name(row), row["model"])),
            _difference(digest, row),
            _p(row["p_corrected"]),
            _count(row),
        ]
        for row in every[:most]
    ]
    header = ["slice", "metric", "model", "difference", "corrected p", "rows"]
    return Sheet(f"Slices significantly worse than {digest.baseline}", header, rows, 3, len(every) - len(rows))


def breakdown(digest: Digest, axis: Axis, metric: str, most: int, differences: bool = False) -> Sheet:
    """One metric for each slice, window or class. Of many, show the latest windows, and else the weakest."""
    every = shown = digest.values(axis, metric, digest.newest)
    title = f"{metric} by {axis}"
    if len(every) > most and axis == "window":
        shown, title = every[-most:], f"{title}, the latest"
    elif len(every) > min(most, BRIEF) and axis != "window":
        shown = heapq.nsmallest(most, every, key=partial(_strength, digest.direction(metric) or -1))
        title = f"{title}, the {'weakest' if digest.direction(metric) else 'highest'} first"
    compared = digest.challengers if differences else []
    rows = [
        [
            Cell(slice_name(row["slice"]) if axis == "slice" else value_name(row[axis])),
            *([] if axis == "class" else [_count(row)]),
            *(_estimate(place.get((model, False))) for model in digest.models),
            *(_difference(digest, place.get((model, True))) for model in compared),
        ]
        for row, place in zip(shown, digest.places(shown), strict=True)
    ]
    header = {"slice": ["slice", "rows"], "window": ["up to", "rows"], "class": ["class"]}[axis]
    header += digest.models if digest.challengers else [metric]
    header += [f"{model} - {digest.baseline}" for model in compared]
    return Sheet(title, header, rows, 1, len(every) - len(rows))


def confusions(digest: Digest, metric: str, most: int) -> Sheet:
    """The pairs of unequal classes that the newest model mixes up most."""
    wrong = [row for row in digest.values("pair", metric, digest.newest) if row["class"] != row["predicted"]]
    shown = heapq.nlargest(most, wrong, key=lambda row: row["value"] or 0)
    rows = [
        [
            *(Cell(value_name(row[key])) for key in ("class", "predicted")),
            *(_estimate(place.get((model, False))) for model in digest.models),
        ]
        for row, place in zip(shown, digest.places(shown), strict=True)
    ]
    header = ["label", "predicted", *(digest.models if digest.challengers else ["rows"])]
    return Sheet("Most frequent confusions", header, rows, 2, len(wrong) - len(rows))


def _gate(group: Sequence[Record]) -> list[Cell]:
    gate = min(group, key=_margin) if len(group) > 1 else group[0]
    return [
        Cell(gate["verdict"], tone=VERDICT_TONES[gate["verdict"]]),
        Cell(metric_name(gate)),
        Cell(gate["model"] if gate["versus"] is None else f"{gate['model']} - {gate['versus']}"),
        Cell(slice_name(gate["slice"]), f"the closest of {len(group):,}" if len(group) > 1 else gate["note"] or ""),
        Cell(_bounds(gate["at_least"], gate["at_most"])),
        _estimate(gate, "" if gate["versus"] is None else "+"),
    ]


def _margin(gate: Record) -> float:
    """By how much a gate passed."""
    ends = [gate[key] for key in ("value", "low", "high") if gate[key] is not None]
    return float(min(abs(end - gate[key]) for end in ends for key in ("at_least", "at_most") if gate[key] is not None))


def _strength(direction: int, row: Record) -> tuple[int, float, int]:
    """Rank by the hopeful end of the interval: a tiny slice is then not the weakest by luck."""
    if row["value"] is None:
        return 2, 0, 0
    hope = row["high" if direction > 0 else "low"]
    return (1, direction * row["value"], -row["count"]) if hope is None else (0, direction * hope, -row["count"])


def _estimate(row: Record | None, sign: str = "") -> Cell:
    if row is None:
        return Cell()
    text, details = number(row["value"], sign), []
    if row["value"] is not None and row["low"] is not None:
        text, low, high = numbers([row["value"], row["low"], row["high"]], sign)
        details.append(f"[{low}, {high}]")
    if row.get("error_bound"):
        details.append(f"+-{row['error_bound']:.1e}")
    if row.get("threshold") is not None:
        details.append(f"at {row['threshold']:.6g}")
    return Cell(text, " ".join(details), value=row["value"], note=row["note"] or "")


def _difference(digest: Digest, row: Record | None) -> Cell:
    if row is None:
        return Cell()
    span = None if row["low"] is None else (row["low"], row["high"])
    return _estimate(row, "+")._replace(tone=digest.tone(row), span=span)


def _count(row: Record) -> Cell:
    return Cell(number(row["count"]), value=row["count"])


def _p(value: float | None) -> Cell:
    return Cell(p_value(value), value=value)


def _bounds(low: float | None, high: float | None) -> str:
    return f"<= {high:g}" if low is None else f">= {low:g}" if high is None else f"{low:g} to {high:g}"
