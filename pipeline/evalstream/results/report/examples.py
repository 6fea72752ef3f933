"""Samples, as tables of rows or as texts with their word-level differences."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from evalstream.analysis.records import Record
from evalstream.results.digest import Digest
from evalstream.results.sheets import Cell, Sheet
from evalstream.results.wording import value_name

MOST_ROWS = 200
_MOST_COLUMNS = 24
_MOST_ITEMS = 12
_MOST_WORDS = 400
_CELLS_OF_A_TEXT = 40
_ALIGNMENTS = ("baseline_alignment", "alignment")


class Run(NamedTuple):
    """Neighbouring words that are all right, or all wrong."""

    same: str = ""
    missed: str = ""
    added: str = ""


class Example(NamedTuple):
    facts: dict[str, str]
    differences: dict[str, list[Run] | None]
    """By model. None if the texts were too long to align."""


class Gallery(NamedTuple):
    name: str
    about: str
    sheet: Sheet
    examples: list[Example]
    """For the text task, the rows of `sheet` again."""


def galleries(digest: Digest, cells: int) -> list[Gallery]:
    samples = digest.content["samples"]
    return [_gallery(digest, name, rows, cells // len(samples)) for name, rows in samples.items() if rows]


def _gallery(digest: Digest, name: str, rows: Sequence[Record], cells: int) -> Gallery:
    is_text, sampled = digest.content["task"] == "text", digest.content["sampled"][name]
    model = sampled["model"]
    columns = [column for column in rows[0] if not (is_text and column in _ALIGNMENTS)]
    if len(columns) > _MOST_COLUMNS:
        columns = [*columns[: _MOST_COLUMNS - 4], *columns[-4:]]  # slices, weights and the loss come after the scores
    shown = rows[: min(MOST_ROWS, cells // (_CELLS_OF_A_TEXT if is_text else len(columns)))]
    sheet = Sheet(
        name, columns, [[_cell(row[c]) for c in columns] for row in shown], len(columns), len(rows) - len(shown)
    )
    about = {
        "random": "Rows drawn at random.",
        "worst": f"The rows where {model} has the largest loss."
        if digest.challengers
        else "The rows with the largest loss.",
        "worse": f"The rows where {model} loses most to {digest.baseline}.",
    }[sampled["kind"]]
    if not is_text:
        return Gallery(name, about, sheet, [])
    brief = [c for c in columns if not any(isinstance(row[c], list) or " " in str(row[c]) for row in shown)]
    models = {key: owner for key, owner in zip(_ALIGNMENTS, (digest.baseline, model), strict=True) if key in rows[0]}
    examples = [
        Example({c: _cell(row[c]).text for c in brief}, {owner: _runs(row[key]) for key, owner in models.items()})
        for row in shown
    ]
    return Gallery(name, about, sheet, examples)


def _runs(alignment: Sequence[Sequence[Any]] | None) -> list[Run] | None:
    if alignment is None:
        return None
    runs = []
    for same, pairs in groupby(alignment[:_MOST_WORDS], lambda pair: pair[0] == pair[1]):
        reference, hypothesis = (
            " ".join(value_name(word) for word in side if word is not None) for side in zip(*pairs, strict=True)
        )
        runs.append(Run(reference) if same else Run("", reference, hypothesis))
    if len(alignment) > _MOST_WORDS:
        runs.append(Run(f"... and {len(alignment) - _MOST_WORDS:,} more words"))
    return runs


def _cell(value: Any) -> Cell:
    if isinstance(value, list):
        more = f" and {len(value) - _MOST_ITEMS:,} more" if len(value) > _MOST_ITEMS else ""
        texts = (f"{item:.3f}" if isinstance(item, float) else value_name(item) for item in value[:_MOST_ITEMS])
        return Cell(", ".join(texts) + more)
    if isinstance(value, float):
        return Cell(f"{value:.5g}", value=value)
    return Cell(value_name(value), value=value if type(value) is int else None)
