"""A guess written out as commented YAML."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from evalstream.config.inputs import Files
from evalstream.config.load import parse_yaml
from evalstream.config.spec import Config
from evalstream.errors import EvalError
from evalstream.metrics import registered
from evalstream.plan import Plan
from evalstream.starter.files import first_rows, guess_apart, listing, place
from evalstream.starter.guess import Guess, Seen, guess, is_id, is_probability, is_slice, is_unit, is_weight
from evalstream_kernels.text.tables import is_punctuation

_LEAST_GAIN = 0.005
"""A normalisation is proposed if it makes this share of the words match."""

_CHECK = {
    "positive": "check this: it is the class that high scores stand for",
    "classes": "check this: it must be the order of the scores in a list",
    "query": "the rows of one query are ranked together",
    "id": "the files are joined on it",
}


def draft(files: Files, predictions: Sequence[Files] = ()) -> str:
    """Return a config for the data, and for each model's files if the data lacks predictions. Paths are absolute."""
    columns = first_rows(files)
    found = guess_apart(files, columns, predictions) if predictions else guess(columns)
    if found is None:
        raise EvalError(
            f"{files.path[0]} seems not to hold both labels and predictions; its columns are {listing(columns)}. "
            "For predictions in other files, run `evalstream init LABELS PREDICTIONS...`."
        )
    return "\n".join(_lines(files, columns, found, bool(predictions)))


def _lines(files: Files, columns: Sequence[Seen], found: Guess, joined: bool) -> Iterator[str]:
    rows, used = len(found.label.rows), [found.label, *found.predictions]
    keys = found.keys.get("query"), found.keys.get("id")
    spare = [c for c in columns if all(c is not other for other in used) and c.name not in keys]
    yield f"# Proposed from the column names and the first {rows:,} rows. Check the label and the models."
    yield f"task: {found.task}"
    yield f"data: {_yaml(place(files) if files.format else files.path[0])}"
    yield f"label: {_yaml(found.label.name)}"
    yield "models:" + "  # the first is the baseline" * (len(found.models) > 1)
    yield from (f"  {_yaml(name)}: {_yaml(prediction)}" for name, prediction in found.models.items())
    yield from (f"{key}: {_yaml(value)}  # {_CHECK[key]}" for key, value in found.keys.items())
    if found.task == "text" and found.label.kind == "prose" and (steps := _normalization(found)):
        yield f"normalize: {_yaml(steps)}  # the texts differ in this, which would count as errors"
    # An id that the first rows of another file lack may well come later.
    if any(len(c.values) < len(c.rows) for c in ([found.label] if "id" in found.keys else used)):
        empty = found.task == "text" and len(found.label.values) == rows
        yield (
            "missing: empty  # an absent text counts as deletions"
            if empty
            else "missing: drop  # some rows lack a value"
        )
    if not joined and (key := next(filter(is_id, spare), None)):
        yield f"id: {_yaml(key.name)}"
    config = Config.parse({"task": found.task, "models": found.models, **found.keys}, files.path[0])
    defaults = [chosen.name for chosen in Plan.of(config, Path()).metrics]
    if found.task == "binary" and not all(map(is_probability, found.predictions)):
        yield "# These scores are not probabilities: precision, recall, f1 and accuracy need a `threshold` of yours."
        defaults = ["auc", "average_precision"]
    yield f"metrics: {_yaml(defaults)}"
    yield f"# Also: {', '.join(name for name in registered(found.task) if name not in defaults)}"
    yield ""
    if weight := next(filter(is_weight, spare), None):
        yield f"# weight: {_yaml(weight.name)}"
    if slices := [c.name for c in spare if is_slice(c)]:
        yield f"# slices: {_yaml(slices[:5])}"
    unit = next((c.name for c in spare if is_unit(c)), "row" if found.task == "text" else None)
    confidence = {"unit": unit} if unit and found.task != "ranking" else {"level": 0.95}
    yield f"# confidence: {_yaml(confidence)}  # intervals and p-values"


def _normalization(found: Guess) -> list[str]:
    pairs = [
        pair
        for column in found.predictions
        for pair in islice(filter(all, zip(found.label.rows, column.rows, strict=True)), 500)
    ]

    def matching(texts: Sequence[tuple[str, str]]) -> float:
        words = [(set(a.split()), set(b.split())) for a, b in texts]
        return sum(len(a & b) for a, b in words) / max(1, sum(len(a) for a, _ in words))

    changes: dict[str, Callable[[str], str]] = {
        "nfc": partial(unicodedata.normalize, "NFC"),
        "lowercase": str.lower,
        "punctuation": _without_punctuation,
    }
    steps = []
    for step, change in changes.items():
        changed = [(change(a), change(b)) for a, b in pairs]
        if matching(changed) > matching(pairs) + _LEAST_GAIN:
            steps.append(step)
            pairs = changed
    return steps


def _without_punctuation(text: str) -> str:
    return "".join(" " if is_punctuation(c) else c for c in text)


def _yaml(value: Any) -> str:
    """Flow style, with text quoted wherever YAML would read it as anything else."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {_yaml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, str) and re.fullmatch(r"[\w/][\w/.=*-]*", value) and parse_yaml(value, "a name") == value:
        return value
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
