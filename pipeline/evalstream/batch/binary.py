"""Binary rows: a score, and a label that is the positive class or the one other."""

import numpy as np

from evalstream.batch.binary_labels import require_two, two_classes
from evalstream.batch.layout import positive_position
from evalstream.batch.rows import Rows, Trials
from evalstream.batch.values import as_number, is_list, is_text, value_at
from evalstream.lazy import lazy
from evalstream_kernels.arrays import Array, BinaryLabels, Groups, as_float64


class BinaryRows(Rows):
    @lazy
    def stored(self) -> Array:
        """The prediction's column as numbers. Predicted classes become true and false."""
        (wanted,) = self.field
        column = self.batch.column(wanted)
        if is_list(column):
            width = self.batch.agree(
                f"the scores in a row of {self.model!r}", "1" if self.batch.width(wanted) == 1 else "2"
            )
            scores = self.batch.matrix(self.field, int(width))
            self.batch.handle_missing(self.field, nan=True)  # no kernel sees the other class's score
            return self.xp.ascontiguousarray(scores[:, positive_position(self.batch.config)])
        if is_text(column) and all(as_number(value_at(column, row)) is None for row in (0, len(column) - 1)):
            if not self.batch.layout.aggregated:
                _ = self.labels  # the labels, not the predictions, settle what the negative class is called
            predicted = two_classes(self.batch, wanted)
            require_two(self.batch, wanted, predicted)
            return predicted.values == predicted.positive
        return self.batch.numbers(wanted)

    @lazy
    def score(self) -> Array:
        rate = self.batch.config.negative_sampling_rate
        if rate is None:
            return self.stored
        self.batch.handle_missing(self.field, nan=True)
        self.require_probabilities(self.stored, "`negative_sampling_rate`")
        score = as_float64(self.stored)
        return score / (score + (1 - score) / rate)

    @property
    def labels(self) -> BinaryLabels:
        return self.batch.shared("labels", two_classes, self.batch, self.label_field[0])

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

    def explain(self) -> None:
        super().explain()
        if not self.batch.layout.aggregated:
            require_two(self.batch, self.label_field[0], self.labels)

    def loss(self) -> Array:
        """The distance from the score to 1 for a positive and to 0 for a negative, which ranks as log loss does."""
        score = as_float64(self.score)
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
