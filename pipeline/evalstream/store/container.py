"""A file of one JSON header and raw arrays, each with a checksum. docs/saved-states.md gives the layout."""

import json
import math
import os
import struct
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from evalstream.errors import EvalError

VERSION = 1

_MAGIC = b"EVALSTRM"
_PREFIX = struct.Struct("<8sIIQQ")
"""The magic, the version, the header's checksum, and the lengths of the header and of the arrays."""
_CHECKSUM = struct.Struct("<I")
_ALIGNMENT = 16
_BLOCK_BYTES = 2**24


class Arrays:
    """Collects the arrays that a header refers to."""

    def __init__(self) -> None:
        self.blocks: list[Any] = []
        self.size = 0

    def add(self, array: NDArray[Any]) -> dict[str, Any]:
        """Return the array's entry for the header."""
        stored = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
        entry = {"type": stored.dtype.name, "shape": stored.shape, "at": self.size}
        padding = bytes(-stored.nbytes % _ALIGNMENT)
        self.blocks += [stored.reshape(-1).view(np.uint8), padding]
        self.size += stored.nbytes + len(padding)
        return entry


def write(path: Path, header: dict[str, Any], arrays: Arrays) -> None:
    """After any crash, `path` holds the old file or the whole new one."""
    text = json.dumps(header, allow_nan=False, separators=(",", ":")).encode()
    draft = path.with_name(f".{path.name}.{uuid4().hex[:8]}.tmp")
    try:
        with draft.open("xb") as file, ThreadPoolExecutor(1) as pool:
            checksum = pool.submit(reduce, lambda so_far, block: zlib.crc32(block, so_far), arrays.blocks, 0)
            file.write(_PREFIX.pack(_MAGIC, VERSION, zlib.crc32(text), len(text), arrays.size) + text)
            file.writelines(arrays.blocks)
            file.write(_CHECKSUM.pack(checksum.result()))
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise OSError(error.errno, f"Cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def is_state(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_MAGIC)) == _MAGIC


def read_header(path: Path) -> dict[str, Any]:
    with _opened(path) as (header, _, _):
        return header


def read(path: Path) -> tuple[dict[str, Any], NDArray[np.uint8]]:
    """Return the header, and the bytes that `array_in` takes."""
    with _opened(path) as (header, file, size):
        payload = np.fromfile(file, np.uint8, size)
        _check(path, file, zlib.crc32(payload.data))
        return header, payload


def verify(path: Path) -> None:
    """Raise what `read` would for a damaged file, without holding it in memory."""
    with _opened(path) as (_, file, size):
        checksum = 0
        for start in range(0, size, _BLOCK_BYTES):
            checksum = zlib.crc32(file.read(min(_BLOCK_BYTES, size - start)), checksum)
        _check(path, file, checksum)


def array_in(payload: NDArray[np.uint8], entry: dict[str, Any]) -> NDArray[Any]:
    dtype = number_type(entry["type"])
    stored = np.frombuffer(payload, dtype.newbyteorder("<"), math.prod(entry["shape"]), entry["at"])
    return stored.astype(dtype, copy=False).view(dtype).reshape(entry["shape"])


def number_type(name: str) -> np.dtype[Any]:
    dtype = np.dtype(name)
    if dtype.kind not in "biuf":
        raise ValueError(f"{name} is not a type of number")
    return dtype


def damaged(path: Path, cause: str) -> EvalError:
    return EvalError(f"The saved state {path} is damaged: {cause}. Restore it from a copy, or compute it again.")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[dict[str, Any], BinaryIO, int]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise EvalError(f"Cannot read the saved state {path}: {error.strerror}.") from None
    with file:
        prefix = file.read(_PREFIX.size)
        if len(prefix) < _PREFIX.size or not prefix.startswith(_MAGIC):
            raise EvalError(f"{path} is not a state that evalstream saved, or its start is damaged.")
        _, version, checksum, length, size = _PREFIX.unpack(prefix)
        if version != VERSION:
            raise EvalError(
                f"The saved state {path} has format version {version}, and this evalstream reads version {VERSION}. "
                "Upgrade evalstream. If no newer one wrote it, the file is damaged."
            )
        expected, found = _PREFIX.size + length + size + _CHECKSUM.size, os.fstat(file.fileno()).st_size
        if found != expected:
            raise damaged(path, f"it has {found:,} bytes in place of {expected:,}")
        text = file.read(length)
        if not text or zlib.crc32(text) != checksum:
            raise damaged(path, "its header's checksum does not match")
        yield json.loads(text), file, size


def _check(path: Path, file: BinaryIO, checksum: int) -> None:
    if file.read(_CHECKSUM.size) != _CHECKSUM.pack(checksum):
        raise damaged(path, "its checksum does not match")
