"""Counter-based randomness: pure functions of a seed and a row's identity, bit-identical on both devices.

Everything is built from `mix(key, counter)`, the output number `counter` of the SplitMix64 generator seeded with `key`.
Each output seeds the next generator down a chain of seed, stream, identity and draw. Seeds and draws count modulo 2^64.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from evalstream_kernels.arrays import (
    Array,
    Device,
    Groups,
    Ragged,
    backend,
    device_of,
    module_for,
    require,
    require_rows,
)


class Stream(IntEnum):
    """The uses of one seed. Each gets numbers that are independent of the others'."""

    BUCKETS = 0
    UNIFORMS = 1
    DRAWS = 2
    RACE = 3


def word(number: int) -> np.uint64:
    """Return `number` modulo 2^64, as kernels take it."""
    return np.uint64(int(number) % 2**64)


@dataclass(frozen=True, slots=True)
class Identities:
    """One uint64 for each row: `values`, or with None the run `start + i` modulo 2^64, which takes no memory.

    Identities are mixed with the seed before use, so plain counters serve as well as hashes.
    """

    rows: int
    device: Device
    start: int = 0
    values: Array | None = None

    def array(self) -> Array:
        if self.values is not None:
            return self.values
        return module_for(self.device).arange(self.rows, dtype=np.uint64) + word(self.start)

    def require_match(self, like: Array) -> None:
        """Refuse identities that do not go with the rows of `like`."""
        if (self.rows, self.device) != (len(like), device_of(like)):
            raise TypeError(
                f"identities are for {self.rows} rows on the {self.device}; got {len(like)} on the {device_of(like)}"
            )
        if self.values is not None:
            require("identities", self.values, np.uint64, (self.rows,), like)


def hash_numbers(values: Array) -> Array:
    """Return uint64[n] hashes of booleans, integers or floats.

    Equal numbers hash equally whatever their types, as do all NaNs. No two non-negative integers collide.
    """
    require("values", values, "biuf", (None,), values)
    return backend(__name__, values).hash_numbers(values)


def hash_text(text: Ragged) -> Array:
    """Return a uint64 hash of each row's bytes."""
    require("text", text.values, np.uint8, (None,), text.values)
    require("offsets", text.offsets, "i", (None,), text.values)
    return backend(__name__, text.values).hash_text(text)


def buckets(identities: Identities, seed: int, bits: int, groups: Groups) -> Groups:
    """Split each group into 2^bits random buckets: a row's new id is `(group << bits) | bucket`.

    The bucket is the top bits of the row's hash, so with one bit fewer, buckets 2b and 2b + 1 become bucket b.
    """
    if bits < 0 or groups.count << bits > 2**31:
        raise ValueError(f"{groups.count} groups with {bits} bits of buckets do not fit int32 ids")
    ids = _output(identities, np.int32)
    require_rows(ids, None, groups)
    backend(__name__, ids).buckets(identities, word(seed), bits, groups.ids, ids)
    return Groups(ids, groups.count << bits)


def uniforms(identities: Identities, seed: int, draw: int, stream: Stream = Stream.UNIFORMS) -> Array:
    """Return float64[n], uniform over the odd multiples of 2^-53, and so strictly between 0 and 1."""
    out = _output(identities, np.float64)
    backend(__name__, out).uniforms(identities, word(seed), word(stream), word(draw), out)
    return out


def _output(identities: Identities, dtype: type[np.generic]) -> Array:
    out = module_for(identities.device).empty(identities.rows, dtype)
    identities.require_match(out)
    return out
