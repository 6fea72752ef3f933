"""The keys that say which files, columns and rows to read."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import BeforeValidator, Field, model_validator

from evalstream.config.base import Name, Scalar, Spec, listed

Format: TypeAlias = Literal[
    "parquet", "csv", "tsv", "jsonl", "arrow", "npy", "kaldi", "trn", "lines", "qrels", "trec_run"
]


def _paths(value: Any) -> Any:
    items = value if isinstance(value, list | tuple) else [value]
    return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in items]


Paths: TypeAlias = Annotated[
    tuple[str, ...], BeforeValidator(_paths, json_schema_input_type=str | list[str]), Field(min_length=1)
]


class Files(Spec):
    """Files, globs, folders or URLs that hold one table."""

    path: Paths
    format: Format | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str | os.PathLike | list | tuple) else value

    def absolute(self) -> Self:
        """Return these files with local paths taken from the working folder, and not from a config's."""
        paths = (path if "://" in path else str(Path(path).expanduser().absolute()) for path in self.path)
        return type(self)(path=tuple(paths), format=self.format)


class Located(Spec):
    """A column that is in the data or, with `path`, in other files."""

    column: Name | None = None
    path: Paths | None = None
    format: Format | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return {"column": value} if isinstance(value, str | int) else value

    @model_validator(mode="after")
    def _format_needs_path(self) -> Self:
        if self.format and not self.path:
            raise ValueError("`format` describes the file at `path`, and there is no `path`.")
        return self

    @property
    def files(self) -> Files | None:
        return Files(path=self.path, format=self.format) if self.path else None


class Tabular(Located):
    """One column, or with `columns` one for each class."""

    columns: Annotated[dict[Scalar, Name], Field(min_length=1)] | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        value = super().expand(value)
        if isinstance(value, Mapping) and isinstance(names := value.get("columns"), list | tuple):
            if not all(isinstance(name, str | int) for name in names) or len(set(names)) < len(names):
                raise ValueError("`columns` must list each column's name once.")
            return {**value, "columns": {name: name for name in names}}
        return value

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if self.column is not None and self.columns is not None:
            raise ValueError("give `column` or `columns`, not both.")
        return self


class Prediction(Tabular):
    ranked: bool = False

    @model_validator(mode="after")
    def _ranked_is_one_column(self) -> Self:
        if self.ranked and self.columns:
            raise ValueError("`ranked` takes one `column` that holds lists of classes, not `columns`.")
        return self


class Label(Tabular):
    """The truth. A binary one may be pre-aggregated: `positives` out of `total`."""

    indicators: bool = False
    """Multilabel: the column's lists hold a 0 or 1 for each class, not the classes themselves."""
    positives: Name | None = None
    total: Name | None = None

    @model_validator(mode="after")
    def _aggregated(self) -> Self:
        if (self.positives is None) != (self.total is None):
            raise ValueError("`positives` and `total` go together.")
        if self.total is not None and (self.column is not None or self.columns):
            raise ValueError("`positives` and `total` stand in place of `column`.")
        return self


class ExtraColumn(Located):
    """A column joined from other files, or cut out of another column by the first group of `pattern`."""

    source: Name | None = Field(None, alias="from")
    pattern: str | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        cut = self.source is not None and self.pattern is not None and self.path is None and self.column is None
        joined = self.path is not None and self.source is None and self.pattern is None
        if not (cut or joined):
            raise ValueError("give `path` (with `column`), or `from` with `pattern`.")
        return self


class Condition(Spec):
    """What a column's value must meet for its row to be kept."""

    one_of: Annotated[tuple[Scalar | None, ...], BeforeValidator(listed)] | None = None
    at_least: Scalar | None = None
    at_most: Scalar | None = None
    above: Scalar | None = None
    below: Scalar | None = None

    @classmethod
    def expand(cls, value: Any) -> Any:
        return value if isinstance(value, Mapping | Condition) else {"one_of": listed(value)}

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if all(value is None for _, value in self):
            raise ValueError("give a value, a list of values, or at_least, at_most, above or below.")
        return self
