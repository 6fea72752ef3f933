"""Finding a config's column among a table's."""

import re
from collections.abc import Collection, Mapping
from typing import TypeAlias

from evalstream.errors import EvalError, suggest
from evalstream.sources.contract import Wanted

Asked: TypeAlias = Mapping[Wanted, str | None]
"""The columns wanted of one table, each with the name to look for there."""

_FILE_NAME = re.compile(r"\.(parquet|arrow|npy|csv|tsv|jsonl?|txt|trn|gz|zst)$", re.IGNORECASE)


def find(name: str, names: Collection[str], table: str) -> str | None:
    """Return the column that `name` means, forgiving letter case and surrounding spaces, or None."""
    if name in names:
        return name
    alike = [other for other in names if other.strip().casefold() == name.strip().casefold()]
    if len(alike) > 1:
        raise EvalError(f"In {table}, {name!r} could mean {' or '.join(map(repr, alike))}. Give the exact name.")
    return alike[0] if alike else None


def resolve(name: str | None, names: Collection[str], keys: Collection[str], table: str) -> str:
    """Return the column that `name` means, or with None the only one besides `keys`."""
    if name is None:
        found_keys = {find(key, names, table) for key in keys}
        others = [other for other in names if other not in found_keys]
        if len(others) != 1:
            raise EvalError(f"{table} has {len(others)} columns{' besides its keys' * bool(keys)}. {_remedy(others)}")
        return others[0]
    if (found := find(name, names, table)) is None:
        hint = f"For a file, write {{path: {name}}}." if _FILE_NAME.search(name) else suggest(name, names)
        raise EvalError(f"{table} has no column {name!r}. {hint}")
    return found


def _remedy(columns: Collection[str]) -> str:
    """Naming the column alone would match files that have ids by row position."""
    ids = "If 'id' identifies its rows, set `id: id`. If several columns remain, say" if "id" in columns else "Say"
    return f"{ids} which to use with `label` or `column`. {suggest('', columns)}"
