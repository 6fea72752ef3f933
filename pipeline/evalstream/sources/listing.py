"""From paths, globs, folders and URLs to a list of files."""

# os.path is several times faster than pathlib over thousands of files, and suits URLs too.
# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH116, PTH117, PTH118, PTH120, PTH123, PTH207, PTH208

import glob
import os
import re
import stat
from collections.abc import Iterator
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
_MARKER = re.compile(r"/(\.|_[^/=]*/)|\$folder\$/")
_DIGITS = re.compile(r"([0-9]+)")
_VERSION_KEYS = {"etag", "generation", "mtime", "lastmodified", "last_modified", "updated", "created"}


class Entry(NamedTuple):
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
        if "=" not in self.path:
            return {}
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
        for match in sorted(matches, key=lambda match: _natural(match.path.removeprefix(root))):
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
        root, paths = path if os.path.isdir(path) else os.path.dirname(path), [path] * os.path.exists(path)
    else:
        root = os.path.normpath(os.path.join(base, _fixed_folder(given)))
        matches = (os.path.join(base, match) for match in glob.glob(given, root_dir=base, recursive=True))
        paths = [path for path in map(os.path.normpath, matches) if _shown(path, root)]
    places = zip(paths, map(os.path.split, paths), strict=True)
    reals = ((path, os.path.join(real_folder(folder), name)) for path, (folder, name) in places)
    return None, root, [file for path, real in reals for file in _local(path, real, False)]


def _local(path: str, unresolved: str, in_folder: bool) -> Iterator[_Found]:
    """`unresolved` is the path with no link in it, its last name aside."""
    real, status = unresolved, os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        real, status = os.path.realpath(path), os.stat(path)
    if stat.S_ISREG(status.st_mode):
        # A tool can set the first time back, as `cp -p` does, but not the second.
        yield _Found(path, status.st_size, real, in_folder, f"{status.st_mtime_ns} {status.st_ctime_ns}")
    elif not stat.S_ISDIR(status.st_mode):
        raise EvalError(f"{path} is not a regular file. Save what it gives to a file, and name that.")
    elif not (in_folder and unresolved.startswith(os.path.join(real, ""))):  # not a link back up the tree
        folder, real_folder = os.path.join(path, ""), os.path.join(real, "")
        for name in os.listdir(path):
            if _shown(folder + name, path):
                yield from _local(folder + name, real_folder + name, True)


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
    below = path[len(root) :].strip("/")
    if versioned := _VERSIONED.get(below.partition("/")[0]):
        raise EvalError(
            f"{root} is a {versioned} table, whose folder also keeps the rows of old versions. "
            "List the current version's files, or pass the table as a frame."
        )
    return not _MARKER.search(f"/{below}/")


def _natural(path: str) -> tuple[list[Any], str]:
    pieces: list[Any] = _DIGITS.split(path)
    pieces[1::2] = map(int, pieces[1::2])
    return pieces, path
