"""The few tables and lines of a result that matter most, as plain text for the terminal and for summaries."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evalstream.analysis.gates import WORST_FIRST
from evalstream.analysis.records import Record

SHOWN = 10
"""The most slices, classes, windows or gates in a table."""


class Sheet(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left_out: int = 0


def sheets(content: Mapping[str, Any]) -> list[Sheet]:
    found = [_overall(content), _worse(content), _slices(content), _windows(content), _gates(content)]
    return [sheet for sheet in found if sheet.rows]


def closing_lines(content: Mapping[str, Any]) -> Iterator[str]:
    notes = dict.fromkeys(
        (row["metric"], row["note"]) for row in content["metrics"] if row["note"] and _is_overall(row)
    )
    yield from (f"{metric}: {note}." for metric, note in notes)
    yield from content["notes"]
    yield from (f"Dropped {count:,}: {reason}." for reason, count in content["dropped_because"].items())
    if confidence := content["confidence"]:
        level, replicates, unit = (confidence[key] for key in ("level", "replicates", "unit"))
        yield f"{level * 100:g}% intervals from {replicates:,} resamples by {unit}."
    if content["skipped"]:
        yield f"Gates skipped {len(content['skipped']):,} slices under their min_rows."
    run = content.get("run")
    where = f"in {run['seconds']:.2f} s on {run['engine']}" if run else f"on the {content['device'].upper()}"
    yield f"{content['rows']:,} rows {where}."
    if verdicts := Counter(gate["verdict"] for gate in content["gates"]):
        yield f"Gates: {', '.join(f'{verdicts[name]:,} {name}' for name in WORST_FIRST if verdicts[name])}."


def number(value: float | None, sign: str = "") -> str:
    if value is None:
        return "undefined"
    if isinstance(value, int) or abs(value) >= 10_000:
        return f"{value:{sign},.0f}"
    return f"{value:{sign}.4f}" if abs(value) >= 0.001 or not value else f"{value:{sign}.2e}"


def estimate(row: Record, difference: bool = False) -> str:
    """Return a value with its error bound and interval."""
    sign = "+" if difference else ""
    text = number(row["value"], sign)
    if row.get("error_bound"):
        text += f" ±{row['error_bound']:.1e}"
    if row["low"] is not None:
        text += f" [{number(row['low'], sign)}, {number(row['high'], sign)}]"
    return text if row.get("threshold") is None else f"{text} at {row['threshold']:.6g}"


def slice_name(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{column}={'null' if value is None else value}" for column, value in values.items()) or "all rows"


def metric_name(row: Record) -> str:
    if "predicted" in row:
        return f"{row['metric']} ({row['class']} as {row['predicted']})"
    return row["metric"] if row["class"] is None else f"{row['metric']} ({row['class']})"


def _is_overall(row: Record) -> bool:
    return not row["slice"] and row["window"] is None


def _models(content: Mapping[str, Any]) -> list[str]:
    return list(dict.fromkeys(row["model"] for row in content["metrics"]))


def _overall(content: Mapping[str, Any]) -> Sheet:
    cells: dict[tuple[str, str], dict[str, str]] = {}
    for row in filter(_is_overall, (*content["metrics"], *content["comparisons"])):
        column = f"{row['model']} - {row['baseline']}" if "baseline" in row else row["model"]
        p = "" if row.get("p_value") is None else f" p={row['p_value']:.2g}"
        cells.setdefault((row["metric"], metric_name(row)), {})[column] = estimate(row, "baseline" in row) + p
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    seen: Counter[str] = Counter()
    rows = []
    for (metric, name), row in cells.items():
        seen[metric] += 1
        if seen[metric] <= SHOWN:
            rows.append([name, *(row.get(column, "") for column in columns)])
    return Sheet("", ["metric", *columns], rows, len(cells) - len(rows))


def _worse(content: Mapping[str, Any]) -> Sheet:
    worse = content["worse_slices"]
    rows = [
        [
            slice_name(row["slice"]),
            metric_name(row),
            row["model"],
            number(row["count"]),
            estimate(row, True),
            f"{row['p_corrected']:.2g}",
        ]
        for row in worse[:SHOWN]
    ]
    header = ["slice", "metric", "model", "rows", "difference", "corrected p"]
    return Sheet(f"Significantly worse than {content['baseline']}", header, rows, len(worse) - len(rows))


def _by_place(content: Mapping[str, Any], key: str) -> tuple[str, list[list[Record]]]:
    """Return the first metric with one value in each slice or window, and each place's row for each model."""
    rows = [row for row in content["metrics"] if row[key] not in ({}, None) and row["class"] is None]
    places: dict[str, list[Record]] = {}
    for row in rows:
        if row["metric"] == rows[0]["metric"]:
            places.setdefault(repr(row[key]), []).append(row)
    return rows[0]["metric"] if rows else "", list(places.values())


def _slices(content: Mapping[str, Any]) -> Sheet:
    """Of many slices, show those where the last model does worst, by the hopeful end of any interval."""
    metric, places = _by_place(content, "slice")
    title = f"{metric} by slice"
    if len(places) > SHOWN and (better := content["better"][metric]):
        end = ("high" if better == "higher" else "low") if content["confidence"] else "value"
        sign = 1 if better == "higher" else -1
        places.sort(key=lambda rows: (rows[-1][end] is None, sign * (rows[-1][end] or 0), -rows[-1]["count"]))
        title = f"{metric} in the weakest slices"
    rows = [[slice_name(rows[0]["slice"]), number(rows[0]["count"]), *map(estimate, rows)] for rows in places[:SHOWN]]
    return Sheet(title, ["slice", "rows", *_models(content)], rows, len(places) - len(rows))


def _windows(content: Mapping[str, Any]) -> Sheet:
    metric, places = _by_place(content, "window")
    rows = [[str(rows[0]["window"]), number(rows[0]["count"]), *map(estimate, rows)] for rows in places[-SHOWN:]]
    return Sheet(f"{metric} by window", ["up to", "rows", *_models(content)], rows, len(places) - len(rows))


def _gates(content: Mapping[str, Any]) -> Sheet:
    gates = sorted(content["gates"], key=lambda gate: WORST_FIRST.index(gate["verdict"]))
    rows = [
        [
            gate["verdict"],
            metric_name(gate),
            gate["model"] if gate["versus"] is None else f"{gate['model']} - {gate['versus']}",
            slice_name(gate["slice"]),
            ", ".join(
                f"{sign} {gate[key]:g}"
                for key, sign in (("at_least", ">="), ("at_most", "<="))
                if gate[key] is not None
            ),
            estimate(gate, gate["versus"] is not None) + (f" ({gate['note']})" if gate["note"] else ""),
        ]
        for gate in gates[:SHOWN]
    ]
    return Sheet("Gates", ["verdict", "metric", "model", "slice", "bound", "value"], rows, len(gates) - len(rows))
