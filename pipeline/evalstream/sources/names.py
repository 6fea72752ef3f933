"""Finding a config's column among a table's."""

from collections.abc import Collection, Mapping
from typing import TypeAlias

from evalstream.errors import EvalError, suggest
from evalstream.sources.contract import Wanted

Asked: TypeAlias = Mapping[Wanted, str | None]
"""The columns wanted of one table, each with the name to look for there."""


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
            raise EvalError(
                f"{table} has {len(others)} columns{' besides its keys' if keys else ''}, so the config must say which "
                f"to use, with `label` or `column`. {suggest('', others)}"
            )
        return others[0]
    if (found := find(name, names, table)) is None:
        raise EvalError(f"{table} has no column {name!r}. {suggest(name, names)}")
    return found
