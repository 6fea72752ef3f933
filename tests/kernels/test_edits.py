import pickle
import random
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalstream_kernels.arrays import BadValueError, Ragged, to_host
from evalstream_kernels.edits import MAX_TOKENS, TooLongError, align, compare, unpad

SPLIT = {"code_points": list, "words": str.split, "characters": lambda text: list(" ".join(text.split()))}
SPACES = "".join(c for c in map(chr, range(sys.maxunicode + 1)) if c.isspace())
FIELDS = ("distance", "length", "substitutions", "deletions", "insertions")


def ragged(xp, rows, dtype=np.uint8, offset_type=np.int32, skip=0):
    """Pack token lists or strings, after `skip` values that belong to no row."""
    rows = [list(row.encode()) if isinstance(row, str) else row for row in rows]
    values = np.concatenate([np.full(skip + 1, 99, dtype), *(np.array(row, dtype) for row in rows)])
    offsets = np.cumsum([skip, *map(len, rows)]).astype(offset_type)
    return Ragged(xp.asarray(values)[1:], xp.asarray(offsets))  # the slice is not aligned


def textbook(reference, hypothesis):
    """The full table, a row at a time, and Kaldi's walk back through it."""
    ids = {}
    a, b = (np.array([ids.setdefault(token, len(ids)) for token in side], int) for side in (reference, hypothesis))
    ramp = np.arange(len(b) + 1)
    table = np.empty((len(a) + 1, len(b) + 1), np.int32)
    table[0] = ramp
    for i, token in enumerate(a):
        best = np.append(i + 1, np.minimum(table[i, 1:] + 1, table[i, :-1] + (b != token)))
        table[i + 1] = np.minimum.accumulate(best - ramp) + ramp
    i, j, substitutions, deletions, insertions = len(a), len(b), 0, 0, 0
    while i or j:
        if j and table[i, j] == table[i, j - 1] + 1:
            j, insertions = j - 1, insertions + 1
        elif i and table[i, j] == table[i - 1, j] + 1:
            i, deletions = i - 1, deletions + 1
        else:
            i, j, substitutions = i - 1, j - 1, substitutions + int(a[i - 1] != b[j - 1])
    return int(table[-1, -1]), len(a), substitutions, deletions, insertions


def as_rows(edits, fields=FIELDS):
    return list(zip(*(to_host(getattr(edits, field)).tolist() for field in fields), strict=True))


def check(xp, pairs, unit="tokens", dtype=np.uint8, oracle=textbook):
    split = SPLIT.get(unit, list)
    expected = [oracle(split(a), split(b)) for a, b in pairs]
    references = ragged(xp, [a for a, _ in pairs], dtype, np.int32, skip=5)
    hypotheses = ragged(xp, [b for _, b in pairs], dtype, np.int64)
    assert as_rows(compare(references, hypotheses, unit, counts=True)) == expected
    plain = compare(references, hypotheses, unit)
    assert as_rows(plain, FIELDS[:2]) == [row[:2] for row in expected]
    assert plain.distance.dtype == np.int32
    assert plain.substitutions is plain.deletions is plain.insertions is None


def mutate(rng, tokens, alphabet, rate):
    result = []
    for token in tokens:
        result += rng.choices(alphabet, k=rng.randrange(3)) if rng.random() < rate else [token]
    return result


def random_pairs(seed, alphabet, lengths):
    """For each length, an unrelated pair and a similar one."""
    rng, pairs = random.Random(seed), []
    for length in lengths:
        reference = rng.choices(alphabet, k=length)
        pairs.append((reference, rng.choices(alphabet, k=rng.choice(lengths))))
        pairs.append((reference, mutate(rng, reference, alphabet, rng.choice([0.02, 0.3]))))
    return pairs


@pytest.mark.parametrize("letters", [2, 3, 5])
def test_ties_break_as_in_kaldialign(xp, letters):
    kaldialign = pytest.importorskip("kaldialign")

    def kaldi(reference, hypothesis):
        found = kaldialign.edit_distance(reference, hypothesis)
        expected = tuple(found[key] for key in ("total", "ref_len", "sub", "del", "ins"))
        assert textbook(reference, hypothesis) == expected
        return expected

    check(xp, random_pairs(letters, range(letters), [*range(1, 25)] * 15 + [70, 300, 1100, 2500]), oracle=kaldi)


@pytest.mark.parametrize("letters", [2, 256])
def test_lengths_around_every_boundary(xp, letters):
    lengths = [0, *(edge + step for edge in (2, 16, 32, 64, 96, 128, 256, 512, 1024, 2048) for step in (-1, 0, 1))]
    check(xp, random_pairs(1, range(letters), lengths * 2))


@pytest.mark.parametrize(
    ("dtype", "alphabet"),
    [
        (np.int8, [-128, -1, 0, 127]),
        (np.uint16, [1, 257, 256, 65535]),
        (np.int32, [0, 1, 2]),
        (np.int32, [7, 7 + 2**8, 7 + 2**16]),
        (np.int32, [-1, 2**31 - 1, 255]),
        (np.int64, [5, 5 + 2**32, 5 + 2**40, 5 + 2**56, 5 - 2**63]),
    ],
)
def test_every_byte_of_a_token_counts(xp, dtype, alphabet):
    check(xp, random_pairs(2, alphabet, [0, 1, 9, 33, 65, 100, 130, 250, 600, 1200]), dtype=dtype)


def test_many_pairs_keep_their_order(xp):
    pairs = random_pairs(3, range(4), range(0, 330, 7))
    picks = np.random.default_rng(3).integers(len(pairs), size=20_000)
    sides = [ragged(xp, [pairs[pick][side] for pick in picks]) for side in (0, 1)]
    expected = [textbook(*pair) for pair in pairs]
    assert as_rows(compare(*sides, "tokens", counts=True)) == [expected[pick] for pick in picks]


@pytest.mark.parametrize(("early", "late"), [(1, 2**20), (2**20, 1)])
def test_token_width_can_change_far_into_a_column(xp, early, late):
    references = np.repeat([early, late], 60_000)
    hypotheses = references.copy()
    hypotheses[-1] ^= 2**17
    offsets = xp.arange(len(references) + 1)
    edits = compare(Ragged(xp.asarray(references), offsets), Ragged(xp.asarray(hypotheses), offsets), "tokens")
    assert np.flatnonzero(to_host(edits.distance)).tolist() == [len(references) - 1]


def test_long_pairs_whose_best_path_leaves_the_diagonal(xp):
    rng = random.Random(4)
    shared, extra, other = (rng.choices(range(30), k=length) for length in (4500, 1500, 1400))
    pairs = [(extra + shared, shared + other), (shared + extra, other + shared), (shared, [1]), ([], shared)]
    check(xp, pairs + [pair[::-1] for pair in pairs[2:]] + random_pairs(4, range(2), [5200]))


def test_long_sides_opposite_empty_ones(xp):
    check(xp, [([1] * 3000, []), ([], [1] * 3000)])


def test_the_longest_pair(xp):
    reference = np.arange(MAX_TOKENS)
    hypothesis = reference.copy()
    hypothesis[::10_000] += MAX_TOKENS
    hypothesis = np.insert(np.delete(hypothesis, np.s_[5_000::20_000]), np.arange(2_000, 900_000, 30_000), 2**21)
    sides = [ragged(xp, [[1, 2] * 1000, side], np.int32) for side in (reference, hypothesis)]
    assert as_rows(compare(*sides, "tokens", counts=True)) == [(0, 2000, 0, 0, 0), (180, MAX_TOKENS, 100, 50, 30)]


@pytest.mark.parametrize(
    ("unit", "piece"), [("tokens", "a"), ("code_points", "é"), ("words", "a "), ("characters", "a")]
)
def test_a_longer_sequence_is_refused(xp, unit, piece):
    fits, too_long = piece * MAX_TOKENS, piece * (MAX_TOKENS + 1)
    with pytest.raises(TooLongError, match="1,000,001") as caught:
        compare(ragged(xp, [fits, "", too_long + piece]), ragged(xp, ["", too_long, ""]), unit)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.row, copy.length) == (1, MAX_TOKENS + 1)


@pytest.mark.parametrize("unit", SPLIT)
@pytest.mark.parametrize(
    "alphabet", ["ab \0", "аб  я", "aé語😀😁 \u3000\u00a0", "ab\u200b\u3001\u2010\x84\x1b" + SPACES]
)
def test_units_of_text(xp, unit, alphabet):
    pairs = random_pairs(5, alphabet, [*range(40), 100, 200, 700, 3000])
    check(xp, [("".join(a), "".join(b)) for a, b in pairs], unit)


@pytest.mark.parametrize("unit", ["words", "characters"])
def test_exactly_pythons_white_space_splits(xp, unit):
    texts = [f"a{chr(code)}{chr(code)}b" for code in range(0x3100)]
    edits = compare(ragged(xp, texts), ragged(xp, texts), unit)
    assert to_host(edits.length).tolist() == [len(SPLIT[unit](text)) for text in texts]


def test_words_are_equal_only_if_every_byte_is(xp):
    words = ["x" * size + end + "x" * tail for size in (0, 7, 8, 63, 64, 130) for end in "ab\0" for tail in (0, 1, 70)]
    words += [f"w{number}" for number in range(600)]
    pairs = random_pairs(6, words[:54], [5, 30, 90]) + random_pairs(6, words, [254, 255, 256, 257, 1500])
    check(xp, [(" ".join(a), " ".join(b)) for a, b in pairs], "words")


@given(pairs=st.lists(st.tuples(st.text(), st.text()), max_size=6), unit=st.sampled_from(list(SPLIT)))
def test_any_text(xp, pairs, unit):
    check(xp, pairs, unit)


@pytest.mark.parametrize("unit", SPLIT)
def test_invalid_utf8_stays_within_its_row(xp, unit):
    rows = [[0xF0], list(b"ab"), [0x80, 0xE2, 0x80], list(b"ab"), [0xFF] * 5, [0xC3]]
    edits = compare(ragged(xp, rows), ragged(xp, ["ab"] * 6), unit)
    assert (to_host(edits.distance) == 0).tolist() == [False, True, False, True, False, False]


def test_arguments_are_checked(xp):
    one = ragged(xp, [[1]])
    for other in (ragged(xp, [[1]], np.int32), ragged(xp, [[1], [2]]), ragged(xp, [[1]], offset_type=np.int16)):
        with pytest.raises(TypeError):
            compare(one, other, "tokens")
    with pytest.raises(ValueError, match="letters"):
        compare(one, one, "letters")


def test_unpad(xp):
    matrix = xp.arange(12).reshape(3, 4)
    rows = unpad(matrix, xp.asarray([2, 0, 4], np.uint8))
    assert (rows.values.tolist(), rows.offsets.tolist()) == ([0, 1, 8, 9, 10, 11], [0, 2, 2, 6])
    assert len(unpad(matrix[:0], xp.zeros(0, int))) == 0
    for length in (-1, 5):
        with pytest.raises(BadValueError):
            unpad(matrix, xp.asarray([1, length, 1]))


def test_alignment_agrees_with_the_counts():
    for reference, hypothesis in random_pairs(7, "abc", [*range(20)] * 5 + [100, 3000]):
        steps = align(reference, hypothesis)
        assert [i for i, _ in steps if i is not None] == list(range(len(reference)))
        assert [j for _, j in steps if j is not None] == list(range(len(hypothesis)))
        substitutions = sum(None not in (i, j) and reference[i] != hypothesis[j] for i, j in steps)
        found = substitutions, sum(j is None for _, j in steps), sum(i is None for i, _ in steps)
        assert found == textbook(reference, hypothesis)[2:]
