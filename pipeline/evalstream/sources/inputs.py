"""What a saved state remembers of the files that it counts."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Literal, TypeAlias
from uuid import uuid4

from evalstream.sources.contract import Input
from evalstream.sources.formats.base import blaming
from evalstream.sources.listing import Entry
from evalstream.sources.opening import each_file

_Role: TypeAlias = Literal["data", "joined", "lookup"]

_DIGESTED_BYTES = 2**15
"""At each end of a file. Saved states hold such digests, so this cannot change."""


def inputs_of(role: _Role, entries: Sequence[Entry]) -> list[Input]:
    return each_file(partial(_input_of, role), entries)


def _input_of(role: _Role, entry: Entry) -> Input:
    digest = hashlib.sha256()
    with blaming(entry, "a file"), entry.open(block_size=_DIGESTED_BYTES) as file:
        digest.update(file.read(_DIGESTED_BYTES))
        if entry.size > _DIGESTED_BYTES:
            with suppress(ValueError):  # from a server that cannot send a range
                file.seek(entry.size - _DIGESTED_BYTES)
                digest.update(file.read(_DIGESTED_BYTES))
    keys = "/".join(key if value is None else f"{key}={value}" for key, value in entry.folder_keys().items())
    return Input(role, entry.real, entry.relative, keys, entry.size, entry.stamp, digest.hexdigest()[:32])


def in_memory(shard: int) -> Input:
    """Return a new input for rows that no file holds, and whose identities are their positions in a shard."""
    return Input("memory", "", f"shard {shard}", digest=uuid4().hex)
