"""What every task offers of one model's rows."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from evalstream.batch.batch import Batch
from evalstream_kernels.arrays import Array, BinaryLabels, Groups, comparable, namespace


class Trials(NamedTuple):
    """Scores with yes-or-no labels: the arguments of the binary kernels, in their order."""

    score: Array
    labels: BinaryLabels
    weight: Array | None
    groups: Groups


class Rows(ABC):
    """One model's predictions beside the labels. Whatever is computed from them is kept for the next state."""

    def __init__(self, batch: Batch, model: str) -> None:
        self.batch = batch
        self.model = model
        self.xp = batch.xp
        self.label_field = batch.layout.label
        self.field = batch.layout.predictions[model]

    def explain(self) -> None:
        """Raise the EvalError for a value that no metric of this task takes. Called once a kernel has met one."""
        self.batch.handle_missing((*self.label_field, *self.field), nan=True)

    @abstractmethod
    def loss(self) -> Array:
        """Return float64[rows]: how wrong each row is. It ranks the worst examples."""

    def results(self) -> dict[str, Array]:
        """Return each row's own results, by name."""
        return {"loss": self.loss()}

    def require_probabilities(self, scores: Array, needed_by: str) -> None:
        cause = f"is outside [0, 1], and {needed_by} needs probabilities. Scores are used as stored, with no sigmoid."
        scores = comparable(scores)
        self.batch.refuse_any(~((scores >= 0) & (scores <= 1)), self.field, cause)


def one_against_rest(scores: Array, truth: Array, weight: Array | None, groups: Groups, pooled: bool) -> Trials:
    """Make each cell of scores[rows, classes] a trial. Unless `pooled`, each group splits into one for each class."""
    xp = namespace(scores)
    rows, classes = scores.shape
    if not pooled:
        first = xp.zeros(rows, np.int32) if groups.ids is None else groups.ids * np.int32(classes)
        groups = Groups((first[:, None] + xp.arange(classes, dtype=np.int32)).ravel(), groups.count * classes)
    elif groups.ids is not None:
        groups = Groups(groups.ids.repeat(classes), groups.count)
    return Trials(
        scores.ravel(), BinaryLabels(truth.ravel()), None if weight is None else weight.repeat(classes), groups
    )
