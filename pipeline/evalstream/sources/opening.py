"""Looking into many files at once, as for their footers."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import pyarrow as pa

from evalstream.sources.listing import Entry

Found = TypeVar("Found")

_REMOTE_THREADS = 16
_LOCAL_THREADS = 4
"""A local file takes so little time outside the GIL that more would only queue for it."""
_LOCAL_RUN = 32
"""Handing a thread its work costs about as much as one local file."""


def each_file(look: Callable[[Entry], Found], entries: Sequence[Entry]) -> list[Found]:
    """Return `look` of each file, in order. The first file that fails gives the error."""
    remote = any(entry.filesystem is not None for entry in entries)
    threads, step = (_REMOTE_THREADS, 1) if remote else (min(_LOCAL_THREADS, pa.cpu_count()), _LOCAL_RUN)
    if len(entries) <= 2 * step:
        return list(map(look, entries))
    with ThreadPoolExecutor(threads) as pool:
        runs = pool.map(lambda first: list(map(look, entries[first : first + step])), range(0, len(entries), step))
        return [found for run in runs for found in run]
