"""Looking into many files, as for their footers."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from evalstream.sources.listing import Entry

Found = TypeVar("Found")

_REMOTE_THREADS = 16


def each_file(look: Callable[[Entry], Found], entries: Sequence[Entry]) -> list[Found]:
    """Return `look` of each file, in order. The first file that fails gives the error.

    Remote files wait for the network together. Local ones are faster in turn than on threads that pass the GIL around.
    """
    if all(entry.filesystem is None for entry in entries):
        return list(map(look, entries))
    with ThreadPoolExecutor(_REMOTE_THREADS) as pool:
        return list(pool.map(look, entries))
