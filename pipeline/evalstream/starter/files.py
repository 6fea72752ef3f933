"""The first rows of files, and a guess where each model has a file of its own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from evalstream.config.inputs import Files
from evalstream.errors import EvalError
from evalstream.sources import preview
from evalstream.starter.guess import Guess, Seen, guess, is_key, is_query

_CELLS = 1_000_000
_MOST_ROWS = 20_000


def first_rows(files: Files) -> list[Seen]:
    table = preview(files, Path(), _MOST_ROWS)
    table = table.slice(0, max(200, _CELLS // max(table.num_columns, 1)))
    return [
        Seen(name, column.type, column.to_pylist())
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]


def listing(columns: Sequence[Seen]) -> str:
    return ", ".join(repr(column.name) for column in columns) or "none"


def place(files: Files) -> dict[str, Any]:
    """Return the keys that name these files in a config."""
    return {"path": files.path[0], **({"format": files.format} if files.format else {})}


def guess_apart(data: Files, columns: Sequence[Seen], predictions: Sequence[Files]) -> Guess:
    """Find the label among the data's `columns`, and predictions of it in each of the other files."""
    tables = [first_rows(files) for files in predictions]
    if listing(tables[0]) == listing(columns) and guess(columns):
        raise EvalError(
            f"{predictions[0].path[0]} looks like more rows of {data.path[0]}, not like predictions for it. "
            "For one table in several files, give their folder, or a glob in quotes."
        )
    shared = [c for c in columns if is_key(c) and all(any(c.name == d.name for d in table) for table in tables)]
    query = [c for c in shared if is_query(c)][:1]
    ids = [c for c in shared if not is_query(c) and _distinct([*query, c])][:1]
    keys = [*query, *ids] if ids else []
    own = [c for c in columns if all(c is not key for key in ids)]
    guesses: list[Guess] = []
    models: dict[str, Any] = {}
    for name, files, table in zip(_names(predictions), predictions, tables, strict=True):
        found = guess(own, _aligned(table, columns, keys))
        if found is None or (guesses and (found.task, found.label.name) != (guesses[0].task, guesses[0].label.name)):
            raise EvalError(
                f"{files.path[0]} seems not to predict a column of {data.path[0]}. Its columns are {listing(table)}, "
                f"and the data's are {listing(columns)}."
            )
        guesses.append(found)
        for column, form in found.models.items():
            model = name if len(found.models) == 1 else f"{name}_{column}"
            models[model] = place(files) | (form if isinstance(form, dict) else {"column": form})
    seen = [column for found in guesses for column in found.predictions]
    joining = {"id": ids[0].name} if ids else {}
    return replace(guesses[0], models=models, predictions=seen, keys=guesses[0].keys | joining)


def _names(predictions: Sequence[Files]) -> list[str]:
    """Name models after their files, or after their folders as for `old/hyp.txt` and `new/hyp.txt`."""
    paths = [PurePosixPath(files.path[0]) for files in predictions]
    choices = [path.name.split(".")[0] for path in paths], [path.parent.name for path in paths]
    numbered = [f"model_{number}" for number in range(1, len(paths) + 1)]
    return next((names for names in choices if all(names) and len(set(names)) == len(names)), numbered)


def _identities(keys: Sequence[Seen]) -> list[tuple[str, ...]]:
    return list(zip(*(map(str, key.rows) for key in keys), strict=True))


def _distinct(keys: Sequence[Seen]) -> bool:
    return len(set(_identities(keys))) == len(keys[0].rows)


def _aligned(table: Sequence[Seen], data: Sequence[Seen], keys: Sequence[Seen]) -> list[Seen]:
    """Return the table's other columns with a value for each row of the data, which is None where it has none."""
    by_name = {column.name: column for column in table}
    rows, theirs = range(len(data[0].rows)), range(len(table[0].rows))
    positions = [row if row in theirs else None for row in rows]
    if keys:
        found = dict(zip(_identities([by_name.pop(key.name) for key in keys]), theirs, strict=True))
        matched = [found.get(identity) for identity in _identities(keys)]
        # The first rows of files in different orders may share no id. Their kinds of values still tell much.
        positions = matched if any(row is not None for row in matched) else positions
    return [Seen(c.name, c.type, [None if row is None else c.rows[row] for row in positions]) for c in by_name.values()]
