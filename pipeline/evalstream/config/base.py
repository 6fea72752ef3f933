"""What all specs share: strict keys, and messages that name the key."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeAlias

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from evalstream.errors import EvalError, suggest

_UNION_MEMBER = re.compile(r"bool|int|float|str|.*\[.*\]")
"""Pydantic puts the type that it tried in an error's path."""


def _digits_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def listed(value: object) -> object:
    """Let one item stand for a list of one."""
    return value if isinstance(value, list | tuple) else [value]


Name: TypeAlias = Annotated[str, BeforeValidator(_digits_as_text, json_schema_input_type=str | int)]
"""A name. YAML reads `2024` as a number, though a column or a model may be called that."""

Scalar: TypeAlias = bool | int | float | str


class Spec(BaseModel):
    """A frozen part of the config that refuses unknown keys."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        defer_build=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
    )

    @classmethod
    def expand(cls, value: Any) -> Any:
        """Turn a short form, such as a bare column name, into a mapping."""
        return value

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        value = cls.expand(value)
        if isinstance(value, Mapping) and cls.model_config["extra"] == "forbid":
            keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in value:
                if key not in keys:
                    raise ValueError(f"unknown key {key!r}. {suggest(key, keys)}")
        return value

    @classmethod
    def parse(cls, value: object, where: str) -> Self:
        """Validate `value`, or raise an EvalError that begins with `where`."""
        try:
            return cls.model_validate(value)
        except ValidationError as error:
            raise EvalError(f"{where}: {_describe(error.errors()[0])}") from None


def _describe(error: ErrorDetails) -> str:
    steps = [step for step in error["loc"] if isinstance(step, int) or not _UNION_MEMBER.fullmatch(step)]
    key = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    match error["type"]:
        case "value_error":
            cause = str(error["ctx"]["error"])
        case "missing":
            cause = "this key is required."
        case "literal_error":
            choices = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
            cause = f"{error['input']!r} is not valid. {suggest(error['input'], choices)}"
        case "model_type":
            cause = f"expected a mapping of keys to values, got {error['input']!r:.80}."
        case _ if error["loc"][-1:] == ("bool",):
            cause = f"expected a text, a number, true or false, got {error['input']!r:.80}."
        case _:
            cause = f"{error['msg'][0].lower()}{error['msg'][1:]}, got {error['input']!r:.80}."
    return f"{key}: {cause}" if key else cause
