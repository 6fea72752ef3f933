"""Which format a file is in, and the class that reads it."""

from collections.abc import Callable, Collection, Sequence
from functools import partial
from pathlib import PurePosixPath

from evalstream.config.inputs import Format
from evalstream.errors import EvalError
from evalstream.sources.formats.base import DataFile, blaming
from evalstream.sources.listing import Entry

_EXTENSIONS: dict[str, Format] = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".arrow", ".arrows", ".feather", ".ipc"), "arrow"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    ".csv": "csv",
    ".npy": "npy",
    ".trn": "trn",
    ".qrels": "qrels",
}
_MAGIC: dict[bytes, Format] = {b"PAR1": "parquet", b"ARROW1": "arrow", b"\x93NUMPY": "npy"}
_NOTES = (".md", ".yaml", ".yml", ".log", ".html", ".crc")
"""What a folder may hold beside its data."""
_NOTES_OR_DATA = (".json", ".txt")


def with_formats(entries: Sequence[Entry], given: Format | None) -> tuple[Format, Sequence[Entry]]:
    """Return the files' one format, and the files less the notes that came with a folder."""
    entries = _without(entries, _NOTES)
    examples = {given: ""} if given else {_format_of(entry): entry.name for entry in _without(entries, _NOTES_OR_DATA)}
    if len(examples) > 1:
        listed = " and ".join(f"{name} is {format}" for format, name in examples.items())
        raise EvalError(f"The files of one table must share a format, but {listed}. Narrow the path with a glob.")
    (format,) = examples
    is_data = {".json": format == "jsonl", ".txt": given is not None and format not in _MAGIC.values()}
    return format, _without(entries, tuple(ending for ending in _NOTES_OR_DATA if not is_data[ending]))


def opener(format: Format, expected: Collection[str]) -> Callable[[Entry], DataFile]:
    """Each reader is imported when it is needed, since imports are most of a small run's time."""
    match format:
        case "parquet":
            from evalstream.sources.formats.parquet import ParquetFile

            return partial(ParquetFile, layouts=[])
        case "arrow":
            from evalstream.sources.formats.ipc import IpcFile

            return partial(IpcFile, layouts=[])
        case "npy":
            from evalstream.sources.formats.npy import NpyFile

            return partial(NpyFile, layouts=[])
        case _:
            from evalstream.sources.formats.text import TextDataFile

            return partial(TextDataFile, format=format, expected=expected)


def _format_of(entry: Entry) -> Format:
    if format := _EXTENSIONS.get(entry.name[entry.name.rfind(".") :].lower()):
        return format
    with blaming(entry, "data"), entry.open() as file:
        start = file.read(6)
    if format := next((format for magic, format in _MAGIC.items() if start.startswith(magic)), None):
        return format
    from evalstream.sources.text import FORMATS, strip_compression

    format = _EXTENSIONS.get(PurePosixPath(strip_compression(entry.name)).suffix.lower())
    if format is None or format not in FORMATS:
        raise EvalError(
            f"Cannot tell the format of {entry.name} from its name. Give it, as in {{path: ..., format: csv}}, or to "
            f"`init` as --format: parquet, arrow, npy, {', '.join(sorted(FORMATS))}. "
            "Only text may be compressed."
        )
    return format


def _without(entries: Sequence[Entry], endings: tuple[str, ...]) -> Sequence[Entry]:
    """Return the files less those of a folder that have these endings, unless that leaves none."""
    return [entry for entry in entries if not (entry.in_folder and entry.name.lower().endswith(endings))] or entries
