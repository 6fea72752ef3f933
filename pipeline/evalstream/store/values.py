"""Users' values (slices, sampled rows, the config) as JSON that keeps their types.

What JSON lacks becomes an object with one key, which names the type.
"""

import datetime as dt
import math
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo

import numpy as np

from evalstream.errors import EvalError


def encode(value: Any) -> Any:
    match value:
        case np.number() | np.bool_():
            return encode(value.item())
        case None | bool() | int() | str():
            return value
        case float():
            return value if math.isfinite(value) else {"float": str(value)}
        case list():
            return [encode(item) for item in value]
        case tuple():
            return {"tuple": [encode(item) for item in value]}
        case dict():
            return {"map": [[encode(key), encode(item)] for key, item in value.items()]}
        case bytes():
            return {"bytes": value.hex()}
        case Decimal():
            return {"decimal": str(value)}
        case UUID():
            return {"uuid": str(value)}
        case dt.datetime():  # Arrow gives nanoseconds as a pandas Timestamp
            zone = getattr(value.tzinfo, "key", None) or getattr(value.tzinfo, "zone", None)
            return {"datetime_ns" if hasattr(value, "nanosecond") else "datetime": [value.isoformat(), zone]}
        case dt.date():
            return {"date": value.isoformat()}
        case dt.time():
            return {"time": value.isoformat()}
        case dt.timedelta() if hasattr(value, "nanoseconds"):
            return {"duration_ns": value // type(value)(1, "ns")}  # type: ignore[arg-type]
        case dt.timedelta():
            return {"duration": value // dt.timedelta(microseconds=1)}
    raise EvalError(f"A state cannot be saved with the value {value!r:.80}, which is a {type(value).__name__}.")


def decode(value: Any) -> Any:
    if isinstance(value, list):
        return [decode(item) for item in value]
    if isinstance(value, dict):
        ((kind, content),) = value.items()
        return _DECODERS[kind](content)
    return value


def _in_zone(moment: Any, zone: str | None) -> Any:
    return moment.astimezone(ZoneInfo(zone)) if zone else moment


def _pandas() -> Any:
    import pandas

    return pandas


_DECODERS: dict[str, Callable[[Any], Any]] = {
    "float": float,
    "tuple": lambda items: tuple(map(decode, items)),
    "map": lambda pairs: {decode(key): decode(item) for key, item in pairs},
    "bytes": bytes.fromhex,
    "decimal": Decimal,
    "uuid": UUID,
    "datetime": lambda pair: _in_zone(dt.datetime.fromisoformat(pair[0]), pair[1]),
    "datetime_ns": lambda pair: _in_zone(_pandas().Timestamp(pair[0]), pair[1]),
    "date": dt.date.fromisoformat,
    "time": dt.time.fromisoformat,
    "duration": lambda count: dt.timedelta(microseconds=count),
    "duration_ns": lambda count: _pandas().Timedelta(count, "ns"),
}
