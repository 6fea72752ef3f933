import random
import sys
import unicodedata
from itertools import combinations, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalstream_kernels.arrays import Ragged, to_host
from evalstream_kernels.text import normalize

STEPS = ("nfc", "lowercase", "punctuation")
CHOICES = [steps for count in range(4) for steps in combinations(STEPS, count)]
ASSIGNED = [c for c in map(chr, range(sys.maxunicode + 1)) if unicodedata.category(c) not in ("Cn", "Co", "Cs")]


def in_python(text, steps):
    if "nfc" in steps:
        text = unicodedata.normalize("NFC", text)
    if "lowercase" in steps:
        text = text.lower()
    if "punctuation" in steps:
        text = "".join(" " if unicodedata.category(c)[0] == "P" and c not in "'’" else c for c in text)
    return text


def normalized(xp, rows, steps):
    """Normalise a slice of a longer column, and return its rows as bytes."""
    values = np.frombuffer(b"".join([b"A", *rows, b"B"]), np.uint8)
    offsets = np.cumsum([1, *map(len, rows)]).astype(np.int32)
    result = normalize(Ragged(xp.asarray(values), xp.asarray(offsets)), steps)
    data = to_host(result.values).tobytes()
    return [data[begin:end] for begin, end in pairwise(result.offsets.tolist())]


def check(xp, texts, steps):
    found = normalized(xp, [text.encode() for text in texts], steps)
    assert [(text, row) for text, row in zip(texts, found, strict=True) if row.decode() != in_python(text, steps)] == []


@pytest.mark.parametrize("steps", CHOICES, ids="+".join)
@pytest.mark.parametrize(
    "alphabet",
    [
        [chr(code) for code in range(128)],
        "ΣΣΑσ .'’\u00adʰ1",
        "İȺẞKÅe\u0301\u0323\u0316\u05b0,",
        "\U00010400😀\U000e0041Σ、a",
    ],
    ids=["ascii", "sigma", "marks", "astral"],
)
def test_random_rows(xp, steps, alphabet):
    rng = random.Random(1)
    check(xp, ["".join(rng.choices(alphabet, k=length)) for length in [*range(40)] * 5 + [3000]], steps)


def test_every_character(xp):
    check(xp, [*ASSIGNED, "\U0010ffff\ue000\u0378"], STEPS)


def test_every_character_beside_a_sigma(xp):
    check(xp, [f"{c}Σ A{c}Σ AΣ{c}" for c in ASSIGNED if unicodedata.category(c) != "Lo" or c.islower()], ["lowercase"])


def test_every_decomposition_is_composed(xp):
    texts = [parts for c in ASSIGNED if (parts := unicodedata.normalize("NFD", c)) != c]
    check(xp, texts + [unicodedata.normalize("NFC", text[:-1]) + text[-1] for text in texts], ["nfc"])


def test_marks_out_of_order_at_any_position(xp):
    check(xp, ["x" * length + "\u0316\u05b0" for length in range(70)], ["nfc"])


def test_composing_can_leave_the_basic_plane(xp):
    check(xp, ["\ufa6c", "A"], STEPS)


@given(texts=st.lists(st.text(), max_size=6), steps=st.sampled_from(CHOICES))
def test_any_text(xp, texts, steps):
    check(xp, texts, steps[::-1])


def test_invalid_utf8_stays_within_its_row(xp):
    rows = [b"\xf0", b"AB", b"\xff\xff\xff\xff\xcc\x81", b"CD", b"\x80\xe2"]
    assert normalized(xp, rows, STEPS)[1::2] == [b"ab", b"cd"]


def test_an_unknown_step_is_refused(xp):
    with pytest.raises(ValueError, match="upper"):
        normalized(xp, [b"a"], ["upper"])
