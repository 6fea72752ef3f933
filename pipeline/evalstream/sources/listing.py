"""From paths, globs, folders and URLs to a list of files."""

# os.path is several times faster than pathlib over thousands of files, and suits URLs too.
# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH116, PTH117, PTH118, PTH120, PTH123, PTH207, PTH208

import glob
import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import unquote
from uuid import uuid4

from evalstream.config.inputs import Files
from evalstream.errors import EvalError
from evalstream.sources.urls import sealed, sealed_part

_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
_VERSIONED = {"_delta_log": "Delta Lake", ".hoodie": "Hudi"}
_VERSION_KEYS = {"etag", "generation", "mtime", "lastmodified", "last_modified", "updated", "created"}


@dataclass(frozen=True, slots=True)
class Entry:
    """One file."""

    path: str
    name: str
    """For messages."""
    relative: str
    """Its path below the data's root."""
    size: int
    in_folder: bool
    """Whether it came with a folder, and so was not itself named or matched."""
    filesystem: Any = None
    """An fsspec file system, or None for a local file."""
    real: str = ""
    """The same for every way of naming one file."""
    stamp: str = ""
    """Changes whenever the file does."""

    def open(self, **remote: Any) -> BinaryIO:
        """`remote` are options for fsspec."""
        return open(self.path, "rb") if self.filesystem is None else self.filesystem.open(self.path, "rb", **remote)

    def folder_keys(self) -> dict[str, str | None]:
        """Return the partition keys that its folders' names give, as in `day=3/`."""
        pairs = (folder.partition("=") for folder in self.path.split("/")[:-1] if "=" in folder)
        return {unquote(key): None if value == _HIVE_NULL else unquote(value) for key, _, value in pairs if key}


class _Found(NamedTuple):
    path: str
    size: int
    real: str
    in_folder: bool
    stamp: str


def describe(files: Files) -> str:
    first, *rest = map(sealed, files.path)
    return f"{first} and {len(rest):,} more" if rest else first


def list_files(files: Files, folder: Path) -> list[Entry]:
    """Return each file once: in the order given, and within a folder or a glob by name, numbers counting as numbers."""
    found: dict[tuple[Any, str], _Found] = {}
    roots, base = [], os.path.abspath(folder)
    for given in files.path:
        try:
            filesystem, root, matches = _expand(given, base)
        except (OSError, ImportError, ValueError) as error:
            message = str(error) if isinstance(error, EvalError) else f"Cannot list {given}: {error}"
            raise EvalError(sealed(message)) from None
        if not matches:
            looked = f" Relative paths start from {base}." if filesystem is None and not os.path.isabs(given) else ""
            raise EvalError(f"There is no data file at {sealed(given)}.{looked}")
        roots.append("/" + root.lstrip("/"))
        for match in sorted(matches, key=lambda match: _natural(match.path)):
            found.setdefault((filesystem, match.real), match)
    skipped = len(os.path.commonpath(roots).strip("/"))

    def entry(filesystem: Any, match: _Found) -> Entry:
        name, relative, real = (
            match.path.removeprefix(base + "/"),
            match.path.lstrip("/")[skipped:].lstrip("/"),
            match.real,
        )
        if filesystem is not None:
            name, real = (sealed(filesystem.unstrip_protocol(path)) for path in (match.path, real))
            relative = sealed_part(relative)
        return Entry(match.path, name, relative, match.size, match.in_folder, filesystem, real, match.stamp)

    return [entry(filesystem, match) for (filesystem, _), match in found.items()]


def _expand(given: str, base: str) -> tuple[Any, str, list[_Found]]:
    """Return the file system, the folder that holds all that `given` can mean, and the files that it does mean."""
    if "://" in given:
        import fsspec

        filesystem, given = fsspec.url_to_fs(given)
        if "file" not in filesystem.protocol:
            return filesystem, *_remote(filesystem, given)
    given = os.path.expanduser(given)
    path, real_folder = os.path.normpath(os.path.join(base, given)), cache(os.path.realpath)
    if os.path.exists(path) or not glob.has_magic(given):
        root = path if os.path.isdir(path) else os.path.dirname(path)
        return None, root, list(_local(path, False, real_folder)) if os.path.exists(path) else []
    root = os.path.normpath(os.path.join(base, _fixed_folder(given)))
    paths = (os.path.normpath(os.path.join(base, match)) for match in glob.glob(given, root_dir=base, recursive=True))
    return None, root, [file for path in paths if _shown(path, root) for file in _local(path, False, real_folder)]


def _local(path: str, in_folder: bool, real_folder: Any) -> Iterator[_Found]:
    folder, name = os.path.split(path)
    real, status = os.path.join(real_folder(folder), name), os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        real, status = os.path.realpath(path), os.stat(path)
    if stat.S_ISREG(status.st_mode):
        # A tool can set the first time back, as `cp -p` does, but not the second.
        yield _Found(path, status.st_size, real, in_folder, f"{status.st_mtime_ns} {status.st_ctime_ns}")
    elif not stat.S_ISDIR(status.st_mode):
        raise EvalError(f"{path} is not a regular file. Save what it gives to a file, and name that.")
    elif not (in_folder and (real_folder(folder) + "/").startswith(real + "/")):  # not a link back up the tree
        for name in os.listdir(path):
            if _shown(inner := os.path.join(path, name), path):
                yield from _local(inner, True, real_folder)


def _remote(filesystem: Any, path: str) -> tuple[str, list[_Found]]:
    if glob.has_magic(path):
        root, matches = _fixed_folder(path), filesystem.glob(path, detail=True)
    elif filesystem.isfile(path):
        facts = filesystem.info(path)
        return os.path.dirname(path), [_Found(path, facts.get("size") or 1, path, False, _version(facts))]
    else:
        root, matches = path, {path: {"type": "directory"}}
    found = []
    for match, facts in matches.items():
        in_folder = facts["type"] == "directory"
        inside = filesystem.find(match, detail=True) if in_folder else {match: facts}
        found += [
            _Found(file, about["size"], file, in_folder, _version(about))
            for file, about in inside.items()
            if _shown(file, root)
        ]
    return root, found


def _version(facts: dict[str, Any]) -> str:
    """Where a store says nothing of a file's version, it is taken to be new each time."""
    return " ".join(str(facts[key]) for key in facts if key.lower() in _VERSION_KEYS) or uuid4().hex


def _fixed_folder(pattern: str) -> str:
    return os.path.dirname(re.split(r"[*?\[]", pattern, maxsplit=1)[0])


def _shown(path: str, root: str) -> bool:
    """Return whether a path is data, by Spark's rule: below the root, `.` and `_` mark what is not."""
    names = path[len(root) :].strip("/").split("/")
    if names[0] in _VERSIONED:
        raise EvalError(
            f"{root} is a {_VERSIONED[names[0]]} table, whose folder also keeps the rows of old versions. "
            "List the current version's files, or pass the table as a frame."
        )
    return not any(
        name.startswith(".") or (name.startswith("_") and "=" not in name) or name.endswith("$folder$")
        for name in names
    )


def _natural(path: str) -> tuple[list[str | int], str]:
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"([0-9]+)", path))], path
