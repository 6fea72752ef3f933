"""Row-wise operators on arrays. Each computes where its input is, and answers in the input's library."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any

import numpy as np

from evalstream.batch.text import token_pair
from evalstream.batch.values import first, is_integer, is_list, is_number, is_text, missing
from evalstream.engine.placement import cores
from evalstream.errors import EvalError
from evalstream.sources import column_of
from evalstream.sources.contract import Column
from evalstream_kernels import draws as drawing
from evalstream_kernels import edits
from evalstream_kernels.arrays import Array, BadValueError, Device, Ragged, module_for, to_device
from evalstream_kernels.hashing import Identities

_VALUES_PER_THREAD = 2**18


def edit_distance(
    references: Any,
    hypotheses: Any,
    normalized: bool = False,
    *,
    reference_lengths: Any = None,
    hypothesis_lengths: Any = None,
) -> Any:
    """Return each pair's Levenshtein distance: int32[pairs], or float64 over the reference's length if `normalized`.

    Both sides are texts, compared by code points, or both are lists of integer or text tokens. A side may be a padded
    integer array [pairs, width], with its lengths. With `normalized`, an empty reference is an error.
    """
    sides = {"references": column_of(references), "hypotheses": column_of(hypotheses)}
    device = max(column.device for column in sides.values())
    reference, hypothesis = (_complete(name, column.to(device)) for name, column in sides.items())
    if len(reference) != len(hypothesis):
        raise EvalError(f"There are {len(reference):,} references and {len(hypothesis):,} hypotheses.")
    if not len(reference):
        return _like(references, module_for(device).zeros(0, np.float64 if normalized else np.int32))
    unit: edits.Unit = "code_points" if is_text(reference) and is_text(hypothesis) else "tokens"
    if unit == "code_points":
        pair = reference.text(), hypothesis.text()
    elif is_list(reference) and is_list(hypothesis):
        try:
            pair = token_pair(reference, hypothesis)
        except TypeError as error:
            raise EvalError(f"The references and hypotheses cannot be compared: {error}") from None
    else:
        raise EvalError(
            f"Give texts on both sides, or lists of tokens on both; got {reference.type} and {hypothesis.type}."
        )
    left = _unpadded("reference_lengths", pair[0], reference, reference_lengths)
    right = _unpadded("hypothesis_lengths", pair[1], hypothesis, hypothesis_lengths)

    def compare(start: int, stop: int) -> Array:
        try:
            ours, theirs = (Ragged(side.values, side.offsets[start : stop + 1]) for side in (left, right))
            found = edits.compare(ours, theirs, unit)
        except edits.TooLongError as error:
            raise EvalError(
                f"Pair {start + error.row + 1:,} has {error.length:,} tokens, and the limit is {edits.MAX_TOKENS:,}."
            ) from None
        if normalized and (row := first(found.length == 0)) is not None:
            raise EvalError(f"Reference {start + row + 1:,} is empty, so its normalized distance would divide by zero.")
        return found.distance / found.length if normalized else found.distance

    return _like(references, _in_stretches(compare, len(left), len(left.values), device))


def multinomial(weights: Any, draws: int, replacement: bool = False, seed: int = 0) -> Any:
    """Draw classes from each row of `weights` [rows, classes], and return int64[rows, draws] in the order drawn.

    Weights need not sum to 1, and a class of weight 0 is never drawn. One row [classes] gives [draws]. The result
    depends only on the seed, the row's position and its weights, and is the same on both devices.
    """
    for name, value, least in (("draws", draws, 1), ("seed", seed, 0)):
        if not isinstance(value, Integral) or not least <= int(value) < 2**63:
            raise EvalError(f"`{name}` is a whole number, at least {least}; got {value!r}.")
    column = _complete("weights", column_of(weights))
    items, classes = (column.lists()[0], column.width()) if is_list(column) else (column, len(column))
    if not classes or not is_number(items):
        raise EvalError("`weights` must be rows of numbers, all of one length above 0.")
    matrix = items.numbers().reshape(-1, classes)
    needed = 1 if replacement else int(draws)
    if needed > classes:
        raise EvalError(
            f"{draws:,} different classes cannot be drawn from {classes:,}. Draw fewer, or with replacement."
        )

    def draw(start: int, stop: int) -> Array:
        identities = Identities(stop - start, column.device, start)
        return drawing.multinomial(matrix[start:stop], int(draws), bool(replacement), int(seed), identities)

    try:
        drawn = _in_stretches(draw, len(matrix), matrix.size, column.device)
    except BadValueError:
        raise EvalError(_why_not_drawn(matrix, needed)) from None
    return _like(weights, drawn if is_list(column) else drawn[0])


def _why_not_drawn(matrix: Array, needed: int) -> str:
    if (cell := first(~((matrix >= 0) & (matrix < np.inf)).ravel())) is not None:
        row, index = divmod(cell, matrix.shape[1])
        return f"weights, row {row + 1:,}: {matrix[row, index]} at index {index} is not finite and at least 0."
    positive = (matrix > 0).sum(axis=1)
    row = first(positive < needed) or 0
    return f"weights, row {row + 1:,}: {int(positive[row]):,} weights are above 0, and the draws need {needed:,}."


def _complete(name: str, column: Column) -> Column:
    if (nulls := missing(column, nan=False)) is not None and (row := first(nulls)) is not None:
        raise EvalError(f"{name}, row {row + 1:,}: a value is missing.")
    return column


def _unpadded(name: str, tokens: Ragged, column: Column, lengths: Any) -> Ragged:
    if lengths is None:
        return tokens
    width, counts = column.width() if is_list(column) else None, _complete(name, column_of(lengths))
    if width is None or len(counts) != len(column) or not is_integer(counts):
        raise EvalError(f"`{name}` holds one integer for each row of a padded array [pairs, width].")
    values = to_device(counts.numbers(), column.device)
    try:
        return edits.unpad(tokens.values.reshape(len(column), width), values)
    except BadValueError:
        row = first((values < 0) | (values > width)) or 0
        raise EvalError(f"{name}, row {row + 1:,}: {values[row]} is not between 0 and the width {width:,}.") from None


def _in_stretches(compute: Callable[[int, int], Array], rows: int, values: int, device: Device) -> Array:
    """Run `compute(start, stop)` over all rows: at once on the GPU, and in stretches on every core of the CPU."""
    stretches = (
        1
        if device == "gpu" or values < 2 * _VALUES_PER_THREAD
        else min(rows, values // _VALUES_PER_THREAD, 4 * cores())
    )
    if stretches <= 1:
        return compute(0, rows)
    edges = [rows * i // stretches for i in range(stretches + 1)]
    with ThreadPoolExecutor(cores()) as pool:
        return np.concatenate(list(pool.map(compute, edges, edges[1:])))


def _like(given: Any, result: Array) -> Any:
    torch = sys.modules.get("torch")
    return torch.from_dlpack(result) if torch and isinstance(given, torch.Tensor) else result
