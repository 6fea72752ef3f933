"""A small engine: it runs a source's parts and hands back plain Python values."""

import pickle
from collections import Counter
from dataclasses import dataclass

import dask.threaded
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from evalstream.config.inputs import Condition, ExtraColumn, Files
from evalstream.errors import EvalError
from evalstream.sources import open_source
from evalstream.sources.contract import Request, Wanted
from evalstream_kernels.arrays import device_of, to_host


@dataclass
class Result:
    source: object
    feed: object
    chunks: list
    wanted: tuple

    def values(self, index=0):
        return [value for chunk in self.chunks for value in chunk.columns[self.wanted[index]].to_arrow().to_pylist()]

    def rows(self):
        return list(zip(*map(self.values, range(len(self.wanted))), strict=True))

    def types(self, index=0):
        return {chunk.columns[self.wanted[index]].type for chunk in self.chunks if chunk.rows}

    def places(self, index=0):
        return [chunk.place(row, self.wanted[index]) for chunk in self.chunks for row in range(chunk.rows)]

    def identities(self):
        return [value for chunk in self.chunks for value in to_host(chunk.identities().array()).tolist()]

    def dropped(self):
        return sum((Counter(chunk.dropped) for chunk in self.chunks), Counter())


def as_wanted(spec):
    """A name, or a tuple of name, role and path."""
    name, role, path = (*spec, None)[:3] if isinstance(spec, tuple) else (spec, "key", None)
    return Wanted(name, role, path and Files.model_validate(path))


@pytest.fixture
def request_for(tmp_path):
    def request_for(*wanted, where=None, columns=None, together=None, **options):
        return Request(
            tuple(map(as_wanted, wanted)),
            tmp_path,
            where={name: Condition.model_validate(value) for name, value in (where or {}).items()},
            columns={name: ExtraColumn.model_validate(value) for name, value in (columns or {}).items()},
            together=together and as_wanted(together),
            **options,
        )

    return request_for


@pytest.fixture
def read(device, request_for):
    """Read `data`, which is a frame, or else a path, a list of paths or a dict with `path`."""

    def read(data, *wanted, partition_rows=None, readers=3, **options):
        request = request_for(*wanted, **options)
        named = isinstance(data, str | list) or (isinstance(data, dict) and "path" in data)
        source = open_source(Files.model_validate(data) if named else data, request)
        feed = source.feed(device, partition_rows, readers)
        keys = list({key for part in feed.parts for key in part.needs})
        results = dict(zip(keys, dask.threaded.get(dict(feed.graph), keys), strict=True)) if keys else {}
        parts = pickle.loads(pickle.dumps(feed.parts))
        chunks = [chunk for part in parts for chunk in part.read(*(results[key] for key in part.needs))]
        for chunk in chunks:
            assert chunk.device == device_of(chunk.identities().array()) == device
            assert {(len(chunk.columns[key]), chunk.columns[key].device) for key in request.wanted} == {
                (chunk.rows, device)
            }
        return Result(source, feed, chunks, request.wanted)

    return read


@pytest.fixture
def refusal(read):
    def refusal(*args, **options):
        with pytest.raises(EvalError) as caught:
            read(*args, **options)
        return str(caught.value)

    return refusal


@pytest.fixture
def put(tmp_path):
    """Write text, bytes, or columns as Parquet, and return the name."""

    def put(name, content, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            pq.write_table(pa.table(content), path, **options)
        return name

    return put
