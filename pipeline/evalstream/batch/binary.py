"""Binary rows: a score, and a label that is the positive class or the one other."""

import numpy as np
import pyarrow as pa

from evalstream.batch.batch import Batch
from evalstream.batch.classes import binary_key, class_value
from evalstream.batch.rows import Rows, Trials
from evalstream.batch.values import first, is_list, is_number, is_text, recode, value_at
from evalstream.lazy import lazy
from evalstream.sources.contract import Wanted
from evalstream_kernels.arrays import Array, BinaryLabels, Groups, to_device, to_host

NEGATIVE = "the negative label"
_HEAD = 256


class BinaryRows(Rows):
    @lazy
    def stored(self) -> Array:
        """The prediction's column as numbers. Predicted classes become true and false."""
        (wanted,) = self.field
        column = self.batch.column(wanted)
        if is_list(column):
            return self.xp.ascontiguousarray(self.batch.matrix(self.field, 1 if column.width() == 1 else 2)[:, -1])
        if is_text(column) and not _reads_as_number(value_at(column, 0)):
            if not self.batch.layout.aggregated:
                _ = self.labels  # the labels, not the predictions, settle what the negative class is called
            predicted = _two_classes(self.batch, wanted)
            _require_two(self.batch, wanted, predicted)
            return predicted.values == predicted.positive
        return self.batch.numbers(wanted)

    @lazy
    def score(self) -> Array:
        rate = self.batch.config.negative_sampling_rate
        if rate is None:
            return self.stored
        self.batch.refuse_any(self.xp.isnan(self.stored), self.field, "is a missing value.")
        self.require_probabilities(self.stored, "`negative_sampling_rate`")
        score = self.stored.astype(np.float64)
        return score / (score + (1 - score) / rate)

    @property
    def labels(self) -> BinaryLabels:
        return self.batch.shared("labels", lambda: _two_classes(self.batch, self.label_field[0]))

    def trials(self, groups: Groups, weighted: bool = True) -> Trials:
        """A pre-aggregated row becomes a positive and a negative trial, each weighted by its count."""
        weight = self.batch.weight if weighted else None
        if not self.batch.layout.aggregated:
            return Trials(self.score, self.labels, weight, groups)
        rows, positive, counts = self.batch.shared("trials", self._split)
        return Trials(
            self.score[rows],
            BinaryLabels(positive),
            counts if weight is None else counts * weight[rows],
            groups if groups.ids is None else Groups(groups.ids[rows], groups.count),
        )

    def refuse_predicted_classes(self) -> None:
        """With labels such as 1 and 2, predictions of 1 and 2 would all pass a threshold of 0.5."""
        if _positive(self.batch) == "1" or self.batch.layout.aggregated:
            return
        pair = [class_value(key) for key in (_positive(self.batch), self.batch.known(NEGATIVE) or "")]
        if all(isinstance(value, int) for value in pair) and ((self.score == pair[0]) | (self.score == pair[1])).all():
            self.batch.refuse(
                0,
                self.field[0],
                f"looks like a predicted class, but numbers are scores, and with `positive: {pair[0]}` a threshold of "
                "0.5 would misread it. Set another `threshold`, or use `task: multiclass` with `average: none`.",
            )

    def explain(self) -> None:
        super().explain()
        if not self.batch.layout.aggregated:
            _require_two(self.batch, self.label_field[0], self.labels)

    def loss(self) -> Array:
        """The distance from the score to 1 for a positive and to 0 for a negative, which ranks as log loss does."""
        score = self.score.astype(np.float64)
        if self.batch.layout.aggregated:
            positives, total = map(self.batch.numbers, self.label_field)
            return (positives * (1 - score) + (total - positives) * score) / total
        return self.xp.where(self.labels.values == self.labels.positive, 1 - score, score)

    def _split(self) -> tuple[Array, Array, Array]:
        positives, total = (self.batch.numbers(wanted).astype(np.float64) for wanted in self.label_field)
        self.batch.handle_missing(self.label_field, nan=True)
        self.batch.refuse_any(
            ~((positives >= 0) & (positives <= total)), self.label_field[:1], "is not between 0 and the total."
        )
        counts = self.xp.concatenate([total - positives, positives])
        kept = self.xp.flatnonzero(counts)
        return kept % self.batch.rows, kept >= self.batch.rows, counts[kept]


def _positive(batch: Batch) -> str:
    return binary_key(1 if batch.config.positive is None else batch.config.positive)


def _two_classes(batch: Batch, wanted: Wanted) -> BinaryLabels:
    """Name the two values that a column may hold. A third is left for the kernels to meet."""
    column, positive = batch.column(wanted), _positive(batch)
    if is_number(column):
        values = column.numbers()
        stored = _as_stored(positive, values.dtype)
    elif is_list(column) or pa.types.is_struct(column.type):
        batch.refuse(0, wanted, "is not one label. For several labels in a row, use `task: multilabel`.")
    else:
        values, stored = None, None
    if values is not None and stored is not None:
        negative = _negative(batch, wanted, values, stored)
        other = None if negative is None else _as_stored(negative, values.dtype)
        return BinaryLabels(values, stored, stored if other is None else other)
    codes, distinct = column.encode()
    keys = [binary_key(value) for value in distinct.to_pylist()]
    is_positive = to_device(np.array([key == positive for key in keys], np.bool_), column.device)[codes]
    negative = _negative(batch, wanted, is_positive, True)
    return BinaryLabels(recode(codes, [1 if key == positive else 0 if key == negative else 2 for key in keys]))


def _negative(batch: Batch, wanted: Wanted, values: Array, positive: float) -> str | None:
    """Return the negative label: the one known from other rows, else the first value here that is not positive."""
    if (known := batch.known(NEGATIVE)) is not None:
        return batch.agree(NEGATIVE, known)
    head = to_host(values[:_HEAD])
    row = first(head != positive)
    if row is None and (row := first(values != positive)) is None:
        return None
    stored = row < _HEAD and values.dtype != np.bool_
    value = head[row].item() if stored else value_at(batch.column(wanted), row)
    negative = binary_key(value)
    if value != value:
        batch.handle_missing((wanted,), nan=True)
    if batch.config.positive is None and negative not in ("0", "-1"):
        batch.refuse(row, wanted, "is not 0/1, -1/+1 or true/false. Say which label is positive with `positive:`.")
    if negative.casefold() == _positive(batch).casefold():
        batch.refuse(row, wanted, f"differs from `positive: {batch.config.positive}` only in letter case.")
    return batch.agree(NEGATIVE, negative)


def _require_two(batch: Batch, wanted: Wanted, labels: BinaryLabels) -> None:
    positive, negative = (class_value(key) for key in (_positive(batch), batch.known(NEGATIVE) or ""))
    cause = (
        f"is neither the positive class {positive!r} nor {negative!r}, which other rows hold, and a binary task has "
        "two classes. Check the spelling here and in `positive:`, or use `task: multiclass`."
    )
    batch.refuse_any((labels.values != labels.positive) & (labels.values != labels.negative), (wanted,), cause)


def _as_stored(key: str, dtype: np.dtype[np.generic]) -> float | None:
    """Return a class as a number of this type, or None if the type cannot hold it."""
    value = class_value(key)
    if dtype.kind == "f":
        return float(np.array(float(key), dtype)) if _reads_as_number(key) else None
    low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype.str).min, np.iinfo(dtype.str).max)
    return value if isinstance(value, int) and low <= value <= high else None


def _reads_as_number(text: str) -> bool:
    try:
        float(text)
    except ValueError:
        return False
    return True
