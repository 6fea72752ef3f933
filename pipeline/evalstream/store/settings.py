"""The config as a saved state holds it, and what must be equal in two configs for their states to add up."""

import hashlib
import inspect
import json
import sys
from pathlib import Path
from typing import Any
from uuid import uuid4

from evalstream import __version__
from evalstream.config.spec import Config
from evalstream.plan import Plan
from evalstream.sources.urls import sealed
from evalstream.store import values
from evalstream.store.partials import purposes


def encode(plan: Plan) -> Any:
    """The default metrics are written out, since a later release may have others."""
    keys = plan.config.model_dump(exclude_defaults=True, exclude={"data", "engine"})
    for located in _located(keys):
        if "path" in located:
            located["path"] = tuple(map(sealed, located["path"]))
    if plan.config.metrics is None:
        keys["metrics"] = [
            {**chosen.options.model_dump(exclude_unset=True), "name": chosen.metric.name, "as": chosen.name}
            for chosen in plan.metrics
        ]
    return values.encode(keys)


def decode(saved: Any, where: Path) -> Plan:
    return Plan.of(Config.parse(values.decode(saved), f"The config in {where}"), where.parent)


def differences(first: Plan, second: Plan) -> list[str]:
    """Return the config's keys in which two plans differ so that their states cannot be merged."""
    mine, theirs = _shaping(first), _shaping(second)
    differing = [key for key in mine if mine[key] != theirs[key]]
    return differing or ["metrics"] * (set(first.states) != set(second.states))


def fingerprint(plan: Plan, schema: str, rows: bool) -> str:
    """Return a text that two runs share only if each makes the same of any file's rows."""
    states = [(repr(key), serves, _custom_code(type(key[1]))) for key, serves in purposes(plan).items()]
    shaping = [__version__, _shaping(plan), states, schema, rows]
    return hashlib.sha256(json.dumps(shaping).encode()).hexdigest()[:32]


def _custom_code(summary: type) -> str:
    """A user's own summary changes without a new version. Where its source is not at hand, nothing is reused."""
    if summary.__module__.startswith("evalstream."):
        return ""
    try:
        return inspect.getsource(sys.modules[summary.__module__])
    except (KeyError, OSError, TypeError):
        return uuid4().hex


def _located(keys: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the parts of a dumped config that can name other files."""
    return [keys.get("label", {}), *keys["models"].values(), *keys.get("columns", {}).values()]


def _shaping(plan: Plan) -> dict[str, str]:
    """Return keys as JSON, in which the order of classes counts and 1 is not true. Where files lie does not count."""
    keys = plan.config.model_dump(exclude={"data", "engine", "gates", "metrics"})
    for located in _located(keys):
        located.update(path=located["path"] is not None, format=None)
    for unordered in ("where", "columns", "samples"):
        keys[unordered] = dict(sorted(keys[unordered].items()))
    return {key: json.dumps(values.encode(value)) for key, value in keys.items()}
