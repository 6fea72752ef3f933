"""A saved state: the merged state of some rows, the config that shaped it and the inputs that it counts."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from evalstream import __version__
from evalstream.errors import EvalError
from evalstream.plan import Plan
from evalstream.sources.contract import END, Input
from evalstream.states.partial import Partial
from evalstream.store import container, settings
from evalstream.store.partials import Decoder, Encoder, Json
from evalstream.store.tally import Tally
from evalstream_kernels.arrays import Device

FILE_NAME = "state.evalstream"

Counted: TypeAlias = Mapping[Input, Sequence[tuple[int, int]]]
"""The starts and stops of the rows that are counted of each input."""

WHOLE = ((0, END),)


@dataclass(frozen=True)
class Live:
    """Where an `Evaluator` stood. With a window, its batches are here and the tally's own state is empty."""

    window: int | None
    shard: int
    batches: int
    position: int
    facts: Mapping[str, str]
    recent: Sequence[Partial]
    entity_batches: Any
    """The batch in which each of the tally's entities came."""


@dataclass(frozen=True)
class Label:
    """What a run needs to know of a state to reuse it. It is in the header."""

    counted: Counted
    fingerprint: str | None
    """None where no run can reuse the state."""
    row_files: Sequence[str]
    config: Any


@dataclass(frozen=True)
class Saved:
    plan: Plan
    tally: Tally
    device: Device
    counted: Counted
    fingerprint: str | None = None
    live: Live | None = None


def save(path: Path, saved: Saved) -> None:
    arrays, tally, live = container.Arrays(), saved.tally, saved.live
    encoder = Encoder(saved.plan, arrays.add)
    header = {
        "evalstream": __version__,
        "device": saved.device,
        "config": settings.encode(saved.plan),
        "inputs": [_encode_input(one, rows) for one, rows in saved.counted.items()],
        "fingerprint": saved.fingerprint,
        "columns": dict(tally.kinds),
        "left_out": tally.left_out,
        "row_files": tally.row_files,
        "entities": arrays.add(tally.all_entities()),
        "state": encoder.partial(tally.partial),
        "evaluator": live and _encode_live(live, encoder),
    }
    container.write(path, header, arrays)


def load(path: Path, plan: Plan | None = None) -> Saved:
    """Read a state, or that of an output folder, onto the host. `plan` is the saved one, if the caller has it."""
    if path.is_dir():
        if not (path / FILE_NAME).exists():
            raise EvalError(f"{path} holds no finished run: it has no {FILE_NAME}. Run, or resume, with `--out` first.")
        path = path / FILE_NAME
    with _understood(path):
        header, payload = container.read(path)
        plan, label = plan or settings.decode(header["config"], path), _label(header)
        decoder = Decoder(plan, partial(container.array_in, payload))
        tally = Tally(
            partial=decoder.partial(header["state"]),
            left_out=header["left_out"],
            kinds=header["columns"],
            entities=(decoder.array(header["entities"]).copy(),),
            row_files=tuple(label.row_files),
            parked=True,
        )
        live = _decode_live(header["evaluator"], decoder) if header["evaluator"] else None
        return Saved(plan, tally, header["device"], label.counted, label.fingerprint, live)


def read_label(path: Path) -> Label:
    with _understood(path):
        return _label(container.read_header(path))


def _label(header: Json) -> Label:
    counted = dict(map(_decode_input, header["inputs"]))
    return Label(counted, header["fingerprint"], header["row_files"], header["config"])


def _encode_input(one: Input, rows: Sequence[tuple[int, int]]) -> Json:
    return {
        "role": one.role,
        "path": one.path,
        "name": one.name,
        "keys": one.keys,
        "size": one.size,
        "stamp": one.stamp,
        "digest": one.digest,
        "rows": None if tuple(rows) == WHOLE else rows,
    }


def _decode_input(saved: Json) -> tuple[Input, Sequence[tuple[int, int]]]:
    one = Input(**{key: saved[key] for key in ("role", "path", "name", "keys", "size", "stamp", "digest")})
    return one, WHOLE if saved["rows"] is None else [(start, stop) for start, stop in saved["rows"]]


def _encode_live(live: Live, encoder: Encoder) -> Json:
    return {
        "window": live.window,
        "shard": live.shard,
        "batches": live.batches,
        "position": live.position,
        "facts": dict(live.facts),
        "recent": [encoder.partial(batch) for batch in live.recent],
        "entity_batches": encoder.array(live.entity_batches),
    }


def _decode_live(saved: Json, decoder: Decoder) -> Live:
    return Live(
        window=saved["window"],
        shard=saved["shard"],
        batches=saved["batches"],
        position=saved["position"],
        facts=saved["facts"],
        recent=[decoder.partial(batch) for batch in saved["recent"]],
        entity_batches=decoder.array(saved["entity_batches"]),
    )


@contextmanager
def _understood(path: Path) -> Iterator[None]:
    try:
        yield
    except EvalError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise container.damaged(path, f"it does not follow the format ({error!r})") from None
