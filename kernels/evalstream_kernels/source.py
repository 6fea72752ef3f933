"""CUDA source text. Nothing here needs a GPU, so the compile test shares it with the launchers."""

import re
from collections.abc import Mapping
from pathlib import Path

ROOT = Path(__file__).parent
OPTIONS = ("--std=c++17",)

_INCLUDE = re.compile(r'^#include "(.+)"$', re.MULTILINE)


def program(path: str, macros: Mapping[str, object]) -> str:
    """Return the file at `path` (below this package) with its macros defined and each include pasted in once.

    CuPy's disk cache is keyed on the text it is given, and would miss a change to an included file.
    """
    seen: set[str] = set()

    def expand(name: str) -> str:
        if name in seen:
            return ""
        seen.add(name)
        return _INCLUDE.sub(lambda match: expand(match[1]), (ROOT / name).read_text(encoding="utf-8"))

    return "".join(f"#define {name} {value}\n" for name, value in macros.items()) + expand(path)
