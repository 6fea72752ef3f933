"""Which column is the label, which are predictions, and what task they make."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from evalstream.batch.classes import binary_key, class_key, class_value
from evalstream.config.spec import Task
from evalstream.lazy import lazy

_LABEL = re.compile(
    r"labels?|targets?|y|true|truth|ref|reference|actual|gold|obs|observed|outcome|class|clicked|click|rel|relevance|"
    r"tags|diagnosis|transcript"
)
_PREDICTION = re.compile(r"pred\w*|scores?|prob\w*|p|hyp\w*|logits?|output|model|hat")
_ID = re.compile(r"id|uid|uuid|key|index|idx|case|doc|docid|utt")
_QUERY = re.compile(r"query|qid|topic")
_WEIGHT = re.compile(r"w|weights?")
_UNIT = re.compile(r"speaker|user|patient|session|subject")
_YES = {"yes", "y", "pos", "positive"}
_FEW_VALUES = 50


@dataclass(frozen=True)
class Seen:
    """A column's first rows."""

    name: str
    type: pa.DataType
    rows: Sequence[Any]

    def named(self, pattern: re.Pattern[str]) -> bool:
        """Whether a word of the name matches, as in `y_true` or `predScore`."""
        words = re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name).lower())
        return any(map(pattern.fullmatch, words))

    @lazy
    def values(self) -> list[Any]:
        return [value for value in self.rows if value is not None and value == value]

    @lazy
    def kind(self) -> str:
        """One of: scores, classes (both lists), prose, real, discrete, other."""
        if pa.types.is_list(self.type) or pa.types.is_large_list(self.type) or pa.types.is_fixed_size_list(self.type):
            return "scores" if pa.types.is_floating(self.type.value_type) else "classes"
        if not self.values or not isinstance(self.values[0], str | int | float):
            return "other"
        if isinstance(self.values[0], str):
            wordy = sum(len(text.split()) > 2 for text in self.values) > len(self.values) / 2
            return "prose" if wordy else "discrete"
        return "discrete" if all(value % 1 == 0 for value in self.values) else "real"

    @property
    def numeric(self) -> bool:
        return self.kind in ("real", "discrete") and not isinstance(self.values[0], str)

    @lazy
    def classes(self) -> Counter[str]:
        return Counter(map(class_key, self.values)) if self.kind == "discrete" else Counter()


@dataclass(frozen=True)
class Guess:
    task: Task
    label: Seen
    models: dict[str, Any]
    """As in the config."""
    predictions: Sequence[Seen]
    keys: dict[str, Any] = field(default_factory=dict)
    """What else the task needs."""


def guess(columns: Sequence[Seen], apart: Sequence[Seen] | None = None) -> Guess | None:
    """Try the likeliest label first, and return the first reading that has a prediction for it.

    With `apart`, the columns of another file row for row, predictions are sought only there.
    """
    candidates = _candidates(columns)
    labels = sorted(candidates, key=lambda c: _unlikeliness(c, candidates))
    query = next(filter(is_query, columns), None)
    for label in labels:
        others = [c for c in candidates if c is not label] if apart is None else _candidates(apart)
        for reading in (_text, _multilabel, _ranking, _binary, _multiclass, _regression):
            if found := reading(label, others, query):
                return found
    return None


def is_id(column: Seen) -> bool:
    return column.named(_ID) and column.kind == "discrete" and len(column.classes) == len(column.rows)


def is_query(column: Seen) -> bool:
    return column.named(_QUERY) and column.kind != "other"


def is_key(column: Seen) -> bool:
    """Whether files might be joined on it."""
    return column.kind == "discrete" and (is_query(column) or column.named(_ID))


def is_probability(column: Seen) -> bool:
    return column.numeric and min(column.values) >= 0 and max(column.values) <= 1


def is_weight(column: Seen) -> bool:
    return column.named(_WEIGHT) and column.numeric


def is_unit(column: Seen) -> bool:
    return column.named(_UNIT) and column.kind == "discrete"


def is_slice(column: Seen) -> bool:
    return 1 < len(column.classes) <= _FEW_VALUES


def _candidates(columns: Sequence[Seen]) -> list[Seen]:
    return [c for c in columns if c.kind != "other" and not (c.named(_WEIGHT) or c.named(_QUERY) or is_id(c))]


def _unlikeliness(column: Seen, columns: Sequence[Seen]) -> tuple[float, ...]:
    signs = not column.named(_PREDICTION), column.named(_LABEL), bool(_class_columns(column, columns))
    return *(-sign for sign in (*signs, column.kind == "prose", _two_valued(column))), -_predictability(column, columns)


def _predictability(column: Seen, columns: Sequence[Seen]) -> float:
    """For a column of whole numbers, its strongest correlation with one of fractions."""
    if not column.numeric or column.kind == "real":
        return 0
    with np.errstate(all="ignore"):
        own = np.array(column.rows, np.float64)
        found = [
            np.corrcoef(own, np.array(c.rows, np.float64))[0, 1]
            for c in columns[:_FEW_VALUES]
            if c.kind == "real" and len(own) > 1
        ]
    return float(np.nan_to_num(found).max(initial=0))


def _two_valued(column: Seen) -> bool:
    """Numbers such as 1 and 2 are more often a code, for a sex or a fold, than a label."""
    keys = set(map(binary_key, column.classes))
    return len(keys) == 2 and (not column.numeric or keys <= {"0", "1", "-1"})


def _likeliest(columns: Sequence[Seen], *tests: Callable[[Seen], bool]) -> list[Seen]:
    """Return those named as predictions, else those that pass the first of the tests that any passes."""
    passing = ([c for c in columns if test(c)] for test in (lambda c: c.named(_PREDICTION), *tests))
    return next(filter(None, passing), [])


def _of(task: Task, label: Seen, predictions: Sequence[Seen], **keys: Any) -> Guess | None:
    return Guess(task, label, {c.name: c.name for c in predictions}, predictions, keys) if predictions else None


def _scores(others: Sequence[Seen]) -> list[Seen]:
    return _likeliest(
        [c for c in others if c.numeric],
        lambda c: c.kind == "real" and is_probability(c),
        lambda c: c.kind == "real",
    )


def _text(label: Seen, others: Sequence[Seen], query: Seen | None) -> Guess | None:
    if label.kind == "classes" and not any(c.kind == "scores" for c in others):
        return _of("text", label, [c for c in others if c.kind == "classes"])
    return _of("text", label, [c for c in others if c.kind == "prose"]) if label.kind == "prose" else None


def _multilabel(label: Seen, others: Sequence[Seen], query: Seen | None) -> Guess | None:
    if label.kind != "classes":
        return None
    found = sorted({item for row in label.values for item in row})
    keys = {"classes": found} if found and isinstance(found[0], str) else {}
    return _of("multilabel", label, [c for c in others if c.kind == "scores"], **keys)


def _ranking(label: Seen, others: Sequence[Seen], query: Seen | None) -> Guess | None:
    return _of("ranking", label, _scores(others), query=query.name) if query and label.numeric else None


def _binary(label: Seen, others: Sequence[Seen], query: Seen | None) -> Guess | None:
    if len(label.classes) != 2:
        return None
    keys = {}
    if set(map(binary_key, label.classes)) not in ({"0", "1"}, {"-1", "1"}):
        rarer = label.classes.most_common()[-1][0]
        keys["positive"] = class_value(next((key for key in label.classes if key.lower() in _YES), rarer))
    scores = _class_columns(label, others)
    named = [c for c in scores if class_value(class_key(c.name)) == keys.get("positive", 1)]
    return _of("binary", label, named or _scores(others), **keys)


def _class_columns(label: Seen, others: Sequence[Seen]) -> list[Seen]:
    found = [c for c in others if c.numeric and class_key(c.name) in label.classes]
    return found if len(found) == len(label.classes) > 1 else []


def _multiclass(label: Seen, others: Sequence[Seen], query: Seen | None) -> Guess | None:
    if label.kind != "discrete":
        return None

    def agrees(column: Seen) -> bool:
        same = sum(a == b for a, b in zip(label.rows, column.rows, strict=True) if b is not None)
        return column.kind == "discrete" and same > len(column.values) / min(max(len(label.classes), 2), 10)

    used = [c for c in others if agrees(c) or c.kind == "classes" or (c.kind == "scores" and label.numeric)]
    models: dict[str, Any] = {
        c.name: {"column": c.name, "ranked": True} if c.kind == "classes" else c.name for c in used
    }
    if scores := _class_columns(label, others):
        models["scores"] = {"columns": [c.name for c in scores]}
    return Guess("multiclass", label, models, [*used, *scores]) if models else None


def _regression(label: Seen, others: Sequence[Seen], query: Seen | None) -> Guess | None:
    if not label.numeric:
        return None
    return _of("regression", label, _likeliest([c for c in others if c.numeric], lambda c: c.kind == "real"))
