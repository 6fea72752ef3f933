"""The keys that say how to break results down and judge them."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from evalstream.config.base import Name, Spec, listed

MAX_SAMPLE = 100_000


class MetricChoice(Spec):
    """A metric's name and options. The metric itself checks the options."""

    model_config = ConfigDict(extra="allow")

    name: str
    alias: Name | None = Field(default=None, alias="as")

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"name": value} if isinstance(value, str) else value


class SliceColumn(Spec):
    """A column to slice by: by its values, or by the ranges between `edges`."""

    column: Name
    edges: Annotated[tuple[int | float, ...], Field(min_length=1)] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str | int) else value

    @model_validator(mode="after")
    def _ascending(self) -> Self:
        if self.edges and any(low >= high for low, high in pairwise(self.edges)):
            raise ValueError(f"`edges` must ascend, got {list(self.edges)}.")
        return self


SliceEntry: TypeAlias = Annotated[tuple[SliceColumn, ...], BeforeValidator(listed), Field(min_length=1)]
"""One column, or a cross of several."""


class Window(Spec):
    """At each distinct value of `by`, the last `size` of them."""

    by: Name
    size: int = Field(1, ge=1)


class Confidence(Spec):
    level: float = Field(0.95, ge=0.5, lt=1)
    unit: Name | None = None
    replicates: int = Field(1000, ge=100, le=100_000)

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {} if value is True else value


class Gate(Spec):
    """Bounds that a metric, or its difference from another model's, must meet."""

    metric: MetricChoice
    model: Name | None = None
    versus: Name | None = None
    at_least: float | None = None
    at_most: float | None = None
    slices: Literal["each"] | None = None
    min_rows: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _bounded(self) -> Self:
        if self.at_least is None and self.at_most is None:
            raise ValueError("give `at_least`, `at_most` or both.")
        if self.at_least is not None and self.at_most is not None and self.at_least > self.at_most:
            raise ValueError("`at_least` is above `at_most`, so nothing can pass.")
        if self.model is not None and self.model == self.versus:
            raise ValueError("`versus` must name another model than `model`.")
        return self


class Sample(Spec):
    """Rows to keep: a random draw, those with the largest loss, or those whose loss grew most over the baseline's."""

    size: int = Field(ge=1, le=MAX_SAMPLE)
    weight: Name | None = None
    replacement: bool = False
    worst: bool = False
    worse: bool = False
    model: Name | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.worst + self.worse + (self.replacement or self.weight is not None) > 1:
            raise ValueError("choose one of `worst`, `worse` and a random draw (`weight`, `replacement`).")
        if self.model is not None and not (self.worst or self.worse):
            raise ValueError("`model` goes with `worst` or `worse`.")
        return self
