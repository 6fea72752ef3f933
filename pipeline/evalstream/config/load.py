"""From a YAML file or a dict, with overrides, to a Config."""

import copy
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from evalstream.config.spec import Config
from evalstream.errors import EvalError

ConfigLike: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Config

MAX_BYTES = 2**20
MAX_VALUES = 2**20
"""The most values that a YAML file may hold once its aliases are written out."""
_SUFFIXES = (".yaml", ".yml", ".json", "")


class _Constructor(SafeConstructor):
    """Dates stay text: the column that one is compared with decides what it means."""


_Constructor.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


@dataclass(frozen=True, slots=True)
class Loaded:
    config: Config
    folder: Path
    """What the config's relative paths start from."""


def load(source: ConfigLike, overrides: Mapping[str, object] | None = None) -> Loaded:
    """Read and validate a config. An override's key may be dotted, as in `engine.device`."""
    if isinstance(source, str | os.PathLike):
        where, folder = os.fspath(source), Path(source).absolute().parent
        keys = _keys_of(Path(source), where)
    else:
        where, folder = "config", Path.cwd()
        keys = source.model_dump(exclude_defaults=True) if isinstance(source, Config) else source
    if isinstance(keys, Mapping):
        for key, value in (overrides or {}).items():
            keys = _with(keys, key.split("."), value, key)
    return Loaded(Config.parse(keys, where), folder)


def parse_yaml(text: str | bytes, where: str) -> Any:
    """Parse YAML 1.2 into plain values. No tag builds an object or runs code."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        value = yaml.load(text)
    except YAMLError as error:
        cause = str(error).replace('"<byte string>", ', "").replace('"<unicode string>", ', "")
        raise EvalError(f"{where} is not valid YAML: {cause}") from None
    except RecursionError:
        raise EvalError(f"{where} is nested too deeply to be a config.") from None
    _limit_aliases(value, where)
    return value


def _keys_of(path: Path, where: str) -> Any:
    """A file that is neither named nor shaped like a config is most likely the data."""
    text, likely_data = _read(path), path.suffix.lower() not in _SUFFIXES
    try:
        keys = parse_yaml(text, where)
    except EvalError:
        if not likely_data:
            raise
        keys = None
    if likely_data and not isinstance(keys, Mapping):
        raise EvalError(f"{where} is not a YAML config. If it is the data, `evalstream init {where}` proposes one.")
    return keys


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise EvalError(f"Cannot read the config {path}: {error.strerror}.") from None
    if len(text) > MAX_BYTES:
        raise EvalError(
            f"{path} is over {MAX_BYTES // 2**20} MiB, the limit for a config. For data, run `evalstream init`."
        )
    return text


def _limit_aliases(value: object, where: str) -> None:
    pending, seen = [value], 0
    while pending:
        item = pending.pop()
        inside = [*item, *item.values()] if isinstance(item, dict) else item if isinstance(item, list | tuple) else ()
        seen += len(inside)
        if seen > MAX_VALUES:
            raise EvalError(f"{where}: its aliases expand to over {MAX_VALUES:,} values, the limit for a config.")
        pending.extend(inside)


def _with(container: Any, path: list[str], value: object, key: str) -> Any:
    """Return a copy of `container` with `value` at `path`."""
    if not path:
        return value
    step, *rest = path
    if isinstance(container, list) and step.isdecimal() and int(step) < len(container):
        items = copy.copy(container)
        items[int(step)] = _with(items[int(step)], rest, value, key)
        return items
    if container is not None and not isinstance(container, Mapping):
        raise EvalError(f"Cannot set {key}: {container!r:.80} has no key {step!r}. Set the whole value instead.")
    return {**(container or {}), step: _with((container or {}).get(step), rest, value, key)}
