"""Text rows: a reference and a hypothesis, both texts or both lists of tokens."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from evalstream.batch.batch import Batch
from evalstream.batch.rows import Rows
from evalstream.batch.values import is_integer, is_list, is_text, recode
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
        reference, hypothesis = (self.batch.column(wanted) for wanted in (*self.label_field, *self.field))
        for wanted, column in ((self.label_field[0], reference), (self.field[0], hypothesis)):
            if not (is_list(column) or is_text(column) or _blank(column)):
                self.batch.refuse(
                    0, wanted, f"is neither a text nor a list of tokens: the column's type is {column.type}."
                )
        if is_list(reference) != is_list(hypothesis) and not _blank(hypothesis):
            self.batch.refuse(0, self.field[0], "and its reference must both be texts, or both be lists of tokens.")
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
            return [tokens or [] for tokens in self.batch.column(wanted).to_arrow().to_pylist()]
        texts = self._text(wanted)
        values, offsets = bytes(texts.values.tolist()), texts.offsets.tolist()
        return [values[start:end].decode().split() for start, end in pairwise(offsets)]


def token_pair(reference: Column, hypothesis: Column) -> tuple[Ragged, Ragged]:
    """Return two columns of token lists as integers of one type, equal where the tokens are."""
    xp = module_for(reference.device)
    sides = [
        (None, _no_rows(column).offsets) if _blank(column) else column.lists() for column in (reference, hypothesis)
    ]
    items = [side if side is not None and len(side) else None for side, _ in sides]
    present = [side for side in items if side is not None]
    if all(map(is_integer, present)):
        values = [None if side is None else side.numbers() for side in items]
        dtypes = {side.dtype for side in values if side is not None}
        kind = dtypes.pop() if len(dtypes) == 1 else np.int64
    elif all(map(is_text, present)):
        vocabulary: dict[str, int] = {}
        encoded = [None if side is None else side.encode() for side in items]
        values = [
            side and recode(side[0], [vocabulary.setdefault(token, len(vocabulary)) for token in side[1].to_pylist()])
            for side in encoded
        ]
        kind = np.int32
    else:
        kinds = " and ".join(str(side.type) for side in present)
        raise TypeError(f"tokens are integers on both sides or texts on both, not {kinds}.")
    first, second = (
        Ragged(xp.empty(0, kind) if side is None else side.astype(kind, copy=False), offsets)
        for side, (_, offsets) in zip(values, sides, strict=True)
    )
    return first, second


def _blank(column: Column) -> bool:
    """A column of nothing but nulls may have no type."""
    return bool(pa.types.is_null(column.type))


def _no_rows(column: Column) -> Ragged:
    xp = module_for(column.device)
    return Ragged(xp.empty(0, np.uint8), xp.zeros(len(column) + 1, np.int32))


def _normalized(batch: Batch, wanted: Wanted) -> Ragged:
    column = batch.column(wanted)
    if _blank(column):
        return _no_rows(column)
    if is_list(column):
        if len(items := column.lists()[0]) and not is_text(items):
            batch.refuse(0, wanted, "holds numbers, which have no characters for `cer` to count.")
        return column_of([" ".join(tokens or ()) for tokens in column.to_arrow().to_pylist()], column.device).text()
    return text.normalize(column.text(), batch.config.normalize) if batch.config.normalize else column.text()
