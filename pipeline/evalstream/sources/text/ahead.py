"""Reading, parsing and consuming, all at once."""

from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from itertools import chain
from typing import TypeVar

import pyarrow as pa

from evalstream.sources.text.stream import Block

T = TypeVar("T")


def parse_ahead(parse: Callable[[Block], T], blocks: Generator[Block], depth: int) -> Generator[T]:
    """Yield `parse` of each block in order, with up to `depth` blocks under way.

    One thread reads and decompresses, and one for each core parses. Faults surface in the order of the file.
    """
    with closing(blocks):
        first = next(blocks)
        if first.last:  # a small file does not repay threads
            yield parse(first)
            return
        remaining = chain([first], blocks)
        reader, parsers = ThreadPoolExecutor(1), ThreadPoolExecutor(pa.cpu_count())
        unparsed: deque[Future[T]] = deque()

        def advance() -> Future[T] | None:
            if len(unparsed) > pa.cpu_count() + 1:  # few buffers, reused, are faster than many fresh ones
                wait([unparsed.popleft()])
            if (block := next(remaining, None)) is None:
                return None
            unparsed.append(parsers.submit(parse, block))
            return unparsed[-1]

        try:
            pending = deque(reader.submit(advance) for _ in range(depth))
            while (parsed := pending.popleft().result()) is not None:
                pending.append(reader.submit(advance))
                yield parsed.result()
        finally:
            reader.shutdown(cancel_futures=True)
            parsers.shutdown(cancel_futures=True)
