"""Hashes against SplitMix64 in Python's own integers, and their statistics by seeded chi-square tests."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from evalstream_kernels.arrays import ONE_GROUP, Groups, Ragged, to_device, to_host
from evalstream_kernels.hashing import Identities, Stream, buckets, hash_numbers, hash_text, uniforms

WORD = 2**64


def splitmix(*chain, key=0):
    for counter in chain:
        z = (key + (counter + 1) * 0x9E3779B97F4A7C15) % WORD
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % WORD
        z = (z ^ z >> 27) * 0x94D049BB133111EB % WORD
        key = z ^ z >> 31
    return key


def hashes(xp, values, dtype):
    return to_host(hash_numbers(xp.asarray(np.array(values, dtype)))).tolist()


def test_the_oracle_gives_splitmix64s_published_outputs():
    assert [splitmix(i, key=1234567) for i in range(2)] == [6457827717110365317, 3203168211198807973]


@given(seed=st.integers(-5, WORD + 5), bits=st.integers(0, 29), draw=st.integers(0, WORD - 1), stored=st.booleans())
def test_buckets_and_uniforms_follow_their_definitions(xp, device, seed, bits, draw, stored):
    run = [(WORD - 3 + i) % WORD for i in range(7)]
    identities = Identities(7, device, start=WORD - 3)
    assert to_host(identities.array()).tolist() == run
    if stored:
        identities = Identities(7, device, values=identities.array())
    groups = [0, 1, 2, 3, 0, 1, 2]
    split = buckets(identities, seed, bits, Groups(xp.asarray(groups, np.int32), 4))
    assert split.count == 4 << bits
    tops = [splitmix(seed, Stream.BUCKETS, i) >> 64 - bits for i in run]
    assert to_host(split.ids).tolist() == [group << bits | top for group, top in zip(groups, tops, strict=True)]
    want = [(splitmix(seed, Stream.UNIFORMS, i, draw) >> 11 | 1) / 2**53 for i in run]
    assert to_host(uniforms(identities, seed, draw)).tolist() == want


def test_buckets_nest_and_ignore_the_partitioning(device):
    rows = 5_000_001  # more than one stride of the grid
    fine = to_host(buckets(Identities(rows, device), 3, 10, ONE_GROUP).ids)
    coarse = to_host(buckets(Identities(rows - 777, device, start=777), 3, 4, ONE_GROUP).ids)
    assert np.array_equal(fine[777:] >> 6, coarse)
    assert fine[-1] == splitmix(3, Stream.BUCKETS, rows - 1) >> 54


def test_neighbouring_rows_seeds_draws_and_streams_are_independent(device):
    def bucket(start=0, seed=0):
        return to_host(buckets(Identities(200_000, device, start), seed, 5, ONE_GROUP).ids)

    def number(start=0, seed=0, draw=0, stream=Stream.UNIFORMS):
        return (to_host(uniforms(Identities(200_000, device, start), seed, draw, stream)) * 32).astype(int)

    columns = [bucket(), bucket(start=1), bucket(seed=1), number(), number(start=1), number(seed=1), number(draw=1)]
    columns += [number(stream=Stream.DRAWS), number(start=2**32)]
    for i, first in enumerate(columns):
        for second in columns[:i]:
            assert 1e-4 < chisquare(np.bincount(32 * first + second, minlength=1024)).pvalue < 1 - 1e-4


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u8", "f2", "f4", "f8"])
def test_equal_numbers_hash_equally(xp, dtype):
    values = {"b": [0, 1], "u": [0, 1, 7, 100], "i": [0, 7, -1, -128], "f": [-0.0, 0, 7, -1, -128]}
    numbers = values[np.dtype(dtype).kind]
    assert hashes(xp, numbers, dtype) == [splitmix(int(x < 0), int(x)) for x in numbers]


def test_numbers_at_the_ends_of_their_types(xp):
    assert hashes(xp, [2.0**63, -(2.0**63)], "f8") == hashes(xp, [2**63], "u8") + hashes(xp, [-(2**63)], "i8")
    floats = [0.5, 2.0**-149, 2.0**64, -(2.0**64), np.inf, -np.inf, np.nan]
    want = [splitmix(2, bits) for bits in np.array(floats).view(np.uint64).tolist()]
    assert hashes(xp, floats, "f4") == hashes(xp, floats, "f8") == want
    assert hashes(xp, [-np.nan], "f8") == want[-1:]
    distinct = want + hashes(xp, [-1, 2**53, 2**53 + 1], "i8") + hashes(xp, [WORD - 1], "u8")
    assert len(set(distinct)) == len(distinct)


@given(rows=st.lists(st.binary(max_size=40), max_size=20), offset=st.sampled_from([np.int32, np.int64]))
def test_text_hashes_follow_their_definition(device, rows, offset):
    rows = [*rows, b"", b"\0", b"\0\0", b"12345678", b"12345678\0"]
    values = np.frombuffer(b"pad" + b"".join(rows), np.uint8)
    offsets = np.cumsum([3, *map(len, rows)]).astype(offset)
    got = to_host(hash_text(Ragged(to_device(values, device), to_device(offsets, device)))).tolist()
    words = [[int.from_bytes(row[at : at + 8], "little") for at in range(0, len(row), 8)] for row in rows]
    assert got == [splitmix(3, len(row), *packed) for row, packed in zip(rows, words, strict=True)]
    assert len(set(got)) == len(set(rows))


def test_no_rows(xp, device):
    none = Identities(0, device)
    assert len(buckets(none, 0, 3, ONE_GROUP).ids) == len(uniforms(none, 0, 0)) == len(hash_numbers(xp.zeros(0))) == 0
    assert len(hash_text(Ragged(xp.zeros(0, np.uint8), xp.zeros(1, np.int32)))) == 0


def test_misfit_arguments_are_refused(xp, device):
    with pytest.raises(ValueError, match="int32"):
        buckets(Identities(1, device), 0, 30, Groups(xp.zeros(1, np.int32), 3))
    with pytest.raises(TypeError, match="identities"):
        uniforms(Identities(5, device, values=xp.zeros(4, np.uint64)), 0, 0)
