"""Multiclass rows: a class, and a prediction that is a class, a ranked list of classes or a score for each."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evalstream.batch.class_ids import discover, fixed_classes, ids_in, require_known
from evalstream.batch.classes import Classes
from evalstream.batch.rows import Rows, Trials, one_against_rest
from evalstream.batch.values import is_list
from evalstream.lazy import lazy
from evalstream_kernels import draws, ranks
from evalstream_kernels.arrays import Array, Groups, Ragged, as_float64, comparable

_SUM_SLACK = 0.05


class Ids(NamedTuple):
    label: Array
    prediction: Array | None
    """The predicted classes, or the items of the ranked lists; None for scores."""
    names: NDArray[Any]
    """What the ids index: the classes found in the data, or the positions of fixed ones."""


class MulticlassRows(Rows):
    @lazy
    def form(self) -> Literal["class", "ranked", "scores"]:
        listed = is_list(self.batch.column(self.field[0]))
        spec = self.batch.config.models[self.model]
        if spec.ranked and not listed:
            self.batch.refuse(0, self.field[0], "is not a list of classes, which `ranked: true` announces.")
        return "ranked" if spec.ranked else "scores" if listed or spec.columns else "class"

    @property
    def classes(self) -> Classes | None:
        return fixed_classes(self.batch)

    @lazy
    def ids(self) -> Ids:
        if is_list(self.batch.column(self.label_field[0])):
            self.batch.refuse(0, self.label_field[0], "is not one class. For several in a row, use `task: multilabel`.")
        if self.classes is None:
            if self.form == "scores":
                self.batch.refuse(
                    0, self.field[0], "is not a list of scores. For a list of classes, set `ranked: true`."
                )
            (label, prediction), names = discover(self.batch, [*self.label_field, *self.field])
            return Ids(label, prediction, names)
        label = ids_in(self.batch, self.label_field[0], self.classes)
        prediction = None if self.form == "scores" else ids_in(self.batch, self.field[0], self.classes)
        return Ids(label, prediction, np.arange(len(self.classes)))

    def scores(self, needed_by: str) -> Array:
        if self.form != "scores":
            self.batch.refuse(0, self.field[0], f"is a predicted class, and {needed_by} needs a score for each class.")
        return self._scores

    @lazy
    def _rank(self) -> Array:
        """How many classes come before the label's: `ranks.ABSENT` where the prediction does not hold it."""
        if self.form == "scores":
            return self._ranks.rank
        self.require_known()
        return ranks.from_classes(self._ranked, self.ids.label)

    def hits(self, k: int) -> Array:
        """Return bool[rows]: whether the label is among the first k classes."""
        if self.form != "class":
            return self._rank < min(k, ranks.ABSENT)
        if k > 1:
            self.batch.refuse(0, self.field[0], f"is one class, and `k: {k}` needs scores or a ranked list.")
        self.require_known()
        return self.ids.label == self.ids.prediction

    @lazy
    def predicted(self) -> Array:
        if self.form == "scores":
            return self._ranks.best
        if self.form == "class":
            return self.ids.prediction
        self.require_known()
        self.batch.refuse_any(
            self.xp.diff(self._ranked.offsets) == 0, self.field, "holds no class to count as predicted."
        )
        return self._ranked.values[self._ranked.offsets[:-1]]

    @lazy
    def losses(self) -> ranks.Losses:
        """For metrics of probabilities. Rows must sum to 1, give or take rounding in a file or in 16 bits."""
        scores = self.scores("a metric of probabilities")
        losses = ranks.probability_losses(scores, self.ids.label)
        if losses.total.min() < 1 - _SUM_SLACK or losses.total.max() > 1 + _SUM_SLACK:
            wrong = (losses.total < 1 - _SUM_SLACK) | (losses.total > 1 + _SUM_SLACK)
            self.batch.refuse_any(wrong, self.field[:1], "is in a row of probabilities that do not sum to 1.")
        return losses

    @property
    def confidence(self) -> Array:
        """The predicted class's probability, as stored."""
        _ = self.losses  # refuses what are not probabilities
        return self._scores.ravel().take(self.xp.arange(0, self._scores.size, self._scores.shape[1]) + self.predicted)

    def drawn(self, count: int, replacement: bool) -> Array:
        """Return classes[rows, count], drawn from each row's scores."""
        scores = self.scores("drawing classes")
        self.require_known()
        return self.batch.shared(
            ("drawn", self.model, count, replacement),
            lambda: draws.multinomial(scores, count, replacement, self.batch.config.seed, self.batch.identities),
        )

    def require_weights(self, count: int) -> None:
        """Report scores that `count` different classes cannot be drawn from."""
        scores = comparable(self._scores)
        self.batch.refuse_any(
            ~((scores >= 0) & (scores < np.inf)),
            self.field,
            "cannot be a weight to draw with, which is finite and at least 0.",
        )
        self.batch.refuse_any(
            (scores > 0).sum(axis=1) < count,
            self.field[:1],
            f"is in a row with too few weights above 0 to draw {count}.",
        )

    def trials(self, groups: Groups, pooled: bool) -> Trials:
        scores = self.scores("a curve")
        self.require_known()
        truth = self.ids.label[:, None] == self.xp.arange(scores.shape[1])
        return one_against_rest(scores, truth, self.batch.weight, groups, pooled)

    def require_known(self) -> None:
        """Check the classes, for work that goes through no kernel that would."""
        if self.classes is not None:
            for wanted in self.label_field + (() if self.form == "scores" else self.field):
                require_known(self.batch, wanted, self.classes)

    def explain(self) -> None:
        super().explain()
        self.require_known()

    def loss(self) -> Array:
        """1 minus the label's probability; for other scores, how far the label's is behind; else the label's rank."""
        if self.form == "class":
            return (~self.hits(1)).astype(np.float64)
        if self.form == "ranked":
            length = self.xp.maximum(self.xp.diff(self._ranked.offsets), 1)
            return self.xp.minimum(self._rank, length).astype(np.float64)
        rows = self.xp.arange(self.batch.rows)
        top, own = (as_float64(self._scores[rows, ids]) for ids in (self.predicted, self.ids.label))
        with np.errstate(invalid="ignore"):  # two infinite scores
            behind = self.xp.where(top == own, 0, top - own)
        probabilities = (top <= 1) & (self._scores.min(axis=1) >= 0)
        return self.xp.where(probabilities, 1 - own, behind)

    def results(self) -> dict[str, Array]:
        return {"hit": self.hits(1), **super().results()}

    @lazy
    def _scores(self) -> Array:
        return self.batch.matrix(self.field, len(self.ids.names))

    @lazy
    def _ranks(self) -> ranks.Ranks:
        return ranks.from_scores(self._scores, self.ids.label)

    @lazy
    def _ranked(self) -> Ragged:
        return Ragged(self.ids.prediction, self.batch.column(self.field[0]).lists()[1])
