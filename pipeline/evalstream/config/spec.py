"""The whole config."""

from collections.abc import Mapping, Sized
from typing import Annotated, Any, Literal, Self, TypeAlias, get_args

from pydantic import BeforeValidator, Field, model_validator

from evalstream.config.base import Name, Scalar, Spec, listed
from evalstream.config.decisions import Confidence, Gate, MetricChoice, Sample, SliceEntry, Window
from evalstream.config.inputs import Condition, ExtraColumn, Files, Label, Prediction
from evalstream.errors import suggest

Task: TypeAlias = Literal["binary", "multiclass", "multilabel", "regression", "text", "ranking"]
TASKS: tuple[Task, ...] = get_args(Task)
Missing: TypeAlias = Literal["error", "drop", "empty"]
Normalization: TypeAlias = Literal["nfc", "lowercase", "punctuation"]

MAX_CLASSES = 1_000_000
ONLY_MODEL = "model"

ClassList: TypeAlias = Annotated[tuple[Scalar, ...], Field(min_length=1)]
ClassCount: TypeAlias = Annotated[int, Field(ge=1, strict=True)]
"""Short for 0, 1, 2 and so on."""

_TASKS_OF_KEY: dict[str, tuple[Task, ...]] = {
    "positive": ("binary",),
    "negative_sampling_rate": ("binary",),
    "classes": ("multiclass", "multilabel"),
    "query": ("ranking",),
    "normalize": ("text",),
}


class Engine(Spec):
    """Where the run happens. None of these changes a result."""

    device: Literal["auto", "cpu", "gpu"] = "auto"
    workers: int | None = Field(default=None, ge=1, le=1024)
    scheduler: str | None = None
    partition_rows: int | None = Field(default=None, ge=1)

    @model_validator(mode="after")
    def _one_cluster(self) -> Self:
        if self.workers and self.scheduler:
            raise ValueError("`workers` starts a cluster and `scheduler` joins one: give one of them.")
        return self


class Config(Spec):
    task: Task
    data: Files | None = None
    label: Label = Field(default_factory=Label)
    models: Annotated[dict[Name, Prediction], Field(min_length=1)]
    weight: Name | None = None
    id: Name | None = None
    where: dict[Name, Condition] = Field(default_factory=dict)
    columns: dict[Name, ExtraColumn] = Field(default_factory=dict)
    metrics: Annotated[tuple[MetricChoice, ...], BeforeValidator(listed), Field(min_length=1)] | None = None
    slices: Annotated[tuple[SliceEntry, ...], BeforeValidator(listed)] = ()
    window: Window | None = None
    confidence: Confidence | None = None
    baseline: Name | None = None
    gates: Annotated[tuple[Gate, ...], BeforeValidator(listed)] = ()
    samples: dict[Name, Sample] = Field(default_factory=dict)
    missing: Missing = "error"
    seed: int = Field(0, ge=0, lt=2**63)
    engine: Engine = Field(default_factory=Engine)

    positive: Scalar | None = None
    negative_sampling_rate: float | None = Field(None, gt=0, le=1)
    classes: ClassList | ClassCount | None = None
    query: Name | None = None
    normalize: Annotated[tuple[Normalization, ...], BeforeValidator(listed)] = ()

    @classmethod
    def expand(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        keys = {key: item for key, item in value.items() if item is not None}  # a key left blank is not set
        if "confidence" in value and "confidence" not in keys:
            keys["confidence"] = {}
        elif keys.get("confidence") is False:
            del keys["confidence"]
        if "prediction" in keys:
            if "models" in keys:
                raise ValueError("give `prediction` for one model or `models` for several, not both.")
            keys["models"] = {ONLY_MODEL: keys.pop("prediction")}
        elif isinstance(keys.get("models"), list | tuple) and all(isinstance(name, str) for name in keys["models"]):
            keys["models"] = {name: name for name in keys["models"]}
        classes = keys.get("classes")
        count = classes if isinstance(classes, int) else len(classes) if isinstance(classes, Sized) else 0
        if count > MAX_CLASSES:
            raise ValueError(f"classes: {count:,} is over the limit of {MAX_CLASSES:,}.")
        known = ["prediction", *cls.model_fields]
        for key in keys:
            if key not in known:
                raise ValueError(f"unknown key {key!r}. {suggest(key, known)}")
        if "models" not in keys:
            raise ValueError("name the predictions: `prediction: COLUMN`, or `models: {NAME: COLUMN, ...}`.")
        return keys

    @model_validator(mode="after")
    def _keys_fit_the_task(self) -> Self:
        for key, tasks in _TASKS_OF_KEY.items():
            if getattr(self, key) not in (None, ()) and self.task not in tasks:
                raise ValueError(f"`{key}` is a key of the {' and '.join(tasks)} task, not of {self.task}.")
        if self.label.total is not None and self.task != "binary":
            raise ValueError("label: `positives` and `total` are for the binary task.")
        if (self.label.columns or self.label.indicators) and self.task != "multilabel":
            raise ValueError("label: `columns` and `indicators` are for the multilabel task.")
        for name, prediction in self.models.items():
            if prediction.ranked and self.task not in _TASKS_OF_KEY["classes"]:
                raise ValueError(f"models.{name}: `ranked` is for the multiclass and multilabel tasks.")
            if prediction.columns and self.task not in ("binary", *_TASKS_OF_KEY["classes"]):
                raise ValueError(f"models.{name}: the {self.task} task takes one `column`, not `columns`.")
        if self.missing == "empty" and self.task != "text":
            raise ValueError("`missing: empty` is for the text task; use `error` or `drop`.")
        if self.task == "ranking" and self.query is None:
            raise ValueError("the ranking task needs `query`, the column that says which query a row belongs to.")
        return self

    @model_validator(mode="after")
    def _models_exist(self) -> Self:
        named = [("baseline", self.baseline)]
        named += [(f"gates[{i}]", name) for i, gate in enumerate(self.gates) for name in (gate.model, gate.versus)]
        named += [(f"samples.{name}", sample.model) for name, sample in self.samples.items()]
        for key, name in named:
            if name is not None and name not in self.models:
                raise ValueError(f"{key}: there is no model {name!r}. {suggest(name, self.models)}")
        return self

    @property
    def baseline_model(self) -> str:
        return self.baseline or next(iter(self.models))
