"""Files and frames as chunks of columns. `contract` says what a run may ask and what it gets."""

from pathlib import Path

import pyarrow as pa

from evalstream.config.inputs import Files
from evalstream.sources.batches import chunk_of
from evalstream.sources.columns.convert import column_of
from evalstream.sources.contract import Request, Source
from evalstream.sources.fileset import FileSet
from evalstream.sources.source import Tables

__all__ = ["chunk_of", "column_of", "open_source", "preview"]


def open_source(data: Files | object, request: Request) -> Source:
    """List the files, or take a frame, and check the wanted columns against the schemas. No rows are scanned."""
    return Tables(data, request)


def preview(files: Files, folder: Path, rows: int) -> pa.Table:
    """Return up to `rows` first rows of the first file that has any, with all its columns and its folders' keys."""
    return FileSet(files, folder, ()).preview(rows)
