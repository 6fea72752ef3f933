"""Imports point one way."""

import ast
from pathlib import Path

ROOT = Path(__file__).parents[2]
LAYERS = [
    "__main__", "cli", "custom", "api", "starter", "engine", "store", "results", "analysis", "plan", "metrics",
    "states", "batch", "sources", "config", "plain", "lazy", "errors",
]  # fmt: skip
"""Each may import only those after it."""


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_the_pipeline_imports_downwards():
    package, upward = ROOT / "pipeline/evalstream", []
    for path in package.rglob("*.py"):
        layer = path.relative_to(package).parts[0].removesuffix(".py")
        if layer != "__init__":
            above = LAYERS[: LAYERS.index(layer)]
            upward += [
                (path.name, name)
                for name in imports(path)
                if name[0] == "evalstream" and name[1:2] and name[1] in above
            ]
    assert upward == []


def test_kernels_know_nothing_of_the_pipeline_or_of_frames():
    found = {name[0] for path in (ROOT / "kernels").rglob("*.py") for name in imports(path)}
    assert "numpy" in found and not found & {"evalstream", "pyarrow", "cudf", "pandas", "dask", "pydantic"}
