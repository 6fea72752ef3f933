"""The two classes of a binary task. The config names the positive one, and the rows show the other."""

from functools import lru_cache

import numpy as np

from evalstream.batch.batch import Batch, Facts
from evalstream.batch.classes import binary_key, class_value
from evalstream.batch.layout import positive_key
from evalstream.batch.values import as_number, commonest, first, is_list, is_number, recode, value_at
from evalstream.config.spec import Config
from evalstream.errors import EvalError
from evalstream.sources.contract import Wanted
from evalstream_kernels.arrays import Array, BinaryLabels, to_host

NEGATIVE = "the negative label"

_HEAD = 256
"""The rows that are searched for the negative label on the host, before all rows are on the device."""


def two_classes(batch: Batch, wanted: Wanted) -> BinaryLabels:
    """Name the two values that a column may hold. A third is left for the kernels to meet."""
    column, positive = batch.column(wanted), positive_key(batch.config)
    if is_list(column):
        batch.refuse(0, wanted, "is not one label. For several labels in a row, use `task: multilabel`.")
    if is_number(column):
        values = column.numbers()
        if (stored := _as_stored(positive, values.dtype)) is not None:
            other = _as_stored(_negative(batch, wanted, values, stored), values.dtype)
            return BinaryLabels(values, stored, stored if other is None else other)
    codes, distinct = column.encode()
    keys = [binary_key(value) for value in distinct.to_pylist()]
    first_positive = keys.index(positive) if positive in keys else -1
    classes = recode(codes, [first_positive if key == positive else code for code, key in enumerate(keys)])
    negative = _negative(batch, wanted, classes, first_positive, coded=True)
    return BinaryLabels(recode(codes, [1 if key == positive else 0 if key == negative else 2 for key in keys]))


def require_two(batch: Batch, wanted: Wanted, labels: BinaryLabels) -> None:
    """Refuse a third class."""
    others = labels.values != labels.positive
    third, negative = others & (labels.values != labels.negative), batch.known(NEGATIVE) or ""
    if not third.any():
        return
    if wanted in batch.layout.label and batch.guessed(NEGATIVE) and 2 * third.sum() > others.sum():
        # The batch happens to begin with the odd value.
        codes, distinct = batch.column(wanted).encode()
        usual = commonest(codes[others])
        third, negative = others & (codes != usual), binary_key(distinct[usual].as_py())
    cause = (
        f"is neither the positive class {class_value(positive_key(batch.config))!r} nor {class_value(negative)!r}, "
        "which other rows hold, and a binary task has two classes. Check the spelling here and in `positive:`, or use "
        "`task: multiclass`."
    )
    batch.refuse_any(third, (wanted,), cause)


def watch_for_classes(batch: Batch, model: str, score: Array) -> None:
    """Note what `require_scores` needs. One batch cannot judge: its few scores may all be 0 or 1 by chance."""
    positive = class_value(positive_key(batch.config))
    if positive == 1 or isinstance(positive, str) or batch.layout.aggregated:
        return
    batch.agree(_watched(model), "yes")
    negative = as_number(batch.known(NEGATIVE))
    others = score[score != np.float64(positive)]
    if negative is not None and np.isnan(negative) and len(others):  # every label here is positive
        negative = np.floor(float(others[0]))
    if negative is None or (others != np.float64(negative)).any():
        batch.agree(_scored(model), "yes")


def require_scores(config: Config, facts: Facts) -> None:
    """With labels such as 1 and 2, predictions of 1 and 2 would all pass a threshold of 0.5."""
    for model in config.models:
        if _watched(model) in facts and _scored(model) not in facts:
            raise EvalError(
                f"Every prediction of {model!r} looks like a predicted class, but numbers are scores, and with "
                f"`positive: {config.positive}` a threshold of 0.5 would misread them. Set another `threshold`, or use "
                "`task: multiclass` with `average: none`."
            )


def _watched(model: str) -> str:
    return f"whether {model!r} could be misread"


def _scored(model: str) -> str:
    return f"whether {model!r} has scores"


def _negative(batch: Batch, wanted: Wanted, values: Array, positive: float, coded: bool = False) -> str | None:
    """Return the negative label: the one known from other rows, else the first value here that is not positive."""
    if (known := batch.known(NEGATIVE)) is not None:
        return batch.agree(NEGATIVE, known)
    head = to_host(values[:_HEAD])
    row = first(head != positive)
    if row is None and (row := first(values != positive)) is None:
        return None
    at_hand = row < _HEAD and not coded and values.dtype != np.bool_
    value = head[row].item() if at_hand else value_at(batch.column(wanted), row)
    if value != value:
        batch.handle_missing((wanted,), nan=True)
    negative = binary_key(value)
    if batch.config.positive is None and negative not in ("0", "-1"):
        fraction = isinstance(value, float) and not value.is_integer()
        remedy = "Are the label and the score swapped?" if fraction else "Say which label is positive with `positive:`."
        batch.refuse(row, wanted, f"is not 0/1, -1/+1 or true/false. {remedy}")
    if negative.casefold() == positive_key(batch.config).casefold():
        batch.refuse(row, wanted, f"differs from `positive: {batch.config.positive}` only in letter case.")
    return batch.agree(NEGATIVE, negative)


@lru_cache(maxsize=256)
def _as_stored(key: str | None, dtype: np.dtype[np.generic]) -> float | None:
    """Return a class as a number of this type, or None if the type cannot hold it."""
    if key is None or (number := as_number(key)) is None:
        return None
    if dtype.kind == "f":
        return float(np.array(number, dtype)) if abs(number) <= float(np.finfo(dtype.str).max) else None
    value = class_value(key)
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype.str).min, np.iinfo(dtype.str).max)
    return value if isinstance(value, int) and low <= value <= high else None
