"""Tokens from text, and byte layers from tokens, on the CPU.

A chunk of pairs is one ragged array, with all its references and then all its hypotheses. Its layers have PADDING
spare bytes at each end, so that a vector can be loaded at or before any token.
"""

import numpy as np

from evalstream_kernels.arrays import Array
from evalstream_kernels.edits.cpu_tile import TILE
from evalstream_kernels.edits.simd import equal_bits, load, load_word, popcount, splat
from evalstream_kernels.jit import inline, jit
from evalstream_kernels.text.utf8 import decode

PADDING = TILE

_LAST_SPACE = 0x3000
_IS_SPACE = np.array([chr(code).isspace() for code in range(_LAST_SPACE + 2)], np.uint8)
_MAYBE = 2
_STARTS_SPACE = np.concatenate([_IS_SPACE[:128], np.zeros(128, np.uint8)])
_STARTS_SPACE[[chr(code).encode()[0] for code in np.flatnonzero(_IS_SPACE) if code >= 128]] = _MAYBE

_MIX = 0x2545F4914F6CDD1D


@jit
def to_layers(first: Array, second: Array) -> Array:
    """Return the padded byte layers of two arrays of unsigned tokens, one after the other."""
    bits = np.uint64(0)
    if first.itemsize > 1:
        for tokens in (first, second):
            for i in range(len(tokens)):
                bits |= tokens[i]
    count = 1
    while count < first.itemsize and bits >> np.uint64(8 * count):
        count += 1
    layers = np.empty((count, len(first) + len(second) + 2 * PADDING), np.uint8)
    for layer in range(count):
        start = PADDING
        for tokens in (first, second):
            target, shift = layers[layer, start:], np.uint64(8 * layer & 63)
            for i in range(len(tokens)):
                target[i] = tokens[i] >> shift if layer else tokens[i]
            start += len(tokens)
    return layers


@inline
def _count_code_points(text: Array, begin: int, end: int) -> int:
    count = end - begin
    for at in range(begin, end, TILE):
        tails = equal_bits(load(text, at) & splat(np.uint8(0xC0)), splat(np.uint8(0x80)))
        count -= popcount(tails << max(0, at + TILE - end))
    return count


@jit
def whole_code_points(text: Array, offsets: Array, pairs: Array) -> tuple[Array, Array, Array]:
    """Widen pairs that were trimmed as bytes to whole code points.

    Return where each side now begins and ends, and the number of code points that its pair has lost from both.
    """
    rows = len(pairs)
    begins, ends, lost = np.empty(2 * rows, np.int64), np.empty(2 * rows, np.int64), np.empty(rows, np.int64)
    for row in range(rows):
        first, last = offsets[row], offsets[row + 1]
        begin, end = pairs[row, 0], pairs[row, 0] + pairs[row, 2]
        while first < begin < last and text[begin] & 0xC0 == 0x80:
            begin -= 1
        while end < last and text[end] & 0xC0 == 0x80:
            end += 1
        begins[row], ends[row] = begin, end
        begins[rows + row], ends[rows + row] = offsets[rows + row] + begin - first, offsets[rows + row + 1] + end - last
        lost[row] = _count_code_points(text, first, begin) + _count_code_points(text, end, last)
    return begins, ends, lost


@jit
def code_points(text: Array, begins: Array, ends: Array, single_spaces: bool) -> tuple[Array, Array]:
    """Decode each row. With `single_spaces`, white space is dropped but for one space between words."""
    tokens, starts = np.empty(len(text), np.uint32), np.zeros(len(begins) + 1, np.int64)
    count = 0
    for row in range(len(begins)):
        at, end, after_space = begins[row], ends[row], 1
        while at < end:
            code, at = decode(text, at, end)
            space = _IS_SPACE[np.uint64(min(code, _LAST_SPACE + 1))] if single_spaces else 0
            tokens[np.uint64(count)] = 32 if space else code
            count += 1 - (space & after_space)
            after_space = space
        if after_space and count > starts[row]:
            count -= 1
        starts[row + 1] = count
    return tokens[:count], starts


@jit
def split_words(text: Array, offsets: Array) -> tuple[Array, Array]:
    """Return the start and the end of every word in turn, and the offsets of each row's words."""
    bounds, starts = np.empty(len(text) + len(offsets), np.int64), np.zeros(len(offsets), np.int64)
    count = 0
    for row in range(len(offsets) - 1):
        at, end, after_space = offsets[row], offsets[row + 1], 1
        while at < end:  # word ends are too irregular to branch on
            bounds[np.uint64(count)] = at
            space = _STARTS_SPACE[text[np.uint64(at)]]
            if space == _MAYBE:
                code, at = decode(text, at, end)
                space = _IS_SPACE[min(code, _LAST_SPACE + 1)]
            else:
                at += 1
            count += space ^ after_space
            after_space = space
        bounds[count] = end
        count += 1 - after_space
        starts[row + 1] = count // 2
    return bounds[:count], starts


@inline
def _hash(text: Array, start: int, size: int) -> int:
    mixed = size
    while size > 8:
        mixed = (mixed ^ mixed >> 32 ^ load_word(text, start)) * _MIX
        start, size = start + 8, size - 8
    mixed = (mixed ^ load_word(text, start) << (64 - 8 * size)) * _MIX
    return int((mixed ^ mixed >> 32) * _MIX >> 32)


@inline
def _same_bytes(text: Array, left: int, right: int, size: int) -> bool:
    while size > TILE:
        if ~equal_bits(load(text, left), load(text, right)):
            return False
        left, right, size = left + TILE, right + TILE, size - TILE
    return bool(~equal_bits(load(text, left), load(text, right)) << (TILE - size) == 0)


@jit
def number_words(text: Array, bounds: Array, starts: Array) -> Array:
    """Return each word's token: the place, from 1, of the first equal word in its pair's reference, else 0."""
    rows = len(starts) // 2
    tokens = np.empty(len(bounds) // 2, np.uint32)
    table = np.empty(0, np.uint32)
    for row in range(rows):
        slots = 128
        while slots < 4 * (starts[row + 1] - starts[row]):
            slots *= 2
        if slots > len(table):
            table = np.empty(slots, np.uint32)
        table[:slots] = 0
        for side in (row, rows + row):
            for word in range(starts[side], starts[side + 1]):
                start = bounds[np.uint64(2 * word)]
                size = bounds[np.uint64(2 * word + 1)] - start
                slot = _hash(text, start, size) & (slots - 1)
                while table[np.uint64(slot)]:
                    known = 2 * (starts[row] + table[np.uint64(slot)] - 1)
                    other = bounds[np.uint64(known)]
                    if bounds[np.uint64(known + 1)] - other == size and _same_bytes(text, start, other, size):
                        break
                    slot = (slot + 1) & (slots - 1)
                if side == row and not table[np.uint64(slot)]:
                    table[np.uint64(slot)] = word - starts[row] + 1
                tokens[np.uint64(word)] = table[np.uint64(slot)]
    return tokens
