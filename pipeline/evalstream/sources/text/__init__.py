"""Streaming readers for the text formats. docs/text-files.md says what they forgive and what they refuse."""

from collections.abc import Callable, Collection
from typing import BinaryIO

from evalstream.config.inputs import Format
from evalstream.sources.text.delimited import CsvFile, TsvFile
from evalstream.sources.text.file import TextFile
from evalstream.sources.text.jsonl import JsonLinesFile
from evalstream.sources.text.lines import KaldiFile, LinesFile, QrelsFile, RunFile, TrnFile
from evalstream.sources.text.stream import Stream, strip_compression

__all__ = ["FORMATS", "TextFile", "open_text", "strip_compression"]

_READERS: dict[Format, Callable[[Stream, Collection[str]], TextFile]] = {
    "csv": CsvFile,
    "tsv": TsvFile,
    "jsonl": JsonLinesFile,
    "kaldi": KaldiFile,
    "trn": TrnFile,
    "lines": LinesFile,
    "qrels": QrelsFile,
    "trec_run": RunFile,
}
FORMATS = frozenset(_READERS)


def open_text(opener: Callable[[], BinaryIO], name: str, format: Format, expected: Collection[str]) -> TextFile:
    """Read the start of a file to learn its columns.

    `name` is for messages, and its extension gives the compression. `expected` are the names that the config asks
    for, in any letter case and not necessarily in this file: they help to find the separator and the header.
    """
    stream = Stream(opener, name)
    with stream.locating():
        return _READERS[format](stream, {column.strip().casefold() for column in expected})
