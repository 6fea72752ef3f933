"""Text rows: a reference and a hypothesis, both texts or both lists of tokens."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from evalstream.batch.batch import Batch
from evalstream.batch.rows import Rows
from evalstream.batch.values import is_blank, is_integer, is_list, is_text, missing, recode, rows_with
from evalstream.lazy import lazy
from evalstream.sources import column_of
from evalstream.sources.contract import Column, Wanted
from evalstream_kernels import edits, text
from evalstream_kernels.arrays import Array, Ragged, module_for
from evalstream_kernels.edits import Edits, Unit

_LONGEST_ALIGNED = 5_000
"""Examples of more words than this come without an alignment."""


class TextRows(Rows):
    def edits(self, unit: Unit, counts: bool = False) -> Edits:
        """Compare each pair in this unit. For lists of tokens, words and code points both mean the tokens."""
        if self._listed and unit != "characters":
            unit = "tokens"
        done: dict[Unit, Edits] = self.batch.shared(("edits", self.model), dict)
        if unit not in done or (counts and done[unit].substitutions is None):
            done[unit] = self._compare(unit, counts)
        return done[unit]

    def rates(self) -> Array:
        """Return each pair's distance, in tokens or code points, over its reference's length."""
        pairs = self.edits("code_points")
        cause = "is empty, so its `normalized` edit distance would divide by zero."
        self.batch.refuse_any(pairs.length == 0, self.label_field, cause)
        return pairs.distance / pairs.length

    def loss(self) -> Array:
        """The edits in words."""
        return self.edits("words").distance.astype(np.float64)

    def results(self) -> dict[str, Array]:
        words = self.edits("words", counts=True)
        return {
            "edit_distance": words.distance,
            "reference_length": words.length,
            "substitutions": words.substitutions,
            "deletions": words.deletions,
            "insertions": words.insertions,
        }

    def alignments(self) -> list[list[list[Any]] | None]:
        """Return each row's [reference word, hypothesis word] pairs, None standing for a gap. For a few rows only."""
        sides = [self._words(wanted) for wanted in (*self.label_field, *self.field)]
        return [
            [
                [None if i is None else reference[i], None if j is None else hypothesis[j]]
                for i, j in edits.align(reference, hypothesis)
            ]
            if max(len(reference), len(hypothesis)) <= _LONGEST_ALIGNED
            else None
            for reference, hypothesis in zip(*sides, strict=True)
        ]

    @lazy
    def _listed(self) -> bool:
        self.batch.handle_missing(
            self.label_field + (() if self.batch.config.missing == "empty" else self.field), nan=True
        )
        reference, hypothesis = (self.batch.column(wanted) for wanted in (*self.label_field, *self.field))
        for wanted, column in ((self.label_field[0], reference), (self.field[0], hypothesis)):
            if not (is_list(column) or is_text(column) or _absent(column)):
                self.batch.refuse(
                    0, wanted, f"is neither a text nor a list of tokens: the column's type is {column.type}."
                )
        if is_list(reference) != is_list(hypothesis) and not _absent(hypothesis):
            self.batch.refuse(0, self.field[0], "and its reference must both be texts, or both be lists of tokens.")
        if is_list(hypothesis):  # `missing: empty` lets a whole hypothesis be absent, but not one of its tokens
            items, offsets = hypothesis.lists()
            if (nulls := items.nulls()) is not None:
                self.batch.refuse_any(rows_with(offsets, nulls), self.field, "has a missing token.")
        return is_list(reference)

    def _compare(self, unit: Unit, counts: bool) -> Edits:
        reference, hypothesis = (
            self._tokens() if unit == "tokens" else map(self._text, (*self.label_field, *self.field))
        )
        try:
            return edits.compare(reference, hypothesis, unit, counts)
        except edits.TooLongError as error:
            lengths = [int(side.offsets[error.row + 1] - side.offsets[error.row]) for side in (reference, hypothesis)]
            wanted = (self.label_field if lengths[0] >= lengths[1] else self.field)[0]
            cause = f"has {error.length:,} {unit.replace('_', ' ')}, and the limit is {edits.MAX_TOKENS:,}."
            self.batch.refuse(error.row, wanted, cause)

    def _text(self, wanted: Wanted) -> Ragged:
        return self.batch.shared(("text", wanted), lambda: _normalized(self.batch, wanted))

    def _tokens(self) -> tuple[Ragged, Ragged]:
        reference, hypothesis = (self.batch.column(wanted) for wanted in (*self.label_field, *self.field))
        try:
            return token_pair(reference, hypothesis)
        except TypeError as error:
            self.batch.refuse(0, self.field[0], f"cannot be compared with its reference: {error}")

    def _words(self, wanted: Wanted) -> list[list[Any]]:
        if self._listed:
            lists = self.batch.column(wanted).to_arrow().to_pylist()
            return [tokens if isinstance(tokens, list) else [] for tokens in lists]
        texts = self._text(wanted)
        values, offsets = bytes(texts.values.tolist()), texts.offsets.tolist()
        return [values[start:end].decode().split() for start, end in pairwise(offsets)]


def token_pair(reference: Column, hypothesis: Column) -> tuple[Ragged, Ragged]:
    """Return two columns of token lists as integers of one type, equal where the tokens are."""
    sides = [(None, _no_rows(side).offsets) if _absent(side) else side.lists() for side in (reference, hypothesis)]
    # A side with no tokens may have any type, and takes the other's.
    filled = {i: items for i, (items, _) in enumerate(sides) if items is not None and len(items)}
    tokens = dict(zip(filled, _numbered(list(filled.values())), strict=True))
    dtypes = {values.dtype for values in tokens.values()}
    nothing = module_for(reference.device).empty(0, dtypes.pop() if len(dtypes) == 1 else np.int64)
    first, second = (Ragged(tokens.get(i, nothing).astype(nothing.dtype, copy=False), sides[i][1]) for i in (0, 1))
    return first, second


def _numbered(columns: list[Column]) -> list[Array]:
    """Return columns of tokens as integers. Texts are numbered in one vocabulary."""
    if all(map(is_integer, columns)):
        return [column.numbers() for column in columns]
    if not all(map(is_text, columns)):
        kinds = " and ".join(str(column.type) for column in columns)
        raise TypeError(f"tokens are integers on both sides or texts on both, not {kinds}.")
    vocabulary: dict[str, int] = {}
    return [
        recode(codes, [vocabulary.setdefault(token, len(vocabulary)) for token in distinct.to_pylist()])
        for codes, distinct in (column.encode() for column in columns)
    ]


def _absent(column: Column) -> bool:
    """A column with no value at all may have no type or, from pandas, that of NaN."""
    if pa.types.is_floating(column.type):
        return (mask := missing(column, nan=True)) is not None and bool(mask.all())
    return is_blank(column)


def _no_rows(column: Column) -> Ragged:
    xp = module_for(column.device)
    return Ragged(xp.empty(0, np.uint8), xp.zeros(len(column) + 1, np.int32))


def _normalized(batch: Batch, wanted: Wanted) -> Ragged:
    column = batch.column(wanted)
    if _absent(column):
        return _no_rows(column)
    if is_list(column):
        if len(items := column.lists()[0]) and not is_text(items):
            batch.refuse(0, wanted, "holds numbers, which have no characters for `cer` to count.")
        return column_of([" ".join(tokens or ()) for tokens in column.to_arrow().to_pylist()], column.device).text()
    return text.normalize(column.text(), batch.config.normalize) if batch.config.normalize else column.text()
