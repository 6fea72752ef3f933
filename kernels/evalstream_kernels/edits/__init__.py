"""Levenshtein distance between pairs of sequences, with Kaldi's substitution, deletion and insertion counts.

Both devices work in two stages. The first turns any unit into integer tokens and stores them as byte layers: layer k
holds byte k of every token, and there are only as many layers as the largest token needs. The second runs Myers'
bit-parallel recurrence on those bytes, so one routine serves every unit and every integer type.

Counts come from walking the table back from its last cell. Where several steps are equally cheap, Kaldi takes an
insertion, then a deletion, then the diagonal. The walk counts only its diagonal steps, which fix the rest: reference
tokens left over are deletions, hypothesis tokens left over are insertions, and the other edits are substitutions.
"""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import numpy as np

from evalstream_kernels.arrays import Array, BadValueError, Ragged, backend, namespace, require
from evalstream_kernels.edits.alignment import align
from evalstream_kernels.text import require_ragged

__all__ = ["MAX_TOKENS", "Edits", "TooLongError", "Unit", "align", "compare", "unpad"]

Unit: TypeAlias = Literal["tokens", "code_points", "words", "characters"]

MAX_TOKENS = 1_000_000


class TooLongError(BadValueError):
    """Pair `row` is the first with a side of more than MAX_TOKENS units; `length` is that of its longer side."""

    def __init__(self, row: int, length: int) -> None:
        super().__init__(row, length)
        self.row = row
        self.length = length

    def __str__(self) -> str:
        return f"a sequence has {self.length:,} tokens, and the limit is {MAX_TOKENS:,}"


@dataclass(frozen=True, slots=True)
class Edits:
    """One int32 for each pair. `length` is the reference's, in units. The counts are None unless asked for."""

    distance: Array
    length: Array
    substitutions: Array | None = None
    deletions: Array | None = None
    insertions: Array | None = None


def compare(references: Ragged, hypotheses: Ragged, unit: Unit, counts: bool = False) -> Edits:
    """Return the edits that turn each reference into its hypothesis.

    For "tokens", both sides hold integers of one type. The other units take valid UTF-8: "code_points" as stored,
    "words" as `str.split()` gives them, and "characters" as the code points of those words joined by single spaces.

    Raises TooLongError before any distance is computed. The GPU also raises it for a text of 1 GiB in one row.
    """
    if unit not in get_args(Unit):
        raise ValueError(f"unit must be one of {get_args(Unit)}; got {unit!r}")
    like = references.values
    require_ragged("references", references, "iu" if unit == "tokens" else np.uint8, like)
    require_ragged("hypotheses", hypotheses, like.dtype.type, like)
    if len(references) != len(hypotheses):
        raise TypeError(f"there are {len(references)} references but {len(hypotheses)} hypotheses")
    fields = namespace(like).empty((5 if counts else 2, len(references)), np.int32)
    if len(references):
        backend(__name__, like).compare(references, hypotheses, unit, fields)
    return Edits(*(fields[index] for index in range(len(fields))))


def unpad(matrix: Array, lengths: Array) -> Ragged:
    """Return the first `lengths[i]` tokens of each row i of an integer matrix.

    Raises BadValueError for a length outside [0, width].
    """
    require("matrix", matrix, "iu", (None, None), matrix)
    rows, width = matrix.shape
    require("lengths", lengths, "iu", (rows,), matrix)
    xp = namespace(matrix)
    lengths = lengths.astype(np.int64, copy=False)
    if ((lengths < 0) | (lengths > width)).any():
        raise BadValueError(f"a length is outside [0, {width}]")
    offsets = xp.zeros(rows + 1, np.int64)
    xp.cumsum(lengths, out=offsets[1:])
    return Ragged(matrix[xp.arange(width) < lengths[:, None]], offsets)
