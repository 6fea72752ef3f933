"""Tables by code point, derived from the running Python's own Unicode data so that results always equal Python's.

They are built on first use, and only as far as the text reaches: ASCII, the Basic Multilingual Plane, or everything.
"""

import sys
import unicodedata
from functools import cache

import numpy as np
from numpy.typing import NDArray

ASCII, BASIC_PLANE, EVERYTHING = 0x80, 0x10000, sys.maxunicode + 1

# Values of `casing`. Lowercasing looks past IGNORABLE code points for CASED ones to tell whether a sigma ends a word.
UNCASED, CASED, IGNORABLE = range(3)

UNSTABLE = 255
"""In `combining`, a code point that NFC may change or join to an earlier one. No combining class has this value."""

_APOSTROPHES = "'\u2019"
_JOINING_JAMO = (*range(0x1161, 0x1176), *range(0x11A8, 0x11C3))  # Hangul composes by rule, not by listed pairs


def size_for(top_byte: int) -> int:
    """Return the size of table that covers UTF-8 whose largest byte is `top_byte`."""
    return ASCII if top_byte < 0x80 else BASIC_PLANE if top_byte < 0xF0 else EVERYTHING


def is_punctuation(character: str) -> bool:
    return unicodedata.category(character)[0] == "P" and character not in _APOSTROPHES


@cache
def _characters(size: int) -> list[str]:
    """Return the assigned characters, less those for private use. The others have no property that matters here."""
    return [c for c in map(chr, range(size)) if unicodedata.category(c) not in ("Cn", "Co", "Cs")]


@cache
def replacements(size: int, lowercase: bool, punctuation: bool) -> NDArray[np.uint32]:
    """Return the UTF-8 that each code point becomes, first byte lowest. Nothing becomes more than four bytes."""
    code = np.arange(size, dtype=np.uint32)
    tail = [0x80 | code >> shift & 63 for shift in (0, 6, 12)]
    two = 0xC0 | code >> 6 | tail[0] << 8
    three = 0xE0 | code >> 12 | tail[1] << 8 | tail[0] << 16
    four = 0xF0 | code >> 18 | tail[2] << 8 | tail[1] << 16 | tail[0] << 24
    table = np.select([code < 0x80, code < 0x800, code < 0x10000], [code, two, three], four).astype(np.uint32)
    for character in _characters(size):
        if punctuation and is_punctuation(character):
            table[ord(character)] = ord(" ")
        elif lowercase and character.lower() != character:
            table[ord(character)] = int.from_bytes(character.lower().encode(), "little")
    return table


@cache
def casing(size: int) -> NDArray[np.uint8]:
    """Return each code point's part in the final sigma rule. Python shows these properties only through `lower`."""
    table = np.full(size, UNCASED, np.uint8)
    for character in _characters(size):
        if f"A{character}Σ".lower()[-1] == "ς":
            table[ord(character)] = CASED if f"{character}Σ".lower()[-1] == "ς" else IGNORABLE
    return table


@cache
def combining(size: int) -> NDArray[np.uint8]:
    """Return each code point's canonical combining class, or UNSTABLE where NFC's quick check cannot say yes."""
    table = np.zeros(size, np.uint8)
    decomposed = {}
    for character in _characters(size):
        if combining_class := unicodedata.combining(character):
            table[ord(character)] = combining_class
        if (parts := unicodedata.decomposition(character)) and not parts.startswith("<"):
            decomposed[character] = [int(part, 16) for part in parts.split()]
    table[list(_JOINING_JAMO)] = UNSTABLE
    for character, codes in decomposed.items():
        table[codes[-1] if unicodedata.is_normalized("NFC", character) else ord(character)] = UNSTABLE
    for character, codes in decomposed.items():  # a composite whose first part joins backwards does so too
        if len(codes) == 2 and table[codes[0]] == UNSTABLE:
            table[ord(character)] = UNSTABLE
    return table
