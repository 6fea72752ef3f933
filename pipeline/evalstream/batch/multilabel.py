"""Multilabel rows: any number of true classes, and a score for each class or a list of predicted ones."""

import numpy as np

from evalstream.batch.class_ids import fixed_classes, ids_in, require_known
from evalstream.batch.classes import Classes
from evalstream.batch.layout import Field
from evalstream.batch.rows import Rows, Trials, one_against_rest
from evalstream.batch.values import is_blank, is_integer, is_list, is_text, rows_of_items
from evalstream.errors import EvalError
from evalstream.lazy import lazy
from evalstream.sources.contract import Column
from evalstream_kernels.arrays import Array, Groups, as_float64


class MultilabelRows(Rows):
    @lazy
    def classes(self) -> Classes:
        classes = fixed_classes(self.batch)
        if classes is None:
            raise EvalError(
                "config: set `classes`: with lists of classes on both sides, nothing says what they all are."
            )
        return classes

    @property
    def truth(self) -> Array:
        """bool[rows, classes]."""
        return self.batch.shared("truth", self._truth)

    @lazy
    def scores(self) -> Array:
        if self.batch.config.models[self.model].ranked or _lists_classes(self.batch.column(self.field[0])):
            return self._members(self.field)
        return self.batch.matrix(self.field, len(self.classes))

    def compared(self, thresholds: tuple[float, ...]) -> tuple[Array, Array, Array]:
        """Return the arguments of the `labelsets` kernels, for one threshold or for one for each class."""
        if len(thresholds) not in (1, len(self.classes)):
            raise EvalError(f"config: `threshold` has {len(thresholds)} values for {len(self.classes)} classes.")
        with np.errstate(over="ignore"):
            rounded = np.array(thresholds).astype(self.scores.dtype if self.scores.dtype.kind == "f" else np.float64)
        return self.scores, self._flags, self.xp.asarray(np.resize(rounded, len(self.classes)).astype(np.float64))

    def explain(self) -> None:
        super().explain()
        self._truth()

    def trials(self, groups: Groups, pooled: bool) -> Trials:
        return one_against_rest(self.scores, self.truth, self.batch.weight, groups, pooled)

    def loss(self) -> Array:
        """The mean over the classes of the binary task's loss."""
        scores = as_float64(self.scores)
        return self.xp.where(self.truth, 1 - scores, scores).mean(axis=1)

    @property
    def _flags(self) -> Array:
        """[rows, classes], 0 or 1 once checked."""
        label = self.batch.config.label
        if label.columns or label.indicators:
            return self.batch.shared("flags", self.batch.matrix, self.label_field, len(self.classes))
        return self.batch.shared("flags", self._members, self.label_field)

    def _truth(self) -> Array:
        if self._flags.dtype == np.bool_:
            return self._flags
        truth = self._flags != 0
        self.batch.refuse_any(truth & (self._flags != 1), self.label_field, "is neither 0 nor 1.")
        return truth

    def _members(self, field: Field) -> Array:
        (wanted,) = field
        column = self.batch.column(wanted)
        if not is_list(column):
            self.batch.refuse(0, wanted, "is not a list of classes. For columns of 0 and 1, use `{columns: [...]}`.")
        require_known(self.batch, wanted, self.classes)
        ids, offsets = ids_in(self.batch, wanted, self.classes), column.lists()[1]
        members = self.xp.zeros((self.batch.rows, len(self.classes)), np.bool_)
        members[rows_of_items(offsets, self.xp.arange(len(ids))), ids] = True
        cause = "holds a class twice. For a 0 or 1 for each class, set `indicators: true` in the label."
        self.batch.refuse_any(members.sum(axis=1) != self.xp.diff(offsets), field, cause)
        return members


def _lists_classes(column: Column) -> bool:
    """Texts are no scores. Where all lists are empty, a reader has had to guess the type of their items."""
    if not is_list(column):
        return False
    items = column.lists()[0]
    return is_text(items) or is_blank(items) or (is_integer(items) and not len(items))
