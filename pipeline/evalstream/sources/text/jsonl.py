"""JSON Lines.

Arrow reads a block if each wanted field keeps to the type that the block's first lines show. Otherwise Python does,
line by line, and either reconciles the values or names the line.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from functools import reduce
from itertools import islice, takewhile
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from evalstream.sources.columns.buffers import whole
from evalstream.sources.contract import Role
from evalstream.sources.text.arrays import first_true, slices
from evalstream.sources.text.faults import ByteFault, RowFault, shown
from evalstream.sources.text.file import Columns, TextFile
from evalstream.sources.text.json_values import (
    TWICE,
    from_arrow,
    from_python,
    is_missing,
    json_type,
    shape_cause,
    widened,
)
from evalstream.sources.text.stream import HEAD_BYTES, Block, Stream, line_end

Path: TypeAlias = tuple[str, ...]
Types: TypeAlias = Mapping[Path, pa.DataType]

_LINE = re.compile(rb"[^\r\n\S]*\S[^\r\n]*")
_SAMPLE_LINES = 12
_SAMPLE_BYTES = 16 << 10
_LINES_EXPLORED = 200


class JsonLinesFile(TextFile):
    def __init__(self, stream: Stream, expected: Collection[str]) -> None:
        super().__init__(stream)
        head = stream.head()
        lines = _first_lines(head) if expected else islice(_LINE.finditer(head.data), _LINES_EXPLORED)
        records = [_load(head, line) for line in lines]
        unseen = set(expected).difference(_name(path).casefold() for record in records for path in _paths(record))
        if unseen:  # the first rows may just leave a field out
            with closing(stream.blocks()) as blocks:
                for block in [head] if head.last else takewhile(lambda block: block.offset < HEAD_BYTES, blocks):
                    records += [_first_with(block, name.rpartition(".")[2]) for name in sorted(unseen)]
        paths = dict.fromkeys(path for record in records for path in _paths(record))
        parents = {path[:depth] for path in paths for depth in range(1, len(path))}
        self._leaves = [path for path in paths if path not in parents]
        firsts = {
            path: [value for record in records if not is_missing(value := _value(record, path))]
            for path in self._leaves
        }
        self._first_types = {path: json_type(values) for path, values in firsts.items()}
        self._listed = {path: isinstance(values[0], list) for path, values in firsts.items() if values}
        self.columns = tuple(map(_name, self._leaves))

    def _parse(self, block: Block, columns: Columns) -> list[pa.Array]:
        paths = dict(zip(self.columns, self._leaves, strict=True))
        wanted = [(paths[name], name, role) for name, role in columns]
        arrays = zip(self._fields(block, wanted), wanted, strict=True)
        return [self._shaped(array, path, name) for array, (path, name, _) in arrays]

    def _shaped(self, array: pa.Array, path: Path, name: str) -> pa.Array:
        """Hold every block to lists or to single values, as the file began."""
        listed = pa.types.is_list(array.type)
        if self._listed.get(path, listed) == listed:
            return array
        if (row := first_true(array.is_valid())) is not None:
            raise RowFault(row, f"{shown(str(array[row].as_py()))} {shape_cause(listed)}.", name)
        return pa.nulls(len(array), self._first_types[path])

    def _fields(self, block: Block, wanted: Sequence[tuple[Path, str, Role]]) -> list[pa.Array]:
        types = _sampled_types(block, {path: self._first_types[path] for path, _, _ in wanted})
        types.update({path: widened(types[path]) for path, _, role in wanted if role == "number"})
        rows = _count_objects(block.data)
        for data, attempt in _attempts(block.data, types) if rows else ():
            with suppress(pa.ArrowInvalid):
                arrays = _arrow(data, attempt, rows)
                return [from_arrow(arrays[path], role, name) for path, name, role in wanted]
        values = _python(block, types)
        return [from_python(values[path], role, name) for path, name, role in wanted]

    def _guess(self, block: Block) -> list[pa.Array]:
        values = _python(block, self._leaves)
        return [_guessed(values[path]) for path in self._leaves]

    def _starts(self, block: Block) -> Iterator[int]:
        return (line.start() for line in _LINE.finditer(block.data))

    def _count(self, block: Block) -> int:
        return _count_objects(block.data) or super()._count(block)


def _name(path: Path) -> str:
    return ".".join(key.strip() for key in path)


def _paths(record: Mapping[str, Any]) -> Iterator[Path]:
    for key, value in record.items():
        if isinstance(value, dict) and value:
            yield from ((key, *rest) for rest in _paths(value))
        else:
            yield (key,)


def _value(record: Any, path: Path) -> Any:
    for key in path:
        if not isinstance(record, dict):
            return TWICE if record is TWICE else None
        record = record.get(key)
    return record


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        record[key] = TWICE if key in record else value
    return record


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def _load(block: Block, line: re.Match[bytes]) -> dict[str, Any]:
    text = line[0].decode(errors="replace").removeprefix("\ufeff")
    try:
        record = _DECODER.decode(text)
    except json.JSONDecodeError as error:
        cause = f"is not valid JSON ({error.msg.removesuffix(' at')} at character {error.pos + 1})"
    except (RecursionError, ValueError):
        cause = "is nested too deeply, or has a number of thousands of digits"
    else:
        if isinstance(record, dict):
            return record
        cause = "is not an object"
    raise ByteFault(block.offset + line.start(), f"{shown(text)} {cause}. Each line must hold one whole JSON object.")


def _first_lines(block: Block) -> Iterator[re.Match[bytes]]:
    for line in islice(_LINE.finditer(block.data), _SAMPLE_LINES):
        yield line
        if line.end() > _SAMPLE_BYTES:
            return


def _first_with(block: Block, key: str) -> dict[str, Any]:
    """Return the block's first record in which a field of this name is neither null nor an empty list, or {}."""
    pattern = rb'"(?i:%s)"\s*:\s*+(?!null|\[\s*\])' % re.escape(key.encode())
    found = re.search(pattern, block.data)
    line = found and _LINE.search(block.data, line_end(block.data, found.start()))
    return _load(block, line) if line else {}


def _sampled_types(block: Block, defaults: Types) -> dict[Path, pa.DataType]:
    """Return the types of a block's first values. A field that has none keeps its default."""
    records = [_load(block, line) for line in _first_lines(block)]

    def type_in(records: list[dict[str, Any]], path: Path) -> pa.DataType | None:
        values = [value for record in records if (value := _value(record, path)) not in (None, [])]
        return json_type(values) if values else None

    return {
        path: type_in(records, path) or type_in([_first_with(block, path[-1])], path) or default
        for path, default in defaults.items()
    }


def _count_objects(data: bytearray) -> int:
    """Return the number of lines that open an object, or 0 unless all the others are empty.

    Arrow pays no heed to lines, and rows could not be traced back to them without this.
    """
    view = np.frombuffer(data, np.uint8)
    firsts = bytes(data[:1]) + view[1:].take(np.flatnonzero(view[:-1] == ord("\n"))).tobytes()
    return 0 if firsts.translate(None, b"{\r\n") else firsts.count(b"{")


def _attempts(data: bytearray, types: Types) -> Iterator[tuple[bytearray | pa.Buffer, Types]]:
    """Yield what Arrow may succeed with: the block as it is, then with null for NaN, then floats for integers."""
    yield data, types
    if b"NaN" in data:
        # A quote after a word character ends a key or a text, so this NaN is not inside one.
        data = pc.replace_substring_regex(slices(data, [0, len(data)], pa.binary()), r'(\w":\s*)NaN', r"\1null")[
            0
        ].as_buffer()
        yield data, types
    if (wider := {path: widened(type) for path, type in types.items()}) != types:
        yield data, wider


def _struct(types: Types) -> pa.StructType:
    nested: dict[str, dict[Path, pa.DataType]] = {}
    for path, type in types.items():
        nested.setdefault(path[0], {})[path[1:]] = type
    return pa.struct([(key, inner[()] if () in inner else _struct(inner)) for key, inner in nested.items()])


def _arrow(data: bytearray | pa.Buffer, types: Types, rows: int) -> dict[Path, pa.Array]:
    table = arrow_json.read_json(
        pa.BufferReader(data),
        arrow_json.ReadOptions(use_threads=False, block_size=len(data) + 1),
        arrow_json.ParseOptions(explicit_schema=pa.schema(list(_struct(types))), unexpected_field_behavior="ignore"),
    )
    if table.num_rows != rows:
        raise pa.ArrowInvalid("objects and lines do not pair up")
    return {path: reduce(_child, path[1:], whole(table.column(path[0]))) for path in types}


def _child(parent: pa.StructArray, key: str) -> pa.Array:
    return parent.flatten()[parent.type.get_field_index(key)]


def _python(block: Block, paths: Iterable[Path]) -> dict[Path, list[Any]]:
    values: dict[Path, list[Any]] = {path: [] for path in paths}
    for line in _LINE.finditer(block.data):
        record = _load(block, line)
        for path, column in values.items():
            column.append(_value(record, path))
    return values


def _guessed(values: list[Any]) -> pa.Array:
    try:
        array = from_python(values, "class", "")
    except RowFault:  # it suits no role
        return pa.nulls(len(values))
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
