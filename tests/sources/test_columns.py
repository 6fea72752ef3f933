"""Every kind of column gives the same answers as Arrow's own conversion to Python."""

import pickle
from datetime import UTC, date, datetime
from decimal import Decimal
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from evalstream.errors import EvalError
from evalstream.sources import column_of
from evalstream.sources.columns.combine import concatenate_columns, take_or_null
from evalstream.sources.columns.utf8 import first_invalid
from evalstream_kernels.arrays import device_of, to_host

WORDS = ["día", "", None, "b", "día", "😀 x", None, "b", "c", "d", "e"]
LISTS = [[1, 2], [], None, [3], [4, 5, 6], None, [7], [8], [], [9], [10]]
ARRAYS = {
    "int8": pa.array([-128, 127, 0, 5, 5, 1, 2, 3, 4, 5, 6], pa.int8()),
    "nullable": pa.array([1, None, 2**40, -3, None, 1, 7, 8, 9, None, 0]),
    "float32": pa.array([0.5, 1.5, None, 2.0, 0.5, 3, 4, 5, 6, 7, 8], pa.float32()),
    "bool": pa.array([True, False, None, True, True, False, False, True, None, True, False]),
    "text": pa.array(WORDS),
    "large text": pa.array(WORDS, pa.large_string()),
    "text view": pa.array(WORDS, pa.string_view()),
    "dictionary": pa.array(WORDS).dictionary_encode(),
    "list": pa.array(LISTS),
    "list view": pa.array(LISTS, pa.list_view(pa.int64())),
    "matrix": pa.array([[i, -i] for i in range(11)], pa.list_(pa.float32(), 2)),
    "word lists": pa.array([["a", "bc"], None, [], ["é"]] * 2 + [["z"]] * 3),
    "timestamp": pa.array([datetime(2024, 1, 1 + i % 3, tzinfo=UTC) for i in range(10)] + [None]),
    "date": pa.array([date(2024, 1, 1 + i % 3) for i in range(10)] + [None]),
}


def check(column, values):
    assert len(column) == len(values)
    assert column.to_arrow().to_pylist() == values
    assert column.to_arrow().type == column.type
    nulls = column.nulls()
    assert (nulls is None) == (None not in values)
    assert nulls is None or to_host(nulls).tolist() == [value is None for value in values]
    if pa.types.is_list(column.type):
        items, offsets = column.lists()
        flat, offsets = items.to_arrow().to_pylist(), to_host(offsets).tolist()
        assert (offsets[0], offsets[-1]) == (0, len(flat))
        assert [flat[a:b] for a, b in pairwise(offsets)] == [value or [] for value in values]
        lengths = {len(value or []) for value in values}
        assert not values or column.width() == (lengths.pop() if len(lengths) == 1 else None)
        return
    codes, distinct = column.encode()
    assert (codes.dtype, device_of(codes), distinct.type) == (np.int32, column.device, column.type)
    distinct = distinct.to_pylist()
    assert len(set(distinct)) == len(distinct)
    assert [distinct[code] for code in codes.tolist()] == values
    if column.type == pa.string():
        text = column.text()
        data = to_host(text.values).tobytes()
        assert device_of(text.values) == device_of(text.offsets) == column.device
        assert [data[a:b].decode() for a, b in pairwise(text.offsets.tolist())] == [value or "" for value in values]
    elif not pa.types.is_temporal(column.type):
        numbers = column.numbers()
        assert device_of(numbers) == column.device and numbers.flags.c_contiguous
        assert all(got == want for got, want in zip(numbers.tolist(), values, strict=True) if want is not None)


def exercise(column, values, xp):
    check(column, values)
    check(column.slice(3, 10), values[3:10])
    check(column.slice(3, 10).slice(1, 5), values[4:8])
    check(column.slice(4, 4), [])
    check(column.slice(1, 9).take(xp.asarray([7, 0, 0, 1])), [values[i] for i in (8, 1, 1, 2)])
    check(column.take(xp.empty(0, np.int64)), [])
    check(take_or_null(column, xp.asarray([3, -1, 0])), [values[3], None, values[0]])
    check(concatenate_columns([column.slice(5, 11), column.slice(0, 2)], "x"), values[5:] + values[:2])
    check(pickle.loads(pickle.dumps(column.slice(2, 9))), values[2:9])
    check(column.to("cpu"), values)


@pytest.mark.parametrize("kind", ARRAYS)
def test_arrow_columns(kind, device, xp):
    exercise(column_of(ARRAYS[kind], device), ARRAYS[kind].to_pylist(), xp)


@pytest.mark.parametrize("device", ["gpu"], indirect=True)
@pytest.mark.parametrize("kind", ["int8", "nullable", "float32", "bool", "text", "list", "word lists", "timestamp"])
def test_cudf_columns_honour_a_slices_offset(kind, device, xp):
    cudf = pytest.importorskip("cudf")
    array = ARRAYS[kind]
    series = cudf.Series.from_arrow(pa.concat_arrays([array[2:5], array, array[:2]]))
    exercise(column_of(series.iloc[3:-2]), array.to_pylist(), xp)
    if kind == "text":
        exercise(column_of(series.astype("category").iloc[3:-2]), WORDS, xp)


@pytest.mark.parametrize("shape", [(11,), (11, 3)])
def test_dense_columns(shape, xp):
    array = xp.arange(2 * np.prod(shape), dtype=np.float32).reshape(-1, *shape[1:])
    exercise(column_of(array[::2]), array[::2].tolist(), xp)
    assert column_of(array).numbers() is array


@given(data=st.data())
def test_codes_index_the_distinct_numbers(data, xp):
    dtype = np.dtype(data.draw(st.sampled_from(["i1", "u1", "i4", "i8", "u8", "f4", "f8"])))
    values = data.draw(arrays(dtype, st.integers(0, 200)))
    if dtype.kind != "f" and len(values):  # crowd them, anywhere in the type's range
        values = values[0] ^ (values & dtype.type(data.draw(st.sampled_from([7, 127, min(511, np.iinfo(dtype).max)]))))
    codes, distinct = column_of(xp.asarray(values)).encode()
    np.testing.assert_array_equal(distinct.to_numpy()[to_host(codes)], values)
    assert len(np.unique(distinct.to_numpy())) == len(distinct)


def test_a_dictionary_with_repeated_values_is_made_distinct(device):
    array = pa.DictionaryArray.from_arrays(pa.array([0, 1, 2, None, 3], pa.int8()), ["a", "b", "a", None])
    check(column_of(array, device), ["a", "b", "a", None, None])


def test_values_under_nulls_are_left_out(device):
    valid = pa.py_buffer(bytes([0b101]))
    text = pa.Array.from_buffers(pa.string(), 3, [valid, *pa.array(["a", "junk", "c"]).buffers()[1:]])
    check(column_of(text, device), ["a", None, "c"])
    check(column_of(pa.array([[1, 2], None, [3, 4]], pa.list_(pa.int8(), 2)), device), [[1, 2], None, [3, 4]])


def test_decimals_become_the_nearest_floats(device):
    texts = [f"0.{digits:03}" for digits in range(1000)]
    assert column_of(pa.array(map(Decimal, texts)), device).numbers().tolist() == list(map(float, texts))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (["a", None], ["a", None]),
        ([[1, 2], [3]], [[1, 2], [3]]),
        ([np.array([1, 2]), np.array([3])], [[1, 2], [3]]),
        (np.array(["é", "bc"]), ["é", "bc"]),
        (np.array([1, 2], ">i4"), [1, 2]),
        (np.ma.array([1, 2], mask=[True, False]), [None, 2]),
        (range(2), [0, 1]),
    ],
)
def test_other_array_likes(values, expected, device):
    check(column_of(values, device), expected)


def test_tensors_are_shared_and_widened_only_from_bfloat16(device):
    torch = pytest.importorskip("torch")
    if device == "gpu" and not torch.cuda.is_available():
        pytest.skip("this build of torch has no CUDA")
    tensor = torch.tensor([0.5, 0.25], requires_grad=True, device="cuda" if device == "gpu" else "cpu")
    numbers = column_of(tensor).numbers()
    assert (numbers.data.ptr if device == "gpu" else numbers.ctypes.data) == tensor.data_ptr()
    check(column_of(tensor.bfloat16()), [0.5, 0.25])


@pytest.mark.parametrize("values", [[1, "a"], np.zeros((2, 2, 2)), np.zeros(2, complex), "text", 3])
def test_what_is_no_column_is_refused(values):
    with pytest.raises(EvalError):
        column_of(values)


def test_invalid_utf8_is_what_python_refuses(device):
    pieces = [b"a", b"\xc3", b"\xa9", b"\xc0", b"\xe0", b"\xa0", b"\x80", b"\xed", b"\x9f", b"\xf0", b"\x90", b"\xf4"]
    rng = np.random.default_rng(0)
    texts = [b"".join(pieces[i] for i in rng.integers(0, 12, rng.integers(1, 5))) for _ in range(150)]
    for text in [*texts, "é€😀\U0010ffff\ud7ff".encode(), b"\xf4\x90\x80\x80", b"\xed\xa0\x80", b"\xf0\x8f\x80\x80"]:
        column = column_of(pa.array([b"ok", text, "é".encode()]).view(pa.string()), device)
        if device == "gpu":
            column = pytest.importorskip("evalstream.sources.columns.cudf").to_cudf(column)
        assert first_invalid(column) == (None if text.decode(errors="ignore").encode() == text else 1), text
