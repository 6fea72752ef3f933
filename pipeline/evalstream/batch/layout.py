"""Which column plays which part."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeAlias

from evalstream.batch.classes import Classes, binary_key, class_value
from evalstream.config.inputs import Prediction, Tabular
from evalstream.config.spec import Config, Task
from evalstream.errors import EvalError, suggest
from evalstream.sources.contract import Chunk, Role, Wanted

Field: TypeAlias = tuple[Wanted, ...]
"""A label or a prediction: one column, or one for each class in the classes' order."""

_LABEL_ROLES: dict[Task, Role] = {"regression": "number", "ranking": "number", "text": "text"}


@dataclass(frozen=True)
class Layout:
    config: Config
    label: Field
    predictions: Mapping[str, Field]
    weight: Wanted | None
    id: Wanted | None
    unit: Wanted | None
    """What intervals resample; None is the row."""
    entity: Wanted | None
    """The query, or the group of a grouped metric."""
    classes: Classes | None
    """None where the config does not fix them."""

    @classmethod
    def of(cls, config: Config, unit: str | None, entity: str | None, scores_needed: bool) -> "Layout":
        """`scores_needed` says that some metric could not work from predicted classes."""
        classes = _classes(config)
        label = config.label
        if label.positives is not None and label.total is not None:
            truth: Field = (Wanted(label.positives, "number", label.files), Wanted(label.total, "number", label.files))
        else:
            truth = _field(label, "label", _LABEL_ROLES.get(config.task, "class"), classes)
        role = _LABEL_ROLES.get(config.task, "class")
        if config.task == "binary" and (scores_needed or isinstance(class_value(positive_key(config)), int)):
            role = "number"
        predictions = {
            name: _field(_positive_column(name, spec, config), f"models.{name}", role, classes)
            for name, spec in config.models.items()
        }
        weight = None if config.weight is None else Wanted(config.weight, "number")
        keys = [None if name is None else Wanted(name, "key") for name in (config.id, unit, entity)]
        return cls(config, truth, predictions, weight, keys[0], keys[1], keys[2], classes)

    @property
    def aggregated(self) -> bool:
        return self.config.label.total is not None

    @property
    def scored(self) -> Field:
        """The label's and all predictions' columns."""
        return (*self.label, *(wanted for field in self.predictions.values() for wanted in field))

    def holds_scores(self, wanted: Wanted) -> bool:
        """Whether a column is meant to hold numbers, even if it comes as text."""
        return wanted.role == "number" or (self.config.task == "binary" and wanted not in self.label)

    def output_names(self, chunk: Chunk, columns: Field) -> dict[Wanted, str]:
        """Name columns for output. A column from other files than the data carries its model's name, or `label`."""
        fields = [("label", self.label), *self.predictions.items()]
        owners = {wanted: owner for owner, field in fields for wanted in field if wanted.files}
        return {
            wanted: f"{owners[wanted]}.{chunk.name(wanted)}" if wanted in owners else chunk.name(wanted)
            for wanted in columns
        }


def positive_key(config: Config) -> str:
    return binary_key(1 if config.positive is None else config.positive)


def positive_position(config: Config) -> int:
    """Where the positive class is among two scores: last, unless it is the lower class of 0/1 or -1/+1."""
    return 0 if positive_key(config) in ("0", "-1") else -1


def _classes(config: Config) -> Classes | None:
    if config.classes is not None:
        return Classes.of(config.classes)
    named = [spec.columns for spec in (*config.models.values(), config.label) if spec.columns]
    return Classes.of(list(named[0])) if named and config.task != "binary" else None


def _positive_column(name: str, spec: Prediction, config: Config) -> Prediction:
    """Of a binary model's two class columns, keep the one whose name holds the positive class, else go by position."""
    if config.task != "binary" or spec.columns is None:
        return spec
    if len(spec.columns) > 2:
        raise EvalError(f"config: models.{name}: a binary prediction has one or two columns, not {len(spec.columns)}.")
    positive = positive_key(config).casefold()
    columns = {binary_key(key).casefold(): column for key, column in spec.columns.items()}
    if positive not in columns and any(str(key) != column for key, column in spec.columns.items()):
        raise EvalError(
            f"config: models.{name}.columns: the positive class {class_value(positive_key(config))!r} has no column."
        )
    # A number in a name, as in `score_1`, may be a position and not a class.
    named = [column for key, column in columns.items() if _mentions(key, positive) and not positive.isdecimal()]
    column = columns.get(positive, named[0] if len(named) == 1 else [*columns.values()][positive_position(config)])
    return spec.model_copy(update={"column": column, "columns": None})


def _mentions(name: str, word: str) -> bool:
    return re.search(rf"(?<![^\W_]){re.escape(word)}(?![^\W_])", name) is not None


def _field(spec: Tabular, key: str, role: Role, classes: Classes | None) -> Field:
    if spec.columns is None or classes is None:
        return (Wanted(spec.column, role, spec.files),)
    columns = {classes.index(name): column for name, column in spec.columns.items()}
    for name in spec.columns:
        if classes.index(name) < 0:
            raise EvalError(f"config: {key}.columns: {name!r} is not a class. {suggest(name, classes.values)}")
    for i, name in enumerate(classes.values):
        if i not in columns:
            raise EvalError(f"config: {key}.columns: the class {name!r} has no column.")
    return tuple(Wanted(columns[i], "number", spec.files) for i in range(len(classes)))
