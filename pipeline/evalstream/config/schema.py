"""The config's JSON Schema, for editors."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalstream.config.spec import Config

_NAME = {"type": ["string", "integer"]}
_VALUE = {"type": ["string", "number", "boolean", "null"]}
_SHORT_FORMS: dict[str, list[dict[str, Any]]] = {
    "Files": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}],
    "Label": [_NAME],
    "Prediction": [_NAME],
    "SliceColumn": [_NAME],
    "Condition": [_VALUE, {"type": "array", "items": _VALUE}],
    "Confidence": [{"type": "boolean"}],
}
"""What each spec's `expand` takes beside a mapping."""


def json_schema(metrics: Mapping[str, Sequence[str]]) -> dict[str, Any]:
    """`metrics` gives each metric's options by its name. Other names pass too, since users add their own."""
    schema = Config.model_json_schema()
    specs, keys = schema["$defs"], schema["properties"]
    name = {"anyOf": [{"enum": sorted(metrics)}, {"type": "string"}]}
    options: dict[str, Any] = {option: {} for names in metrics.values() for option in names}
    specs["MetricChoice"]["properties"] |= {**options, "name": name}
    for spec in ("Label", "Prediction"):
        specs[spec]["properties"]["columns"]["anyOf"].append({"type": "array", "items": _NAME})
    for spec, forms in {**_SHORT_FORMS, "MetricChoice": [name]}.items():
        specs[spec] = {"anyOf": [specs[spec], *forms]}
    keys["prediction"] = {"$ref": "#/$defs/Prediction"}
    keys["models"] = {"anyOf": [keys["models"], {"type": "array", "items": {"type": "string"}}]}
    for key in ("metrics", "slices", "gates", "normalize"):
        keys[key] = _or_one_item(keys[key])
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **schema,
        "title": "evalstream config",
        "required": ["task"],
        "oneOf": [{"required": ["models"]}, {"required": ["prediction"]}],
    }


def _or_one_item(schema: dict[str, Any]) -> dict[str, Any]:
    """Wherever a key takes a list, it takes one item too."""
    if "anyOf" in schema:
        return {"anyOf": [_or_one_item(form) for form in schema["anyOf"]]}
    if schema.get("type") != "array":
        return schema
    item = _or_one_item(schema["items"])
    return {"anyOf": [{**schema, "items": item}, item]}
