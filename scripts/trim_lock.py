"""Shrink uv.lock by a third, to what evalstream can install. Run it after `uv lock`.

Versions and hashes stay as uv wrote them, and `uv sync --locked` accepts the result.
"""

import re
from pathlib import Path

LOCK = Path(__file__).parents[1] / "uv.lock"
# Numba has no wheels for musl, PyPy, free-threaded 3.13, phones or WebAssembly.
UNUSABLE = re.compile(
    r'^ +\{ url = "[^"]*-(musllinux|pypy|graalpy|cp313t-|cp315-|ios_|android_|pyemscripten|pyodide).*\n', re.M
)
OPTIONAL = re.compile(r', (size = \d+|upload-time = "[^"]*")')

SOURCES = re.compile(r"^sdist = .*\n(?=wheels = \[\n[^]]*(none-any\.whl|macosx[^]]*aarch64))", re.M)
"""Those of packages that have wheels for every platform."""

if __name__ == "__main__":
    text = LOCK.read_text(encoding="utf-8")
    LOCK.write_text(OPTIONAL.sub("", SOURCES.sub("", UNUSABLE.sub("", text))), encoding="utf-8")
