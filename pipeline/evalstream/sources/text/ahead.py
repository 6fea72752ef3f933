"""Reading, parsing and consuming, all at once."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import chain
from typing import TypeVar

from evalstream.sources.text.stream import Block

T = TypeVar("T")

_WAITING = 4
"""Parsed blocks that may wait for the caller."""


def parse_ahead(parse: Callable[[Block], T], blocks: Generator[Block], threads: int) -> Generator[T]:
    """Yield `parse` of each block in order.

    One thread reads and decompresses, and `threads` parse. Faults surface in the order of the file.
    """
    with closing(blocks):
        first = next(blocks)
        if first.last:  # a small file does not repay threads
            yield parse(first)
            return
        remaining = chain([first], blocks)
        reader, parsers = ThreadPoolExecutor(1), ThreadPoolExecutor(threads)
        unparsed: deque[Future[T]] = deque()

        def advance() -> Future[T] | None:
            if len(unparsed) > threads + 1:  # few buffers, reused, are faster than many fresh ones
                wait([unparsed.popleft()])
            if (block := next(remaining, None)) is None:
                return None
            unparsed.append(parsers.submit(parse, block))
            return unparsed[-1]

        try:
            pending = deque(reader.submit(advance) for _ in range(threads + _WAITING))
            while (parsed := pending.popleft().result()) is not None:
                pending.append(reader.submit(advance))
                yield parsed.result()
        finally:
            reader.shutdown(cancel_futures=True)
            parsers.shutdown(cancel_futures=True)
