"""Columns made of text that no file stores as a column: cuts by a pattern, folder keys and file names."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from evalstream.errors import EvalError
from evalstream.sources.columns.arrow import CodedColumn, arrow_column
from evalstream.sources.columns.buffers import from_strings
from evalstream.sources.columns.types import TEXT
from evalstream.sources.contract import Column, Role

_TYPES_OF_ROLE = {"number": (pa.float64(),), "step": (pa.int64(), pa.float64(), pa.date32(), pa.timestamp("us"))}
_WORD = r"\pL\pM\pN_"


def in_role(texts: pa.Array, role: Role, name: str) -> pa.Array:
    """Return texts as the numbers or dates that their role calls for."""
    for type in _TYPES_OF_ROLE.get(role, ()):
        try:
            return texts.cast(type)
        except pa.ArrowInvalid as error:
            if role == "number":
                raise EvalError(f"Column {name!r} must hold numbers. {error}.") from None
    return texts


@dataclass(frozen=True, slots=True)
class Cut:
    """The first group of a pattern's first match, or null. Patterns run on RE2, in time linear in the text."""

    name: str
    whole: str
    """The pattern, widened to match a whole text."""

    @classmethod
    @lru_cache(maxsize=64)  # asked for again with every batch
    def compile(cls, name: str, pattern: str) -> Self:
        cut = cls(name, rf"\A(?s:.*?)(?:{_with_unicode_words(pattern)})(?s:.*)\z")
        try:
            pc.match_substring_regex(from_strings([""]), pattern)
        except pa.ArrowInvalid as error:
            raise EvalError(
                f"columns.{name}.pattern: {error}. Lookarounds and backreferences are not supported."
            ) from None
        try:
            cut._groups(from_strings([""]))
        except pa.ArrowInvalid:
            raise EvalError(f"columns.{name}.pattern: put the part to keep in parentheses, as in '^(\\w+)-'.") from None
        return cut

    def apply(self, source: Column, role: Role) -> Column:
        if pa.types.is_nested(source.type):
            raise EvalError(f"columns.{self.name}: cannot cut text out of {source.type} values.")
        codes, values = source.encode()
        groups = in_role(self._groups(values.cast(TEXT)), role, self.name)
        return CodedColumn.of(codes, arrow_column(groups, "cpu"), source.device)

    def _groups(self, texts: pa.Array) -> pa.Array:
        groups = pc.replace_substring_regex(texts, self.whole, r"\1")
        return pc.if_else(pc.match_substring_regex(texts, self.whole), groups, pa.nulls(len(texts), TEXT))


def _with_unicode_words(pattern: str) -> str:
    r"""Let \w match letters of every script, as it does in Python and does not in RE2."""

    def widen(token: re.Match[str]) -> str:
        text = token[0]
        if text.startswith("["):
            return re.sub(r"\\.", lambda escape: _WORD if escape[0] == r"\w" else escape[0], text)
        return {r"\w": f"[{_WORD}]", r"\W": f"[^{_WORD}]"}.get(text, text)

    return re.sub(r"\\.|\[\^?\]?(?:\\.|\[:\w+:\]|[^\]])*\]", widen, pattern)
