import bz2
import gzip
import lzma
import pickle
import subprocess
import sys
import threading
from functools import partial
from io import BytesIO

import pyarrow as pa
import pytest

from evalstream.sources.text import open_text, stream, strip_compression

COMPRESSORS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": partial(pa.compress, codec="zstd", asbytes=True),
    "lz4": partial(pa.compress, codec="lz4", asbytes=True),
}
ROWS = 50_000
NUMBERS = b"n\n" + b"".join(b"%d\n" % n for n in range(ROWS))


@pytest.fixture
def large(texts):
    texts.batch_bytes = max(texts.batch_bytes, 1 << 15)
    return texts


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_compressed_files_of_several_members(large, extension):
    content = COMPRESSORS[extension](NUMBERS[:1001]) + COMPRESSORS[extension](NUMBERS[1001:])
    assert large.columns(f"a.csv.{extension}", content, n="number") == [list(range(ROWS))]


@pytest.mark.parametrize("extension", COMPRESSORS)
def test_damaged_compressed_files(large, extension):
    packed = COMPRESSORS[extension](NUMBERS)
    for content in (packed[:-2], packed[: len(packed) // 2], NUMBERS):
        message = large.refusal(f"a.csv.{extension}", content, n="number")
        assert message.startswith(f"a.csv.{extension}, line ") and "truncated" in message


def test_strip_compression():
    assert [strip_compression(name) for name in ("a.csv.GZ", "d.gz/a.csv", "a")] == ["a.csv", "d.gz/a.csv", "a"]


@pytest.mark.parametrize(
    ("content", "line"),
    [
        (NUMBERS.replace(b"\n", b"\r\n") + b"caf\xe9\n", ROWS + 2),
        ("n\n1\n".encode("utf-16"), 1),
        ("n\n1\n".encode("utf-16-le"), 1),
        (gzip.compress(b"n\n1\n"), 1),
    ],
    ids=["latin-1", "utf-16", "utf-16 without a bom", "gzip"],
)
def test_only_utf8_is_read(large, content, line):
    assert f"a.csv, line {line}: the file is not UTF-8" in large.refusal("a.csv", content, n="key")


def test_a_text_of_a_million_tokens_fits(large):
    text = "word, " * 1_000_000
    assert large.columns("a.csv", f'id,x\n1,"{text}"\n2,b\n', x="text") == [[text, "b"]]


@pytest.mark.parametrize("row", ["a" * 300_000, '"a\n' + "b\n" * 150_000], ids=["line", "unclosed quote"])
def test_the_limit_on_a_row(large, monkeypatch, row):
    monkeypatch.setattr(stream, "MAX_LINE_BYTES", 100_000)
    assert "a.csv, line 3: the row is longer than the limit" in large.refusal("a.csv", f"x\nb\n{row}\n", x="text")


def test_tables_keep_to_their_limits_after_pickling(large):
    file = pickle.loads(pickle.dumps(large.open("a.csv", NUMBERS)))
    assert max(table.nbytes for table in file.read([("n", "number")], 1 << 16, None)) <= 1 << 17
    sizes = [table.num_rows for table in file.read([("n", "number")], 1 << 30, 7000)]
    assert sizes == [7000] * 7 + [1000]
    assert file.place(ROWS - 1) == f"a.csv, line {ROWS + 1}"


def test_reading_stays_near_the_consumer_and_stops_with_it():
    reached = []

    class Watched(BytesIO):
        def close(self):
            reached.append(self.tell())
            super().close()

    threads = threading.active_count()
    tables = open_text(partial(Watched, NUMBERS * 20), "a.csv", "csv", ["n"]).read([("n", "key")], 1 << 16, None)
    next(tables)
    tables.close()
    assert len(reached) == 2 and max(reached) < 1 << 19
    assert threading.active_count() == threads


def test_small_files_need_no_heavy_imports():
    script = r"""
import io, sys
from evalstream.sources.text import open_text
roles = [("a", "class"), ("a", "text"), ("b", "number"), ("c", "step"), ("c", "key"), ("d", "number")]
files = {"csv": b"Title\n\na;b;c;d\n1;0,5;2 Jan 2024;[1]\n;;;\n", "jsonl": b'{"a":1,"b":2,"c":3,"d":[1]}'}
for format, content in files.items():
    file = open_text(lambda: io.BytesIO(content), "a", format, "abcd")
    assert len(list(file.read(roles, 1000, None))) == len(file.preview(5)) == 1
print(*{"pandas", "dask", "numba"} & set(sys.modules), end="")
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == ""
